package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rlog/client"
	"rlog/internal/tiles"
	"rlog/internal/web/plain"
	"rlog/internal/web/reportpage"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// A meaning is a kind of finding in the report's words.
type meaning struct {
	reportpage.Wording
	// deed follows the name of whoever answers for it. Any %s in it is the amount.
	deed string
	// quotes says that the finding's own message adds something, and holds no error of a program's.
	quotes bool
}

const (
	askWhy       = "Ask the organisation to explain."
	askOriginals = "Ask the organisation for the original files."
	askOperator  = "Ask the log’s operator to explain."
	auditLater   = "Have the audit run again later, or for a period that has ended."
)

func ofReceipts(title, deed, advice string) meaning {
	return meaning{Wording: reportpage.Wording{Title: title, Advice: advice, Unit: "receipt"}, deed: deed}
}

func ofCalls(title, deed, advice string) meaning {
	return meaning{Wording: reportpage.Wording{Title: title, Advice: advice, Unit: "call"}, deed: deed, quotes: true}
}

func ofWhole(title, deed, advice string) meaning {
	return meaning{Wording: reportpage.Wording{Title: title, Advice: advice}, deed: deed}
}

func (m meaning) quoting() meaning {
	m.quotes = true
	return m
}

// meanings has the words for each code. Codes that mean the same to the reader share them.
var meanings = func() map[findings.Code]meaning {
	byCode := map[findings.Code]meaning{}
	add := func(m meaning, codes ...findings.Code) {
		for _, code := range codes {
			byCode[code] = m
		}
	}
	addEntryMeanings(add)
	addReceiptMeanings(add)
	addCallMeanings(add)
	addLogMeanings(add)
	return byCode
}()

type addMeaning func(meaning, ...findings.Code)

func addEntryMeanings(add addMeaning) {
	add(ofReceipts("Logged, but not shown", "has not shown %s that it logged",
		"Ask the organisation for these receipts. If it never made them, its key may have been stolen."),
		codeNotShown, codeNotIssued)
	add(ofReceipts("Shown, but never logged", "has shown %s that it never logged",
		"These could have been written afterwards. Ask the organisation why they were not logged."), codeNeverLogged)
	add(ofReceipts("Not logged yet", "has %s still on the way to the log", auditLater), codeNotLoggedYet)
	add(ofReceipts("Logged too late", "logged %s too late",
		"These could have been written afterwards. The auditor can accept a one-time import.").quoting(), codeLate)
	add(ofReceipts("Dated in the future", "dated %s in the future",
		"Ask the organisation to check its clock.").quoting(), codeFutureDated)
	add(ofReceipts("Signed with a withdrawn key", "signed %s with a key that had been withdrawn",
		"Ask the organisation who held the key at the time."), proofs.CodeKeyEnded)
	add(ofReceipts("Logged after the log was closed", "logged %s after the log was closed", askOperator),
		proofs.CodeAfterSeal)
	add(ofWhole("A key that the auditor does not know", "has a key that the auditor does not know",
		"Confirm the key with the organisation, and have the auditor add it."), codeUnpinnedKey)
	add(ofReceipts("Erased", "has erased %s",
		"The log records the erasure. The auditor can accept that record in place of the receipts."), codeErased)
	add(ofReceipts("Not covered by the earlier audits", "has %s that the earlier audits did not cover",
		"Have the auditor start afresh, with all the receipts."), codeNotInState)
	add(ofCalls("Drawn for the sample, but not opened", "has not opened %s drawn for the sample",
		"Ask the organisation to open them."), codeSampleClosed)
	add(ofWhole("Not the recorded result", "came to another result than the record that it repeats",
		"Check that the receipts are those of the recorded audit, and ask its auditor to explain."), codeRecordDiffers)
	add(ofWhole("A false promise that a booking is complete", "has falsely promised that a booking was complete",
		"A customer may hold that promise. "+askWhy).quoting(), proofs.CodeFalseStatement, proofs.CodeIncomplete)
	add(ofWhole("Its list of keys is not in order", "has a list of keys that is not in order", askWhy),
		proofs.CodeBadGrant)
	add(ofReceipts("Signed with a key that was not yet its own", "has %s signed with a key that was not yet its own",
		askWhy), proofs.CodeNotGranted)
	add(ofReceipts("Disowned afterwards", "disowned %s after the fact",
		"The organisation later said that the key had been stolen. Ask it how it knows."), proofs.CodeDisowned)
	add(ofWhole("The period has not ended", "covers a period that has not ended", auditLater), codePeriodOpen)
	add(ofWhole("Nothing was logged in the period", "found nothing to check",
		"Check that the organisations and the period are the right ones."), codeNothingAudited)
}

