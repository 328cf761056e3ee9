package main

import (
	"errors"
	"strings"

	"penstock"
)

func start(options penstock.Options) (penstock.Decode, error) {
	separator := options.Or("separator", " ")
	// Gives a row, or a slice of rows. An error rejects the message.
	return func(message []byte) (any, error) {
		row := map[string]string{}
		for pair := range strings.SplitSeq(string(message), separator) {
			name, value, found := strings.Cut(pair, "=")
			if !found {
				return nil, errors.New("a pair has no `=`")
			}
			row[name] = value
		}
		return row, nil
	}, nil
}

func init() {
	about := penstock.About{
		Version:     "0.1.0",
		Description: "Reads messages such as `id=1 desk=rates`",
		Options:     map[string]string{"separator": "The text between pairs. A space by default."},
	}
	penstock.Deserializer(about, start)
}

func main() {}
