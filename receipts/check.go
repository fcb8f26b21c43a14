package receipts

import (
	"iter"
	"time"
)

// A Result is the verdict on one item's form and signature. Exactly one of Receipt and Finding is set.
type Result struct {
	Item
	Receipt *Receipt

	claim      claim
	key        *verifier // the key that the signature is, or was last, tried under
	valid      bool      // whether it verified under that key
	wellSigned bool
	heldBack   bool // it comes after results that it stood before
}

// Parsed reports whether the item is a well-formed receipt, so that its signature was judged.
func (r *Result) Parsed() bool { return r.claim.format != nil }

// WellSigned reports whether a pinned key's signature holds. The receipt may still break a rule
// of its format.
func (r *Result) WellSigned() bool { return r.wellSigned }

// Member returns the owner of the pinned key that the receipt was checked against, if there was one.
func (r *Result) Member() string {
	if r.key == nil {
		return ""
	}
	return r.key.Member
}

// A Checker verifies receipts against pinned keys.
type Checker struct {
	Keys *Keyring
	// AdmitOwnKey accepts a receipt under the key that it carries, where no pinned key signed it.
	// Such a Receipt is not Pinned.
	AdmitOwnKey bool
	// AdmitLegacy accepts receipts signed by a format's older rule.
	AdmitLegacy bool
	// FollowRotations trusts, for the rest of one chain, a key that the chain's trusted key hands
	// over to. Results that a later item might still explain then come last.
	FollowRotations bool
}

// checking is the state of one call to Check, which its workers share.
type checking struct {
	Checker
	rotations rotations
}

// Check judges each item, on all cores, and yields the results in the items' order.
// Keeping a Result keeps its neighbours in memory too; copy what must last.
func (c Checker) Check(items iter.Seq[Item]) iter.Seq[*Result] {
	return func(yield func(*Result) bool) {
		if run := (&checking{Checker: c}); c.FollowRotations {
			run.followRotations(items, yield)
		} else {
			run.check(items)(yield)
		}
	}
}

func (c *checking) check(items iter.Seq[Item]) iter.Seq[*Result] {
	return mapChunks(items, c.checkChunk)
}

// CheckOne verifies a single receipt. Its errors are of type *Finding.
func (c Checker) CheckOne(text []byte) (*Receipt, error) {
	result := &(&checking{Checker: c}).checkChunk([]Item{{JSON: text}})[0]
	if result.Finding != nil {
		return nil, result.Finding
	}
	return result.Receipt, nil
}

// checkChunk checks items on one core.
func (c *checking) checkChunk(items []Item) []Result {
	results := make([]Result, len(items))
	batch := make([]*Result, 0, len(items))
	ownKeys := map[PublicKey]*verifier{}
	w := writers.Get().(*writer)
	defer w.release()
	for i, item := range items {
		r := &results[i]
		if r.Item = item; r.Finding != nil {
			continue
		}
		if finding := r.claim.parse(item.JSON, w); finding != nil {
			r.Finding, r.claim = finding.At(r.Place), claim{}
		} else if r.claim.void != nil {
			r.Finding, r.key = r.claim.void.At(r.Place), c.keyToBlame(&r.claim, nil)
		} else if r.key = c.likelyKey(&r.claim, ownKeys); r.key != nil {
			batch = append(batch, r)
		} else {
			// Finding this one's key now lets its signer's next receipts join the batch.
			c.conclude(r)
		}
	}
	verifyAll(batch)
	for _, r := range batch {
		c.conclude(r)
	}
	for i := range results {
		results[i].claim.message = nil // The writer's next user overwrites it.
	}
	return results
}

// conclude turns the first try at a signature into a Receipt or a finding.
func (c *checking) conclude(r *Result) {
	if r.Finding = c.refusal(r); r.Finding != nil {
		r.Finding.Place = r.Place
		return
	}
	claim := &r.claim
	claim.receipt.Key, claim.receipt.KeyHash = &r.key.Key, r.key.hash
	claim.receipt.Pinned, claim.receipt.Rotated = r.key.trust != untrusted, r.key.trust == rotatedTo
	claim.receipt.Commitment = commit(claim.receipt.Shape, &claim.signature, claim.message)
	if claim.link.terms != nil {
		claim.link.terms.signer = r.key.hash
	}
	r.Receipt = &claim.receipt
}

func (c *checking) refusal(r *Result) *Finding {
	if !r.valid {
		if finding := c.search(r); finding != nil {
			return finding
		}
	}
	claim, key := &r.claim, r.key
	switch {
	case key.trust == untrusted && !c.AdmitOwnKey:
		return failf(CodeUnknownKey, "signed by key %s, which is not one of the trusted keys", key.Public).
			WithHint("a key inside a receipt proves nothing; get the signer's key by another channel")
	case claim.receipt.Legacy && !c.AdmitLegacy:
		return failf(CodeLegacyRule, "%s", claim.older.name).
			WithHint("sign by the current rule; for an archive, --legacy admits the older one")
	case key.RoleOrAgent() != claim.role():
		return failf(CodeWrongRole, "needs a key with the role %s, but is signed by one with the role %s", claim.role(), key.RoleOrAgent())
	}
	r.wellSigned = key.trust != untrusted
	switch terms := claim.link.terms; {
	case claim.hasOwnKey && !claim.ownKeyIsHint && claim.ownKey != key.Public:
		return failf(CodeKeyMismatch, "carries the key %s, but is signed by %s", claim.ownKey, key.Public)
	case !key.validAt(claim.receipt.Time):
		return failf(CodeKeyNotValid, "is dated %s, outside its key's valid_from and valid_until", instant(claim.receipt.Time))
	case terms != nil && terms.rotation != nil && terms.rotation.from != key.hash:
		return failf(CodeBadRotation, "its old_key_fingerprint is not that of the key that signed it")
	}
	return claim.flaw
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
