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
	// summed, if set, is the hint that says how to get all the findings. They are then summed if they are many.
	summed string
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
	listFindings(p, found, func(*findings.Finding) int { return 1 }, func(f *findings.Finding) { p.finding(f, "") })
}

const listAllHint = "hint: --json and --csv list every finding"

// Up to manyFindings are all listed. Beyond that, each member's first few of each kind are.
const (
	manyFindings = 20
	fewFindings  = 3
)

// listFindings prints findings through list. size gives how many receipts or entries one stands for.
func listFindings[F findings.Holder](p *page, found []F, size func(F) int, list func(F)) {
	if len(found) <= manyFindings || p.summed == "" {
		for _, finding := range found {
			list(finding)
		}
		return
	}
	for _, kind := range findings.ByKind(found) {
		total := 0
		for i, finding := range kind.Found {
			total += size(finding)
			if i < fewFindings {
				list(finding)
			}
		}
		if more := len(kind.Found) - fewFindings; more > 0 {
			p.Linef("%s: %s more like these; %s in all", strings.TrimPrefix(kind.Member+": "+string(kind.Code), ": "),
				words.Number(more), words.Number(total))
			p.hint(p.summed)
		}
	}
}

func (p *page) finding(finding *findings.Finding, details string) {
	p.Linef("%s%s", describeFinding(finding), details)
	p.consequences(finding)
	if finding.Hint != "" {
		p.hint(fmt.Sprintf("hint (%s): %s", finding.Code, finding.Hint))
	}
}

func describeFinding(finding *findings.Finding) string {
	place := finding.String()
	if place != "" {
		place += ": "
	}
	return fmt.Sprintf("%s%s: %s", place, finding.Code, finding.Message)
}

func (p *page) consequences(finding *findings.Finding) {
	for i, consequence := range finding.Consequences {
		if i == fewFindings {
			p.Linef("  and so %s more", words.Number(len(finding.Consequences)-i))
			return
		}
		p.Linef("  and so %s", describeFinding(consequence))
	}
}

func (p *page) hint(hint string) {
	if !p.hinted[hint] {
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
