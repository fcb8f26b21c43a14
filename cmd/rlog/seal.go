package main

import (
	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
)

func sealCommand() *cli.Command {
	return &cli.Command{
		Name: "seal", Usage: "make a log take no more receipts, for good", ArgsUsage: "ORIGIN",
		Description: "This is how a log changes its key: a new log takes over, and one policy lists both.\n" +
			"ORIGIN is that of the log to seal, as a guard against sealing the wrong one.\n\n" +
			"Example:\n   rlog seal --log log --successor new.vkey example.com/receipts",
		Flags: logFlags(&cli.StringFlag{Name: "successor", Usage: "the `VKEY` of the log that takes over"}),
		Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
			if info, err := remote.Info(c.Context); err != nil {
				return nil, err
			} else if info.Origin != c.Args().First() {
				return nil, cmdline.Usagef(c, "--log is %q, not %q", info.Origin, c.Args().First())
			}
			successor, err := cmdline.VKey(c, c.String("successor"))
			if err != nil {
				return nil, err
			}
			return remote.Seal(c.Context, api.Seal{Successor: successor})
		}),
	}
}
