package receipts

import (
	"iter"

	"rlog/receipts/findings"
	"rlog/receipts/internal/batch"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
)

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
		run := (&checking{Checker: c})
		if c.FollowRotations {
			run.followRotations(items, yield)
		} else {
			run.check(items)(yield)
		}
	}
}

func (c *checking) check(items iter.Seq[Item]) iter.Seq[*Result] {
	return mapChunks(items, c.checkChunk)
}

// CheckOne verifies a single receipt. Its errors are of type *findings.Finding.
func (c Checker) CheckOne(text []byte) (*Receipt, error) {
	result := c.checkOne(text)
	if result.Finding != nil {
		return nil, result.Finding
	}
	return result.Receipt, nil
}

func (c Checker) checkOne(text []byte) *Result {
	run := &checking{Checker: c}
	return &run.checkChunk([]Item{{JSON: text}})[0]
}

// checkChunk checks items on one core.
func (c *checking) checkChunk(items []Item) []Result {
	results := make([]Result, len(items))
	batched := make([]*Result, 0, len(items))
	ownKeys := map[PublicKey]*verifier{}
	w := format.NewWriter()
	defer w.Release()
	for i, item := range items {
		r := &results[i]
		r.Item = item
		if r.Finding != nil {
			continue
		}
		if finding := r.claim.parse(item.JSON, w); finding != nil {
			r.Finding = finding.At(r.Place)
			r.claim = claim{}
			continue
		}
		r.parsed = true
		if r.claim.Void != nil {
			r.Finding = r.claim.Void.At(r.Place)
			r.key = c.keyToBlame(&r.claim, nil)
		} else if r.key = c.likelyKey(&r.claim, ownKeys); r.key != nil {
			batched = append(batched, r)
		} else {
			// Finding this one's key now lets its signer's next receipts join the batch.
			c.conclude(r)
		}
	}
	verifyAll(batched)
	for _, r := range batched {
		c.conclude(r)
	}
	for i := range results {
		results[i].claim.Message = nil // The writer's next user overwrites it.
	}
	return results
}

// verifyAll tries each result's signature under its key, in one batch.
func verifyAll(results []*Result) {
	signatures := make([]batch.Signature, len(results))
	for i, r := range results {
		signatures[i] = batch.Signature{Key: r.key.ready, Message: r.claim.Message, Bytes: &r.claim.Signature}
	}
	batch.Verify(signatures)
	for i, r := range results {
		r.valid = signatures[i].Valid
	}
}

// conclude turns the first try at a signature into a Receipt or a finding.
func (c *checking) conclude(r *Result) {
	if r.Finding = c.refusal(r); r.Finding != nil {
		r.Finding.Place = r.Place
		return
	}
	claim := &r.claim
	r.receipt = Receipt{
		Shape:      claim.Shape,
		Key:        &r.key.Key,
		KeyHash:    r.key.hash,
		Pinned:     r.key.trust != untrusted,
		Rotated:    r.key.trust == rotatedTo,
		Legacy:     claim.legacy,
		Commitment: claim.commitment(),
		Time:       claim.Time,
		Signed:     claim.Signed,
	}
	if claim.Link.Terms != nil {
		claim.Link.Terms.Signer = r.key.hash
	}
	r.Receipt = &r.receipt
}

func (c *checking) refusal(r *Result) *findings.Finding {
	if !r.valid {
		if finding := c.search(r); finding != nil {
			return finding
		}
	}
	claim := &r.claim
	key := r.key
	switch {
	case key.trust == untrusted && !c.AdmitOwnKey:
		return findings.Failf(findings.CodeUnknownKey,
			"signed by key %s, which is not one of the trusted keys", key.Public).
			WithHint("a key inside a receipt proves nothing; get the signer's key by another channel")
	case claim.legacy && !c.AdmitLegacy:
		return findings.Failf(findings.CodeLegacyRule, "%s", claim.Older.Name).
			WithHint("sign by the current rule; for an archive, --legacy admits the older one")
	case key.RoleOrAgent() != claim.role():
		return findings.Failf(findings.CodeWrongRole,
			"needs a key with the role %s, but is signed by one with the role %s", claim.role(), key.RoleOrAgent())
	}
	r.wellSigned = key.trust != untrusted
	switch terms := claim.Link.Terms; {
	case claim.HasOwnKey && !claim.OwnKeyIsHint && key.Public != bareKey(claim.OwnKey):
		return findings.Failf(findings.CodeKeyMismatch,
			"carries the key %s, but is signed by %s", bareKey(claim.OwnKey), key.Public)
	case claim.Time.IsZero() && (!key.ValidFrom.IsZero() || !key.ValidUntil.IsZero()):
		return findings.Newf(findings.Unproven, findings.CodeKeyNotValid,
			"shows no time, so it cannot be held to its key's valid_from and valid_until").
			WithHint("pin the key without them, and retire it in the log when it ends")
	case !key.validAt(claim.Time):
		return findings.Failf(findings.CodeKeyNotValid,
			"is dated %s, outside its key's valid_from and valid_until", codec.Instant(claim.Time))
	case terms != nil && terms.Rotation != nil && terms.Rotation.From != key.hash:
		return findings.Failf(findings.CodeBadRotation, "its old_key_fingerprint is not that of the key that signed it")
	}
	return claim.Flaw
}
