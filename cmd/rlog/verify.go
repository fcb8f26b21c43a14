package main

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/internal/cmdline"
	"rlog/internal/disk/trustdir"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", Usage: "check receipts and proofs, with no network", ArgsUsage: "FILE...",
		Description: "Examples:\n   rlog verify --trust trust booking.proof.json\n" +
			"   rlog verify --trust trust --complete --where booking_id=BK-1234 booking.proof.json\n" +
			"   rlog verify --key agent.key.pub receipts.jsonl",
		Flags: verifierFlags(
			&cli.BoolFlag{
				Name:  "each",
				Usage: "list every receipt's signature, link and sequence, however many there are",
			},
			&cli.BoolFlag{
				Name:  "complete",
				Usage: "require a statement that the proof holds all of the booking's receipts",
			},
			&cli.StringSliceFlag{
				Name:      "where",
				KeepSpace: true,
				Usage:     "with --complete, the booking, as `FIELD=VALUE`",
			},
			&cli.DurationFlag{
				Name:  "max-age",
				Usage: "with --complete, how old the statement may be, as a `DURATION` such as 24h",
			},
			logKeyFlag(),
			jsonFlag(),
			csvFlag(),
		),
		Action: verify,
	}
}

func verifierFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		trustFlag("as rlog trust writes it"),
		&cli.StringSliceFlag{Name: "key", Usage: "a signer's or auditor's public `KEY`: a file, hex or base64url"},
		&cli.StringSliceFlag{Name: "approver-key", Usage: "the public `KEY` of a person who may approve actions"},
		&cli.StringFlag{Name: "policy-version", Usage: "refuse approvals given under any policy `VERSION` but this"},
		&cli.BoolFlag{Name: "signatures-only", Usage: "with --trust, pass receipts that come with no witnessed proof"},
		acceptPastFlag(),
		legacyFlag(),
	}, more...)
}

func newVerifier(c *cli.Context) (verifier proofs.Verifier, err error) {
	if err := cmdline.Expect(c, 1, -1); err != nil {
		return verifier, err
	}
	verifier.AdmitLegacy = c.Bool("legacy")
	verifier.PolicyVersion = c.String("policy-version")
	verifier.SignaturesOnly = c.Bool("signatures-only")
	keys, err := readKeys(c.StringSlice("key"), receipts.RoleAgent)
	if err != nil {
		return verifier, err
	}
	approvers, err := readKeys(c.StringSlice("approver-key"), receipts.RoleApprover)
	if err != nil {
		return verifier, err
	}
	if verifier.Trust, err = optionalTrust(c); err != nil {
		return verifier, err
	}
	verifier.Auditors = publicKeys(keys)
	verifier.Keys, err = verifier.Trust.Keyring(append(keys, approvers...)...)
	return verifier, err
}

// requireStatement applies --complete.
func requireStatement(c *cli.Context, verifier *proofs.Verifier) error {
	if !c.Bool("complete") && !c.IsSet("where") && !c.IsSet("max-age") {
		return nil
	}
	where, err := api.ParseWhere(c.StringSlice("where"))
	if err != nil {
		return err
	}
	if !c.Bool("complete") || len(where) != 1 || verifier.Trust == nil || verifier.SignaturesOnly {
		return cmdline.Usagef(c,
			"--complete goes with --trust, exactly one --where and any --max-age, and not with --signatures-only")
	}
	verifier.Complete = new(proofs.Booking(where[0]))
	if c.IsSet("max-age") {
		if c.Duration("max-age") <= 0 {
			return cmdline.Usagef(c, "--max-age must be more than 0")
		}
		verifier.NotBefore = time.Now().Add(-c.Duration("max-age"))
	}
	return verifier.Complete.Check()
}

