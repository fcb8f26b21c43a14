package main

import (
	"fmt"

	"rlog/internal/words"
	"rlog/receipts/chain"
)

// approvers names those who signed the approvals and rejections.
func (p *page) approvers(approvers []chain.Approver) {
	for i, a := range approvers {
		if i == shortList {
			p.Linef("and %s, whom --json lists", words.Count(len(approvers)-i, "more approver"))
			return
		}
		who := fmt.Sprintf("%q", a.Name)
		if a.Member != "" {
			who += " of " + a.Member
		}
		if a.Key.IsPasskey() {
			who += ", with a passkey"
		}
		p.Linef("approver %s: %s, %s", who, words.Count(a.Approvals, "approval"),
			words.Count(a.Rejections, "rejection"))
	}
}
