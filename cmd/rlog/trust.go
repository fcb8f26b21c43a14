package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/disk/trustdir"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
	"rlog/receipts/findings"
)

func trustCommand() *cli.Command {
	return &cli.Command{
		Name: "trust", Usage: "write the keys that a verifier believes, as a directory or as one file",
		Description: "The keys come from the log, so confirm those printed by another channel.\n" +
			"To add a second log, run this for that log with --update.\n" +
			"A trust file is for handing to a customer. Every --trust takes either form.\n\n" +
			"Examples:\n   rlog trust --log https://log.example --out trust\n" +
			"   rlog trust --from trust --member contoso --out trust.json",
		Flags: logFlags(
			&cli.StringFlag{Name: "out", Usage: "the trust directory `PATH`, or a trust file if it ends in .json"},
			&cli.StringFlag{
				Name:  "from",
				Usage: "take the keys from the trust directory or file `PATH`, and ask no log",
			},
			&cli.StringSliceFlag{Name: "member", Usage: "take only the keys of the member `NAME`; may be repeated"},
			&cli.BoolFlag{Name: "update", Usage: "change a directory or file that is there already"},
			&cli.StringSliceFlag{
				Name:  "delegate",
				Usage: "as `MEMBER=OTHER`, let the approvers of OTHER approve MEMBER's actions",
			},
			&cli.StringSliceFlag{
				Name:  "drop-past-policy",
				Usage: "stop believing the dates of the past policy `NAME`, for good",
			},
		),
		Action: runTrust,
	}
}

func runTrust(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0, "out"); err != nil {
		return err
	}
	var old *proofs.Trust
	if path := c.String("out"); trustdir.Exists(path) {
		var err error
		if old, err = trustdir.Load(path); err != nil {
			return err
		}
	}
	if !c.IsSet("from") {
		return withLog(c, func(remote *client.Log) error { return fetchTrust(c, remote, old) })
	}
	if err := cmdline.Expect(c, 0, 0, "from"); err != nil {
		return err
	}
	claimed, err := trustdir.Load(c.String("from"))
	if err != nil {
		return err
	}
	if old != nil {
		maps.DeleteFunc(claimed.Heads, func(origin, _ string) bool {
			return pinnedSize(claimed, origin) < pinnedSize(old, origin)
		})
	}
	return writeTrust(c, old, claimed, nil)
}

// pinnedSize returns the size of a log's pinned head, or 0.
func pinnedSize(trust *proofs.Trust, origin string) uint64 {
	head, _, _ := trust.OpenCheckpoint([]byte(trust.Heads[origin]))
	return head.Size
}

func fetchTrust(c *cli.Context, remote *client.Log, old *proofs.Trust) error {
	claimed, err := remote.ClaimedTrust(c.Context)
	if err != nil {
		return err
	}
	log := claimed.Logs()[0]
	if address, err := httpclient.ParseURL(c.String("log")); err == nil {
		log.URL = address
		if claimed.Policy, err = claimed.Policy.WithLogs(log); err != nil {
			return err
		}
	}
	remarks, err := checkUpdate(c, remote, old, claimed)
	if finding, isFinding := errors.AsType[*findings.Finding](err); isFinding {
		return conclude(c, finding, finding.Verdict, func(p *page) { p.finding(finding, "") })
	}
	if err != nil {
		return err
	}
	if err := writeTrust(c, old, claimed, remarks); err != nil {
		return err
	}
	cmdline.Err(c).Linef("These keys are the log's own word. Confirm them with their holders by another channel.")
	return nil
}

// checkUpdate holds a log to its pinned head, and returns what a person must know of a new policy.
func checkUpdate(c *cli.Context, remote *client.Log, old, claimed *proofs.Trust) (remarks []string, _ error) {
	log := claimed.Logs()[0]
	origin := log.VKey.Name()
	if old == nil {
		return nil, nil
	}
	if pinned, _ := trustdir.FindLog(old, origin); pinned.VKey != log.VKey {
		return nil, nil
	}
	newer, err := remote.CheckExtends(c.Context, origin, old, claimed)
	if err != nil {
		return nil, err
	}
	if !newer {
		claimed.Heads = nil
		claimed.Seals = nil
	}
	outgoing := old.PolicyOf(origin)
	if claimed.Policy.SameRules(outgoing) || !outgoing.NeedsWitnesses() {
		return nil, nil
	}
	if claimed.Policy.WeakerThan(outgoing) {
		remarks = append(remarks, "the new policy is WEAKER than the pinned one, or rests on new witnesses alone")
	}
	switch cosigned, err := remote.OutgoingCosigned(c.Context, origin, outgoing, claimed); {
	case err != nil:
		return append(remarks,
			fmt.Sprintf("not checked: whether the outgoing quorum cosigned the record of this change: %v", err)), nil
	case cosigned:
		return append(remarks, "the outgoing quorum cosigned the log's record of this change"), nil
	}
	return append(remarks,
		"the outgoing quorum did NOT cosign the log's record of this change; ask those witnesses why"), nil
}

// planTrust returns what the output is to hold. old is nil if it does not exist yet.
func planTrust(c *cli.Context, old, claimed *proofs.Trust) (planned *proofs.Trust, err error) {
	if c.IsSet("member") {
		if claimed, err = claimed.Only(c.StringSlice("member")...); err != nil {
			return nil, err
		}
	}
	planned = claimed
	if old != nil {
		if planned, err = trustdir.Merge(old, claimed); err != nil {
			return nil, fmt.Errorf("%s: %w", c.String("out"), err)
		}
	}
	if c.IsSet("member") && len(planned.Members) > len(claimed.Members) {
		return nil, fmt.Errorf("%s holds other members too, and a member is never dropped; give --out a new name",
			c.String("out"))
	}
	for _, pair := range c.StringSlice("delegate") {
		member, approver, found := strings.Cut(pair, "=")
		if !found {
			return nil, cmdline.Usagef(c, "--delegate takes two members' names, as in contoso=bank")
		}
		if err := planned.Delegate(proofs.Delegation{Member: member, Approver: approver}); err != nil {
			return nil, fmt.Errorf("--delegate: %w", err)
		}
	}
	for _, name := range c.StringSlice("drop-past-policy") {
		if err := planned.DropPast(name); err != nil {
			return nil, fmt.Errorf("--drop-past-policy: %w", err)
		}
	}
	_, err = planned.Keyring()
	return planned, err
}

func writeTrust(c *cli.Context, old, claimed *proofs.Trust, remarks []string) error {
	planned, err := planTrust(c, old, claimed)
	if err != nil {
		return err
	}
	var changes []string
	if old != nil {
		changes = trustdir.Changes(old, planned)
	}
	lines := changes
	if len(lines) == 0 {
		lines = planned.Describe()
	}
	for _, line := range slices.Concat(lines, remarks) {
		cmdline.Out(c).Linef("%s", line)
	}
	mayWrite := old == nil || c.Bool("update")
	if len(changes) > 0 && !mayWrite {
		return fmt.Errorf("%s is left as it is; once you have confirmed these changes, run this again with --update",
			c.String("out"))
	}
	fingerprint, err := planned.Fingerprint()
	if err != nil {
		return err
	}
	cmdline.Out(c).Linef("fingerprint of it all: %s", fingerprint)
	if !mayWrite {
		return nil
	}
	return trustdir.Save(c.String("out"), planned)
}
