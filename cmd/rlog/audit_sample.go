package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"rlog/audit"
	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/words"
	"rlog/proofs"
)

func sampleFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "sample", Usage: "check that the calls in the sample `FILE` are opened by --values"},
		&cli.IntFlag{
			Name:        "draw",
			Usage:       "instead, draw `N` of each member's calls into that file",
			DefaultText: "none",
		},
		&cli.StringFlag{Name: "seed", Usage: "with --draw, the `TEXT` that decides the draw (default: random)"},
	}
}

var sampleOutput = outputKind{"an earlier sample", 4096, audit.IsSample}

// sampleOptions applies the sampleFlags.
func sampleOptions(c *cli.Context, options *audit.Options) (err error) {
	path := c.String("sample")
	switch {
	case c.IsSet("draw") && (path == "" || c.Int("draw") < 1):
		return cmdline.Usagef(c, "--draw takes a number from 1, and --sample the file to write")
	case c.IsSet("draw"):
		options.Draw = c.Int("draw")
		options.Seed = c.String("seed")
		return sampleOutput.checkReplaceable(path)
	case c.IsSet("seed"):
		return cmdline.Usagef(c, "--seed goes with --draw")
	case path != "":
		options.Sample, err = readSample(c, path)
	}
	return err
}

func readSample(c *cli.Context, path string) (*audit.Sample, error) {
	text, err := readWhole(c, path, proofs.MaxFileSize)
	if err != nil {
		return nil, err
	}
	sample, err := audit.ParseSample(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return sample, nil
}

// writeSample writes the sample that was drawn, if one was asked for.
func writeSample(c *cli.Context, sample *audit.Sample) error {
	if !c.IsSet("draw") {
		return nil
	}
	if sample == nil {
		return fmt.Errorf("%s was not written: a sample needs all of the logs' entries read", c.String("sample"))
	}
	text, err := sample.File()
	if err != nil {
		return err
	}
	return disk.Replace(c.String("sample"), text, disk.PrivateFile)
}

func (p *page) samples(report *audit.Report) {
	for _, m := range report.Members {
		if m.Sample != nil {
			p.Linef("sample: %s opened %s of %s drawn", m.Name, words.Number(m.Sample.Opened),
				words.Count(m.Sample.Drawn, "call"))
		}
		if report.Sample != nil {
			drawn := report.Sample.Members[m.Name]
			p.Linef("sample: drew %s of %s of %s, for it to open with rlog reveal --sample",
				words.Number(len(drawn.Drawn)), words.Count(drawn.Calls, "call"), m.Name)
		}
	}
}
