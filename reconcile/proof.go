package reconcile

import (
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/shapes"
)

// verifyProofs reports what is wrong with proofs, and returns the receipts that they show to be in a log.
// It notes those as logged before any end of their keys.
func (r *Report) verifyProofs(sources []proofs.Source, options Options) map[receipts.Hash]*proofs.ProvenReceipt {
	if len(sources) == 0 {
		return nil
	}
	verifier := proofs.Verifier{Trust: options.Trust, Keys: options.Keys, AdmitLegacy: options.AdmitLegacy}
	verified := verifier.Verify(sources...)
	for _, finding := range verified.Findings {
		r.find(finding)
	}
	shown := map[receipts.Hash]*proofs.ProvenReceipt{}
	for _, proven := range verified.Proven {
		if proven.Receipt != nil && proven.InLog() {
			r.proven[proven.Commitment] = true
			shown[proven.Commitment] = proven.Receipt
		}
	}
	return shown
}

// takeProofs takes the receipts that proof files prove, with the values that they open.
func (r *receiptReader) takeProofs(documents []proofs.Document) error {
	var sources []proofs.Source
	for _, document := range documents {
		sources = append(sources, proofs.BytesSource(document.File, document.Text))
	}
	shown := r.report.verifyProofs(sources, r.options)
	// A proof may carry its signer's grant, so the verifier knows keys that were not pinned.
	var keys []receipts.Key
	for _, receipt := range shown {
		if isCall(receipt.Shape) {
			keys = append(keys, receipts.Key{Public: receipt.Key, Member: receipt.Member})
		}
	}
	keyring, err := receipts.NewKeyring(keys...)
	if err != nil {
		return err
	}
	checker := receipts.Checker{Keys: keyring, AdmitLegacy: r.options.AdmitLegacy}
	for _, document := range documents {
		file, err := proofs.ParseFile(document.Text)
		if err != nil {
			continue // The verifier has said so.
		}
		for result := range checker.Check(file.Items(document.File)) {
			if result.Receipt != nil && shown[result.Receipt.Commitment] != nil {
				r.takeVerified(result, shown[result.Receipt.Commitment].Opened)
			} else if claim, _ := receipts.ParseUnverified(result.JSON); isCall(claim.Shape) {
				r.side.unplaced++
			}
		}
	}
	return nil
}

// isCall reports whether receipts of a shape record what an agent did.
func isCall(shape shapes.Shape) bool { return !shape.IsDeclaration() && !shape.IsDecision() }
