package proofs

import (
	"slices"
	"time"

	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// A Head is a checkpoint that meets a policy.
type Head struct {
	Checkpoint
	// ExistedBy is when the cosignatures, taken oldest first, make a quorum. The tree is no newer.
	// It is zero under a policy that needs no witnesses, and so is FreshAsOf.
	ExistedBy time.Time `json:"existed_by,omitzero"`
	// FreshAsOf is the same taken newest first, so that one liar cannot make an old head look new.
	FreshAsOf    time.Time     `json:"fresh_as_of,omitzero"`
	Cosignatures []Cosignature `json:"cosignatures"`
	// PastPolicy says that the head meets only a policy that has since been replaced.
	PastPolicy bool `json:"past_policy,omitzero"`
	// Past is that policy. The two times have been clamped to its term.
	Past *PastPolicy `json:"-"`
}

// Current reports whether the head counts as one of its log's current policy.
func (h Head) Current() bool { return h.Past == nil || h.Past.Accepted }

// Dates reports whether ExistedBy may be taken for the entry at index.
func (h Head) Dates(index uint64) bool {
	if h.ExistedBy.IsZero() || index >= h.Size {
		return false
	}
	return h.Current() || (index >= h.Past.First && !h.Past.NotAfter.IsZero())
}

// A Cosignature is one witness's verified word on a checkpoint.
type Cosignature struct {
	// Witness is the name in the witness's key.
	Witness string    `json:"witness"`
	Label   string    `json:"-"`
	Time    time.Time `json:"time"`
}

// The last second that RFC 3339 can write.
const maxCosignatureTime = 253402300799

// NewCosignature reads the time from a verified signature line. A line without a usable time,
// which the witness protocol forbids, is no cosignature.
func NewCosignature(witness Witness, signature note.Signature) (Cosignature, bool) {
	seconds, err := fnote.CosignatureTimestamp(signature)
	if err != nil || seconds == 0 || seconds > maxCosignatureTime {
		return Cosignature{}, false
	}
	return Cosignature{signature.Name, witness.Label, time.Unix(int64(seconds), 0).UTC()}, true
}

// OpenCheckpoint verifies a checkpoint's signatures, whether or not they make a quorum.
func (p *Policy) OpenCheckpoint(signed []byte) (Checkpoint, []Cosignature, error) {
	checkpoint, signatures, err := openCheckpoint(signed, p.logs, p.witnesses)
	var cosignatures []Cosignature
	for _, witness := range p.Witnesses() {
		if i := slices.IndexFunc(signatures, signedBy(witness.Verifier)); i >= 0 {
			if cosignature, ok := NewCosignature(witness, signatures[i]); ok {
				cosignatures = append(cosignatures, cosignature)
			}
		}
	}
	return checkpoint, cosignatures, err
}

// OpenHead verifies a checkpoint and checks that it meets the policy.
func (p *Policy) OpenHead(signed []byte) (Head, error) {
	checkpoint, cosignatures, err := p.OpenCheckpoint(signed)
	if err != nil {
		return Head{}, err
	}
	return p.NewHead(checkpoint, cosignatures)
}

// NewHead checks that cosignatures, which the caller has verified, meet the policy.
func (p *Policy) NewHead(checkpoint Checkpoint, cosignatures []Cosignature) (Head, error) {
	head := Head{Checkpoint: checkpoint, Cosignatures: cosignatures}
	if !p.NeedsWitnesses() {
		return head, nil
	}
	byTime := slices.SortedFunc(slices.Values(cosignatures),
		func(a, b Cosignature) int { return a.Time.Compare(b.Time) })
	if head.ExistedBy = p.quorumTime(byTime); head.ExistedBy.IsZero() {
		return Head{}, unprovenf(CodeNotWitnessed,
			"not witnessed: the checkpoint has %d of the trusted witnesses' cosignatures, which is no quorum",
			len(cosignatures)).
			WithHint("if the log has changed its witnesses, rlog trust --update pins the new ones, " +
				"and rlog refresh renews a proof")
	}
	slices.Reverse(byTime)
	head.FreshAsOf = p.quorumTime(byTime)
	return head, nil
}

// quorumTime returns the time of the cosignature that completes a quorum, or zero.
func (p *Policy) quorumTime(cosignatures []Cosignature) time.Time {
	counted := map[string]bool{}
	for _, cosignature := range cosignatures {
		counted[cosignature.Label] = true
		if p.Quorum(func(label string) bool { return counted[label] }) {
			return cosignature.Time
		}
	}
	return time.Time{}
}
