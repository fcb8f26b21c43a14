//go:build js && wasm

// Command wasm is the static page's verifier. It gives the worker that runs it two functions.
package main

import (
	"errors"
	"strings"
	"syscall/js"

	"rlog/internal/web/proofpage"
)

func main() {
	js.Global().Set("rlog", map[string]any{
		"role":  js.FuncOf(func(_ js.Value, args []js.Value) any { return string(fileOf(args[0]).Role()) }),
		"check": js.FuncOf(check),
	})
	select {}
}

// check takes an array of files, and a trust file or null. It returns HTML, or null if it has failed.
func check(_ js.Value, args []js.Value) any {
	var files []proofpage.File
	for i := range args[0].Length() {
		files = append(files, fileOf(args[0].Index(i)))
	}
	var trust *proofpage.File
	if args[1].Truthy() {
		trust = new(fileOf(args[1]))
	}
	var html strings.Builder
	result, err := proofpage.Check(files, trust)
	if result != nil {
		err = result.WriteFragment(&html)
	}
	if err != nil {
		return nil
	}
	return html.String()
}

func fileOf(file js.Value) proofpage.File {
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
