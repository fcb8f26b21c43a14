package proofs

import (
	"slices"
	"time"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// An EarlierHead lets a proof keep the date that a log's former witnesses gave. Nothing in it has
// been verified.
type EarlierHead struct {
	Checkpoint string `json:"checkpoint"`
	// Path is the consistency proof from this checkpoint to that of the inclusion proof.
	Path []Hash `json:"path"`
}

// A Logged says where and by when a leaf is shown to be in a log.
type Logged struct {
	Index uint64
	// Head holds the leaf, and meets the current policy.
	Head Head
	// Earlier, if set, holds the leaf too and dates it before Head does, on a past policy's word.
	Earlier *Head
}

// Dating returns the head that gives the leaf its date.
func (l Logged) Dating() Head {
	if l.Earlier != nil {
		return *l.Earlier
	}
	return l.Head
}

// VerifyReceipt is the whole check of one receipt against one proof. The receipt comes from a
// receipts.Checker with the trust's keys, and earlier may be nil.
func (t *Trust) VerifyReceipt(receipt *receipts.Receipt, proof Inclusion, earlier *EarlierHead) (Logged, error) {
	return verifyReceipt(newHeadCache(t), receipt, proof, earlier)
}

// VerifyLeaf is VerifyReceipt for a leaf whose signer is not known.
func (t *Trust) VerifyLeaf(leafHash Hash, proof Inclusion, earlier *EarlierHead) (Logged, error) {
	return verifyLeaf(newHeadCache(t), leafHash, proof, earlier)
}

func verifyReceipt(heads headCache, receipt *receipts.Receipt, proof Inclusion, earlier *EarlierHead) (Logged, error) {
	logged, err := verifyLeaf(heads, NewLeaf(receipt).Hash(), proof, earlier)
	if err != nil {
		return Logged{}, err
	}
	if !receipt.Pinned {
		return Logged{}, noPinnedKey()
	}
	origin := logged.Head.Origin
	if finding := heads.trust.CheckSeal(origin, logged.Index); finding != nil {
		return Logged{}, finding
	}
	if finding := CheckKeyGrant(receipt.Key, origin, logged.Index); finding != nil {
		return Logged{}, finding
	}
	pastDate := logged.Dating().ExistedBy
	if logged.Earlier == nil && heads.trust.mayBeOlder(logged, earlier) {
		pastDate = time.Time{}
	}
	finding := CheckKeyEnd(receipt.Key, origin, logged.Index, logged.Head.ExistedBy, pastDate)
	if finding != nil {
		return Logged{}, finding
	}
	return logged, nil
}

// verifyLeaf makes every check that can fail before any that can be unproven, so that too few
// cosignatures never hide that a proof is also wrong.
func verifyLeaf(heads headCache, leafHash Hash, proof Inclusion, earlier *EarlierHead) (Logged, error) {
	later, err := heads.open(proof.Checkpoint)
	if err != nil {
		return Logged{}, err
	}
	if err := later.CheckInclusion(proof.Index, leafHash, proof.Path); err != nil {
		return Logged{}, failf(CodeNotIncluded, "the proof does not show this at index %d of %q: %v",
			proof.Index, later.Origin, err)
	}
	logged := Logged{Index: proof.Index, Head: later.Head}
	if earlier == nil && later.refusal != nil {
		return Logged{}, later.refusal
	}
	if earlier == nil {
		return logged, nil
	}

	first, err := heads.open([]byte(earlier.Checkpoint))
	if err != nil {
		return Logged{}, err
	}
	if first.Origin != later.Origin || first.Size <= proof.Index {
		return Logged{}, failf(CodeNotIncluded, "the proof's earlier head does not hold index %d of %q",
			proof.Index, later.Origin)
	}
	if err := later.CheckConsistency(first.Tree, earlier.Path); err != nil {
		return Logged{}, failf(CodeNotIncluded,
			"the proof does not show that its head extends its earlier one: %v", err)
	}
	if first.refusal == nil { // The verifier still has the policy that the log had then.
		logged.Head = first.Head
		return logged, nil
	}
	if later.refusal != nil {
		return Logged{}, later.refusal
	}
	if first.Dates(proof.Index) && first.ExistedBy.Before(later.ExistedBy) {
		logged.Earlier = &first.Head
	}
	return logged, nil
}

// mayBeOlder reports whether former witnesses saw an entry before its head did, at a time that is not known.
func (t *Trust) mayBeOlder(logged Logged, earlier *EarlierHead) bool {
	if earlier != nil && earlier.Checkpoint != logged.Head.Note {
		return true
	}
	return slices.ContainsFunc(t.Past, func(p PastPolicy) bool {
		return p.Origin == logged.Head.Origin && logged.Index < p.Last.Size && p.Last.Size < logged.Head.Size
	})
}

// CheckSeal reports whether a member's entry came after its log's pinned seal.
func (t *Trust) CheckSeal(origin string, index uint64) *findings.Finding {
	size, sealed := t.Seals[origin]
	if !sealed || index < size {
		return nil
	}
	return failf(CodeAfterSeal, "logged at index %d, but %q was sealed at %d entries", index, origin, size)
}

// CheckKeyGrant reports whether an entry came too early for its key, or in a log that the key is not for.
func CheckKeyGrant(key *receipts.Key, origin string, index uint64) *findings.Finding {
	precedes := func(grant receipts.KeyGrant) bool { return grant.Origin == origin && grant.Index < index }
	if len(key.Grants) == 0 || slices.ContainsFunc(key.Grants, precedes) {
		return nil
	}
	return failf(CodeNotGranted, "logged at index %d of %q, and no grant of its key by %s comes before that",
		index, origin, key.Member)
}

// CheckKeyEnd reports whether an entry came too late for its key. existedBy is the entry's date under
// the current policy. pastDate is the same, or an earlier one under a past policy, or zero if there is an
// earlier one that is not known. A receipt's own timestamp plays no part: a thief can write any.
func CheckKeyEnd(key *receipts.Key, origin string, index uint64, existedBy, pastDate time.Time) *findings.Finding {
	var doubt *findings.Finding
	for _, end := range key.Ends {
		if end.Origin == origin && index >= end.Index {
			return failf(CodeKeyEnded, "logged at index %d, after its key was retired at index %d", index, end.Index)
		}
		inTime := func(t time.Time) bool { return !t.IsZero() && t.Before(end.Compromised) }
		if end.Compromised.IsZero() || inTime(existedBy) {
			continue
		}
		since := end.Compromised.UTC().Format(time.RFC3339)
		late := existedBy.IsZero() || (!pastDate.IsZero() && !inTime(pastDate))
		switch {
		case !late:
			doubt = unprovenf(CodeKeyEnded,
				"only former witnesses could date it before %s, from when its key counts as compromised",
				since).WithHint("if you still believe those witnesses, name their policy with --accept-past-policy")
		case end.ByMember && mayPrecede(end, origin, pastDate):
			doubt = unprovenf(CodeDisowned,
				"disowned by %s: it was in the log before %[1]s declared its key compromised, with effect from %s",
				key.Member, since).WithHint("either a thief signed it or its signer denies it; ask " + key.Member)
		default:
			return failf(CodeKeyEnded, "not witnessed before %s, from when its key counts as compromised", since)
		}
	}
	return doubt
}

// mayPrecede reports whether an entry that is not beyond an end in its own log may be older than that
// end. A member could otherwise make any of its receipts look forged, by backdating a compromise.
func mayPrecede(end receipts.KeyEnd, origin string, date time.Time) bool {
	return end.Origin == origin || end.Witnessed.IsZero() || !date.After(end.Witnessed)
}

// A headCache opens each checkpoint once, since a proof file repeats them.
type headCache struct {
	trust  *Trust
	opened map[string]*openedHead
}

// An openedHead is a checkpoint that a pinned log has signed.
type openedHead struct {
	Head
	// refusal says why it does not meet the current policy, or is nil.
	refusal error
}

func newHeadCache(trust *Trust) headCache { return headCache{trust, map[string]*openedHead{}} }

func (c headCache) open(signed []byte) (*openedHead, error) {
	if opened := c.opened[string(signed)]; opened != nil {
		return opened, nil
	}
	head, refusal := c.trust.OpenAnyHead(signed)
	if refusal != nil {
		checkpoint, _, err := c.trust.OpenCheckpoint(signed)
		if err != nil {
			return nil, err
		}
		head.Checkpoint = checkpoint
	} else if !head.Current() {
		refusal = head.Past.replaced()
	}
	c.opened[head.Note] = &openedHead{head, refusal}
	return c.opened[head.Note], nil
}
