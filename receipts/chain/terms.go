package chain

import (
	"fmt"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
	"rlog/receipts/shapes"
)

// breach returns the first of the terms that an authentic receipt breaks by following another.
func breach(before tip, after *format.Link) *findings.Finding {
	was := before.terms
	is := after.Terms
	switch {
	case was == nil && is == nil, was == unknownTerms, is == unknownTerms:
		return nil
	case was == nil || is == nil:
		return findings.Failf(findings.CodeChainChanged, "links to a receipt of another format, at %s", before.place)
	case was.Closes && !is.Reopens:
		return findings.Failf(findings.CodeAfterClose, "follows the receipt that closed its chain, at %s", before.place)
	case was.Chain.ID != is.Chain.ID:
		return findings.Failf(findings.CodeChainChanged,
			"has the chain id %s, but its predecessor has %s", findings.Clip(is.Chain.ID), findings.Clip(was.Chain.ID))
	case was.Chain.Issuer != is.Chain.Issuer:
		return findings.Failf(findings.CodeChainChanged, "has the issuer %s, but its predecessor has %s",
			findings.Clip(is.Chain.Issuer), findings.Clip(was.Chain.Issuer))
	case is.Handover != nil:
		if *is.Handover != (format.Handover{From: was.Signer, Sequence: before.sequence}) {
			return findings.Failf(findings.CodeBadRotation,
				"its key_transition does not give the key and sequence number of its predecessor")
		}
	case was.Rotation != nil:
		if is.Signer != codec.Sum(was.Rotation.To[:]) {
			return findings.Failf(findings.CodeWrongChainKey,
				"is not signed by the key %s, which its predecessor rotated to",
				codec.Base64URL.EncodeToString(was.Rotation.To[:]))
		}
	case is.Signer != was.Signer:
		return findings.Failf(findings.CodeWrongChainKey,
			"is signed by another key than its predecessor, and no rotation says so")
	}
	return nil
}

// names holds what may occur only once for each member.
type names struct {
	chains map[memberChain]findings.Place

	repeatedKeys     int
	firstRepeatedKey findings.Place
}

type memberChain struct {
	member string
	chain  format.ChainName
}

// add takes an authentic receipt that is no repeat.
func (n *names) add(r *entry, memory *recall) *findings.Finding {
	link := &r.claim.Link
	scope := memberChain{member: r.member}
	if link.InNamedChain() {
		scope.chain = link.Terms.Chain
	}
	if r.claim.ID != nil && memory.repeatsID(scope, r.claim.ID) {
		if r.Receipt.Shape == shapes.AGT {
			return findings.Failf(findings.CodeRepeatedID,
				"has the receipt_id %s of another receipt", findings.Clip(r.claim.ID))
		}
		n.repeatedKeys++
		if n.repeatedKeys == 1 {
			n.firstRepeatedKey = r.Place
		}
	}
	if link.First && link.InNamedChain() {
		if start, taken := n.chains[scope]; taken {
			return findings.Failf(findings.CodeFork,
				"starts the chain %s, and so does %s: its signer made two histories", findings.Clip(scope.chain.ID),
				start)
		}
		n.chains[scope] = r.Place
	}
	return nil
}

// repeatsID notes an id, and reports whether its member has used it in the same chain before.
func (r *recall) repeatsID(scope memberChain, id []byte) bool {
	texts := []string{scope.member, scope.chain.Issuer, scope.chain.ID, string(id)}
	if r.hasSeen(texts...) {
		return true
	}
	r.see(texts...)
	return false
}

func (n *names) warning() string {
	if n.repeatedKeys == 0 {
		return ""
	}
	return fmt.Sprintf(
		"whether a repeated idempotency_key is a retry or a second action (repeats: %d, the first at %s)",
		n.repeatedKeys, n.firstRepeatedKey)
}