func addReceiptMeanings(add addMeaning) {
	add(ofWhole("A file could not be read", "could not read one of its files",
		"Check that the file is there, and that the auditor may read it."), findings.CodeUnreadable, findings.CodeEmpty)
	add(ofWhole("Damaged, or not a receipt", "met text that is damaged or is no receipt", askOriginals),
		findings.CodeSyntax, findings.CodeAmbiguous, findings.CodeTooLarge, findings.CodeTooDeep,
		findings.CodeUnsupportedShape, proofs.CodeBadProof, proofs.CodeBadCheckpoint, proofs.CodeBadEvidence)
	add(ofReceipts("Changed after signing, or forged", "has %s with a signature that does not match", askOriginals),
		findings.CodeBadSignature, findings.CodeWrongHash, findings.CodeKeyMismatch)
	add(ofReceipts("Not properly made or signed", "has %s not properly made or signed", askOriginals),
		findings.CodeUnsupportedAlgorithm, findings.CodeMalformed, findings.CodeUnsigned, findings.CodeLegacyRule,
		findings.CodeMalformedSignature, findings.CodeUnknownField)
	add(ofReceipts("Signed with a key that does not count", "has %s signed with a key that does not count",
		"Ask whose key it is. If it is genuine, have the auditor add it."),
		findings.CodeUnknownKey, findings.CodeNoPinnedKey, findings.CodeWrongRole, findings.CodeKeyNotValid)
	add(ofReceipts("The receipt before is missing", "has %s whose predecessor is missing",
		"Ask the organisation for the receipts that came before these."),
		findings.CodeBrokenLink, findings.CodeSequenceGap)
	add(ofReceipts("Two versions of one history", "branched its history at %s",
		"Two receipts claim the same place. Ask the organisation which is true, and why both were signed."),
		findings.CodeFork, findings.CodeRepeatedID)
	add(ofReceipts("Out of order", "has %s out of order", askWhy),
		findings.CodeBadGenesis, findings.CodeUnknownLink, findings.CodeOutOfOrder, findings.CodeBrokenTrail,
		findings.CodeAfterClose, findings.CodeChainChanged, findings.CodeBadRotation, findings.CodeWrongChainKey)
	add(ofReceipts("A value is not the one that was signed", "disclosed other values than it signed in %s",
		askOriginals), findings.CodeBadOpening)
}

func addCallMeanings(add addMeaning) {
	add(ofCalls("The approval is not shown", "has shown no approval for %s",
		"Ask the organisation for the approvals too."), findings.CodeNotBound)
	add(ofCalls("The approval had expired", "made %s after the approval had expired", askWhy),
		findings.CodeApprovalExpired)
	add(ofCalls("An approval was used again", "made %s on an approval that was already used", askWhy),
		findings.CodeApprovalReplayed)
	add(ofCalls("Done before it was approved", "made %s before the approval was given", askWhy),
		findings.CodeBeforeApproval)
	add(ofCalls("The approval is for something else", "made %s on an approval of something else", askWhy),
		findings.CodeWrongType, findings.CodeApprovalDigest, findings.CodeActionDigest, findings.CodeStalePolicy)
	add(ofCalls("Approved by another organisation", "made %s on another organisation’s approval", askWhy),
		findings.CodeForeignApprover)
	add(ofReceipts("A passkey’s approval does not count", "has %s from a passkey that was not properly used",
		"It signed something else, on another site, or without confirming its holder. "+askWhy),
		findings.CodeWrongChallenge, findings.CodeWrongOrigin, findings.CodeUserNotVerified)
	add(ofCalls("Done although it was not allowed", "made %s that its rules had refused or held", askWhy),
		codeNotAllowed)
	add(ofCalls("Decided against the rules", "decided %s against its rules", askWhy), codeDecisionDiffers)
	add(ofCalls("The receipts of one call disagree", "has receipts that disagree about %s", askWhy), codeCallDiffers)
	add(ofCalls("The outcome is not known", "has %s whose outcome is not known",
		"This is no fault. The tool’s own records can tell what happened."), codeOutcomeUnknown)
	add(ofCalls("Decided under other rules", "decided %s under rules that the auditor was not given",
		"Ask the organisation for each version of its rules."), codeOtherPolicy)
	add(ofCalls("The arguments are not opened", "has not opened the arguments of %s",
		"Ask the organisation to open them for the auditor."), vault.CodeNotKept)
	add(ofCalls("The arguments are erased", "has erased the arguments of %s",
		"The log records the erasure. The auditor can accept that record in place of them."), codeValuesErased)
	add(ofWhole("No call could be checked against the rules", "found no call to check against the rules",
		"Check that the organisations and the period are the right ones."), codeNoCalls)
}

