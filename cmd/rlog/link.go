package main

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/web/prooflink"
	"rlog/internal/web/proofpage"
	"rlog/proofs"
	"rlog/receipts/findings"
)

const codeLinkTooLong findings.Code = "link-too-long"

func linkFlag() cli.Flag {
	return &cli.StringFlag{Name: "link", Usage: "print a link that shows the proof on the proof page at `URL`"}
}

// checkProofDestination finds a slip before anything is logged.
func checkProofDestination(c *cli.Context) error {
	if !c.IsSet("link") {
		return cmdline.Expect(c, 0, -1, "out")
	}
	if c.Bool("blind") || c.String("out") == "-" {
		return cmdline.Usagef(c, "--link goes with neither --blind nor --out -")
	}
	if err := prooflink.CheckPage(c.String("link")); err != nil {
		return cmdline.Usagef(c, "--link: %v", err)
	}
	return cmdline.Expect(c, 0, -1)
}

// addLink gives the result its link, if one is wanted. A proof that is too long for one gets a finding, and a
// file even without --out.
func (r *proveResult) addLink(c *cli.Context, report *client.ProveReport) error {
	if !c.IsSet("link") || len(report.Proofs) == 0 {
		return nil
	}
	file, err := report.File()
	if err != nil {
		return err
	}
	r.Link, err = prooflink.Make(c.String("link"), file)
	if !errors.Is(err, prooflink.ErrTooLong) {
		return err
	}
	out := c.String("out")
	if out == "" { // A name from the content cannot take the place of another booking's proof.
		out = fmt.Sprintf("%.6x.proof.json", sha256.Sum256(file))
	}
	r.Add(findings.Newf(findings.CannotRun, codeLinkTooLong, "%v; it is in the file %s instead", err, out).
		WithHint("send the customer that file, which the same page reads, or reveal fewer values"))
	return c.Set("out", out)
}

// linkName stands for a link in what is printed, since the link itself is long and shows the proof.
const linkName = "the link"

// splitLinks parts the arguments that name files from the proofs in those that are links.
func splitLinks(arguments []string) (files []string, linked []proofs.Source, _ error) {
	for _, argument := range arguments {
		if !isURL(argument) {
			files = append(files, argument)
			continue
		}
		proof := proofpage.LinkedProof(argument)
		if proof == nil {
			return nil, nil, errors.New("the link holds no proof, or was cut short or changed; " +
				"give all of it, in quotes, or ask for the proof as a file")
		}
		linked = append(linked, proofs.BytesSource(linkName, proof))
	}
	return files, linked, nil
}
