package proofs

import (
	"math/bits"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// Proven is what one proof or disclosure shows.
type Proven struct {
	findings.Place
	Index      uint64 `json:"index"`
	Commitment Hash   `json:"commitment"`
	Head       Head   `json:"head"`
	// Earlier, if set, dates the entry before Head does, on the word of a past policy.
	Earlier *Head `json:"earlier_head,omitzero"`
	// Receipt is nil for a blind proof that no receipt opened.
	Receipt *ProvenReceipt `json:"receipt,omitzero"`
	// LeafHash and Path lead to the head's root. Path is nil if the proof leads there by way of a later head.
	LeafHash Hash   `json:"-"`
	Path     []Hash `json:"-"`
}

// Dating returns the head that gives the entry its date.
func (p Proven) Dating() Head { return Logged{p.Index, p.Head, p.Earlier}.Dating() }

// A Step joins what a path has gathered so far with the entries beside it.
type Step struct {
	// Entries counts those beside it, which come Earlier in the log or else later.
	Entries uint64
	Earlier bool
	// Joined is the hash of both together.
	Joined Hash
}

// Steps spells out the path from the leaf to the root, for a picture.
func (p Proven) Steps() []Step {
	if len(p.Path) == 0 {
		return nil
	}
	var steps []Step
	for index, size := p.Index, p.Head.Size; size > 1; {
		left := uint64(1) << (bits.Len64(size-1) - 1)
		if index < left {
			steps = append(steps, Step{Entries: size - left})
			size = left
		} else {
			steps = append(steps, Step{Entries: left, Earlier: true})
			index -= left
			size -= left
		}
	}
	slices.Reverse(steps)
	hash := p.LeafHash
	for i, beside := range p.Path {
		if steps[i].Earlier {
			hash = HashChildren(beside, hash)
		} else {
			hash = HashChildren(hash, beside)
		}
		steps[i].Joined = hash
	}
	return steps
}

// InLog is false for a disclosure that came with no proof. Index and Head then mean nothing.
func (p Proven) InLog() bool { return p.Head.Origin != "" }

// MarshalJSONTo claims no index or head for a receipt that came with no proof.
func (p Proven) MarshalJSONTo(encoder *jsontext.Encoder) error {
	type inLog Proven
	if p.InLog() {
		return json.MarshalEncode(encoder, inLog(p))
	}
	return json.MarshalEncode(encoder, struct {
		findings.Place
		Commitment Hash           `json:"commitment"`
		Receipt    *ProvenReceipt `json:"receipt"`
	}{p.Place, p.Commitment, p.Receipt})
}

// A ProvenReceipt is the part of a receipt that its signature covers.
type ProvenReceipt struct {
	Shape  shapes.Shape       `json:"shape"`
	Member string             `json:"member,omitzero"`
	Key    receipts.PublicKey `json:"key"`
	// Granted says that the key counts because the member's identity key granted it.
	Granted bool           `json:"granted,omitzero"`
	Signed  rawjson.Object `json:"signed"`
	// Opened holds the values behind the receipt's hashes that were shown and match them.
	Opened *committed.Opened `json:"opened,omitzero"`
	// Time is when its signer says that it was made.
	Time time.Time `json:"-"`
	// ApprovalRef is set in an approval, and is the parent_approval_ref of an action that cites it.
	ApprovalRef string `json:"-"`
}

// A signedReceipt is what a verification keeps of a well-signed receipt.
type signedReceipt struct {
	*receipts.Receipt
	place       findings.Place
	approvalRef string
}

func keepSigned(result *receipts.Result) signedReceipt {
	kept := signedReceipt{Receipt: result.Receipt, place: result.Place}
	if hash, isApproval := result.ApprovalHash(); isApproval {
		kept.approvalRef = hash.Prefixed()
	}
	return kept
}

// proven returns what the receipt shows with no proof from a log.
func (r signedReceipt) proven() Proven {
	return Proven{
		Place:      r.place,
		Commitment: r.Commitment,
		LeafHash:   NewLeaf(r.Receipt).Hash(),
		Receipt: &ProvenReceipt{
			Shape:       r.Shape,
			Member:      r.Key.Member,
			Key:         r.Key.Public,
			Granted:     len(r.Key.Grants) > 0,
			Signed:      r.Signed,
			Time:        r.Time,
			ApprovalRef: r.approvalRef,
		},
	}
}
