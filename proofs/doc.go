// Package proofs holds everything that a verifier needs: the leaf, heads, trust, proof files and
// the log's own records. It touches neither disk nor network.
//
// [Verifier] is the way in. Errors that say why something does not hold are of type
// *receipts.Finding.
package proofs

import "rlog/receipts"

// A Hash is a SHA-256 digest.
type Hash = receipts.Hash

// Findings about proofs and heads.
const (
	CodeBadProof      receipts.Code = "bad-proof"
	CodeNotIncluded   receipts.Code = "not-included"
	CodeBadCheckpoint receipts.Code = "bad-checkpoint"
	CodeUnknownLog    receipts.Code = "unknown-log"
	CodeNotWitnessed  receipts.Code = "not-witnessed"
	CodeNoPolicy      receipts.Code = "no-policy"
	CodeNotOpened     receipts.Code = "not-opened"
	CodeKeyEnded      receipts.Code = "key-ended"
	CodeNoProof       receipts.Code = "no-proof"
	CodeNoWitness     receipts.Code = "no-witness"
	CodeAfterSeal     receipts.Code = "after-seal"
)

func failf(code receipts.Code, format string, args ...any) *receipts.Finding {
	return receipts.Findingf(receipts.Fails, code, format, args...)
}

func unprovenf(code receipts.Code, format string, args ...any) *receipts.Finding {
	return receipts.Findingf(receipts.Unproven, code, format, args...)
}
