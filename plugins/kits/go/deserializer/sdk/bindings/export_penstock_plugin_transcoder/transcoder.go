// Package export_penstock_plugin_transcoder runs a Decode over a chunk.
package export_penstock_plugin_transcoder

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	messages "penstock/bindings/penstock_plugin_messages"
	transcoder "penstock/bindings/penstock_plugin_transcoder"
	wit "penstock/bindings/penstock_plugin_types"
	"penstock/kit"
	"penstock/wit/runtime"
	"penstock/wit/types"
)

// Decode gives a row, or a slice of any number of rows, for encoding/json to marshal. An error
// rejects the message.
type Decode func(message []byte) (any, error)

// Deletes is what a Decode gives in place of rows, to delete by their keys.
type Deletes []any

// Start is the plugin's.
var Start func(kit.Options) (Decode, error)

var decode Decode

func Configure(options, _ []wit.Setting) types.Result[types.Unit, wit.Error] {
	var err error
	if decode, err = Start(kit.Read(options)); err != nil {
		return kit.Halt[types.Unit](err.Error())
	}
	return kit.Ok(types.Unit{})
}

func Transcode(chunk *messages.Chunk) types.Result[[]transcoder.Transcoded, wit.Error] {
	defer runtime.Release()
	defer chunk.Drop()
	payloads := chunk.Payloads()
	data := bytes.Clone(payloads.Data)
	results := make([]transcoder.Transcoded, len(payloads.Offsets)-1)
	for index := range results {
		start, end := payloads.Offsets[index], payloads.Offsets[index+1]
		var err error
		if results[index], err = one(data[start:end:end]); err != nil {
			results[index] = transcoder.MakeTranscodedRejected(strings.ToValidUTF8(err.Error(), "?"))
		}
	}
	return kit.Ok(results)
}

func one(message []byte) (result transcoder.Transcoded, err error) {
	rows, err := decode(message)
	if err != nil {
		return result, err
	}
	encoded, err := json.Marshal(rows)
	text := strings.TrimPrefix(string(encoded), "null")
	// Marshal writes this escape only in place of bytes that are not UTF-8.
	if strings.Contains(text, `\ufffd`) && strings.Contains(strings.ReplaceAll(text, `\\`, ""), `\ufffd`) {
		return result, errors.New("a string is not valid UTF-8")
	}
	if _, deletes := rows.(Deletes); deletes {
		return transcoder.MakeTranscodedDeletes(text), err
	}
	return transcoder.MakeTranscodedWrites(text), err
}
