//go:build unix

package main

import (
	"context"
	"io"

	"github.com/urfave/cli/v2"

	"rlog/cmd/rlog/internal/demo"
	"rlog/internal/cmdline"
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name: "demo", Usage: "see the whole job on this machine, in a few seconds",
		Description: "Example:\n   rlog demo --dir demo --bookings 1000",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:  "dir",
				Usage: "leave the files in the new or empty directory `DIR` (default: a temporary one)",
			},
			&cli.IntFlag{Name: "bookings", Value: 50_000, Usage: "the number of bookings, `N`"},
		},
		Action: func(c *cli.Context) error {
			if err := cmdline.Expect(c, 0, 0); err != nil {
				return err
			}
			return demo.Run(c.Context, demo.Options{
				Dir: c.String("dir"), Bookings: c.Int("bookings"), Out: c.App.Writer,
				Command: func(ctx context.Context, out, errors io.Writer, args []string) int {
					ctx = context.WithValue(ctx, throwawayLog{}, true)
					return run(ctx, cmdline.Streams{In: c.App.Reader, Out: out, Err: errors}, args)
				},
			})
		},
	}
}
