package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func refreshCommand() *cli.Command {
	return &cli.Command{
		Name: "refresh", Usage: "renew a proof after its log has changed its witnesses", ArgsUsage: "PROOF",
		Description: "It needs no token, and works from an export too. The log " +
			"learns nothing of the receipts' content.\n\n" +
			"Example:\n   rlog refresh --log https://log.example --trust trust " +
			"--out booking.proof.json booking.proof.json",
		Flags: logFlags(
			&cli.StringFlag{Name: "out", Usage: "write the renewed proof to the file `PROOF`, or to stdout for -"},
			waitFlag(10*time.Second), trustFlag(toJudgeHeads), jsonFlag(),
		),
		Action: refresh,
	}
}

// refreshResult is what refresh prints.
type refreshResult struct {
	findings.Outcome
	Proofs  int `json:"proofs"`
	Renewed int `json:"renewed"`
}

func refresh(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, 1, "out"); err != nil {
		return err
	}
	trust, err := optionalTrust(c)
	if err != nil {
		return err
	}
	source := sources(c, c.Args().Slice(), cmdline.NewProgress(c))
	entries, err := readProofs(source)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Args().First(), err)
	}
	result := refreshResult{Outcome: findings.Outcome{Verdict: receipts.Holds}, Proofs: len(entries)}
	err = withLog(c, func(remote *client.Log) error {
		refresher, err := remote.NewRefresher(c.Context, trust, c.Duration("wait"))
		if err != nil {
			return err
		}
		for i := range entries {
			renewed, err := refresher.Refresh(c.Context, &entries[i])
			if err != nil {
				return err
			}
			if renewed {
				result.Renewed++
			}
		}
		return writeRefreshed(c, entries)
	})
	if finding, isFinding := errors.AsType[*findings.Finding](err); isFinding {
		result.Add(finding.At(findings.Place{File: c.Args().First()}))
	} else if err != nil {
		return err
	}
	if c.String("out") == "-" { // The proof has stdout to itself.
		c.App.Writer = c.App.ErrWriter
	}
	return conclude(c, result, result.Verdict, func(p *page) {
		p.findings(result.Findings)
		if result.Verdict != receipts.Holds {
			p.Linef("no proof was written")
			return
		}
		p.Linef("%s: renewed %d of %s", c.String("out"), result.Renewed, words.Count(result.Proofs, "proof"))
		p.notChecked([]string{"the receipts: rlog verify checks them"})
	})
}

// readProofs reads a proof file, or a blind proof as one entry with no receipt.
func readProofs(sources []proofs.Source) ([]proofs.FileEntry, error) {
	var documents []proofs.Document
	notAProof := errors.New("this is not a proof; name one file that rlog prove wrote")
	for item := range proofs.Items(sources, func(d proofs.Document) { documents = append(documents, d) }) {
		if item.Finding != nil && item.Finding.Code == findings.CodeUnreadable {
			return nil, errors.New(item.Finding.Message)
		}
		return nil, notAProof
	}
	if len(documents) != 1 {
		return nil, notAProof
	}
	switch text := documents[0].Text; documents[0].Kind {
	case proofs.KindProofFile:
		file, err := proofs.ParseFile(text)
		if err != nil {
			return nil, err
		}
		return file.Entries, nil
	case proofs.KindTLogProof:
		proof := new(proofs.Inclusion)
		return []proofs.FileEntry{{Proof: proof}}, proof.UnmarshalText(text)
	}
	return nil, notAProof
}

func writeRefreshed(c *cli.Context, entries []proofs.FileEntry) error {
	marshal := func() ([]byte, error) { return proofs.MarshalFile(entries) }
	if entries[0].Receipt == nil {
		marshal = entries[0].Proof.MarshalText
	}
	text, err := marshal()
	if err != nil {
		return err
	}
	return writeProof(c, c.String("out"), text)
}
