package proofpage

import (
	"slices"

	"rlog/proofs"
	"rlog/receipts/committed"
	"rlog/receipts/shapes"
)

// A card shows one receipt, or one entry that a blind proof leaves sealed.
type card struct {
	proofs.Proven
	Number int
	// Action names what the receipt is about, if it says.
	Action string
	// Approval is the card of the approval that an action cites, if that was shown too.
	Approval          *card
	Fields, Technical []field
	Disclosed         []field
	Undisclosed       int
	Route             *route

	openings []*committed.Opened
}

// A page that nobody can scroll through helps nobody. rlog verify lists every receipt.
const (
	maxCards     = 50
	maxCardBytes = 2 << 20
)

// cardsOf gives each receipt one card, however often it was given: two would read as two actions.
func cardsOf(report *proofs.Report) (cards []*card) {
	type identity struct {
		leaf  proofs.Hash
		blind bool
	}
	known := map[identity]*card{}
	approvals := map[string]*card{}
	for _, proven := range slices.Concat(report.Proven, report.Bare) {
		id := identity{proven.LeafHash, proven.Receipt == nil}
		c := known[id]
		if c == nil {
			c = &card{Proven: proven, Number: len(cards) + 1}
			known[id] = c
			cards = append(cards, c)
		} else if proven.InLog() && (!c.InLog() || proven.Head.ExistedBy.Before(c.Head.ExistedBy)) {
			c.Proven = proven
		}
		if receipt := proven.Receipt; receipt != nil && receipt.ApprovalRef != "" {
			approvals[receipt.ApprovalRef] = c
		} else if receipt != nil && receipt.Opened != nil {
			c.openings = append(c.openings, receipt.Opened)
		}
	}
	for _, c := range cards {
		if c.IsAction() {
			cited, _ := c.Receipt.Signed.Text("parent_approval_ref")
			c.Approval = approvals[cited]
		}
	}
	return cards
}

// fill completes and returns as many of the cards as a page can bear.
func fill(cards []*card) []*card {
	spent := 0
	for i, c := range cards {
		if i == maxCards || spent > maxCardBytes {
			return cards[:i]
		}
		if c.InLog() && (c.Path != nil || c.Head.Size == 1) {
			c.Route = newRoute(c.Proven)
		}
		if c.Receipt != nil {
			spent += c.fillReceipt()
		}
	}
	return cards
}

func (c *card) fillReceipt() (size int) {
	c.Action = actionOf(c.Receipt.Signed)
	for _, member := range c.Receipt.Signed {
		size += len(member.Name) + len(member.Value)
		if isTechnical(member) {
			c.Technical = append(c.Technical, newField(string(member.Name), member.Value, 0))
		} else {
			c.Fields = append(c.Fields, newField(string(member.Name), member.Value, 0))
		}
	}
	shown := map[[2]string]bool{}
	names := map[string]bool{}
	disclose := func(name string, value []byte, f field) {
		if id := [2]string{name, string(value)}; !shown[id] {
			shown[id] = true
			c.Disclosed = append(c.Disclosed, f)
			size = size + len(name) + len(value)
		}
	}
	total := 0
	for _, opened := range c.openings {
		total = max(total, len(opened.Fields)+len(opened.Hidden))
		for _, f := range opened.Fields {
			disclose(f.Name, f.Value, newField(pathLabel(f.Name), f.Value, 0))
			names[f.Name] = true
		}
		for _, p := range opened.Preimages {
			name := "behind " + p.Field
			if p.Value == nil {
				disclose(name, p.Bytes, field{Label: label(name), Text: string(p.Bytes)})
			} else {
				disclose(name, p.Value, newField(name, p.Value, 0))
			}
		}
	}
	c.Undisclosed = max(total-len(names), 0)
	return size
}

func (c *card) IsApproval() bool {
	return c.Receipt != nil && c.Receipt.Shape.IsApproval()
}

func (c *card) IsAction() bool { return c.Receipt != nil && c.Receipt.Shape == shapes.Action }

// Approver is the name that an approval gives for its signer.
func (c *card) Approver() string {
	name, _ := c.Receipt.Signed.Text("approver_id")
	return clip(name)
}
