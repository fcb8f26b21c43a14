package receipts

import (
	"slices"
	"sync"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
	"rlog/receipts/shapes"
)

// maxKeyTrials bounds the work for a receipt that does not say which pinned key signed it.
const maxKeyTrials = 1000

// recentSigners remembers which key each signer turned out to have, so that its receipts can be
// checked in batches. It decides only which key is tried first, never a verdict.
type recentSigners struct {
	mutex sync.RWMutex
	keys  map[signerName]*verifier
}

// A signerName holds all that a receipt's candidates depend on, so that a key which was found for
// one receipt is a candidate for the others of that name.
type signerName struct {
	shape  shapes.Shape
	keyID  Hash // an id can be as long as a receipt
	isFree bool
}

func (c *claim) signerName() signerName {
	return signerName{c.Shape, codec.Sum(c.KeyID), c.isFree()}
}

// isFree reports whether a key of any id may have signed.
func (c *claim) isFree() bool { return c.KeyID == nil || c.KeyIDIsHint }

const maxRecentSigners = 1 << 14

func (s *recentSigners) key(c *claim) *verifier {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return s.keys[c.signerName()]
}

func (s *recentSigners) remember(c *claim, key *verifier) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.keys == nil || len(s.keys) == maxRecentSigners {
		s.keys = map[signerName]*verifier{}
	}
	s.keys[c.signerName()] = key
}

// candidates returns the pinned keys that may have signed a receipt.
func (r *Keyring) candidates(c *claim) []*verifier {
	if r == nil {
		return nil
	}
	named := r.byID[string(c.KeyID)]
	switch isFree := c.isFree(); {
	case isFree && (len(r.all) <= maxKeyTrials || len(c.KeyID) == 0 || len(named) == 0):
		return r.all
	case isFree || len(c.KeyID) == 0:
		return named
	case slices.ContainsFunc(named, func(k *verifier) bool { return k.RoleOrAgent() == c.role() }):
		return named
	case len(named) == 0:
		return r.byID[""]
	}
	// Each role has its own key ids. The other role's keys serve only to name that mistake.
	return slices.Concat(named, r.byID[""])
}

// likelyKey picks the key to try first, if one stands out.
func (c *checking) likelyKey(claim *claim, ownKeys map[PublicKey]*verifier) *verifier {
	if claim.HasOwnKey {
		own := bareKey(claim.OwnKey)
		if pinned := c.Keys.find(own); pinned != nil {
			return pinned
		}
		if ownKeys[own] == nil {
			ownKeys[own] = newVerifier(Key{Public: own}, untrusted)
		}
		return ownKeys[own]
	}
	if claim.Passkey != nil {
		return nil // It cannot join a batch.
	}
	if rotated := c.rotations.keyFor(&claim.Link); rotated != nil {
		return rotated
	}
	switch candidates := c.Keys.candidates(claim); len(candidates) {
	case 0:
		return nil
	case 1:
		return candidates[0]
	}
	if recent := c.Keys.signers.key(claim); recent != nil {
		return recent
	}
	if named := c.Keys.byID[string(claim.KeyID)]; len(claim.KeyID) > 0 && len(named) == 1 {
		return named[0]
	}
	return nil
}

// search looks for another pinned key, or an older rule, under which the signature verifies.
func (c *checking) search(r *Result) *findings.Finding {
	claim := &r.claim
	if claim.Passkey != nil {
		return c.checkPasskey(r)
	}
	candidates := c.Keys.candidates(claim)
	var others []*verifier
	if carriesPinned := claim.HasOwnKey && r.key.trust == pinned; !carriesPinned && len(candidates) <= maxKeyTrials {
		others = candidates
	}
	if len(others) > 1 {
		recent := c.Keys.signers.key(claim)
		if recent != nil && recent != r.key && recent.verifies(claim.Message, claim) {
			r.key = recent
			return nil
		}
	}
	if key := firstToVerify(others, r.key, claim.Message, claim); key != nil {
		r.key = key
		c.Keys.signers.remember(claim, key)
		return nil
	}
	if c.searchOlderRule(r, others) {
		return nil
	}
	r.key = c.keyToBlame(claim, r.key)
	return c.notSigned(claim, len(candidates))
}

// keyToBlame returns a key of the member whose receipt this claims to be, or nil if it could be
// several members'. The key that was tried may have been only a guess.
func (c *checking) keyToBlame(claim *claim, tried *verifier) *verifier {
	if claim.HasOwnKey && tried != nil {
		return tried
	}
	candidates := c.Keys.candidates(claim)
	if len(candidates) == 0 ||
		slices.ContainsFunc(candidates, func(k *verifier) bool { return k.Member != candidates[0].Member }) {
		return nil
	}
	return candidates[0]
}

func firstToVerify(keys []*verifier, except *verifier, message []byte, claim *claim) *verifier {
	for _, key := range keys {
		if key != except && key.verifies(message, claim) {
			return key
		}
	}
	return nil
}

func (c *checking) searchOlderRule(r *Result, others []*verifier) bool {
	claim := &r.claim
	message, self, differs := claim.UnderOlderRule(r.JSON)
	if !differs {
		return false
	}
	key := r.key
	if key == nil || !key.verifies(message, claim) {
		if key = firstToVerify(others, r.key, message, claim); key == nil {
			return false
		}
	}
	r.key = key
	claim.Message = message
	claim.Link.Self = self
	claim.Shape = claim.Older.Shape
	claim.legacy = true
	return true
}

// notSigned explains why no key verified a signature.
func (c *checking) notSigned(claim *claim, candidates int) *findings.Finding {
	switch {
	case claim.HasOwnKey:
	case c.Keys.Len() == 0:
		return findings.Newf(findings.Unproven, findings.CodeNoPinnedKey, "carries no key, and none is pinned").
			WithHint("give the signer's public key")
	case !c.Keys.hasRole(claim.role()):
		return noKeyOfRole(claim.role())
	case candidates > maxKeyTrials:
		return findings.Failf(findings.CodeUnknownKey,
			"does not say which of %d trusted keys signed it, and rlog tries at most %d", candidates, maxKeyTrials).
			WithHint("pin only this signer's keys")
	case candidates == 0:
		return findings.Failf(findings.CodeUnknownKey,
			"names key id %s, which none of the trusted keys has", findings.Clip(claim.KeyID)).
			WithHint(`give the signer's key as a JWK with that "kid", or with none`)
	}
	if claim.Unverified != nil {
		return claim.Unverified
	}
	if claim.Unmarked {
		return findings.Failf(findings.CodeUnsupportedShape,
			"bears the marks of no format that rlog knows, and does not verify as a flat acta receipt").
			WithHint(format.ListHint)
	}
	return findings.Failf(findings.CodeBadSignature,
		"the signature does not match: the receipt was changed after signing, or signed by another key")
}

func noKeyOfRole(role Role) *findings.Finding {
	return findings.Newf(findings.Unproven, findings.CodeNoPinnedKey,
		"needs a key with the role %s, and none is pinned", role).
		WithHint("an approver's key is given with --approver-key, or registered with --role approver; " +
			"an agent's with neither")
}
