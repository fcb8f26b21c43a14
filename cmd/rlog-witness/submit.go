package main

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/web/httpclient"
	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

const submitTimeout = 30 * time.Second

func submitCommand() *cli.Command {
	return &cli.Command{
		Name:      "submit",
		Usage:     "hand any rlog-witness a checkpoint that a log showed you",
		ArgsUsage: "URL FILE",
		Description: "FILE is a checkpoint, a tlog-proof, a proof file or fork evidence. No receipt is sent.\n" +
			"It exits 1 if the witness says that the log has forked, and 3 if it cannot tell.\n\n" +
			"Example:\n   rlog-witness submit --out evidence.json https://w1.example booking.proof",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Usage: "if the log has forked, write the evidence to the new `FILE`"},
		},
		Action: submit,
	}
}

func submit(c *cli.Context) error {
	if err := cmdline.Expect(c, 2, 2); err != nil {
		return err
	}
	address, err := httpclient.ParseURL(c.Args().Get(0))
	if err != nil {
		return err
	}
	submissions, err := cmdline.ParseFile(c, c.Args().Get(1), proofs.MaxFileSize, proofs.Submissions)
	if err != nil {
		return err
	}
	remote := witnessclient.New(proofs.Witness{URL: address}, nil)
	defer remote.Close()
	verdict := receipts.Holds
	for _, submission := range submissions {
		ctx, cancel := context.WithTimeout(c.Context, submitTimeout)
		outcome, err := remote.Submit(ctx, submission.Text, true)
		cancel()
		switch {
		case err != nil:
			return fmt.Errorf("the witness at %s, asked about %q: %w", address, submission.Origin, err)
		case outcome.Verdict == findings.Fails:
			return reportFork(c, submission.Origin, outcome.Evidence)
		case outcome.Verdict != receipts.Holds:
			verdict = outcome.Verdict
		}
		cmdline.Out(c).Linef("%s: the witness says: %s", submission.Origin, outcome.Remark)
	}
	return cmdline.Verdict(verdict)
}

func reportFork(c *cli.Context, origin string, evidence []byte) error {
	cmdline.Out(c).Linef("%s: the witness says that the log has forked", origin)
	if path := c.String("out"); path == "" {
		cmdline.Err(c).Linef("Run this again with --out FILE to get the evidence.")
	} else if err := disk.Create(path, evidence, disk.PublicFile); err != nil {
		return err
	} else {
		cmdline.Err(c).Linef("That is only its word. Check the evidence with: rlog verify --trust PATH %s", path)
	}
	return cmdline.Verdict(findings.Fails)
}
