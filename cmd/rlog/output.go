package main

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// conclude prints a report, as JSON or through text, and ends the command with its verdict.
func conclude[Report any](c *cli.Context, report Report, verdict findings.Verdict, text func(*page)) error {
	p := newPage(c)
	if !c.Bool("json") {
		text(p)
	} else if err := cmdline.PrintJSON(p.Printer, report); err != nil {
		return err
	}
	p.flush()
	return cmdline.Verdict(verdict)
}

// A page is a command's results for people. Hints follow it on stderr, each once.
type page struct {
	cmdline.Printer
	buffer *bufio.Writer
	errors cmdline.Printer
	hints  []string
	hinted map[string]bool
}

func newPage(c *cli.Context) *page {
	buffer := bufio.NewWriter(c.App.Writer)
	return &page{
		Printer: cmdline.Printer{Writer: buffer},
		buffer:  buffer,
		errors:  cmdline.Err(c),
		hinted:  map[string]bool{},
	}
}

func (p *page) flush() {
	p.buffer.Flush() // cmdline.Run notices a failure.
	for _, hint := range p.hints {
		p.errors.Linef("%s", hint)
	}
}

func (p *page) findings(found []*findings.Finding) {
	for _, finding := range found {
		p.finding(finding, "")
	}
}

func (p *page) finding(finding *findings.Finding, details string) {
	place := finding.String()
	if place != "" {
		place += ": "
	}
	p.Linef("%s%s: %s%s", place, finding.Code, finding.Message, details)
	if hint := fmt.Sprintf("hint (%s): %s", finding.Code, finding.Hint); finding.Hint != "" && !p.hinted[hint] {
		p.hints = append(p.hints, hint)
		p.hinted[hint] = true
	}
}

func (p *page) notChecked(items []string) {
	for _, item := range items {
		p.Linef("not checked: %s", item)
	}
}

var verdictWords = map[findings.Verdict]string{
	receipts.Holds:     "HOLDS",
	findings.Fails:     "DOES NOT HOLD",
	findings.Unproven:  "UNPROVEN",
	findings.CannotRun: "COULD NOT BE CHECKED",
}

func (p *page) verdict(verdict findings.Verdict) { p.Linef("%s", verdictWords[verdict]) }

// witnessed says by when a head existed, and on whose word.
func witnessed(head proofs.Head) string {
	if head.ExistedBy.IsZero() {
		return "not witnessed: the policy requires no witnesses, so no time is proved"
	}
	var names []string
	for _, cosignature := range head.Cosignatures {
		names = append(names, cosignature.Witness)
	}
	line := fmt.Sprintf("existed by %s, witnessed by %s", words.Time(head.ExistedBy), strings.Join(names, ", "))
	if head.Past != nil {
		line += ", under the past policy " + head.Past.Name()
	}
	return line
}

const awaitingWitnesses = "waiting for the log and its witnesses"
