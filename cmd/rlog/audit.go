package main

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/audit"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/recorder/vault"
)

func auditCommand() *cli.Command {
	flags := scopeFlags(
		&cli.StringFlag{
			Name:  "state",
			Usage: "keep what the audit learns in `DIR`, so that the next needs only newer receipts",
		},
		&cli.BoolFlag{Name: "kept", Usage: "read the receipts that the logs keep as well as the files"},
		&cli.StringFlag{Name: "from", Usage: "audit what was witnessed from this date or `TIME` on"},
		&cli.StringFlag{Name: "to", Usage: "audit what was witnessed up to this `TIME`, or to the end of this date"},
		&cli.DurationFlag{
			Name:  "max-delay",
			Value: audit.DefaultMaxDelay,
			Usage: "how long after its own timestamp a receipt may first be witnessed, as a `DURATION`",
		},
		&cli.StringFlag{
			Name:  "accept-before",
			Usage: "excuse that delay for receipts witnessed before this date or `TIME`, for a one-time import",
		},
		&cli.StringFlag{Name: "policy-version", Usage: "the `VERSION` that approvals must name"},
		&cli.StringFlag{Name: "report", Usage: "write a report for people to the file `HTML`"},
		csvFlag(),
		&cli.StringSliceFlag{
			Name:  "policy",
			Usage: "decide each recorded call again by the Cedar policy in `FILE`; repeat it for each version",
		},
		valuesFlag(),
	)
	return &cli.Command{
		Name: "audit", Usage: "prove that organisations have shown all their receipts", ArgsUsage: "[FILE...]",
		Description: "The receipts come from the files or, with none, " +
			"from those that the log keeps. Files may also be\n" +
			"proofs, and heads that members saved.\n\n" +
			"Example:\n   rlog audit --log https://log.example --trust trust " +
			"--report audit.html contoso.jsonl fabrikam.jsonl",
		Flags: slices.Concat(flags, auditRecordFlags(), sampleFlags()), Action: runAudit,
	}
}

func auditOptions(c *cli.Context) (options audit.Options, err error) {
	options = audit.Options{
		State:         c.String("state"),
		Record:        c.IsSet("record"),
		Kept:          c.Bool("kept"),
		MaxDelay:      c.Duration("max-delay"),
		PolicyVersion: c.String("policy-version"),
		Command:       words.Shell(cmdline.Arguments(c)),
	}
	if !cmdline.OnCommandLine(c, "log") {
		options.Command = "RLOG_LOG=" + words.Shell(c.StringSlice("log")) + " " + options.Command
	}
	for name, value := range map[string]*time.Time{"from": &options.From, "to": &options.To, "accept-before": &options.AcceptBefore} {
		if *value, err = timeValue(c, name); err != nil {
			return options, err
		}
	}
	if len(c.String("to")) == len(time.DateOnly) {
		options.To = options.To.AddDate(0, 0, 1).Add(-time.Second)
	}
	options.ToolPolicies, err = parseEach(c, "policy", readToolPolicy)
	if err != nil {
		return options, err
	}
	if err := sampleOptions(c, &options); err != nil {
		return options, err
	}
	if len(options.ToolPolicies) > 0 || options.Sample != nil {
		options.OpenValues = func() (*vault.Store, error) {
			return openValues(c.StringSlice("values"), c.Args().Slice())
		}
	} else if c.IsSet("values") {
		return options, cmdline.Usagef(c, "--values goes with --policy or --sample")
	}
	return options, errors.Join(htmlOutput.checkReplaceable(c.String("report")),
		csvOutput.checkReplaceable(c.String("csv")))
}

func runAudit(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, -1, "log", "trust"); err != nil {
		return err
	}
	options, err := auditOptions(c)
	if err != nil {
		return err
	}
	key, err := recordKey(c)
	if err != nil {
		return err
	}
	return withScope(c, func(scope audit.Scope) error {
		options.Repeat, err = recordToRepeat(c, scope.Trust)
		if err != nil {
			return err
		}
		progress := showSources(c, &scope)
		options.Scope = scope
		options.Openings = sources(c, c.StringSlice("values"), progress)
		report, err := audit.Run(c.Context, options)
		progress.Clear()
		if err != nil {
			return withFlagHint(err)
		}
		err = writeAuditFiles(c, report, key)
		return finish(conclude(c, report, report.Verdict, func(p *page) { p.audit(report) }), err)
	})
}

func writeAuditFiles(c *cli.Context, report *audit.Report, key *receipts.PrivateKey) error {
	writeRecord := func(w io.Writer) error {
		text, err := report.Record.Sign(key)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	return errors.Join(writeIfNamed(c.String("report"), report.WriteHTML),
		writeIfNamed(c.String("csv"), report.WriteCSV), writeIfNamed(c.String("record"), writeRecord),
		writeSample(c, report.Sample))
}
