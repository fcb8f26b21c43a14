package registry

import (
	"cmp"
	"errors"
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
		if member.TokenTerms == nil {
			member.TokenTerms = map[proofs.Hash]TokenTerms{}
		}
		member.TokenTerms[record.Token] = terms
	}
	return nil
}

func (r *Registry) revokeTokens(member *Member, revoked []proofs.Hash) {
	if len(revoked) == 0 {
		return
	}
	gone := map[proofs.Hash]bool{}
	for _, token := range revoked {
		gone[token] = true
		delete(r.tokens, token)
		delete(member.TokenTerms, token)
	}
	member.Tokens = slices.DeleteFunc(member.Tokens, func(token proofs.Hash) bool { return gone[token] })
}
