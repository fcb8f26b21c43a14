package main

import (
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
)

func (p *page) proven(proven proofs.Proven) {
	if proven.InLog() {
		p.Linef("%s: entry %d of %s", proven.Place, proven.Index, proven.Head.Origin)
		p.Linef("  %s", witnessed(proven.Head))
		if proven.Earlier != nil {
			p.Linef("  %s", witnessed(*proven.Earlier))
		}
	} else {
		p.Linef("%s: a receipt with no proof from a log", proven.Place)
	}
	receipt := proven.Receipt
	if receipt == nil {
		p.Linef("  commitment %s", proven.Commitment)
		return
	}
	if receipt.Granted {
		p.Linef("  signed by %s with key %s, which its identity key granted:", receipt.Member, receipt.Key)
	} else if receipt.Member != "" {
		p.Linef("  signed by %s with key %s:", receipt.Member, receipt.Key)
	} else {
		p.Linef("  signed with key %s:", receipt.Key)
	}
	for _, member := range receipt.Signed {
		p.Linef("    %s: %s", member.Name, rawjson.Display(member.Value))
	}
	if receipt.Opened != nil {
		p.opened(receipt.Opened)
	}
}

func (p *page) opened(opened *committed.Opened) {
	p.Linef("  opened, and matching what was signed:")
	for _, field := range opened.Fields {
		p.Linef("    %s: %s", field.Name, field.Value)
	}
	for _, preimage := range opened.Preimages {
		if preimage.Value == nil {
			p.Linef("    behind %s, these bytes: %q", preimage.Field, preimage.Bytes)
		} else {
			p.Linef("    behind %s: %s", preimage.Field, rawjson.Display(preimage.Value))
		}
	}
	if len(opened.Hidden) > 0 {
		p.Linef("  not opened: %s", words.Count(len(opened.Hidden), "field"))
	}
}
