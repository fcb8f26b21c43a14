// Command rlog-witness cosigns the checkpoints of transparency logs, and gossips to catch their forks.
package main

import (
	"context"
	"os"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
)

func main() {
	os.Exit(cmdline.Run(context.Background(), &cli.App{
		Name:     "rlog-witness",
		HelpName: "rlog-witness",
		Usage:    "a C2SP witness for transparency logs, which gossips to catch forks",
		Description: "Exit codes: 0 all is well; 1 a log has forked, or one was refused; 2 it could not run; " +
			"3 something is unresolved.\n\n" +
			"Example:\n   rlog-witness init --dir w1 --name w1.example > w1.vkey",
		Commands: []*cli.Command{
			joinCommand(), initCommand(), addLogCommand(), addListCommand(), addPeerCommand(), removePeerCommand(),
			serveCommand(), statusCommand(), submitCommand(),
		},
	}, cmdline.OSStreams(), os.Args[1:]))
}

// dirFlags returns --dir, followed by a command's own flags.
func dirFlags(own ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{&cli.StringFlag{Name: "dir", Usage: "the witness's directory, `DIR`"}}, own...)
}
