package proofpage

import (
	"rlog/internal/words"
	"rlog/proofs"
)

// A route is the picture of a path, from the receipt at the top to the root at the foot.
type route struct {
	Leaf, Root string
	Joins      []join
	// RootY is the top of the root's box.
	RootY, Height int
}

// A join is a point on the spine, where a box of other entries comes in from one side.
type join struct {
	Y       int
	Earlier bool
	Label   string
	Hash    string
}

// These match the boxes in result.html.
const (
	endHeight  = 48
	joinHeight = 30
)

func newRoute(proven proofs.Proven) *route {
	r := &route{Leaf: shortHash(proven.LeafHash), Root: shortHash(proven.Head.Root)}
	y := endHeight - 4
	for _, step := range proven.Steps() {
		side := "later"
		if step.Earlier {
			side = "earlier"
		}
		label := words.Count(step.Entries, side+" entry")
		if step.Entries >= 100_000 { // The noun would not fit the box.
			label = words.Number(step.Entries) + " " + side
		}
		y += joinHeight
		r.Joins = append(r.Joins, join{y, step.Earlier, label, shortHash(step.Joined)})
	}
	r.RootY = y + 24
	r.Height = r.RootY + endHeight + 2
	return r
}

func shortHash(hash proofs.Hash) string { return hash.String()[:8] + "…" }
