package registry

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"rlog/proofs"
)

// TokenHolder returns whose token has the given hash, or nil.
func (r *Registry) TokenHolder(hash proofs.Hash) *Member { return r.Members[r.tokens[hash]] }

// TermsOf returns what one of the member's tokens is for.
func (m *Member) TermsOf(token proofs.Hash) TokenTerms {
	terms := m.TokenTerms[token]
	terms.Scope = cmp.Or(terms.Scope, ScopeStandard)
	return terms
}

func (r *Registry) changeTokens(member *Member, record Record) error {
	r.revokeTokens(member, record.Revoked)
	if record.Token == (proofs.Hash{}) {
		return nil
	}
	if r.TokenHolder(record.Token) != nil {
		return errors.New("the token is in use already; make a new one")
	}
	member.Tokens = append(member.Tokens, record.Token)
	r.tokens[record.Token] = member.Name
	if terms := (TokenTerms{record.Scope, record.Label}); terms != (TokenTerms{}) {
		all := map[proofs.Hash]TokenTerms{record.Token: terms}
		maps.Copy(all, member.TokenTerms)
		member.TokenTerms = all
	}
	return nil
}

func (r *Registry) revokeTokens(member *Member, revoked []proofs.Hash) {
	member.Tokens = slices.DeleteFunc(member.Tokens,
		func(token proofs.Hash) bool { return slices.Contains(revoked, token) })
	member.TokenTerms = maps.Clone(member.TokenTerms)
	for _, token := range revoked {
		delete(r.tokens, token)
		delete(member.TokenTerms, token)
	}
}
