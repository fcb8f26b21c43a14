package proofs

import (
	"slices"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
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
	case KindAuditRecord:
		err = v.auditRecord(document)
	case KindEvidence:
		err = v.evidence(document)
	}
	if err != nil {
		v.report.Add(findings.From(err).At(document.Place))
	}
}

// evidence always returns a finding: the fork, or why this shows none.
func (v *verification) evidence(document Document) error {
	if err := v.needTrust(); err != nil {
		return err
	}
	fork, err := v.Trust.VerifyEvidence(document.Text)
	if err != nil {
		return err
	}
	return fork.Finding()
}

func (v *verification) needTrust() error {
	if v.Trust != nil {
		return nil
	}
	return unprovenf(CodeNoPolicy, "no log or witness is pinned, so this cannot be checked against any log").
		WithHint("give --trust PATH")
}

func (v *verification) openHead(signed []byte) (Head, error) {
	opened, err := v.heads.open(signed)
	if err != nil {
		return Head{}, err
	}
	if opened.refusal != nil {
		return Head{}, opened.refusal
	}
	v.noteHead(opened.Head)
	return opened.Head, nil
}

// noteHead says what a head that is relied on leaves unchecked.
func (v *verification) noteHead(head Head) {
	switch {
	case head.ExistedBy.IsZero():
		v.unwitnessed = true
		v.report.notChecked("the time, and that everyone sees this history: the policy requires no witnesses")
	case head.Past == nil:
	case head.Past.Accepted:
		v.report.notChecked("today's witnesses: the past policy " + head.Past.Name() + " was accepted in their place")
	default:
		v.report.notChecked("the date, by today's witnesses: it rests on the past policy " + head.Past.Name())
	}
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
	var grants, others []receipts.Item
	for item := range file.Items(document.File) {
		if file.entry(item.Place).claimedType() == shapes.IdentityType {
			grants = append(grants, item)
		} else {
			others = append(others, item)
		}
	}
	checker := v.checker
	var doubted map[receipts.PublicKey]bool
	if checker.Keys, doubted, err = v.followGrants(file, grants); err != nil {
		return err
	}
	content := proofContent{place: document.Place, present: map[Hash]bool{}}
	for result := range checker.Check(slices.Values(others)) {
		v.proofEntry(result, file.entry(result.Place), &content, doubted)
	}
	if content.elements == 0 {
		v.report.Add(unprovenf(CodeNoProof, "the proof holds no receipt").At(document.Place))
	}
	v.judgeStatements(content)
	return v.needTrust()
}

// proofEntry takes one of a proof file's receipts or statements. Under a doubted key it shows nothing.
func (v *verification) proofEntry(
	result *receipts.Result, entry FileEntry, content *proofContent, doubted map[receipts.PublicKey]bool,
) {
	receipt := result.Receipt
	provable := receipt != nil && v.Trust != nil && !doubted[receipt.Key.Public]
	if receipt != nil && receipt.Shape == shapes.Statement {
		if provable {
			v.takeStatement(result, entry, content)
		}
		return
	}
	content.elements++
	v.excerpt(result, true)
	if receipt == nil {
		content.unchecked = content.unchecked || result.Finding.Verdict != findings.Fails
		return
	}
	content.present[receipt.Commitment] = true
	opened := v.opening(result, entry.Opening)
	if !provable {
		return
	}
	if proven := v.prove(keepSigned(result), *entry.Proof, entry.Earlier); proven != nil {
		proven.Receipt.Opened = opened
		content.proven = append(content.proven, loggedReceipt{receipt, result.Place, proven.Head.Origin, proven.Index})
	}
}

// prove checks a receipt's proof, and lists the receipt if that holds.
func (v *verification) prove(receipt signedReceipt, proof Inclusion, earlier *EarlierHead) *Proven {
	logged, err := verifyReceipt(v.heads, receipt.Receipt, proof, earlier)
	if err != nil {
		if finding := findings.From(err); finding.Code != findings.CodeNoPinnedKey { // That is said once.
			v.report.Add(finding.At(receipt.place))
		}
		return nil
	}
	v.noteHead(logged.Head)
	v.noteHead(logged.Dating())
	proven := receipt.proven()
	proven.Index = logged.Index
	proven.Head = logged.Head
	proven.Earlier = logged.Earlier
	if logged.Head.Note == string(proof.Checkpoint) {
		proven.Path = proof.Path
	}
	v.show(proven, receipt.Receipt)
	return &proven
}

// finishProofs reports the receipts that no witnessed proof came for.
func (v *verification) finishProofs() {
	bare := v.added - v.report.Repeats - len(v.blind.openers)
	disclosed := 0
	for receipt, repeated := range v.excerpts.Join(v.chains) {
		hasProof := v.withProof[receipt.Commitment]
		change := 0
		switch {
		case repeated && hasProof && !v.blind.opened[receipt.Commitment]:
			bare--
			change = -1
		case !repeated && !hasProof:
			disclosed++
			change = 1
		}
		if len(receipt.Key.Ends) > 0 {
			v.underEndedKeys += change
		}
	}
	v.report.Bare = slices.DeleteFunc(v.report.Bare, func(p Proven) bool { return v.withProof[p.Commitment] })
	v.report.Unlisted = bare - len(v.report.Bare)
	if v.underEndedKeys > 0 {
		v.report.Add(unprovenf(CodeKeyEnded,
			"%d of the receipts are under a retired key, and only the log can show that they came before its end",
			v.underEndedKeys).WithHint("verify their proofs, or run rlog audit"))
	}
	if bare+disclosed > 0 {
		v.report.notChecked("that the receipts without a proof were logged, and when: " +
			"their timestamps are their signers' claims")
	}
	if v.Trust != nil && !v.SignaturesOnly {
		v.requireProofs(bare + disclosed)
	}
}

func (v *verification) requireProofs(withoutProof int) {
	const orSignatures = "; --signatures-only checks all else"
	if withoutProof > 0 {
		v.report.Add(unprovenf(CodeNoProof, "no proof from a log came with %d of the receipts", withoutProof).
			WithHint("ask for the file that rlog prove writes" + orSignatures))
	}
	if v.unwitnessed {
		v.report.Add(unprovenf(CodeNoWitness, "no witness has seen this, since the log's policy requires none").
			WithHint("once the log has witnesses, run rlog trust --update and rlog refresh" + orSignatures))
	}
	if v.report.Verdict == receipts.Holds && len(v.report.Heads) > 0 && len(v.report.Proven) == 0 {
		v.report.Add(unprovenf(CodeNoProof, "this is only a log's checkpoint, which shows no receipt").
			WithHint("ask for the file that rlog prove writes" + orSignatures))
	}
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
