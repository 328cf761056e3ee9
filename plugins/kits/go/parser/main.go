package main

import (
	"errors"
	"strings"

	"penstock"
)

func start(options penstock.Options) (penstock.Parse, error) {
	ignore, ignores := options["ignore"]
	// Gets the fields that `from` names. An error rejects the message.
	return func(inputs []penstock.Cell) (penstock.Cell, error) {
		address := inputs[0]
		sign := strings.LastIndexByte(address.Text, '@')
		switch domain := address.Text[sign+1:]; {
		case address.Null:
			return address, nil
		case sign < 0:
			return address, errors.New("the address has no `@`")
		case ignores && domain == ignore:
			return address, penstock.ErrFilterOut
		default:
			return penstock.Cell{Text: domain}, nil
		}
	}, nil
}

func init() {
	about := penstock.About{
		Version:     "0.1.0",
		Description: "Gives the domain of an email address",
		Options:     map[string]string{"ignore": "A domain whose rows are left out."},
	}
	penstock.Parser(about, start)
}

func main() {}
