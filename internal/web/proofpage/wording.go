package proofpage

import (
	"cmp"
	"slices"
	"strings"

	"rlog/internal/web/plain"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// An explanation says what a kind of finding means to a customer, and what to do.
type explanation struct{ Plain, Advice string }

const (
	askAgain   = "Ask whoever gave you the proof for a new copy, and keep this one."
	checkTrust = "Check that the trust file is the right one, and up to date. If it is, treat the proof as forged."
	askWhy     = "Ask the organisation to explain, and keep this file."
	giveTrust  = "Ask the organisation or its auditor for the trust file, and check again with it."
)

// Findings of the page's own, about files that never reached the verifier.
const (
	codeBadTrust    findings.Code = "bad-trust"
	codeSecondTrust findings.Code = "second-trust"
	codeBadLink     findings.Code = "bad-link"
	codeLinkedTrust findings.Code = "linked-trust"
)

var explanations = func() map[findings.Code]explanation {
	byCode := map[findings.Code]explanation{}
	add := func(plain, advice string, codes ...findings.Code) {
		for _, code := range codes {
			byCode[code] = explanation{plain, advice}
		}
	}
	add("This file is damaged, or is not a proof",
		"Check that you chose the right file. A proof’s name usually ends in .proof.json.",
		findings.CodeUnreadable, findings.CodeEmpty, findings.CodeSyntax, findings.CodeAmbiguous, findings.CodeTooDeep,
		findings.CodeUnsupportedShape, proofs.CodeBadProof)
	add("This is too large to check here", "Check that you chose the right file. A proof is usually a few kilobytes.",
		findings.CodeTooLarge)
	add("The trust file cannot be used", giveTrust, codeBadTrust)
	add("This is a second trust file, not a proof",
		"It has not been used. If you mean to trust it instead, choose it under “Trust file”.", codeSecondTrust)
	add("The link is incomplete or has been changed",
		"Mail and chat programs sometimes cut long links. Copy all of it, or ask for the proof as a file.", codeBadLink)
	add("This link holds a trust file, not a proof",
		"It has not been used. A link never decides whom you trust, since anyone can make one.", codeLinkedTrust)
	add("A receipt was changed after it was signed, or is forged", askAgain, findings.CodeBadSignature,
		findings.CodeWrongHash, findings.CodeKeyMismatch)
	add("A receipt is not properly made or signed", askAgain, findings.CodeUnsupportedAlgorithm, findings.CodeMalformed,
		findings.CodeUnsigned, findings.CodeMalformedSignature, findings.CodeUnknownField, findings.CodeLegacyRule)
	add("The signer is not in your trust file", checkTrust, findings.CodeUnknownKey)
	add("The signer’s key is not in your trust file, and may be newer than it",
		"Ask the organisation for the full proof, which shows whose key it is, or for a newer trust file.",
		proofs.CodeNoGrant)
	add("The log is not the one in your trust file", checkTrust, proofs.CodeUnknownLog)
	add("The signer’s key does not count for this receipt", askWhy, findings.CodeWrongRole, findings.CodeKeyNotValid)
	add("The signer’s key has been withdrawn, and the receipt is not shown to be older", askWhy, proofs.CodeKeyEnded)
	add("The check needs a trust file that names the signer and the log",
		"Without one, anyone could have made this. "+giveTrust, proofs.CodeNoPolicy, findings.CodeNoPinnedKey)
	add("The receipt is not where the proof says it is in the log", askAgain, proofs.CodeNotIncluded)
	add("The log’s signed statement has been changed or damaged", askAgain, proofs.CodeBadCheckpoint)
	add(
		"Too few of the witnesses that you trust have confirmed this",
		"The log may have changed its witnesses. Ask the organisation to renew the proof, "+
			"and check that your trust file is up to date.",
		proofs.CodeNotWitnessed,
	)
	add("No proof from a log came with it", "Ask the organisation for a proof. Its name usually ends in .proof.json.",
		proofs.CodeNoProof)
	add("No witness has confirmed this",
		"The log had no witnesses when your trust file was made. Ask for a new trust file and a new proof.",
		proofs.CodeNoWitness)
	add("The receipt was logged after the log was closed", askWhy, proofs.CodeAfterSeal)
	add("A receipt has been taken out of this proof",
		"The organisation signed a list of the booking’s receipts, and not all are here. Ask for a new copy.",
		proofs.CodeIncomplete)
	add("The organisation’s promise that these are all the receipts is false", askWhy, proofs.CodeFalseStatement)
	add("Nothing shows that these are all the receipts", "Ask the organisation for a complete proof of the booking.",
		proofs.CodeNoStatement)
	add("The promise that these are all the receipts is too old", "Ask the organisation for a new proof.",
		proofs.CodeOldStatement)
	add("The signer’s key did not belong to the organisation at the time", askWhy,
		proofs.CodeBadGrant, proofs.CodeNotGranted)
	add("The organisation later said that the signer’s key had been stolen",
		"The receipt was in the log before it said so. "+askWhy, proofs.CodeDisowned)
	add("The audit’s record is damaged, or is not one", "Ask the auditor for a new copy.", proofs.CodeBadRecord)
	add("The auditor is not in your trust file",
		"Anyone could have written this record. Ask for a trust file that names the auditor.",
		proofs.CodeUnknownAuditor)
	add("The auditor’s record says that the audit was not passed", "Ask the auditor for the full report.",
		proofs.CodeRecordedVerdict)
	add("The approver’s passkey signed something else than this approval", askAgain, findings.CodeWrongChallenge)
	add("The approver’s passkey was used on another site than its own", askWhy, findings.CodeWrongOrigin)
	add("The approver’s device did not confirm who was using it", askWhy, findings.CodeUserNotVerified)
	add("The approver belongs to another organisation", askWhy, findings.CodeForeignApprover)
	add("A receipt is chained in a way that cannot be checked", askWhy, findings.CodeUnknownLink)
	add("This proof needs its own receipt", "Choose the proof and its receipt together.", proofs.CodeNotOpened)
	add("A disclosed value is not the one that was signed", askAgain, findings.CodeBadOpening)
	add("The log has shown two different histories",
		"Stop relying on this log, keep the evidence, and tell its auditor.", proofs.CodeLogForked)
	add("This evidence shows no fault in the log",
		"It says nothing for or against the log. Check that the trust file is for the same log.",
		proofs.CodeBadEvidence)
	add("The receipts do not follow one another as they should", askWhy, findings.CodeBadGenesis,
		findings.CodeBrokenLink, findings.CodeOutOfOrder, findings.CodeFork, findings.CodeSequenceGap,
		findings.CodeBrokenTrail, findings.CodeAfterClose, findings.CodeChainChanged, findings.CodeRepeatedID,
		findings.CodeBadRotation, findings.CodeWrongChainKey)
	add("The action’s approval is missing or cannot be confirmed", "Ask for a proof that holds the approval too.",
		findings.CodeNotBound)
	add("The approval had expired before the action was taken", askWhy, findings.CodeApprovalExpired)
	add("One approval was used for more than one action", askWhy, findings.CodeApprovalReplayed)
	add("The approval was given for a different action", askWhy, findings.CodeActionDigest)
	add("The approval shown is not the one that the action cites", askWhy, findings.CodeApprovalDigest)
	add("The action was taken before it was approved", askWhy, findings.CodeBeforeApproval)
	add("The approval was given under rules that no longer apply", askWhy, findings.CodeStalePolicy)
	add("What is cited as an approval is not one", askWhy, findings.CodeWrongType)
	return byCode
}()

// A problem is the findings that mean the same to a customer.
type problem struct {
	explanation
	Verdict  findings.Verdict
	Findings []*findings.Finding
	More     int
}

const maxListedFindings = 10

// problemsOf groups findings, the gravest first.
func problemsOf(found []*findings.Finding) (problems []problem) {
	for _, finding := range found {
		meaning := cmp.Or(explanations[finding.Code], explanation{"The check found a problem", askWhy})
		i := slices.IndexFunc(problems, func(p problem) bool { return p.explanation == meaning })
		if i < 0 {
			i = len(problems)
			problems = append(problems, problem{explanation: meaning})
		}
		p := &problems[i]
		p.Verdict = p.Verdict.And(finding.Verdict)
		if len(p.Findings) < maxListedFindings {
			p.Findings = append(p.Findings, finding)
		} else {
			p.More++
		}
	}
	slices.SortStableFunc(problems, func(a, b problem) int {
		if a.Verdict == b.Verdict {
			return 0
		}
		if a.Verdict.And(b.Verdict) == a.Verdict {
			return -1
		}
		return 1
	})
	return problems
}

// plainLimits rewords, by how they start, those of the verifier's limits that speak of its own terms or flags.
var plainLimits = map[string]string{
	"that these are all of the booking's receipts": "That these are all the receipts. " +
		"There may be others, such as a later change or cancellation",
	"that these are all the receipts": "That these are all the receipts. " +
		"Only an audit can show that none is left out or rewritten",
	"that the action was right": "That the action was right, or really took place. " +
		"A receipt is its signer’s own account",
	"the policy version of approvals": "That an approval was given under the rules that were then in force",
	"that approver_id names":          "That an approver’s key is held by the person whom the approval names",
	"that a passkey's holder was shown": "That an approver saw the action before using a passkey. " +
		"The device does not show it, so that rests on the page that did",
	"the date, by today's witnesses": "That today’s witnesses vouch for the earlier date. " +
		"It rests on witnesses that the log has since replaced",
	"that the statement is true": "That the promise is true. " +
		"Only an audit compares it with all that the organisation logged",
	"receipts that spell the booking otherwise": "That no receipt names the booking in another way, or keeps it sealed",
	"that no key has been ended since":          "That no key has been withdrawn since the trust file was made",
	"the audit itself":                          "That the audit was done properly. Its result is the auditor’s word",
	"who signed, and what":                      "Who signed a sealed entry, and what it says",
}

func plainLimitsOf(report *proofs.Report) (limits []string) {
	for _, limit := range report.NotChecked {
		if reworded := plainLimit(limit); !slices.Contains(limits, reworded) {
			limits = append(limits, reworded)
		}
	}
	return limits
}

func plainLimit(limit string) string {
	for start, better := range plainLimits {
		if strings.HasPrefix(limit, start) {
			return better
		}
	}
	return plain.Capital(plain.Reword(limit))
}
