//go:build unix

package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/log"
	"rlog/storage"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "make a new log, and print its vkey",
		Description: "Example:\n   rlog init --log log --origin example.com/receipts > log.vkey",
		Flags: []cli.Flag{
			logFlag("a new or empty directory, `DIR`"),
			&cli.StringFlag{Name: "origin", Usage: "the log's lasting `NAME`, such as example.com/receipts"},
			&cli.StringSliceFlag{
				Name:  "index",
				Usage: "look up kept receipts at once by this `FIELD` too, beside booking_id; may be repeated",
			},
			clusterFlag(),
			&cli.StringFlag{Name: "ssh-agent", Usage: "keep the log's key in the ssh-agent at `SOCKET`"},
			&cli.StringFlag{Name: "ssh-key", Usage: "that key's `FINGERPRINT`, as ssh-add -l prints it"},
		},
		Action: func(c *cli.Context) error {
			dir, err := logDir(c)
			if err = cmp.Or(err, cmdline.Expect(c, 0, 0, "origin")); err != nil {
				return err
			}
			spec := log.Spec{
				Indexed:  c.StringSlice("index"),
				SSHAgent: c.String("ssh-agent"),
				SSHKey:   c.String("ssh-key"),
			}
			if c.IsSet("cluster") {
				if spec.Cluster, err = storage.ReadSettings(c.String("cluster")); err != nil {
					return err
				}
			}
			vkey, err := spec.Create(c.Context, dir, c.String("origin"))
			if err == nil {
				cmdline.Out(c).Linef("%s", vkey)
			}
			return err
		},
	}
}
