package main

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"rlog/internal/web/webpage"
)

//go:embed module
var moduleSource embed.FS

// runtimeModule gives Go's script an object of the caller's in place of the global one, which it would fill.
const runtimeModule = `export default function (globalThis, setTimeout) {
let fs;
%s
fs = globalThis.fs;
return new globalThis.Go();
}
`

// writeModule writes the files of the npm package.
func (v *verifier) writeModule(dir, version string) error {
	files := map[string][]byte{
		"verifier.wasm": v.wasm,
		"go.js":         fmt.Appendf(nil, runtimeModule, v.runtime),
		"style.css":     []byte(webpage.Style()),
	}
	sources, err := fs.Glob(moduleSource, "module/*")
	if err != nil {
		return err
	}
	for _, source := range sources {
		files[filepath.Base(source)], err = moduleSource.ReadFile(source)
		if err != nil {
			return err
		}
	}
	files["package.json"] = bytes.Replace(files["package.json"], []byte(`"0.0.0"`), fmt.Appendf(nil, "%q", version), 1)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
