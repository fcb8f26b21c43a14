package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A verifier is the WebAssembly, and the script of Go's that runs it.
type verifier struct {
	wasm    []byte
	runtime string
}

// buildFlags give up inlining, which makes up an eighth of the page, except in the arithmetic of signatures.
var buildFlags = []string{
	"-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-gcflags=all=-l",
	"-gcflags=math/bits=", "-gcflags=github.com/oasisprotocol/curve25519-voi/internal/field=",
}

func compile() (*verifier, error) {
	dir, err := os.MkdirTemp("", "rlog-page-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "verifier.wasm")
	if _, err := goCommand("build", append(buildFlags, "-o", path, "rlog/page/wasm")...); err != nil {
		return nil, err
	}
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	root, err := goCommand("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	runtime, err := os.ReadFile(filepath.Join(root, "lib", "wasm", "wasm_exec.js"))
	return &verifier{wasm, string(runtime)}, err
}

func goCommand(name string, args ...string) (string, error) {
	command := exec.Command("go", append([]string{name}, args...)...)
	command.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w; run this inside rlog's source tree", name, err)
	}
	return strings.TrimSpace(string(out)), nil
}
