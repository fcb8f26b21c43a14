//go:build unix

package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/log"
)

// errNoEngine is set only in builds that cannot hold a log.
var errNoEngine error

// engineCommands returns the commands that run the log's engine in this process.
func engineCommands() []*cli.Command {
	return []*cli.Command{
		demoCommand(),
		initCommand(),
		serveCommand(),
		backupCommand(),
		restoreCommand(),
		migrateCommand(),
	}
}

// logDir returns --log for a command that works on the log's own machine.
func logDir(c *cli.Context) (string, error) {
	if err := cmdline.Expect(c, 0, 0, "log"); err != nil {
		return "", err
	}
	if isURL(c.String("log")) {
		return "", cmdline.Usagef(c, "--log must be a directory for this command, not a URL")
	}
	return c.String("log"), nil
}

// dial connects to the log in dir.
func dial(ctx context.Context, dir string, why purpose) (_ *client.Log, release func() error, _ error) {
	// The command reports what goes wrong, but it does not hear of damage that the storage repairs.
	repairs := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	conn, err := log.Dial(ctx, dir, log.Options{Inspect: why == toInspect, DiskLogger: repairs})
	if err != nil {
		return nil, nil, err
	}
	return conn.Log, conn.Close, nil
}
