//go:build !unix

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"rlog/client"
)

// Tessera's POSIX driver compiles only on Unix, so this build is a client.
var errNoEngine = errors.New("a log in a directory needs Linux or macOS; run rlog serve there, and give --log its URL")

// engineCommands returns stand-ins that say where the real commands run.
func engineCommands() (commands []*cli.Command) {
	for _, name := range []string{"demo", "init", "serve", "backup", "restore", "migrate"} {
		commands = append(commands, &cli.Command{
			Name: name, Usage: "needs Linux or macOS", SkipFlagParsing: true,
			Action: func(*cli.Context) error {
				return fmt.Errorf(
					"%s needs Linux or macOS; "+
						"run it there or under WSL, and use this build as a client, with --log URL",
					name,
				)
			},
		})
	}
	return commands
}

func dial(_ context.Context, dir string, _ purpose) (_ *client.Log, release func() error, _ error) {
	return nil, nil, fmt.Errorf("%s: %w", dir, errNoEngine)
}
