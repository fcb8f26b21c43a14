package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/trustdir"
	"rlog/proofs"
)

func trustCommand() *cli.Command {
	return &cli.Command{
		Name: "trust", Usage: "write the keys that a verifier believes, as a directory or as one file",
		Description: "The keys come from the log, so confirm those printed by another channel.\n" +
			"To add a second log, run this for that log with --update.\n" +
			"A trust file is for handing to a customer. Every --trust takes either form.\n\n" +
			"Examples:\n   rlog trust --log https://log.example --out trust\n   rlog trust --from trust --member contoso --out trust.json",
		Flags: logFlags(
			&cli.StringFlag{Name: "out", Usage: "the trust directory `PATH`, or a trust file if it ends in .json"},
			&cli.StringFlag{Name: "from", Usage: "take the keys from the trust directory or file `PATH`, and ask no log"},
			&cli.StringSliceFlag{Name: "member", Usage: "take only the keys of the member `NAME`; may be repeated"},
			&cli.BoolFlag{Name: "update", Usage: "change a directory or file that is there already"},
		),
		Action: func(c *cli.Context) error {
			if err := cmdline.Expect(c, 0, 0, "out"); err != nil {
				return err
			}
			if !c.IsSet("from") {
				return withLog(c, func(remote *client.Log) error { return fetchTrust(c, remote) })
			} else if err := cmdline.Expect(c, 0, 0, "from"); err != nil {
				return err
			}
			trust, err := trustdir.Load(c.String("from"))
			if err != nil {
				return err
			}
			return writeTrust(c, trust)
		},
	}
}

func fetchTrust(c *cli.Context, remote *client.Log) error {
	claimed, err := remote.ClaimedTrust(c.Context)
	if err != nil {
		return err
	}
	if address, err := client.ParseURL(c.String("log")); err == nil {
		if claimed.Policy, err = claimed.Policy.WithLogs(proofs.Log{VKey: claimed.Policy.Logs()[0].VKey, URL: address}); err != nil {
			return err
		}
	}
	if err := writeTrust(c, claimed); err != nil {
		return err
	}
	cmdline.Err(c).Linef("These keys are the log's own word. Confirm them with their holders by another channel.")
	return nil
}

func writeTrust(c *cli.Context, claimed *proofs.Trust) (err error) {
	if c.IsSet("member") {
		if claimed, err = claimed.Only(c.StringSlice("member")...); err != nil {
			return err
		}
	}
	plan, err := trustdir.NewPlan(c.String("out"), claimed)
	if err != nil {
		return err
	}
	if c.IsSet("member") && len(plan.Trust.Members) > len(claimed.Members) {
		return fmt.Errorf("%s holds other members too, and a member is never dropped; give --out a new name", c.String("out"))
	}
	lines := plan.Changes
	if len(lines) == 0 {
		lines = plan.Trust.Describe()
	}
	for _, line := range lines {
		cmdline.Out(c).Linef("%s", line)
	}
	if len(plan.Changes) > 0 && !c.Bool("update") {
		return fmt.Errorf("%s is left as it is; once you have confirmed these changes, run this again with --update", c.String("out"))
	}
	fingerprint, err := plan.Trust.Fingerprint()
	if err != nil {
		return err
	}
	cmdline.Out(c).Linef("fingerprint of it all: %s", fingerprint)
	return plan.Write()
}
