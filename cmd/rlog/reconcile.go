package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/reconcile"
)

func reconcileCommand() *cli.Command {
	return &cli.Command{
		Name:      "reconcile",
		Usage:     "name what only one of two sides has, and what differs",
		ArgsUsage: "LEFT RIGHT",
		Description: "Each side is a file or directory of receipts or proofs, or a plain export: CSV, JSON or .xlsx.\n\n" +
			"Examples:\n   rlog reconcile --trust trust agency.jsonl airline.jsonl\n" +
			"   rlog reconcile --trust trust --on booking_id=Reference --compare " +
			"price_eur=Amount agency.jsonl bookings.csv\n" +
			"   rlog reconcile --trust trust --on memory_id --write-tool remember state memories.json",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:  "on",
				Value: "booking_id",
				Usage: "join on `FIELD`, or on LEFT=RIGHT if the sides call it differently; " +
					"memory_id checks a memory store, and " + reconcile.SelloField + " Sello receipts",
			},
			&cli.StringSliceFlag{
				Name:  "compare",
				Usage: "a `FIELD`, or LEFT=RIGHT, that must agree; may be repeated (default: all that both sides have)",
			},
			whereFlag(),
			&cli.StringFlag{Name: "from", Usage: "compare only what has a record from this date or `TIME` on"},
			&cli.StringFlag{Name: "to", Usage: "compare only what has a record up to this `TIME`, or this date's end"},
			&cli.StringFlag{
				Name:  "time",
				Usage: "with a period, the `COLUMN` that dates an export's rows, or LEFT=RIGHT",
			},
			&cli.DurationFlag{
				Name:  "max-delay",
				Value: 24 * time.Hour,
				Usage: "with a period, how far apart the sides may date one action, as a `DURATION`",
			},
			valuesFlag(),
			memoryToolFlag("write-tool", "writes a memory"),
			memoryToolFlag("delete-tool", "deletes a memory"),
			memoryToolFlag("read-tool", "changes no memory"),
			trustFlag("with the signers' keys"),
			&cli.StringSliceFlag{Name: "key", Usage: "a signer's public `KEY`"},
			&cli.StringSliceFlag{Name: "proof", Usage: "a proof `FILE` that dates receipts under a retired key"},
			&cli.StringSliceFlag{
				Name:  "convention",
				Usage: "how an export writes values, by `NAME`: decimal-point, decimal-comma, day-first or month-first",
			},
			&cli.StringSliceFlag{
				Name:  "scale",
				Usage: "multiply a compared field, as `FIELD=FACTOR`: amount=0.01 if it counts cents",
			},
			&cli.StringFlag{
				Name:  "encoding",
				Usage: "the `NAME` of an export's encoding, such as windows-1252, or LEFT=RIGHT (default: UTF-8)",
			},
			&cli.StringSliceFlag{Name: "sheet", Usage: "the `NAME` of a workbook's sheet to read; may be repeated"},
			&cli.StringFlag{Name: "html", Usage: "write a report for people to the file `REPORT`"},
			csvFlag(),
			legacyFlag(),
			jsonFlag(),
		},
		Action: runReconcile,
	}
}

func memoryToolFlag(name, effect string) cli.Flag {
	usage := "with --on memory_id, the `NAME` of a tool that " + effect + "; may be repeated"
	return &cli.StringSliceFlag{Name: name, Usage: usage}
}

func reconcileOptions(c *cli.Context) (options reconcile.Options, err error) {
	options.AdmitLegacy = c.Bool("legacy")
	if options.On, err = reconcile.ParsePair(c.String("on")); err != nil {
		return options, err
	}
	options.Memory = options.On[0] == reconcile.MemoryField
	options.MemoryTools = reconcile.MemoryTools{
		Write:  c.StringSlice("write-tool"),
		Delete: c.StringSlice("delete-tool"),
		Read:   c.StringSlice("read-tool"),
	}
	if options.Compare, err = parseEach(c, "compare", reconcile.ParsePair); err != nil {
		return options, err
	}
	if options.Conventions, err = parseEach(c, "convention", reconcile.ParseConvention); err != nil {
		return options, err
	}
	if options.Scales, err = parseEach(c, "scale", reconcile.ParseScale); err != nil {
		return options, err
	}
	if options.Encoding, err = optionalPair(c, "encoding"); err != nil {
		return options, err
	}
	options.Sheets = c.StringSlice("sheet")
	if options.Period, err = reconcilePeriod(c); err != nil {
		return options, err
	}
	if !c.Bool("json") && !c.IsSet("csv") && !c.IsSet("html") {
		options.Listed = mostReconciled
	}
	if options.Where, err = api.ParseWhere(c.StringSlice("where")); err != nil {
		return options, err
	}
	if options.Trust, err = optionalTrust(c); err != nil {
		return options, err
	}
	keys, err := readKeys(c.StringSlice("key"), receipts.RoleAgent)
	if err == nil {
		options.Keys, err = options.Trust.Keyring(keys...)
	}
	return options, err
}

