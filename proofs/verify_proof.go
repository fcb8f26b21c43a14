package proofs

import (
	"time"

	"rlog/receipts"
)

func (v *verification) document(document Document) {
	var err error
	switch document.Kind {
	case KindProofFile:
		err = v.proofFile(document)
	case KindDisclosure:
		err = v.disclosureFile(document)
	case KindTLogProof:
		err = v.blindProof(document)
	case KindCheckpoint:
		err = v.checkpoint(document)
	case KindEvidence:
		err = v.evidence(document)
	}
	if err != nil {
		v.report.find(receipts.AsFinding(err).At(document.Place))
	}
}

// evidence always returns a finding: the fork, or why this shows none.
func (v *verification) evidence(document Document) error {
	if err := v.needTrust(); err != nil {
		return err
	}
	fork, err := v.Trust.Policy.VerifyEvidence(document.Text)
	if err != nil {
		return err
	}
	return fork.Finding()
}

func (v *verification) needTrust() error {
	if v.Trust != nil {
		return nil
	}
	return unprovenf(CodeNoPolicy, "no log or witness is pinned, so this cannot be checked against any log").WithHint("give --trust PATH")
}

func (v *verification) openHead(signed []byte) (Head, error) {
	if head, known := v.heads[string(signed)]; known {
		return head, nil
	}
	head, err := v.Trust.OpenHead(signed)
	if err != nil {
		return Head{}, err
	}
	if v.heads[head.Note] = head; head.ExistedBy.IsZero() {
		v.report.notChecked("the time, and that everyone sees this history: the policy requires no witnesses")
	}
	if head.PastPolicy {
		v.report.notChecked("today's witnesses: the head meets a past policy in the trust directory")
	}
	return head, nil
}

func (v *verification) checkpoint(document Document) error {
	if err := v.needTrust(); err != nil {
		return err
	}
	head, err := v.openHead(document.Text)
	if err == nil {
		v.report.Heads = append(v.report.Heads, head)
	}
	return err
}

func (v *verification) proofFile(document Document) error {
	file, err := ParseFile(document.Text)
	if err != nil {
		return err
	}
	next := 0
	for result := range v.checker.Check(file.Items(document.File)) {
		entry := file.Entries[next]
		next++
		if v.signature(result); result.Receipt == nil {
			continue
		}
		opened := v.opening(result, entry.Opening)
		if v.Trust == nil {
			continue
		}
		if head, err := entry.Proof.verify(v.Trust, v.openHead, NewLeaf(result.Receipt).Hash()); err != nil {
			v.report.find(receipts.AsFinding(err).At(result.Place))
		} else if proven := v.prove(keepSigned(result), *entry.Proof, head); proven != nil {
			proven.Opened = opened
		}
	}
	v.report.notChecked("that these are all of the booking's receipts, and their links to receipts that the proof leaves out")
	return v.needTrust()
}

// prove records that a receipt is in the log, if its key counted at that point.
func (v *verification) prove(receipt signedReceipt, proof Inclusion, head Head) *ProvenReceipt {
	if finding := CheckKeyEnd(receipt.Key, head.Origin, proof.Index, head.ExistedBy); finding != nil {
		v.report.find(finding.At(receipt.place))
		return nil
	}
	proven := receipt.proven()
	proven.Index, proven.Path, proven.Head = proof.Index, proof.Path, head
	return v.show(proven, receipt.Receipt)
}

// show lists a receipt in the report, unless anyone could have signed it.
func (v *verification) show(proven Proven, receipt *receipts.Receipt) *ProvenReceipt {
	if !receipt.Pinned {
		return nil
	}
	if proven.Receipt == nil { // A disclosure, which has only its place.
		proven = signedReceipt{Receipt: receipt, place: proven.Place}.proven()
	}
	v.report.Proven = append(v.report.Proven, proven)
	v.report.notChecked("that the action was right: a receipt is its signer's own account")
	return proven.Receipt
}

// CheckKeyEnd reports whether an entry came too late for its key. A receipt's own timestamp plays
// no part: a thief can write any.
func CheckKeyEnd(key *receipts.Key, origin string, index uint64, existedBy time.Time) *receipts.Finding {
	for _, end := range key.Ends {
		if end.Origin == origin && index >= end.Index {
			return failf(CodeKeyEnded, "logged at index %d, after its key was retired at index %d", index, end.Index)
		}
		if !end.Compromised.IsZero() && (existedBy.IsZero() || !existedBy.Before(end.Compromised)) {
			return failf(CodeKeyEnded, "not witnessed before %s, from when its key counts as compromised", end.Compromised.UTC().Format(time.RFC3339))
		}
	}
	return nil
}
