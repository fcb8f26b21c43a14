package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/reconcile"
)

func reconcileCommand() *cli.Command {
	return &cli.Command{
		Name: "reconcile", Usage: "name what only one of two sides has, and what differs", ArgsUsage: "LEFT RIGHT",
		Description: "Each side is a file or directory of receipts, or a plain export in CSV or JSON.\n\n" +
			"Examples:\n   rlog reconcile --trust trust agency.jsonl airline.jsonl\n" +
			"   rlog reconcile --trust trust --on booking_id=Reference --compare " +
			"price_eur=Amount agency.jsonl bookings.csv\n" +
			"   rlog reconcile --trust trust --on memory_id --write-tool remember state memories.json",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:  "on",
				Value: "booking_id",
				Usage: "join on `FIELD`, or on LEFT=RIGHT if the sides call it differently; " +
					"memory_id checks a memory store",
			},
			&cli.StringSliceFlag{
				Name:  "compare",
				Usage: "a `FIELD`, or LEFT=RIGHT, that must agree; may be repeated (default: all that both sides have)",
			},
			whereFlag(),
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

func runReconcile(c *cli.Context) error {
	if err := cmdline.Expect(c, 2, 2); err != nil {
		return err
	}
	if err := csvOutput.checkReplaceable(c.String("csv")); err != nil {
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
	err = writeIfNamed(c.String("csv"), report.WriteCSV)
	return finish(conclude(c, report, report.Verdict, func(p *page) { p.reconciliation(report) }), err)
}

func (p *page) reconciliation(report *reconcile.Report) {
	for _, finding := range report.Findings {
		p.finding(&finding.Finding, "")
	}
	p.Linef("left: %s", describeSide(report.Left))
	p.Linef("right: %s", describeSide(report.Right))
	compared := make([]string, len(report.Compared))
	for i, pair := range report.Compared {
		compared[i] = pair.String()
	}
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
	text := fmt.Sprintf("%s signed by %s", words.Count(side.Records, "receipt"), strings.Join(side.Signers, ", "))
	if side.Skipped > 0 {
		text += fmt.Sprintf(", and %s that lack the field, do not meet the conditions or had no effect",
			words.Number(side.Skipped))
	}
	return text
}
