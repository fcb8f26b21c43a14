package main

import (
	"io"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func logKeyFlag() cli.Flag {
	return &cli.StringFlag{Name: "log-key", Usage: "check fork evidence, and nothing else, with only the log's `VKEY`"}
}

// verifyEvidence never ends in a pass: evidence shows a fork, or else nothing.
func verifyEvidence(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, -1); err != nil {
		return err
	}
	vkey := proofs.VKey(c.String("log-key"))
	if _, err := vkey.LogVerifier(); err != nil {
		return cmdline.Usagef(c, "--log-key: %v", err)
	}
	report := new(proofs.Report)
	for _, source := range sources(c, c.Args().Slice(), cmdline.NewProgress(c)) {
		report.Add(judgeEvidence(vkey, source).At(findings.Place{File: source.Name}))
	}
	return conclude(c, report, report.Verdict, func(p *page) { p.verification(report) })
}

func judgeEvidence(vkey proofs.VKey, source proofs.Source) *findings.Finding {
	file, err := source.Open()
	if err != nil {
		return findings.From(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(receipts.DecodeText(file), proofs.MaxFileSize))
	if err != nil {
		return findings.From(err)
	}
	evidence, err := proofs.ParseEvidence(text)
	if err != nil {
		return findings.From(err)
	}
	// Another maker's log may have an origin that is not its key's name. Both checkpoints must be signed for it.
	key, err := proofs.NewLogKey(proofs.ClaimedOrigin(evidence.Smaller), vkey)
	if err != nil {
		return findings.From(err)
	}
	_, fork, err := key.VerifyEvidence(evidence)
	if err != nil {
		return findings.From(err)
	}
	return fork.Finding()
}
