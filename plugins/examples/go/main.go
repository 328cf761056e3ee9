// Writes a JSON object for each row, in files that DuckDB, Spark and jq can read.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"penstock"
)

func start(options penstock.Options) (penstock.Encode, error) {
	omitNulls, err := strconv.ParseBool(options.Or("omit-nulls", "false"))
	if err != nil {
		return nil, fmt.Errorf("`omit-nulls` must be true or false: %w", err)
	}
	return func(columns []penstock.Column, rows [][]penstock.Cell, _ bool) []byte {
		var out bytes.Buffer
		for _, row := range rows {
			out.WriteByte('{')
			separator := ""
			for index, cell := range row {
				if !cell.Null || !omitNulls {
					out.WriteString(separator)
					writeString(&out, columns[index].Name)
					out.WriteByte(':')
					writeValue(&out, cell, columns[index].Type)
					separator = ","
				}
			}
			out.WriteString("}\n")
		}
		return out.Bytes()
	}, nil
}

// Decimals are strings, so that no reader takes them through a float. So are NaN and Infinity.
func writeValue(out *bytes.Buffer, cell penstock.Cell, columnType string) {
	isBare := columnType == "bool" || columnType == "json"
	for _, prefix := range []string{"int", "float", "list"} {
		isBare = isBare || strings.HasPrefix(columnType, prefix)
	}
	if cell.Null {
		out.WriteString("null")
	} else if !isBare || json.Compact(out, []byte(cell.Text)) != nil {
		writeString(out, cell.Text)
	}
}

func writeString(out *bytes.Buffer, text string) {
	encoded, _ := json.Marshal(text) // A string cannot fail.
	out.Write(encoded)
}

func init() {
	about := penstock.About{
		Version:     "1.0.0",
		Description: "Writes files of one JSON object a line",
		Options:     map[string]string{"omit-nulls": "Leave null columns out of the objects."},
	}
	penstock.Sink(about, "jsonl", start)
}

func main() {}
