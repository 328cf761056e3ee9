// Package export_penstock_plugin_parser runs a parser over a batch.
package export_penstock_plugin_parser

import (
	"errors"
	"slices"

	parser "penstock/bindings/penstock_plugin_parser"
	wit "penstock/bindings/penstock_plugin_types"
	"penstock/kit"
	"penstock/wit/types"
)

// ParseFunc gets the fields that `from` names. An error rejects the message.
type ParseFunc func(inputs []kit.Cell) (kit.Cell, error)

// ErrFilterOut leaves the row out of the store.
var ErrFilterOut = errors.New("filter out")

// Start is the plugin's.
var Start func(kit.Options) (ParseFunc, error)

var (
	parse   ParseFunc
	indexes []int
)

func Configure(request parser.Request) types.Result[[]string, wit.Error] {
	indexes = nil
	for index := range request.Inputs {
		indexes = append(indexes, index)
	}
	var err error
	if parse, err = Start(kit.Read(request.Options)); err != nil {
		return kit.Halt[[]string](err.Error())
	}
	return kit.Ok(slices.Repeat([]string{"text"}, len(indexes)))
}

func Parse(inputs *wit.Batch) types.Result[parser.Parsed, wit.Error] {
	defer inputs.Drop()
	cells := make([]types.Option[string], inputs.Rows())
	parsed := parser.Parsed{Column: wit.Column{Cells: wit.MakeCellsStrings(cells)}}
	for row, values := range kit.Rows(inputs, indexes, 0, inputs.Rows()) {
		switch cell, err := parse(values); {
		case errors.Is(err, ErrFilterOut):
			parsed.Filtered = append(parsed.Filtered, uint32(row))
		case err != nil:
			parsed.Column.Faults = append(parsed.Column.Faults, wit.Fault{Row: uint32(row), Reason: err.Error()})
		case !cell.Null:
			cells[row] = types.Some(cell.Text)
		}
	}
	return kit.Ok(parsed)
}
