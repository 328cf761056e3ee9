// Package export_penstock_plugin_sink makes an append-only sink of an Encode, with a file for each
// store and transaction.
package export_penstock_plugin_sink

import (
	"slices"
	"strings"

	journal "penstock/bindings/penstock_plugin_journal"
	sink "penstock/bindings/penstock_plugin_sink"
	wit "penstock/bindings/penstock_plugin_types"
	"penstock/kit"
	"penstock/wit/runtime"
	"penstock/wit/types"
)

const rowsAtATime = 1000

// Column is a column of a store.
type Column struct{ Name, Type string }

// Encode gives the bytes of some rows. First is set at the start of a file.
type Encode func(columns []Column, rows [][]kit.Cell, first bool) []byte

// Start and Extension are the plugin's.
var (
	Start     func(kit.Options) (Encode, error)
	Extension string
)

type result[T any] = types.Result[T, wit.Error]

type target struct {
	folder  string
	columns []Column
}

var (
	encode Encode
	stores = map[string]target{}
	files  = map[string]uint32{} // By folder, this transaction's file.
	moves  []wit.CheckpointMove
)

func Configure(options []wit.Setting) result[types.Unit] {
	var err error
	if encode, err = Start(kit.Read(options)); err != nil {
		return kit.Halt[types.Unit](err.Error())
	}
	return kit.Ok(types.Unit{})
}

func shapeOf(store sink.Store) result[sink.Shape] {
	if len(store.Columns) == 0 || len(store.Key.Some()) > 0 || len(store.Options) > 0 {
		return kit.Halt[sink.Shape]("this sink appends to files, so a store needs `columns`, and no `key` or `options`")
	}
	shape, kept := sink.Shape{Id: store.Table}, target{folder: strings.Clone(store.Table)}
	for _, column := range store.Columns {
		name, typeName := strings.Clone(column.Name), strings.Clone(column.DataType.Name)
		kept.columns = append(kept.columns, Column{name, typeName})
		shape.Columns = append(shape.Columns, sink.StoredColumn{Name: name, TypeName: typeName, Required: column.Required})
	}
	stores[strings.Clone(store.Name)] = kept
	return kit.Ok(shape)
}

// then goes on after a result that is no error.
func then[T, U any](first result[T], next func(T) result[U]) result[U] {
	if first.Tag() == types.ResultErr {
		return types.Err[U](first.Err())
	}
	return next(first.Ok())
}

func Describe(store sink.Store) result[types.Option[sink.Shape]] {
	defer runtime.Release()
	return then(shapeOf(store), func(shape sink.Shape) result[types.Option[sink.Shape]] {
		return then(journal.HasStore(shape.Id), func(exists bool) result[types.Option[sink.Shape]] {
			if exists {
				return kit.Ok(types.Some(shape))
			}
			return kit.Ok(types.None[sink.Shape]())
		})
	})
}

func Prepare(store sink.Store) result[sink.Shape] {
	defer runtime.Release()
	return then(shapeOf(store), func(shape sink.Shape) result[sink.Shape] {
		return then(journal.MakeStore(shape.Id), func(types.Unit) result[sink.Shape] { return kit.Ok(shape) })
	})
}

func Checkpoints(store string) result[[]wit.Checkpoint] {
	defer runtime.Release()
	return journal.Checkpoints(store)
}

func Claim(checkpoints []wit.Checkpoint) result[types.Unit] {
	defer runtime.Release()
	return journal.Claim(checkpoints)
}

func Begin(wanted []wit.CheckpointMove) result[wit.Outcome] {
	defer runtime.Release()
	for index := range wanted {
		to := &wanted[index].To
		for _, text := range []*string{&to.Store, &to.Cluster, &to.Topic, &to.TopicId, &to.State} {
			*text = strings.Clone(*text)
		}
	}
	moves = wanted
	clear(files)
	return kit.Ok(wit.OutcomeDone)
}

func Write(store string, action sink.Action, rows *wit.Batch, _ bool) result[[]sink.Refusal] {
	defer rows.Drop()
	if action.Tag() != sink.ActionAppend {
		return kit.Halt[[]sink.Refusal]("this sink only appends")
	}
	return then(stores[store].add(rows), func(types.Unit) result[[]sink.Refusal] { return kit.Ok[[]sink.Refusal](nil) })
}

func Reject(rejects *wit.Batch) result[types.Unit] {
	defer rejects.Drop()
	to := target{folder: "penstock_rejects"}
	for _, field := range rejects.Fields() {
		to.columns = append(to.columns, Column{strings.Clone(field.Name), strings.Clone(field.DataType.Name)})
	}
	return to.add(rejects)
}

func (to target) add(batch *wit.Batch) result[types.Unit] {
	fields, indexes := batch.Fields(), make([]int, len(to.columns))
	for place, column := range to.columns {
		indexes[place] = slices.IndexFunc(fields, func(field wit.BatchField) bool { return field.Name == column.Name })
	}
	done := kit.Ok(types.Unit{})
	for start := uint32(0); start < batch.Rows() && done.Tag() == types.ResultOk; start += rowsAtATime {
		file, exists := files[to.folder]
		opened := kit.Ok(file)
		if !exists {
			opened = journal.Create(to.folder, Extension)
		}
		done = then(opened, func(file uint32) result[types.Unit] {
			files[to.folder] = file
			rows := kit.Rows(batch, indexes, start, min(rowsAtATime, batch.Rows()-start))
			return journal.Append(file, encode(to.columns, rows, !exists))
		})
	}
	return done
}

func Commit() result[wit.Outcome] { return journal.Commit(moves) }

func Abort() result[types.Unit] { return journal.Abort() }
