package proofs

import (
	"rlog/receipts"
	"rlog/receipts/findings"
)

// blindProofs are the bare tlog-proofs of one verification, and the receipts that may open them.
type blindProofs struct {
	byLeaf   map[Hash][]*blindProof
	leafless []*blindProof // proofs by leaf hash, which only a receipt can complete
	all      []*blindProof
	early    []opener      // the first receipts, in case their proofs are named after them
	openers  map[int]bool  // ordinals of the receipts that opened a proof
	opened   map[Hash]bool // their commitments
}

type blindProof struct {
	place  findings.Place
	proof  Inclusion
	head   Head
	opened bool
}

type opener struct {
	signedReceipt
	result  *receipts.Result
	ordinal int
}

const maxEarlyOpeners = 1000

func (v *verification) blindProof(document Document) error {
	blind := &blindProof{place: document.Place}
	if err := blind.proof.UnmarshalText(document.Text); err != nil {
		return findings.Newf(findings.CannotRun, CodeBadProof, "not a whole tlog-proof: %v", err)
	}
	err := v.needTrust()
	if err != nil {
		return err
	}
	if blind.proof.Extra == nil {
		if blind.head, err = v.openHead(blind.proof.Checkpoint); err != nil {
			return err
		}
		v.blind.leafless = append(v.blind.leafless, blind)
	} else {
		leaf, err := ParseLeaf(blind.proof.Extra)
		if err != nil {
			return unprovenf(CodeBadProof, "the proof's extra data is not an rlog leaf: %v", err)
		}
		logged, err := verifyLeaf(v.heads, leaf.Hash(), blind.proof, nil)
		if err != nil {
			return err
		}
		blind.head = logged.Head
		v.noteHead(logged.Head)
		v.blind.byLeaf[leaf.Hash()] = append(v.blind.byLeaf[leaf.Hash()], blind)
	}
	v.blind.all = append(v.blind.all, blind)
	return nil
}

// offerToBlind lets a receipt that came without a proof open a blind one.
func (v *verification) offerToBlind(result *receipts.Result, ordinal int) {
	if len(result.Receipt.Key.Ends) > 0 {
		v.underEndedKeys++
	}
	candidate := opener{keepSigned(result), result, ordinal}
	if len(v.blind.early) < maxEarlyOpeners {
		v.blind.early = append(v.blind.early, candidate)
	} else if len(v.blind.all) > 0 {
		v.open(candidate)
	}
}

func (v *verification) open(candidate opener) {
	leafHash := NewLeaf(candidate.Receipt).Hash()
	matches := v.blind.byLeaf[leafHash]
	for _, blind := range v.blind.leafless {
		if !blind.opened && blind.head.CheckInclusion(blind.proof.Index, leafHash, blind.proof.Path) == nil {
			matches = append(matches, blind)
		}
	}
	for _, blind := range matches {
		if len(candidate.Key.Ends) > 0 && !v.blind.openers[candidate.ordinal] {
			v.underEndedKeys--
		}
		v.excerpts.Adopt(candidate.result, candidate.ordinal)
		blind.opened = true
		v.blind.openers[candidate.ordinal] = true
		v.blind.opened[candidate.Commitment] = true
		v.prove(candidate.signedReceipt, blind.proof, nil)
	}
}

func (v *verification) finishBlind() {
	for _, candidate := range v.blind.early {
		if len(v.blind.all) > 0 {
			v.open(candidate)
		}
		if candidate.Pinned && !v.blind.openers[candidate.ordinal] {
			v.report.Bare = append(v.report.Bare, candidate.proven())
		}
	}
	for _, blind := range v.blind.all {
		switch {
		case blind.opened, len(v.ungranted) > 0: // Its receipt may be the one that could not be checked.
		case v.added > 0:
			v.report.Add(unprovenf(CodeNotOpened, "none of the receipts given is the one that this proof is for").
				At(blind.place).
				WithHint("give its receipt, and name the proof before any long file"))
		case blind.proof.Extra == nil:
			v.report.Add(unprovenf(CodeNotOpened, "the proof does not hold its leaf").At(blind.place).
				WithHint("give its receipt too"))
		default:
			leaf := Leaf(blind.proof.Extra)
			v.report.Proven = append(v.report.Proven, Proven{
				Place: blind.place, Index: blind.proof.Index, Commitment: leaf.Commitment(), Head: blind.head,
				LeafHash: leaf.Hash(), Path: blind.proof.Path,
			})
			v.report.notChecked("who signed, and what: a blind proof shows that only together with its receipt")
		}
	}
}
