package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk/trustdir"
	"rlog/proofs"
)

func csvFlag() cli.Flag {
	return &cli.StringFlag{Name: "csv", Usage: "write the findings to the file `CSV`"}
}

func keepFlag() cli.Flag {
	return &cli.BoolFlag{Name: "keep", Usage: "send whole receipts, for the log to keep and look up by booking"}
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print the result as JSON"} }

func legacyFlag() cli.Flag {
	return &cli.BoolFlag{Name: "legacy", Usage: "admit receipts signed by a format's older rule, for archives"}
}

func memberFlag(usage string) cli.Flag { return &cli.StringFlag{Name: "member", Usage: usage} }

func waitFlag(fallback time.Duration) cli.Flag {
	return &cli.DurationFlag{
		Name:  "wait",
		Value: fallback,
		Usage: "how long to wait for the witnesses, as a `DURATION` such as 90s",
	}
}

func whereFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name:      "where",
		KeepSpace: true,
		Usage:     "only receipts with this signed `FIELD=VALUE`; may be repeated",
	}
}

func trustFlag(purpose string) cli.Flag {
	return &cli.StringFlag{Name: "trust", Usage: "the trust directory or trust file, `PATH`, " + purpose}
}

const toJudgeHeads = "by which to judge the log's heads (default: its policy as pinned on first use)"

// optionalTrust returns nil if --trust is not given.
func optionalTrust(c *cli.Context) (*proofs.Trust, error) {
	accepted := c.StringSlice(acceptPastPolicy)
	if !c.IsSet("trust") && len(accepted) == 0 {
		return nil, nil
	}
	if err := cmdline.Expect(c, 0, -1, "trust"); err != nil {
		return nil, err
	}
	trust, err := trustdir.Load(c.String("trust"))
	if err != nil {
		return nil, err
	}
	for _, name := range accepted {
		if err := trust.AcceptPast(name); err != nil {
			return nil, fmt.Errorf("--%s: %w", acceptPastPolicy, err)
		}
	}
	return trust, nil
}

const acceptPastPolicy = "accept-past-policy"

func acceptPastFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name:  acceptPastPolicy,
		Usage: "believe the former witnesses of the past policy `NAME` as if they were today's, for an archive",
	}
}

// timeValue reads a flag that holds an instant, or a date for its first instant in UTC.
func timeValue(c *cli.Context, name string) (time.Time, error) {
	if !c.IsSet(name) {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, c.String(name)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, cmdline.Usagef(c,
		"--%s must be a date such as 2026-04-25, or a time with its zone such as 2026-04-25T14:30:00Z", name)
}

// parseEach parses every value of a repeated flag.
func parseEach[T any](c *cli.Context, flag string, parse func(string) (T, error)) (all []T, _ error) {
	for _, text := range c.StringSlice(flag) {
		value, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		all = append(all, value)
	}
	return all, nil
}
