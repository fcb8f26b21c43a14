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
	"rlog/receipts"
	"rlog/receipts/findings"
)

func trustCommand() *cli.Command {
	return &cli.Command{
		Name: "trust", Usage: "write the keys that a verifier believes, as a directory or as one file",
		Description: "The keys come from the log, so confirm those printed by another channel.\n" +
			"To add a second log, run this for that log with --update.\n" +
			"A trust file is for handing to a customer. Every --trust takes either form.\n" +
			"With no token, --update follows the pinned identity keys and changes nothing else.\n\n" +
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
				Name:  "identity",
				Usage: "as `MEMBER=KEY`, pin the identity key that MEMBER gave you, and take only keys that it granted",
			},
			&cli.StringSliceFlag{Name: "auditor", Usage: "as `NAME=KEY`, pin the key that signs an auditor's records"},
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
	if c.IsSet("identity") {
		return cmdline.Usagef(c, "--identity needs the log, for the keys that it has granted and ended")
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
	pinned, err := believedKeys(c, old)
	if err != nil {
		return err
	}
	claimed, err := claimedTrust(c, remote, pinned)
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
	check, err := remote.CheckKeys(c.Context, claimed, pinned)
	if err != nil {
		return err
	}
	remarks, err := checkUpdate(c, remote, old, claimed)
	if finding, isFinding := errors.AsType[*findings.Finding](err); isFinding {
		return conclude(c, finding, finding.Verdict, func(p *page) { p.finding(finding, "") })
	}
	if err != nil {
		return err
	}
	if err := writeTrust(c, old, claimed, append(remarks, check.Remarks...)); err != nil {
		return err
	}
	if old == nil || !onlyIdentitiesSpeak(claimed, pinned) {
		cmdline.Err(c).Linef("These keys are the log's own word. Confirm them with their holders by another channel.")
	}
	return conclude(c, check, check.Verdict, func(p *page) { p.findings(check.Findings) })
}

// onlyIdentitiesSpeak reports whether every member's keys come from an identity key that was pinned before.
func onlyIdentitiesSpeak(claimed, pinned *proofs.Trust) bool {
	for member := range claimed.Members {
		if !proofs.HasIdentity(pinned.Members[member]) {
			return false
		}
	}
	return len(claimed.Members) > 0 && claimed.Policy.SameRules(pinned.PolicyOf(claimed.Logs()[0].VKey.Name()))
}

// believedKeys returns what was pinned before, if anything, with the keys of --identity.
func believedKeys(c *cli.Context, old *proofs.Trust) (*proofs.Trust, error) {
	believed := &proofs.Trust{}
	if old != nil {
		*believed = *old
	}
	believed.Members = maps.Collect(maps.All(believed.Members))
	believed.EndsKnown = maps.Clone(believed.EndsKnown)
	identities, err := namedKeys(c, "identity", receipts.RoleIdentity)
	if err != nil {
		return nil, err
	}
	for _, key := range identities {
		keys := believed.Members[key.Member]
		key.Role = receipts.RoleIdentity
		if err := trustdir.CheckSameIdentity(key.Member, keys, []receipts.Key{key}); err != nil {
			return nil, err
		}
		if !proofs.HasIdentity(keys) {
			believed.Members[key.Member] = append(slices.Clip(keys), key)
			delete(believed.EndsKnown, key.Member) // No scan has looked for this key's entries.
		}
	}
	return believed, nil
}

// namedKeys reads a flag of the form NAME=KEY. Each key has the name as its Member.
func namedKeys(c *cli.Context, flag string, role receipts.Role) ([]receipts.Key, error) {
	return parseEach(c, flag, func(pair string) (receipts.Key, error) {
		name, argument, found := strings.Cut(pair, "=")
		if !found || proofs.CheckMemberName(name) != nil {
			return receipts.Key{}, errors.New("give a name and a public key, as in contoso=contoso.key.pub")
		}
		keys, err := readKeys([]string{argument}, role)
		if err != nil {
			return receipts.Key{}, err
		}
		if len(keys) != 1 || keys[0].Public.IsPasskey() {
			return receipts.Key{}, errors.New("KEY must be one Ed25519 key")
		}
		keys[0].Member = name
		return keys[0], nil
	})
}

// claimedTrust returns what the log says of the members that are asked for.
func claimedTrust(c *cli.Context, remote *client.Log, pinned *proofs.Trust) (claimed *proofs.Trust, err error) {
	// The log's answer must not decide this, or it could have a customer's refresh take its word on witnesses.
	anonymous := isURL(c.String("log")) && !remote.HasToken() && pinned.HasIdentity()
	if anonymous {
		claimed, err = remote.PublicTrust(c.Context, pinned)
	} else {
		claimed, err = remote.ClaimedTrust(c.Context)
	}
	if err != nil {
		return nil, err
	}
	origin := claimed.Logs()[0].VKey.Name()
	if _, known := trustdir.FindLog(pinned, origin); anonymous && !known && !c.IsSet("identity") {
		return nil, fmt.Errorf("this is the log %q, which is not pinned; adding a log needs a token or --identity",
			origin)
	}
	for _, pair := range c.StringSlice("identity") {
		member, _, _ := strings.Cut(pair, "=")
		if _, err := claimed.Only(member); err != nil {
			return nil, fmt.Errorf("--identity: %w", err)
		}
	}
	if c.IsSet("member") {
		return claimed.Only(c.StringSlice("member")...)
	}
	return claimed, nil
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
	auditors, err := namedKeys(c, "auditor", "")
	if err != nil {
		return nil, err
	}
	for _, key := range auditors {
		if err := planned.PinAuditor(key.Member, key.Public); err != nil {
			return nil, fmt.Errorf("--auditor: %w", err)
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
	dated := planned
	if !mayWrite {
		dated = old
	}
	for _, member := range slices.Sorted(maps.Keys(dated.Members)) {
		cmdline.Out(c).Linef("date     %s", dated.EndsAsOf(member))
	}
	cmdline.Out(c).Linef("fingerprint of it all: %s", fingerprint)
	if !mayWrite {
		return nil
	}
	return trustdir.Save(c.String("out"), planned)
}
