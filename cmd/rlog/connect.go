package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/receipts"
)

func logFlag(usage string) cli.Flag {
	return &cli.StringFlag{Name: "log", EnvVars: []string{"RLOG_LOG"}, Usage: usage}
}

// logFlags returns the flags that say which log a command uses, followed by its own.
func logFlags(own ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		logFlag("the log's directory or `URL`"),
		&cli.StringFlag{Name: "token-file", Usage: "read the token for a URL from `FILE`, in place of RLOG_TOKEN"},
	}, own...)
}

func isURL(location string) bool { return strings.Contains(location, "://") }

// A purpose says why a command opens a log's directory.
type purpose int

const (
	toUse     purpose = iota
	toInspect         // A damaged log opens too, for reading.
)

// withLog runs use with a client for --log.
func withLog(c *cli.Context, use func(*client.Log) error) error {
	return withLogFor(c, toUse, use)
}

func withLogFor(c *cli.Context, why purpose, use func(*client.Log) error) error {
	if err := cmdline.Expect(c, 0, -1, "log"); err != nil {
		return err
	}
	token, err := readToken(c.String("token-file"))
	if err != nil {
		return err
	}
	options := tokenOptions(token, c.String("token-file"))
	options.Pins = userPins(c)
	remote, release, err := connect(c, c.String("log"), options, why)
	if err != nil {
		return err
	}
	return finish(use(remote), release())
}

// throwawayLog is a context key. It marks the demo's commands, which must leave no pin behind.
type throwawayLog struct{}

// userPins returns where this user's commands pin the logs that they reach by URL. A log's
// directory needs no pin: whoever can open it is its operator.
func userPins(c *cli.Context) *client.Pins {
	if c.Context.Value(throwawayLog{}) != nil {
		return nil
	}
	pins := &client.Pins{Logger: cmdline.Logger(c, slog.LevelWarn)}
	if dir, err := os.UserConfigDir(); err == nil {
		pins.Dir = filepath.Join(dir, "rlog", "pins")
	}
	return pins
}

// finish puts a failure to clean up before any verdict.
func finish(result, cleanUp error) error {
	if cleanUp != nil {
		return cleanUp
	}
	return result
}

func readToken(path string) (string, error) {
	if path == "" {
		return strings.TrimSpace(os.Getenv("RLOG_TOKEN")), nil
	}
	text, err := os.ReadFile(path)
	if err != nil { // The name is left out, as it may be the token itself.
		return "", fmt.Errorf("--token-file cannot be read: %w", errors.Unwrap(err))
	}
	return strings.TrimSpace(string(receipts.DecodeBytes(text))), nil
}

// tokenOptions has a client use token, and read its file again if the log refuses it.
func tokenOptions(token, path string) client.Options {
	options := client.Options{Token: token}
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() { // A pipe can be read only once.
		options.RenewToken = func() (string, error) { return readToken(path) }
	}
	return options
}

func connect(c *cli.Context, location string, options client.Options, why purpose) (
	_ *client.Log, release func() error, _ error,
) {
	if isURL(location) {
		remote, err := client.New(location, options)
		return remote, func() error { remote.Close(); return nil }, err
	}
	if _, err := os.Stat(filepath.Join(location, client.ExportFile)); err == nil {
		remote, err := openExport(location)
		return remote, func() error { return nil }, err
	}
	return dial(c.Context, location, why)
}

func openExport(dir string) (*client.Log, error) {
	remote, err := client.OpenStatic(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return remote, nil
}
