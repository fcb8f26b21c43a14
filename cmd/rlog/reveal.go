package main

import (
	"github.com/urfave/cli/v2"

	"rlog/audit"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/proofs"
)

func revealCommand() *cli.Command {
	return &cli.Command{
		Name: "reveal", Usage: "open chosen values behind receipts' hashes, and no others", ArgsUsage: "FILE...",
		Description: "Writes a disclosure, " +
			"which rlog verify checks. rlog prove --reveal adds the log's proof to it.\n\nExamples:\n" +
			"   rlog reveal --where booking_id=BK-1234 --field tool_args.to --out to.json receipts.jsonl\n" +
			"   rlog reveal --value result=quoted.txt --out quoted.json receipts.jsonl\n" +
			"   rlog reveal --sample sample.json --out opened.json receipts.jsonl",
		Flags: append(
			append(openingFlags("field"), callFilterFlags()...),
			whereFlag(),
			&cli.StringFlag{
				Name:  "sample",
				Usage: "open all the values of the calls that an auditor has drawn in `FILE`",
			},
			&cli.StringFlag{Name: "out", Value: "-", Usage: "write the disclosure to `FILE`, or to stdout for -"},
			&cli.StringSliceFlag{Name: "key", Usage: "the signer's public `KEY`, for receipts that carry none"},
		),
		Action: reveal,
	}
}

func reveal(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, -1); err != nil {
		return err
	}
	if (c.IsSet("field") || c.IsSet("value")) == c.IsSet("sample") {
		return cmdline.Usagef(c, "say what to open, with --field or --value, or else with --sample")
	}
	options, err := proveOptions(c)
	if err != nil {
		return err
	}
	opener, err := newOpener(c, "field")
	if err != nil {
		return err
	}
	defer opener.Store.Close()
	options.Open = opener
	var sampled *audit.SampleOpener
	if c.IsSet("sample") {
		sample, err := readSample(c, c.String("sample"))
		if err != nil {
			return err
		}
		sampled = sample.Opener(opener.Store)
		options.Open = sampled
	}
	progress := cmdline.NewProgress(c)
	options.Items = proofs.Items(sources(c, c.Args().Slice(), progress), nil)
	report, err := withCallFilter(c, options, client.Reveal)
	progress.Clear()
	if err != nil {
		return withFlagHint(err)
	}
	if sampled != nil {
		report.Add(sampled.Closed()...)
	}
	if len(report.Proofs) > 0 {
		text, err := report.File()
		if err == nil {
			err = writeProof(c, c.String("out"), text)
		}
		if err != nil {
			return err
		}
	}
	if c.String("out") == "-" { // The disclosure has stdout to itself.
		c.App.Writer = c.App.ErrWriter
	}
	return conclude(c, report, report.Verdict, func(p *page) {
		p.findings(report.Findings)
		p.Linef("opened values of %s", words.Count(len(report.Proofs), "receipt"))
	})
}
