package proofs

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"rlog/receipts/findings"
)

// A PastPolicy is one that a log has replaced. Its witnesses may since have lost or sold their keys,
// so it only dates entries, and only those of its own term.
type PastPolicy struct {
	Origin string `json:"origin"`
	// The term has the entries from index First up to the end of Last, its last head.
	First  uint64  `json:"first,omitzero"`
	Last   Tree    `json:"last"`
	Policy *Policy `json:"policy"`
	// NotBefore is the time of the last head before the term, and NotAfter that of the first after it.
	// Without NotAfter, the policy dates nothing.
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
	// Accepted makes the policy count as a current one, up to Last. It is never stored.
	Accepted bool `json:"-"`
}

// Name is how a person names the policy and its term.
func (p *PastPolicy) Name() string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s\n%s", p.Origin, p.Last.Size, p.Last.Root, p.Policy.rules()))
	return fmt.Sprintf("%x", hash[:6])
}

// open returns the head that the policy makes of a checkpoint, if that lies in its term.
func (p *PastPolicy) open(checkpoint Checkpoint) (Head, bool) {
	inTerm := checkpoint.Tree == p.Last || (p.First < checkpoint.Size && checkpoint.Size < p.Last.Size)
	if checkpoint.Origin != p.Origin || !inTerm {
		return Head{}, false
	}
	head, err := p.Policy.OpenHead([]byte(checkpoint.Note))
	if err != nil {
		return Head{}, false
	}
	head.PastPolicy = true
	head.Past = p
	head.ExistedBy = p.clamp(head.ExistedBy)
	head.FreshAsOf = p.clamp(head.FreshAsOf)
	return head, true
}

func (p *PastPolicy) clamp(t time.Time) time.Time {
	if !p.NotAfter.IsZero() && t.After(p.NotAfter) {
		return p.NotAfter
	}
	if t.Before(p.NotBefore) {
		return p.NotBefore
	}
	return t
}

// replaced is the finding about a head that meets only this policy.
func (p *PastPolicy) replaced() *findings.Finding {
	return unprovenf(CodeNotWitnessed,
		"not witnessed by today's witnesses: the log has replaced those that cosigned this").
		WithHint("rlog refresh brings a proof up to date; if the log is gone, and you still believe its former " +
			"witnesses, give --accept-past-policy " + p.Name())
}

// AcceptPast makes the named past policy count as a current one for its term. That is for an
// archive whose log is gone.
func (t *Trust) AcceptPast(name string) error {
	i, err := t.findPast(name)
	if err != nil {
		return err
	}
	t.Past = slices.Clone(t.Past)
	t.Past[i].Accepted = true
	return nil
}

// DropPast forgets the named past policy.
func (t *Trust) DropPast(name string) error {
	i, err := t.findPast(name)
	if err != nil {
		return err
	}
	t.Past = slices.Delete(slices.Clone(t.Past), i, i+1)
	return nil
}

func (t *Trust) findPast(name string) (int, error) {
	var names []string
	for i := range t.Past {
		if t.Past[i].Name() == name {
			return i, nil
		}
		names = append(names, t.Past[i].Name())
	}
	if len(names) == 0 {
		return 0, fmt.Errorf("there is no past policy %q: the trust has none", name)
	}
	return 0, fmt.Errorf("there is no past policy %q; the trust has %s", name, strings.Join(names, ", "))
}
