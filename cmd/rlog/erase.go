package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/erasure"
	"rlog/internal/cmdline"
	"rlog/internal/filelist"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/vault"
)

func eraseCommand() *cli.Command {
	return &cli.Command{
		Name: "erase", Usage: "remove a booking's stored values and salts from the disk", ArgsUsage: "[FILE...]",
		Description: "The files are the member's receipts, or a proxy's state directory. The log is asked first\n" +
			"whether a retention period or a legal hold forbids it.\n\n" +
			"Example:\n   rlog erase --log https://log.example --where booking_id=BK-1234 --dry-run receipts.jsonl",
		Flags: logFlags(
			whereFlag(), memberFlag("only the receipts of the member `NAME`"),
			&cli.StringSliceFlag{Name: "values", Usage: "a store of values, `FILE`, that does not lie beside its receipts; may be repeated"},
			&cli.BoolFlag{Name: "kept", Usage: "erase the log's copies of the receipts too, which an auditor must then accept"},
			&cli.BoolFlag{Name: "no-log", Usage: "the receipts are in no log, so there is none to ask"},
			&cli.BoolFlag{Name: "uncited", Usage: "erase matching values that no receipt in the files cites too, such as a failed write leaves"},
			&cli.BoolFlag{Name: "dry-run", Usage: "show what would be erased"},
			jsonFlag(),
		),
		Action: erase,
	}
}

func erase(c *cli.Context) (err error) {
	options := erasure.Options{Member: c.String("member"), Stores: c.StringSlice("values"), Kept: c.Bool("kept"), Uncited: c.Bool("uncited"), DryRun: c.Bool("dry-run")}
	if options.Where, err = api.ParseWhere(c.StringSlice("where")); err != nil {
		return err
	} else if !c.Args().Present() && !options.Kept {
		return cmdline.Usagef(c, "name the files of receipts whose values to erase, or give --kept for the log's copies")
	} else if c.Bool("no-log") && (options.Kept || c.String("log") != "") {
		return cmdline.Usagef(c, "--no-log goes with neither --log, RLOG_LOG nor --kept")
	}
	progress := cmdline.NewProgress(c)
	if c.Args().Present() {
		options.Items = proofs.Items(sources(c, c.Args().Slice(), progress), nil)
	}
	for _, path := range c.Args().Slice() {
		for _, file := range filelist.Expand(path) {
			if _, err := os.Stat(vault.Beside(file.Path)); err == nil {
				options.Stores = append(options.Stores, vault.Beside(file.Path))
			}
		}
	}
	if len(options.Stores) == 0 && !options.Kept {
		return cmdline.Usagef(c, "no store of values lies beside these files; name it with --values")
	}
	run := func(remote *client.Log) error {
		options.Log = remote
		progress.Between("working")
		report, err := erasure.Run(c.Context, options)
		if progress.Clear(); err != nil {
			return err
		}
		return conclude(c, report, report.Verdict, func(p *page) { p.erasure(report) })
	}
	if c.Bool("no-log") {
		return run(nil)
	}
	return withLog(c, run)
}

func (p *page) erasure(report *erasure.Report) {
	for _, match := range report.Receipts {
		if match.Index == nil {
			p.Linef("%s: not logged", match.Place)
		} else {
			p.Linef("%s: entry %d", match.Place, *match.Index)
		}
	}
	p.findings(report.Findings)
	what := fmt.Sprintf("the values of %s, and %s", words.Count(report.Values, "receipt"), words.Count(report.Kept, "kept receipt"))
	if len(report.Findings) > 0 {
		p.Linef("nothing was erased")
		return
	} else if report.Done {
		p.Linef("erased %s", what)
	} else {
		p.Linef("would erase %s", what)
	}
	for _, remains := range report.Remains {
		p.Linef("remains: %s", remains)
	}
}
