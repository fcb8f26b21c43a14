package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
)

func auditRecordFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:  "record",
			Usage: "write a signed record of the audit, which rlog verify checks, to `FILE`",
		},
		&cli.StringFlag{Name: "sign", Usage: "sign that record with the auditor's private `KEY`"},
		&cli.StringFlag{
			Name:  "repeat",
			Usage: "make the audit in the record `FILE` again, as of its time and on its terms",
		},
		&cli.StringSliceFlag{
			Name:  "key",
			Usage: "with --repeat, the auditor's public `KEY`, if the trust does not pin it",
		},
	}
}

var recordOutput = outputKind{"an audit record", 4096, func(start []byte) bool {
	kind, _ := proofs.Sniff(start)
	return kind == proofs.KindAuditRecord
}}

// recordKey returns the key that signs the record, or nil if none is asked for.
func recordKey(c *cli.Context) (*receipts.PrivateKey, error) {
	if c.IsSet("sign") != c.IsSet("record") {
		return nil, cmdline.Usagef(c, "--record and --sign go together")
	}
	if !c.IsSet("record") {
		return nil, nil
	}
	if err := recordOutput.checkReplaceable(c.String("record")); err != nil {
		return nil, err
	}
	return readPrivateKey(c.String("sign"))
}

// setByRecord lists the flags whose values a repeated audit takes from its record.
var setByRecord = []string{
	"from", "to", "member", "max-age", "max-delay", "accept", "accept-before", "accept-erasures", "legacy",
	"policy-version", "kept", "state",
}

// recordToRepeat returns nil without --repeat. The record must be a pinned auditor's, since it says what to accept.
func recordToRepeat(c *cli.Context, trust *proofs.Trust) (*proofs.AuditRecord, error) {
	path := c.String("repeat")
	if path == "" && c.IsSet("key") {
		return nil, cmdline.Usagef(c, "--key goes with --repeat; members' keys come from --trust")
	}
	if path == "" {
		return nil, nil
	}
	for _, name := range setByRecord {
		if cmdline.OnCommandLine(c, name) {
			return nil, cmdline.Usagef(c, "--repeat makes the audit as it was recorded, so leave out --%s", name)
		}
	}
	keys, err := readKeys(c.StringSlice("key"), receipts.RoleAgent)
	if err != nil {
		return nil, err
	}
	text, err := readWhole(c, path, proofs.MaxFileSize)
	if err != nil {
		return nil, err
	}
	recorded, err := proofs.Verifier{Trust: trust, Auditors: publicKeys(keys)}.OpenAuditRecord(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, err.Error()) // It is no verdict on the members.
	}
	return &recorded.AuditRecord, nil
}

func publicKeys(keys []receipts.Key) []receipts.PublicKey {
	public := make([]receipts.PublicKey, len(keys))
	for i, key := range keys {
		public[i] = key.Public
	}
	return public
}

func (p *page) recordedAudit(audit proofs.RecordedAudit) {
	p.Linef("%s: the record of an audit on %s, signed by the auditor %s", audit.Place, words.Time(audit.Time),
		audit.Auditor)
	from := "the start"
	if !audit.From.IsZero() {
		from = words.Time(audit.From)
	}
	if !audit.AsOf.IsZero() {
		p.Linef("  covers what was witnessed from %s to %s", from, words.Time(audit.AsOf))
	}
	if !audit.Earlier.IsZero() {
		p.Linef("  builds on the receipts shown to earlier audits, the last on %s", words.Time(audit.Earlier))
	}
	for _, member := range audit.Members {
		p.Linef("  %s: %s: %s", member.Name, recordedCounts(member), strings.ToLower(verdictWords[member.Verdict]))
	}
	for _, sum := range audit.Findings {
		p.Linef("  found: %s", describeSum(sum))
	}
	for _, sum := range audit.Accepted {
		p.Linef("  accepted: %s", describeSum(sum))
	}
	for _, acceptance := range audit.Terms.Accept {
		p.Linef("  reason: %s", acceptance)
	}
}

func recordedCounts(m proofs.AuditedMember) string {
	number := func(count *int) string {
		if count == nil {
			return "an unknown number"
		}
		return words.Number(*count)
	}
	counts := fmt.Sprintf("%s logged, %s shown, %s erased, %s not shown, %s never logged",
		number(m.Logged), number(m.Shown), number(m.Erased), number(m.NotShown), number(m.NeverLogged))
	if m.Drawn > 0 {
		counts += fmt.Sprintf(", %s of a sample of %s opened", words.Number(m.Opened), words.Number(m.Drawn))
	}
	return counts
}

func describeSum(sum proofs.FindingSum) string {
	return strings.TrimSpace(fmt.Sprintf("%s %s, %s in all", sum.Member, sum.Code, words.Number(sum.Count)))
}
