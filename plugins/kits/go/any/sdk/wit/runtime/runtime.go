// Package runtime manages memory and handles for the generated bindings.
//
// While the host allocates in a component, the component may call no import. Go's collector reads
// the clock, so an allocation on Go's heap can trap there. What the host passes in therefore goes
// into an arena of its own, and lasts until Release.
package runtime

import (
	"runtime"
	"unsafe"
)

// Handle is a resource of the host's. Zero is none.
type Handle struct{ value int32 }

func MakeHandle(value int32) *Handle { return &Handle{value} }
func (h *Handle) Use() int32         { return h.value }
func (h *Handle) Set(value int32)    { h.value = value }
func (h *Handle) Take() int32        { return h.TakeOrNil() }

func (h *Handle) TakeOrNil() (value int32) {
	value, h.value = h.value, 0
	return
}

// Allocate gives memory on Go's heap, aligned for any type, for the host to read.
func Allocate(pinner *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	pointer := unsafe.Pointer(unsafe.SliceData(make([]uint64, size/8+1)))
	pinner.Pin(pointer)
	return pointer
}

// Unpin does nothing, since the collector does not see the arena.
func Unpin() {}

// Release lets the arena be used again.
func Release() { used = 0 }

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

var (
	arena      unsafe.Pointer
	used, room uintptr
	started    bool
)

func init() { started = true }

//go:wasmexport cabi_realloc
//go:nosplit
func reallocate(old unsafe.Pointer, oldSize, _, size uintptr) unsafe.Pointer {
	const page = 1 << 16
	rounded := (size + 15) &^ 15
	// The WASI adapter allocates its own state while Go starts, and keeps it.
	if !started {
		return sbrk((rounded + page) &^ (page - 1))
	}
	if used+rounded >= room {
		room = (2*room + rounded + page) &^ (page - 1)
		arena, used = sbrk(room), 0
	}
	pointer := unsafe.Add(arena, used)
	used += rounded
	copy(unsafe.Slice((*byte)(pointer), size), unsafe.Slice((*byte)(old), oldSize))
	return pointer
}