func optionalPair(c *cli.Context, flag string) (reconcile.Pair, error) {
	if !c.IsSet(flag) {
		return reconcile.Pair{}, nil
	}
	return reconcile.ParsePair(c.String(flag))
}

func reconcilePeriod(c *cli.Context) (period reconcile.Period, err error) {
	period.MaxDelay = c.Duration("max-delay")
	if period.From, err = timeValue(c, "from"); err != nil {
		return period, err
	}
	if period.To, err = timeValue(c, "to"); err != nil {
		return period, err
	}
	if len(c.String("to")) == len(time.DateOnly) {
		period.To = period.To.AddDate(0, 0, 1).Add(-time.Nanosecond)
	}
	if period.IsZero() && (c.IsSet("time") || c.IsSet("max-delay")) {
		return period, cmdline.Usagef(c, "--time and --max-delay need --from or --to")
	}
	period.Column, err = optionalPair(c, "time")
	return period, err
}

var reconciliationOutput = reportOutput(`content="rlog reconcile"`)

func runReconcile(c *cli.Context) error {
	if err := cmdline.Expect(c, 2, 2); err != nil {
		return err
	}
	err := cmp.Or(csvOutput.checkReplaceable(c.String("csv")), reconciliationOutput.checkReplaceable(c.String("html")))
	if err != nil {
		return err
	}
	options, err := reconcileOptions(c)
	if err != nil {
		return err
	}
	if options.Values, err = openValues(c.StringSlice("values"), c.Args().Slice()); err != nil {
		return err
	}
	defer options.Values.Close()
	progress := cmdline.NewProgress(c).Between("comparing")
	options.Left = sources(c, c.Args().Slice()[:1], progress)
	options.Right = sources(c, c.Args().Slice()[1:], progress)
	options.Proofs = sources(c, c.StringSlice("proof"), progress)
	report, err := reconcile.Run(options)
	progress.Clear()
	if err != nil {
		return withFlagHint(err)
	}
	defer report.Close()
	writeHTML := func(w io.Writer) error { return report.WriteHTML(w, words.Shell(cmdline.Arguments(c))) }
	err = cmp.Or(writeIfNamed(c.String("csv"), report.WriteCSV), writeIfNamed(c.String("html"), writeHTML))
	verdict := conclude(c, report, report.Verdict, func(p *page) { p.reconciliation(report) })
	return finish(verdict, cmp.Or(err, report.Findings.Err()))
}

// Up to mostReconciled findings are all printed. Of more, a few of each kind stand for the rest.
const (
	mostReconciled     = 50
	examplesOfEachKind = 3
)

func (p *page) disagreements(found *reconcile.Findings) {
	if found.Len() <= mostReconciled {
		for finding := range found.All() {
			p.finding(&finding.Finding, "")
		}
		return
	}
	for finding := range found.First(examplesOfEachKind) {
		p.finding(&finding.Finding, "")
	}
	p.Linef("%s in all, which --csv and --json list:", words.Count(found.Len(), "finding"))
	for _, kind := range found.Kinds() {
		p.Linef("  %s %s (%s)", words.Number(kind.Count), kind.Code, strings.ToLower(verdictWords[kind.Verdict]))
	}
}

func (p *page) reconciliation(report *reconcile.Report) {
	p.disagreements(report.Findings)
	p.Linef("left: %s", describeSide(report.Left))
	p.Linef("right: %s", describeSide(report.Right))
	if !report.Period.IsZero() {
		p.Linef("period: %s, which leaves out %s of %s", report.Period, words.Count(report.Outside, "value"), report.On)
	}
	compared := report.ComparedNames()
	line := fmt.Sprintf("%s of %s agree", words.Count(report.Matched, "value"), report.On)
	if len(compared) > 0 {
		line += ", comparing " + strings.Join(compared, ", ")
	}
	p.Linef("%s", line)
	p.notChecked(report.NotChecked)
	p.verdict(report.Verdict)
}

func describeSide(side reconcile.SideReport) string {
	if !side.Signed {
		return "an unsigned export of " + words.Count(side.Records, "record")
	}
	text := words.Count(side.Records, "receipt")
	if side.Excerpt {
		text = "a proof of " + text
	}
	if len(side.Signers) > 0 {
		text += " signed by " + strings.Join(side.Signers, ", ")
	}
	if side.Skipped > 0 {
		text += fmt.Sprintf(", and %s that lack the field, do not meet the conditions or had no effect",
			words.Number(side.Skipped))
	}
	return text
}
