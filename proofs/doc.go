// Package proofs holds everything that a verifier needs: the leaf, heads, trust, proof files and
// the log's own records. It touches neither disk nor network.
//
// [Verifier] is the way in. Errors that say why something does not hold are of type
// *findings.Finding.
package proofs

import (
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Hash is a SHA-256 digest.
type Hash = receipts.Hash

// Findings about proofs and heads.
const (
	CodeBadProof      findings.Code = "bad-proof"
	CodeNotIncluded   findings.Code = "not-included"
	CodeBadCheckpoint findings.Code = "bad-checkpoint"
	CodeUnknownLog    findings.Code = "unknown-log"
	CodeNotWitnessed  findings.Code = "not-witnessed"
	CodeNoPolicy      findings.Code = "no-policy"
	CodeNotOpened     findings.Code = "not-opened"
	CodeKeyEnded      findings.Code = "key-ended"
	CodeNoProof       findings.Code = "no-proof"
	CodeNoWitness     findings.Code = "no-witness"
	CodeAfterSeal     findings.Code = "after-seal"
)

// Findings about identity keys and statements.
const (
	CodeBadGrant       findings.Code = "bad-grant"
	CodeNoGrant        findings.Code = "no-grant"
	CodeNotGranted     findings.Code = "not-granted"
	CodeDisowned       findings.Code = "disowned"
	CodeNoStatement    findings.Code = "no-statement"
	CodeOldStatement   findings.Code = "old-statement"
	CodeFalseStatement findings.Code = "false-statement"
	CodeIncomplete     findings.Code = "incomplete"
)

func failf(code findings.Code, format string, args ...any) *findings.Finding {
	return findings.Newf(findings.Fails, code, format, args...)
}

func unprovenf(code findings.Code, format string, args ...any) *findings.Finding {
	return findings.Newf(findings.Unproven, code, format, args...)
}