// verifyArguments verifies the command's files.
func verifyArguments(c *cli.Context, verifier proofs.Verifier) (*proofs.Report, error) {
	progress := cmdline.NewProgress(c)
	files, linked, err := splitLinks(c.Args().Slice())
	if err != nil {
		return nil, err
	}
	report := verifier.Verify(append(linked, sources(c, files, progress)...)...)
	progress.Clear()
	for _, finding := range report.Findings {
		if finding.Code == findings.CodeUnsupportedShape && finding.Line == 1 && trustdir.IsTrustFile(finding.File) {
			return nil, cmdline.Usagef(c, "%s is a trust file, and counts only if it is named by --trust", finding.File)
		}
	}
	return report, nil
}

// Up to this many receipts are listed singly even without --each.
const shortList = 20

func verify(c *cli.Context) error {
	if c.IsSet("log-key") {
		return verifyEvidence(c)
	}
	verifier, err := newVerifier(c)
	if err != nil {
		return err
	}
	if err := requireStatement(c, &verifier); err != nil {
		return err
	}
	if err := csvOutput.checkReplaceable(c.String("csv")); err != nil {
		return err
	}
	verifier.Rows = shortList
	if c.Bool("each") {
		verifier.Rows = math.MaxInt
	}
	report, err := verifyArguments(c, verifier)
	if err != nil {
		return err
	}
	if report.Receipts > verifier.Rows {
		report.Rows = nil
	}
	text := func(p *page) {
		if !c.Bool("each") {
			p.summed = listAllHint
		}
		p.verification(report)
	}
	err = writeIfNamed(c.String("csv"), func(w io.Writer) error { return writeFindings(w, report.Findings) })
	return finish(conclude(c, report, report.Verdict, text), err)
}

func writeFindings(w io.Writer, found []*findings.Finding) error {
	out := words.NewCSV(w)
	out.Write([]string{"code", "verdict", "member", "place", "message", "consequences"})
	for _, f := range found {
		out.Write([]string{string(f.Code), string(f.Verdict), f.Member, f.String(), f.Message, f.ConsequenceList()})
	}
	return out.Flush()
}

func (p *page) verification(report *proofs.Report) {
	for _, proven := range report.Proven {
		p.proven(proven)
	}
	for _, complete := range report.Complete {
		p.Linef("complete: %s has signed and logged that%s it has %s with %s, and no others; it cannot deny that",
			complete.Member, asOf(complete.AsOf), words.Count(complete.Receipts, "receipt"), complete.Booking)
	}
	for _, audit := range report.Audits {
		p.recordedAudit(audit)
	}
	for _, head := range report.Heads {
		p.Linef("head of %s with %s: %s", head.Origin, words.Count(head.Size, "entry"), witnessed(head))
	}
	for _, row := range report.Rows {
		p.Linef("%s: signature %s, link %s, sequence %s", row.Place, row.Signature, row.Link, row.Sequence)
	}
	p.approvers(report.Approvers)
	p.findings(report.Findings)
	if report.Receipts > 0 {
		parts := []string{words.Count(report.Receipts, "receipt")}
		if report.Repeats > 0 {
			parts[0] += fmt.Sprintf(" (%s repeated)", words.Number(report.Repeats))
		}
		if report.Chains > 0 {
			parts[0] += " in " + words.Count(report.Chains, "chain")
		}
		parts = appendTally(parts, "signatures", report.Signatures)
		parts = appendTally(parts, "links", report.Links)
		parts = appendTally(parts, "sequence numbers", report.Sequences)
		p.Linef("%s", strings.Join(parts, "; "))
	}
	p.notChecked(report.NotChecked)
	p.verdict(report.Verdict)
}

func appendTally(parts []string, name string, tally proofs.Tally) []string {
	var counts []string
	for i, count := range []int{tally.Good, tally.Bad, tally.Unchecked} {
		if count > 0 {
			counts = append(counts,
				fmt.Sprint(words.Number(count), " ", []proofs.Status{proofs.Good, proofs.Bad, proofs.Unchecked}[i]))
		}
	}
	if len(counts) == 0 {
		return parts
	}
	return append(parts, name+" "+strings.Join(counts, ", "))
}
