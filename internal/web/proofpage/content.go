package proofpage

import (
	"crypto/sha256"
	"strings"

	"rlog/internal/web/markup"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/receipts/toolcall"
)

// A part is what a call's receipts show of one side of it: its clear fields, its arguments or its result.
type part struct {
	fields []field
	seen   map[[2]string]bool
	// exists says that a receipt commits to the part, and whole that all of it was opened.
	exists, whole bool
}

// add leaves out what another receipt of the call has shown already.
func (p *part) add(f field) {
	key := [2]string{f.label, string(f.value)}
	if p.seen[key] {
		return
	}
	if p.seen == nil {
		p.seen = map[[2]string]bool{}
	}
	p.seen[key] = true
	p.fields = append(p.fields, f)
}

// A content is what a call was about.
type content struct{ clear, arguments, result, other part }

// noResult is the result_hash of a receipt that has no result.
var noResult = receipts.Hash(sha256.Sum256([]byte("null"))).Prefixed()

func (c *card) content() *content {
	all := new(content)
	for i, e := range c.entries {
		// An approval and an action only repeat the terms of a recorder's call.
		if kind := c.Steps[i].Kind; c.ID != "" && (kind == toolcall.Verdict || kind == toolcall.Action) {
			continue
		}
		all.addSigned(e.Receipt.Signed, c.Steps[i].Kind)
		for _, opened := range e.openings {
			all.addOpened(opened)
		}
	}
	return all
}

func (c *content) addSigned(signed rawjson.Object, kind toolcall.Kind) {
	c.arguments.exists = c.arguments.exists || signed.Has(committed.PartArgs+"_hash")
	c.result.exists = c.result.exists || (signed.Has("result_hash") && !signed.Is("result_hash", noResult))
	for _, member := range signed {
		name := string(member.Name)
		isTold := signed.Has("recorder") && !proofs.IsClearField(name) // The card has that in its own words.
		isLink := (kind == toolcall.Verdict || kind == toolcall.Action) && name != "action"
		if !isTechnical(member) && !isTold && !isLink {
			c.clear.add(field{label(name), member.Value})
		}
	}
}

// pathLabel spells out the name of a committed.Field.
var pathLabel = strings.NewReplacer(".", " › ", "~1", ".", "~0", "~").Replace

func (c *content) partNamed(name string) *part {
	switch name {
	case committed.PartArgs, committed.PartInput:
		return &c.arguments
	case committed.PartResult:
		return &c.result
	}
	return &c.other
}

func (c *content) addOpened(opened *committed.Opened) {
	for _, f := range opened.Fields {
		top, path, isInside := strings.Cut(f.Name, ".")
		p := c.partNamed(top)
		if p == &c.other || !isInside {
			path = f.Name
		}
		p.add(field{label(pathLabel(path)), f.Value})
	}
	for _, name := range []string{committed.PartArgs, committed.PartInput, committed.PartResult} {
		if opened.Whole(name) != nil {
			c.partNamed(name).whole = true
		}
	}
	for _, preimage := range opened.Preimages {
		name := strings.TrimSuffix(preimage.Field, "_hash")
		opened := preimage.Value
		if opened == nil {
			opened = rawjson.Quote(strings.ToValidUTF8(string(preimage.Bytes), "\ufffd"))
		}
		c.partNamed(name).add(field{label(name), opened})
		c.partNamed(name).whole = true
	}
}

func (c *content) html() markup.HTML {
	if c.arguments.isSealed() && c.result.isSealed() && len(c.other.fields) == 0 {
		return fieldsHTML(c.clear.fields, 0) + sealedHTML("The arguments and the result are sealed")
	}
	return fieldsHTML(c.clear.fields, 0) +
		c.arguments.html("What was asked", "The arguments are sealed", "Any other arguments are sealed") +
		c.result.html("What came back", "The result is sealed", "The rest of the result is sealed") +
		c.other.html("Other disclosed values", "", "")
}

func (p *part) isSealed() bool { return p.exists && len(p.fields) == 0 }

func (p *part) html(heading, allSealed, restSealed string) markup.HTML {
	if len(p.fields) == 0 {
		return markup.If(p.exists, sealedHTML(allSealed))
	}
	return markup.Format("<h3>%s</h3>%s%s", heading, fieldsHTML(p.fields, 0),
		markup.If(p.exists && !p.whole, sealedHTML(restSealed)))
}

func sealedHTML(what string) markup.HTML {
	return markup.Format(`<p class="sealed soft"><svg viewBox="0 0 16 16" aria-hidden="true">`+
		`<rect x="3" y="7" width="10" height="7" rx="1"/><path d="M5 7V5a3 3 0 0 1 6 0v2"/></svg>`+
		`%s: signed, but not shown in this proof.</p>`, what)
}