func addLogMeanings(add addMeaning) {
	add(ofWhole("Two histories", "has signed two histories that cannot both be true",
		"This is its operator’s doing. Stop relying on the log, and keep the evidence."), proofs.CodeLogForked)
	add(ofWhole("Entries are held back", "does not show entries that it has signed", askOperator), codeHeadWithheld)
	add(ofWhole("Its own records cannot be confirmed", "hides or has changed some of its own records",
		"Ask the log’s operator to explain, and to give the auditor full access."), codeBadRecords)
	add(ofWhole("A change of keys is held back", "has a change of its keys that the log does not show",
		"Ask the log’s operator to show it."), client.CodeHiddenEntry)
	add(ofWhole("Part of its history is lost or changed", "has lost or changed part of its history",
		"Ask the log’s operator to restore it."),
		tiles.CodeMissingTile, tiles.CodeBadTile, "missing-entries", "bad-entries", "unverifiable-entries",
		"root-mismatch")
	add(ofWhole("The log could not be read", "could not be read",
		"Check that the log is running, and that the auditor has access to it."), codeLogUnreadable)
	add(ofWhole("Not a log that the auditor trusts", "was given a file from a log that the auditor does not trust",
		"Ask where the file came from."), proofs.CodeUnknownLog)
	add(ofWhole("Entries of a newer kind", "holds entries of a kind that this program does not know",
		"Have the audit run again with a newer rlog."), codeUnknownLeaf)
	add(ofWhole("Not witnessed lately", "has not been witnessed lately, so newer entries may be hidden",
		"Have the audit run again once the witnesses are back."), codeStaleHead)
	add(ofWhole("Too few witnesses answered", "could not be confirmed by enough witnesses",
		"Have the audit run again once the witnesses are back."), codeSilentWitnesses)
	add(ofWhole("Not witnessed yet", "has entries that are not witnessed yet", auditLater), proofs.CodeNotWitnessed)
	add(ofWhole("No witnesses", "has no witnesses, so it could show each reader another history",
		"Ask the log’s operator to add witnesses."), proofs.CodeNoWitness)
}

// notFound stands for never-logged where the log is in doubt, so that nobody is said to have done it.
var notFound = ofReceipts("Shown, but not found in the log", "has shown %s that could not be found in the log",
	"The log itself is in doubt. See its part of this report.")

// unconfirmed stands for not-shown where the evidence is too weak to blame anyone.
var unconfirmed = ofReceipts("Logged, but not among those checked", "has %s in the log that could not be checked",
	"Ask the organisation for these receipts, and see whether the log or a file is at fault.")

func meaningOf(f *Finding) meaning {
	switch {
	case f.Code == codeNeverLogged && f.Verdict != findings.Fails:
		return notFound
	case f.Code == codeNotShown && f.Verdict != findings.Fails:
		return unconfirmed
	}
	return cmp.Or(meanings[f.Code], ofWhole("Another problem", "has another problem", askWhy).quoting())
}

// maxDeeds keeps a party's sentence short. Its section has the rest.
const maxDeeds = 2

// tell says what the findings of the given verdict come to, as the rest of a sentence about their party.
func tell(found []*Finding, verdict findings.Verdict) string {
	counts := map[meaning]int{}
	pending := 0
	for _, f := range found {
		if f.Code == codeNotLoggedYet && f.Reason == "" {
			pending += f.Count
		}
		if f.Verdict == verdict && f.Reason == "" {
			counts[meaningOf(f)] += max(f.Count, 1)
		}
	}
	hidden := counts[meanings[codeNotShown]]
	added := counts[meanings[codeNeverLogged]]
	if hidden > 0 && added > 0 {
		return tellRewrite(hidden, added, len(counts)-2)
	}
	// A history that was replaced today has not yet had its time to be logged.
	if hidden > 1 && pending > hidden/2 && pending < 2*hidden {
		return fmt.Sprintf("seems to have replaced its history: %s logged receipts are not shown, "+
			"and %s shown are not in the log", words.Number(hidden), words.Number(pending)) + otherKinds(len(counts)-1)
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b meaning) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.Title, b.Title))
	})
	var deeds []string
	for _, kind := range kinds[:min(len(kinds), maxDeeds)] {
		deeds = append(deeds, strings.Replace(kind.deed, "%s", words.Count(counts[kind], kind.Unit), 1))
	}
	return strings.Join(deeds, ", and ") + otherKinds(len(kinds)-maxDeeds)
}

func tellRewrite(hidden, added, others int) string {
	return fmt.Sprintf("replaced its history: %s %s not shown, and %s shown %s never logged",
		words.Count(hidden, "logged receipt"), plain.Pick(hidden, "is", "are"),
		words.Number(added), plain.Pick(added, "was", "were")) + otherKinds(others)
}

func otherKinds(count int) string {
	if count <= 0 {
		return ""
	}
	return ". It has " + words.Count(count, "other kind") + " of finding too"
}
