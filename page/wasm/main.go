//go:build js && wasm

// Command wasm is the verifier of the static page and of the JavaScript module. Each of its functions returns a
// string, or null if it has failed.
package main

import (
	"errors"
	"syscall/js"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/web/proofpage"
	"rlog/proofs"
)

func main() {
	js.Global().Set("rlog", map[string]any{
		"role":      export(role),
		"unpack":    export(unpack),
		"check":     export(check),
		"summarise": export(summarise),
	})
	select {}
}

func export(function func(args []js.Value) (string, error)) js.Func {
	return js.FuncOf(func(_ js.Value, args []js.Value) any {
		answer, err := function(args)
		if err != nil {
			return nil
		}
		return answer
	})
}

func role(args []js.Value) (string, error) { return string(fileOf(args[0]).Role()), nil }

// unpack returns the proof file in a link, or "" if it holds none.
func unpack(args []js.Value) (string, error) {
	return string(proofpage.LinkedProof(args[0].String())), nil
}

// check returns the HTML of a verification, or "" if there is nothing to say yet.
func check(args []js.Value) (string, error) {
	result, err := verify(args)
	if result == nil {
		return "", err
	}
	return string(result.HTML()), nil
}

// summarise returns the JSON of a verification of at least one file.
func summarise(args []js.Value) (string, error) {
	result, err := verify(args)
	if result == nil {
		return "", err
	}
	text, err := json.Marshal(result.Summary(), jsontext.AllowInvalidUTF8(true))
	return string(text), err
}

// verify takes an array of files, a trust file or null, and a booking that must be whole or null.
func verify(args []js.Value) (*proofpage.Result, error) {
	var files []proofpage.File
	for i := range args[0].Length() {
		files = append(files, fileOf(args[0].Index(i)))
	}
	var trust *proofpage.File
	if args[1].Truthy() {
		trust = new(fileOf(args[1]))
	}
	var booking *proofs.Booking
	if args[2].Truthy() {
		booking = &proofs.Booking{Field: args[2].Get("field").String(), Value: args[2].Get("value").String()}
	}
	return proofpage.Check(files, trust, booking)
}

// fileOf takes a link, or a file that the global readStart can read.
func fileOf(file js.Value) proofpage.File {
	if link := file.Get("link"); link.Type() == js.TypeString {
		return proofpage.LinkFile(link.String())
	}
	return proofpage.File{
		Name: file.Get("name").String(),
		Size: int64(file.Get("size").Float()),
		Read: func(most int64) ([]byte, error) {
			array := js.Global().Call("readStart", file, most)
			if array.IsNull() {
				return nil, errors.New("the browser cannot read it: it is a folder, or has changed since it was chosen")
			}
			text := make([]byte, array.Length())
			js.CopyBytesToGo(text, array)
			return text, nil
		},
	}
}
