package main

import (
	"math"
	"strconv"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/cmdline"
)

func retentionCommand() *cli.Command {
	return &cli.Command{
		Name:      "retention",
		Usage:     "block the erasure of a member's receipts for a time after they are witnessed",
		ArgsUsage: "DAYS",
		Description: "0 days lifts the block. Nothing is ever deleted unasked.\n\nExample:\n" +
			"   rlog retention --log log --member contoso 183",
		Flags: logFlags(memberFlag("the member's `NAME`")),
		Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
			days, err := strconv.ParseUint(c.Args().First(), 10, 16)
			if err != nil {
				return nil, cmdline.Usagef(c, "DAYS is a whole number from 0 to %d", math.MaxUint16)
			}
			return remote.SetRetention(c.Context, c.String("member"), api.Retention{Days: uint32(days)})
		}, "member"),
	}
}

func holdCommand() *cli.Command {
	member := memberFlag("the member's `NAME`")
	return &cli.Command{
		Name:  "hold",
		Usage: "place and release legal holds, which block erasure",
		Subcommands: []*cli.Command{
			{
				Name: "place", Usage: "hold all of a member's receipts, or some entries", ArgsUsage: "NAME",
				Description: "The name goes in the log's records for good, so keep bookings and people out of it.\n\n" +
					"Example:\n   rlog hold place --log log --member contoso --entry 1207 case-17",
				Flags: logFlags(member,
					&cli.StringSliceFlag{Name: "entry", Usage: "hold only the entry at `INDEX`; may be repeated"}),
				Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
					entries, err := parseEach(c, "entry",
						func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 53) })
					if err != nil {
						return nil, err
					}
					return remote.PlaceLegalHold(c.Context, c.String("member"),
						registry.Hold{Name: c.Args().First(), Entries: entries})
				}, "member"),
			},
			{
				Name: "release", Usage: "lift a hold", ArgsUsage: "NAME",
				Description: "Example:\n   rlog hold release --log log --member contoso case-17",
				Flags:       logFlags(member),
				Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
					return remote.ReleaseLegalHold(c.Context, c.String("member"), c.Args().First())
				}, "member"),
			},
		},
	}
}
