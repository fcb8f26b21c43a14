package calls

import (
	"slices"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/toolcall"
)

const codeMixedSigners findings.Code = "mixed-signers"

// Verifies reports whether there are keys to verify calls with.
func (h *History) Verifies() bool { return h.options.Checker.Keys.Len() > 0 }

// verify checks the signatures of some calls or, with no keys, only the form of their receipts.
func (h *History) verify(calls []*Call) {
	var items []receipts.Item
	for _, c := range calls {
		for _, r := range c.Receipts {
			items = append(items, receipts.Item{Place: r.Place, JSON: r.JSON})
		}
	}
	if !h.Verifies() {
		for _, c := range calls {
			c.checkForm()
		}
		return
	}
	results := slices.Collect(h.options.Checker.Check(slices.Values(items)))
	for _, c := range calls {
		c.judge(results[:len(c.Receipts)])
		results = results[len(c.Receipts):]
	}
}

func (c *Call) checkForm() {
	for _, r := range c.Receipts {
		if _, err := receipts.ParseUnverified(r.JSON); err != nil {
			c.Findings = append(c.Findings, findings.From(err).At(r.Place))
		}
	}
}

func (c *Call) judge(results []*receipts.Result) {
	var signer *receipts.Key
	for i, r := range c.Receipts {
		r.Checked = results[i].Receipt
		if signer == nil && r.Checked != nil && r.Kind() != toolcall.Verdict {
			signer = r.Checked.Key
		}
	}
	for i, r := range c.Receipts {
		finding := results[i].Finding
		if finding == nil {
			finding = r.checkKey(signer)
		}
		if finding != nil {
			c.Findings = append(c.Findings, finding.At(r.Place))
		}
	}
	c.Verified = len(c.Findings) == 0
}

// checkKey says why a good signature does not count for a call of the signer's, if there is one.
func (r *Receipt) checkKey(signer *receipts.Key) *findings.Finding {
	key := r.Checked.Key
	switch {
	case !r.Checked.Pinned:
		return findings.Newf(findings.Unproven, findings.CodeNoPinnedKey,
			"is signed by %s, and no key was given for its role", key.Public).
			WithHint("give the public keys of the agent and of its approvers")
	case len(key.Ends) > 0:
		return findings.Newf(findings.Unproven, proofs.CodeKeyEnded,
			"its key has ended, and only a proof from the log can show that it was signed in time").
			WithHint("rlog audit checks that, and rlog verify on a proof; for the signatures alone, give --key")
	case signer == nil:
		return nil
	case r.Kind() == toolcall.Verdict:
		return key.CheckApprovesFor(signer.Member)
	case key.Member != signer.Member:
		return findings.Failf(codeMixedSigners, "is signed by %q, but calls itself part of a call by %q",
			key.Member, signer.Member)
	}
	return nil
}
