// Command page builds the static page that verifies a proof inside the browser:
//
//	go run ./page --out verify.html
package main

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"html/template"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"rlog/internal/disk"
	"rlog/internal/web/webpage"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.js
	pageScript string
	//go:embed worker.js
	workerScript string
)

func main() {
	out := flag.String("out", "verify.html", "write the page to `FILE`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := disk.Stream(*out, disk.PublicFile, build); err != nil {
		fmt.Fprintln(os.Stderr, "page:", err)
		os.Exit(2)
	}
}

func build(w io.Writer) error {
	module, err := compile()
	if err != nil {
		return err
	}
	root, err := goCommand("env", "GOROOT")
	if err != nil {
		return err
	}
	runtime, err := os.ReadFile(filepath.Join(root, "lib", "wasm", "wasm_exec.js"))
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if _, err := compressor.Write(module); errors.Join(err, compressor.Close()) != nil {
		return errors.New("cannot compress the verifier")
	}
	return webpage.Template(pageSource, nil)().Execute(w, struct {
		Policy string
		Script template.JS
		Parts  parts
	}{
		"script-src 'wasm-unsafe-eval' " + webpage.Source(pageScript) + "; worker-src blob:",
		template.JS(pageScript),
		parts{string(runtime) + workerScript, base64.StdEncoding.EncodeToString(packed.Bytes())},
	})
}

// parts is what page.js starts its worker from. Module is gzip in base64.
type parts struct {
	Worker string `json:"worker"`
	Module string `json:"module"`
}

func compile() ([]byte, error) {
	dir, err := os.MkdirTemp("", "rlog-page-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "verifier.wasm")
	_, err = goCommand("build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "rlog/page/wasm")
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func goCommand(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w; run this inside rlog's source tree", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}
