package main

import (
	"fmt"
	"regexp"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/disk/statementfile"
	"rlog/internal/erasure"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

func eraseCommand() *cli.Command {
	return &cli.Command{
		Name:      "erase",
		Usage:     "remove a booking's or a period's stored values and salts from the disk",
		ArgsUsage: "[FILE...]",
		Description: "The files are the member's receipts, or a proxy's state directory. The log is asked first\n" +
			"whether a retention period or a legal hold forbids it, and records the erasure. If the value\n" +
			"stays in a store or in the log's copies, the exit code is 3.\n\n" +
			"Examples:\n   rlog erase --log https://log.example --where booking_id=BK-1234 --dry-run receipts.jsonl\n" +
			"   rlog erase --log https://log.example --until 183d receipts.jsonl",
		Flags: logFlags(append(callFilterFlags(),
			&cli.StringSliceFlag{
				Name: "where", KeepSpace: true,
				Usage: "erase the calls with `FIELD=VALUE` in a receipt, argument or result; may be repeated",
			},
			memberFlag("only the receipts of the member `NAME`"),
			&cli.StringSliceFlag{
				Name:  "values",
				Usage: "a store of values, `FILE`, that does not lie beside its receipts; may be repeated",
			},
			&cli.BoolFlag{Name: "kept", Usage: "erase the log's copies of the receipts too, for good"},
			&cli.BoolFlag{Name: "mentions", Usage: "erase calls with the value under another name or in a text, too"},
			&cli.BoolFlag{Name: "uncited", Usage: "erase matching values that no receipt in the files cites, too"},
			&cli.BoolFlag{Name: "missing", Usage: "in place of --where: record all values that are gone as erased"},
			&cli.BoolFlag{Name: "no-log", Usage: "the receipts are in no log, so there is none to ask"},
			&cli.BoolFlag{Name: "dry-run", Usage: "show what would be erased"},
			jsonFlag(),
		)...),
		Action: erase,
	}
}

var minutesOrMonths = regexp.MustCompile(`^[\d.]+m$`)

func erasureOptions(c *cli.Context) (options erasure.Options, err error) {
	options = erasure.Options{
		Member: c.String("member"), Stores: c.StringSlice("values"), Missing: c.Bool("missing"), Kept: c.Bool("kept"),
		Mentions: c.Bool("mentions"), Uncited: c.Bool("uncited"), DryRun: c.Bool("dry-run"),
	}
	options.Where, err = api.ParseWhere(c.StringSlice("where"))
	if err != nil {
		return options, err
	}
	options.Filter, err = callFilter(c)
	if err != nil {
		return options, err
	}
	for _, path := range c.Args().Slice() {
		options.Stores = append(options.Stores, vault.Find(path)...)
	}
	switch {
	case minutesOrMonths.MatchString(c.String("since")) || minutesOrMonths.MatchString(c.String("until")):
		err = cmdline.Usagef(c, "an age such as 6m could be meant as months, and an erasure cannot be undone; "+
			"write 183d for months, or 0h6m for minutes")
	case options.Missing && (len(options.Where) > 0 || options.Kept || c.Bool("no-log")):
		err = cmdline.Usagef(c, "--missing goes with neither --where, --kept nor --no-log")
	case !c.Args().Present() && !options.Kept:
		err = cmdline.Usagef(c, "name the files of receipts whose values to erase, or give --kept for the log's copies")
	case c.Bool("no-log") && (options.Kept || c.String("log") != ""):
		err = cmdline.Usagef(c, "--no-log goes with neither --log, RLOG_LOG nor --kept")
	case len(options.Stores) == 0 && !options.Kept:
		err = cmdline.Usagef(c, "no store of values lies beside these files; name it with --values")
	}
	return options, err
}

var erasureHints = map[findings.Code]string{
	erasure.CodeStillKept:      "--kept erases the log's copies",
	erasure.CodeStillMentioned: "--mentions erases those calls too; add --dry-run to list them first",
	erasure.CodeUncited:        "name their receipts' files or, if there are none, give --uncited --mentions",
}

func erase(c *cli.Context) error {
	options, err := erasureOptions(c)
	if err != nil {
		return err
	}
	progress := cmdline.NewProgress(c)
	if c.Args().Present() {
		options.Items = proofs.Items(sources(c, statementfile.With(c.Args().Slice()), progress), nil)
	}
	run := func(remote *client.Log) error {
		options.Log = remote
		progress.Between("working")
		report, err := erasure.Run(c.Context, options)
		progress.Clear()
		if err != nil {
			return withFlagHint(err)
		}
		for _, finding := range report.Findings {
			if hint, found := erasureHints[finding.Code]; found {
				finding.Hint = hint
			}
		}
		return conclude(c, report, report.Verdict, func(p *page) { p.erasure(report, options.Missing) })
	}
	if c.Bool("no-log") {
		return run(nil)
	}
	return withLog(c, run)
}

func (p *page) erasure(report *erasure.Report, missing bool) {
	for _, match := range report.Receipts {
		if match.Index == nil {
			p.Linef("%s: not logged", match.Place)
		} else {
			p.Linef("%s: entry %d", match.Place, *match.Index)
		}
	}
	p.findings(report.Findings)
	erased := fmt.Sprintf("the values of %s, and %s",
		words.Count(report.Values, "receipt"), words.Count(report.Kept, "kept receipt"))
	if report.Statements > 0 {
		erased += ", with " + words.Count(report.Statements, "statement")
	}
	recorded := fmt.Sprintf("that the values of %s are erased", words.Count(report.Recorded, "receipt"))
	switch {
	case report.Done:
		p.Linef("erased %s", erased)
		if report.Recorded > 0 {
			p.Linef("the log has recorded %s", recorded)
		}
	case len(report.Findings) > 0:
		p.Linef("nothing was erased")
	case !missing && len(report.Receipts)+report.Values+report.Statements == 0:
		p.Linef("there is nothing to erase")
	case missing && report.Recorded == 0:
		p.Linef("no values are missing")
	case missing:
		p.Linef("the log would record %s", recorded)
	default:
		p.Linef("would erase %s", erased)
	}
	for _, remains := range report.Remains {
		p.Linef("remains: %s", remains)
	}
}
