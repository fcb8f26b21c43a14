package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func proveCommand() *cli.Command {
	return &cli.Command{
		Name: "prove", Usage: "write a proof that verifies offline and shows no other receipt", ArgsUsage: "[FILE...]",
		Description: "The receipts come from the files or, with none, from those that the log keeps.\n\n" +
			"Example:\n   rlog prove --log https://log.example --where booking_id=BK-1234 " +
			"--out booking.proof.json receipts.jsonl",
		Flags: logFlags(append(
			openingFlags("reveal"),
			whereFlag(),
			&cli.StringFlag{Name: "out", Usage: "write the proof to the file `PROOF`, or to stdout for -"},
			&cli.BoolFlag{
				Name:  "blind",
				Usage: "leave the receipt out, and show only that its commitment existed; one file for each receipt",
			},
			memberFlag("only the receipts of the member `NAME`"),
			&cli.StringSliceFlag{
				Name:  "key",
				Usage: "the signer's public `KEY`, for receipts that carry none when there is no token",
			},
			waitFlag(10*time.Second),
			trustFlag(toJudgeHeads),
			jsonFlag(),
		)...),
		Action: prove,
	}
}

// proveResult is what prove prints.
type proveResult struct {
	findings.Outcome
	Proofs []writtenProof `json:"proofs"`
}

type writtenProof struct {
	File  string      `json:"file"`
	Index uint64      `json:"index"`
	Head  proofs.Head `json:"head"`
}

func proveOptions(c *cli.Context) (options client.ProveOptions, err error) {
	options = client.ProveOptions{Member: c.String("member"), Wait: c.Duration("wait"), Blind: c.Bool("blind")}
	if options.Where, err = api.ParseWhere(c.StringSlice("where")); err != nil {
		return options, err
	}
	if options.Trust, err = optionalTrust(c); err != nil {
		return options, err
	}
	keys, err := readKeys(c.StringSlice("key"), receipts.RoleAgent)
	if err == nil && (len(keys) > 0 || options.Trust != nil) {
		options.Keys, err = options.Trust.Keyring(keys...)
	}
	return options, err
}

func prove(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, -1, "out"); err != nil {
		return err
	}
	options, err := proveOptions(c)
	if err != nil {
		return err
	}
	if c.IsSet("reveal") || c.IsSet("value") {
		if c.Bool("blind") {
			return cmdline.Usagef(c, "a blind proof shows no values")
		}
		opener, err := newOpener(c, "reveal")
		if err != nil {
			return err
		}
		defer opener.Store.Close()
		options.Open = opener
	}
	progress := cmdline.NewProgress(c)
	if c.Args().Present() {
		options.Items = proofs.Items(sources(c, c.Args().Slice(), progress), nil)
	}
	return withLog(c, func(remote *client.Log) error {
		progress.Between(awaitingWitnesses)
		report, err := remote.Prove(c.Context, options)
		progress.Clear()
		if err != nil {
			return withFlagHint(err)
		}
		result := proveResult{Outcome: report.Outcome}
		if result.Proofs, err = writeProofs(c, report); err != nil {
			return err
		}
		if c.String("out") == "-" { // The proof has stdout to itself.
			c.App.Writer = c.App.ErrWriter
		}
		return conclude(c, result, result.Verdict, func(p *page) {
			p.findings(result.Findings)
			for _, proof := range result.Proofs {
				p.Linef("%s: entry %d, %s", proof.File, proof.Index, witnessed(proof.Head))
			}
			if len(result.Proofs) == 0 {
				p.Linef("no proof was written")
			}
		})
	})
}

func writeProofs(c *cli.Context, report *client.ProveReport) (written []writtenProof, err error) {
	out := c.String("out")
	blind := c.Bool("blind")
	if blind && out == "-" && len(report.Proofs) > 1 {
		return nil, cmdline.Usagef(c,
			"%d receipts match, and each blind proof needs a file of its own", len(report.Proofs))
	}
	for i, proof := range report.Proofs {
		path := out
		extension := filepath.Ext(out)
		if blind && len(report.Proofs) > 1 {
			path = fmt.Sprintf("%s.%d%s", strings.TrimSuffix(out, extension), i+1, extension)
		}
		written = append(written, writtenProof{path, proof.Proof.Index, proof.Head})
		if blind {
			text, _ := proof.Proof.Blind(proof.Leaf).MarshalText() // It cannot fail.
			if err := writeProof(c, path, text); err != nil {
				return nil, err
			}
		}
	}
	if blind || len(written) == 0 {
		return written, nil
	}
	text, err := report.File()
	if err != nil {
		return nil, err
	}
	return written, writeProof(c, out, text)
}
