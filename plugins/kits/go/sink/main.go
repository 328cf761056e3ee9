package main

import (
	"strings"

	"penstock"
)

func start(options penstock.Options) (penstock.Encode, error) {
	separator := options.Or("separator", ",")
	line := func(out []byte, cells []penstock.Cell) []byte {
		for index, cell := range cells {
			if index > 0 {
				out = append(out, separator...)
			}
			if !cell.Null {
				out = append(out, `"`+strings.ReplaceAll(cell.Text, `"`, `""`)+`"`...)
			}
		}
		return append(out, '\n')
	}
	// Gives the bytes of some rows. First is set at the start of a file.
	return func(columns []penstock.Column, rows [][]penstock.Cell, first bool) (out []byte) {
		if first {
			var header []penstock.Cell
			for _, column := range columns {
				header = append(header, penstock.Cell{Text: column.Name})
			}
			out = line(out, header)
		}
		for _, row := range rows {
			out = line(out, row)
		}
		return out
	}, nil
}

func init() {
	about := penstock.About{
		Version:     "0.1.0",
		Description: "Writes CSV files",
		Options:     map[string]string{"separator": "The text between fields. A comma by default."},
	}
	penstock.Sink(about, "csv", start)
}

func main() {}
