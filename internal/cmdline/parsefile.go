package cmdline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/proofs"
	"rlog/receipts"
)

// ParseFile hands parse a file, where "-" is stdin, or just enough to see that it is over the limit.
func ParseFile[T any](c *cli.Context, path string, limit int64, parse func([]byte) (T, error)) (parsed T, err error) {
	in := c.App.Reader
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return parsed, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, limit+1))
	if err == nil {
		parsed, err = parse(data)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return parsed, err
}

// VKey reads an argument that is a vkey, or a file that holds one.
func VKey(c *cli.Context, argument string) (proofs.VKey, error) {
	_, err := os.Stat(argument)
	if argument == "" || (err != nil && strings.Contains(argument, "+")) {
		return proofs.VKey(argument), nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", Usagef(c, "VKEY names no file, and is not a vkey, which looks like name+1a2b3c4d+base64")
	}
	const limit = 64 << 10
	return ParseFile(c, argument, limit, func(text []byte) (proofs.VKey, error) {
		words := strings.Fields(string(receipts.DecodeBytes(text)))
		if len(words) != 1 || len(text) > limit {
			return "", errors.New("the file must hold one vkey and nothing else; save what init printed")
		}
		return proofs.VKey(words[0]), nil
	})
}
