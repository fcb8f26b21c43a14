package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/filelist"
	"rlog/internal/sshagent"
	"rlog/internal/trustdir"
	"rlog/proofs"
	"rlog/receipts"
)

// sources returns the named files, and those in named directories. "-" is stdin. Reading them
// moves progress.
func sources(c *cli.Context, paths []string, progress *cmdline.Progress) []proofs.Source {
	meter := &meter{progress: progress}
	var all []proofs.Source
	for _, path := range paths {
		if path == "-" {
			all = append(all, proofs.Source{Name: "stdin", Open: func() (io.ReadCloser, error) { return meter.wrap(io.NopCloser(c.App.Reader)), nil }})
			continue
		}
		for _, file := range filelist.Expand(path) {
			meter.total += file.Size
			all = append(all, proofs.Source{Name: file.Path, Open: func() (io.ReadCloser, error) {
				opened, err := file.Open()
				return meter.wrap(opened), err
			}})
		}
	}
	return all
}

// A meter counts the bytes read from a command's files.
type meter struct {
	progress    *cmdline.Progress
	done, total uint64
}

func (m *meter) wrap(file io.ReadCloser) io.ReadCloser { return meteredFile{file, m} }

type meteredFile struct {
	io.ReadCloser
	meter *meter
}

func (f meteredFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.meter.done += uint64(n)
	f.meter.progress.Show("reading", f.meter.done, f.meter.total)
	return n, err
}

// readKeys reads KEY arguments: each a file, or a key itself. role applies to keys that name none.
func readKeys(arguments []string, role receipts.Role) ([]receipts.Key, error) {
	var all []receipts.Key
	for _, argument := range arguments {
		keys, err := readKey(argument)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if key.Role == "" {
				key.Role = role
			}
			all = append(all, key)
		}
	}
	return all, nil
}

func readKey(argument string) ([]receipts.Key, error) {
	text, fileErr := os.ReadFile(argument)
	if fileErr == nil {
		keys, err := receipts.ParseKeys(text)
		if err == nil && len(keys) == 0 {
			err = errors.New("the key set is empty")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", argument, err)
		}
		return keys, nil
	}
	keys, err := receipts.ParseKeys([]byte(argument))
	if err == nil {
		return keys, nil
	} else if looksLikePath(argument) || errors.Is(fileErr, fs.ErrPermission) {
		return nil, fileErr
	}
	return nil, fmt.Errorf("KEY names no file, and cannot be read as a key: %w", err)
}

// looksLikePath reports whether an argument is safe to repeat: no spelling of a secret key passes.
func looksLikePath(argument string) bool {
	return len(argument) < 32 || (strings.Contains(argument, ".") && !strings.ContainsAny(argument, "{+\n"))
}

// agentPrefix marks a --key that is the fingerprint of a key in the ssh-agent, and no file.
const agentPrefix = "ssh-agent:"

func readPrivateKey(path string) (*receipts.PrivateKey, error) {
	if fingerprint, inAgent := strings.CutPrefix(path, agentPrefix); inAgent {
		key, err := sshagent.Find(os.Getenv("SSH_AUTH_SOCK"), fingerprint)
		if err != nil {
			return nil, fmt.Errorf("SSH_AUTH_SOCK: %w", err)
		}
		return receipts.KeyFromSigner(key)
	}
	text, err := os.ReadFile(path)
	if err != nil && !looksLikePath(path) {
		return nil, fmt.Errorf("--key must name a key file: %w", errors.Unwrap(err))
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; check the path, or make a key with rlog keygen", err)
	} else if err != nil {
		return nil, err
	}
	key, err := receipts.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func trustFlag(usage string) cli.Flag { return &cli.StringFlag{Name: "trust", Usage: usage} }

// optionalTrust returns nil if --trust is not given.
func optionalTrust(c *cli.Context) (*proofs.Trust, error) {
	if !c.IsSet("trust") {
		return nil, nil
	} else if err := cmdline.Expect(c, 0, -1, "trust"); err != nil {
		return nil, err
	}
	return trustdir.Load(c.String("trust"))
}

func legacyFlag() cli.Flag {
	return &cli.BoolFlag{Name: "legacy", Usage: "admit receipts signed by a format's older rule, for archives"}
}
