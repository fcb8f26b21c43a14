package proofpage

import (
	"time"

	"rlog/internal/web/markup"
	"rlog/proofs"
	"rlog/receipts/findings"
	"rlog/receipts/toolcall"
)

// A Summary is a Result for a program. page/module/index.d.ts describes it.
type Summary struct {
	Verdict     findings.Verdict      `json:"verdict"`
	Headline    string                `json:"headline"`
	Meaning     string                `json:"meaning"`
	Problems    []summedProblem       `json:"problems"`
	Complete    []proofs.Completeness `json:"complete"`
	Calls       []summedCall          `json:"calls"`
	NotProved   []string              `json:"not_proved"`
	Fingerprint string                `json:"fingerprint,omitzero"`
	HTML        markup.HTML           `json:"html"`
}

type summedProblem struct {
	Code   findings.Code `json:"code"`
	Text   string        `json:"text"`
	Advice string        `json:"advice"`
}

type summedCall struct {
	Tool     string           `json:"tool"`
	Outcome  toolcall.Outcome `json:"outcome"`
	Approver string           `json:"approver,omitzero"`
	Time     time.Time        `json:"time,omitzero"`
	Receipts []proofs.Proven  `json:"receipts"`
}

// Summary has no calls unless the page would show them.
func (r *Result) Summary() Summary {
	summary := Summary{
		Verdict: r.Verdict, Headline: r.Headline, Meaning: r.Meaning, Complete: r.report.Complete, HTML: r.HTML(),
		NotProved: plainLimitsOf(r.report),
	}
	for _, p := range r.problems {
		summary.Problems = append(summary.Problems, summedProblem{p.Findings[0].Code, p.Plain, p.Advice})
	}
	for _, c := range r.cards {
		if c.Call != nil {
			summary.Calls = append(summary.Calls, c.summary())
		}
	}
	if r.trust != nil {
		summary.Fingerprint = r.trust.fingerprint
	}
	return summary
}

func (c *card) summary() summedCall {
	call := summedCall{Tool: c.Tool, Outcome: c.Outcome, Approver: c.Approver, Time: c.Time}
	for _, e := range c.entries {
		call.Receipts = append(call.Receipts, e.Proven)
	}
	return call
}
