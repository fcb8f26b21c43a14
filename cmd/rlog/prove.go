package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/disk/statementfile"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func proveCommand() *cli.Command {
	return &cli.Command{
		Name: "prove", Usage: "write a proof that verifies offline and shows no other receipt", ArgsUsage: "[FILE...]",
		Description: "The receipts come from the files or, with none, from those that the log keeps.\n" +
			"With --complete they must be all that the member has logged: a false statement fails every audit.\n\n" +
			"Example:\n   rlog prove --log https://log.example --where booking_id=BK-1234 " +
			"--out booking.proof.json receipts.jsonl",
		Flags: logFlags(append(
			append(openingFlags("reveal"), callFilterFlags()...),
			whereFlag(),
			&cli.StringFlag{Name: "out", Usage: "write the proof to the file `PROOF`, or to stdout for -"},
			linkFlag(),
			&cli.BoolFlag{
				Name:  "blind",
				Usage: "leave the receipt out, and show only that its commitment existed; one file for each receipt",
			},
			&cli.BoolFlag{
				Name:  "complete",
				Usage: "sign and log a statement that these are all the member's receipts with the one --where",
			},
			&cli.StringFlag{Name: "sign", Usage: "the private agent key `FILE` that signs the statement"},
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
	Proofs    []writtenProof   `json:"proofs"`
	Statement *loggedStatement `json:"statement,omitzero"`
	Link      string           `json:"link,omitzero"`
}

type loggedStatement struct {
	Index uint64    `json:"index"`
	AsOf  time.Time `json:"as_of,omitzero"`
	// File is where it is saved, and Kept says that the log has a copy.
	File string `json:"file,omitzero"`
	Kept bool   `json:"kept"`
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
	if err := checkProofDestination(c); err != nil {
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
	if options.Complete, err = completeOptions(c); err != nil {
		return err
	}
	progress := cmdline.NewProgress(c)
	if c.Args().Present() {
		options.Items = proofs.Items(sources(c, c.Args().Slice(), progress), nil)
	}
	return withLog(c, func(remote *client.Log) error {
		progress.Between(awaitingWitnesses)
		report, err := withCallFilter(c, options, func(options client.ProveOptions) (*client.ProveReport, error) {
			return remote.Prove(c.Context, options)
		})
		progress.Clear()
		if err != nil {
			return withFlagHint(err)
		}
		result := proveResult{Outcome: report.Outcome}
		if logged := report.Statement; logged != nil {
			result.Statement = &loggedStatement{
				logged.FileEntry.Proof.Index,
				logged.AsOf,
				statementPath(c),
				logged.Kept,
			}
		}
		if err := result.addLink(c, report); err != nil {
			return err
		}
		if result.Proofs, err = writeProofs(c, report); err != nil {
			return err
		}
		printsLink := c.IsSet("link") && !c.Bool("json")
		if printsLink && result.Link != "" {
			cmdline.Out(c).Linef("%s", result.Link)
		}
		if printsLink || c.String("out") == "-" { // The link or the proof has stdout to itself.
			c.App.Writer = c.App.ErrWriter
		}
		return conclude(c, result, result.Verdict, func(p *page) {
			p.findings(result.Findings)
			for _, proof := range result.Proofs {
				p.Linef("%s: entry %d, %s", cmp.Or(proof.File, linkName), proof.Index, witnessed(proof.Head))
			}
			if result.Statement != nil {
				p.loggedStatement(result.Statement)
			}
			if len(result.Proofs) == 0 {
				p.Linef("no proof was written")
			}
		})
	})
}

// completeOptions returns nil without --complete.
func completeOptions(c *cli.Context) (_ *client.CompleteOptions, err error) {
	if !c.Bool("complete") && !c.IsSet("sign") {
		return nil, nil
	}
	if !c.Bool("complete") || !c.IsSet("sign") || len(c.StringSlice("where")) != 1 || c.Bool("blind") {
		return nil, cmdline.Usagef(c, "--complete goes with --sign KEY and exactly one --where, and not with --blind")
	}
	if c.IsSet("value") {
		return nil, cmdline.Usagef(c, "--value leaves receipts out, so it does not go with --complete; use --reveal")
	}
	// A statement cannot be taken back, so a slip in --out must show before it is logged.
	if out := c.String("out"); out != "" && out != "-" {
		if err := proofOutput.checkReplaceable(out); err != nil {
			return nil, err
		}
	}
	options := new(client.CompleteOptions)
	if path := statementPath(c); path != "" {
		options.Save = func(statement []byte) error { return statementfile.Append(path, statement) }
	}
	options.Key, err = readPrivateKey(c.String("sign"))
	return options, err
}

// statementPath returns the file that keeps the statement, or "" if the receipts come from none.
func statementPath(c *cli.Context) string {
	for _, path := range c.Args().Slice() {
		if info, err := os.Stat(path); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			return statementfile.For(path)
		}
	}
	return ""
}

func (p *page) loggedStatement(statement *loggedStatement) {
	p.Linef("the statement that these are all%s is entry %d", asOf(statement.AsOf), statement.Index)
	if statement.File != "" {
		p.Linef("it is saved in %s; an audit must be shown that with the receipts", statement.File)
	}
	if statement.Kept {
		p.Linef("the log keeps it with the receipts")
	}
}

// asOf returns a clause that gives a statement's date, if it has one.
func asOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return ", as of " + t.UTC().Format(time.RFC3339) + ","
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
	if blind || len(written) == 0 || out == "" {
		return written, nil
	}
	text, err := report.File()
	if err != nil {
		return nil, err
	}
	return written, writeProof(c, out, text)
}
