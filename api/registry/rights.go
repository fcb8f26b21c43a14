package registry

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"rlog/receipts/findings"
)

// A Right is something that the operator lets a member do.
type Right string

// The rights.
const (
	// RightAdd is the right to log receipts, and RightKeep to have the log keep whole ones.
	RightAdd  Right = "add"
	RightKeep Right = "keep"
	// RightAudit is the right to read all of the log's own records.
	RightAudit Right = "audit"
	// RightOperate is the right to administer the log.
	RightOperate Right = "operate"
)

var allRights = []Right{RightAdd, RightKeep, RightAudit, RightOperate}

// firstRights holds the rights with which each kind starts.
var firstRights = map[Kind][]Right{
	KindMember:   {RightAdd, RightKeep},
	KindAuditor:  {RightAudit},
	KindOperator: {RightAudit, RightOperate},
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Right) UnmarshalText(text []byte) error {
	*r = Right(text)
	if !slices.Contains(allRights, *r) {
		return fmt.Errorf("%s is not a right; the rights are add, keep, audit and operate", findings.Clip(text))
	}
	return nil
}

// Has reports whether the member has a right.
func (m *Member) Has(right Right) bool { return slices.Contains(m.Rights, right) }

func (m *Member) setRights(rights []Right) error {
	m.Rights = slices.DeleteFunc(slices.Clone(allRights), func(r Right) bool { return !slices.Contains(rights, r) })
	if m.Kind != KindMember && (m.Has(RightAdd) || m.Has(RightKeep)) {
		return fmt.Errorf("%q is an %s, and has no receipts to add or keep", m.Name, m.Kind)
	}
	return nil
}

// A Scope says how much of its holder's rights a token carries.
type Scope string

// The scopes, from the narrowest.
const (
	// ScopeAdd only adds receipts. It is for a recorder's machine.
	ScopeAdd Scope = "add"
	// ScopeStandard also reads, erases and names auditors. A token with no scope has this one.
	ScopeStandard Scope = "standard"
	// ScopeAdmin also changes its holder's own keys and tokens.
	ScopeAdmin Scope = "admin"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Scope) UnmarshalText(text []byte) error {
	*s = Scope(text)
	if !slices.Contains([]Scope{ScopeAdd, ScopeStandard, ScopeAdmin}, *s) {
		return fmt.Errorf("%s is not a scope; the scopes are add, standard and admin", findings.Clip(text))
	}
	return nil
}

// TokenTerms are what a token is for.
type TokenTerms struct {
	Scope Scope  `json:"scope,omitzero"`
	Label string `json:"label,omitzero"`
}

const maxLabel = 64

func checkLabel(label string) error {
	unprintable := func(r rune) bool { return !unicode.IsGraphic(r) }
	if utf8.RuneCountInString(label) > maxLabel || strings.ContainsFunc(label, unprintable) {
		return fmt.Errorf("a label is one line of at most %d characters; choose another", maxLabel)
	}
	return nil
}
