package reconcile

import (
	"slices"
	"strings"

	"rlog/internal/web/reportpage"
	"rlog/proofs"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// wordingOf says what a code means on the page. names puts the sides' names in place of LEFT and RIGHT.
func wordingOf(code findings.Code, names *strings.Replacer) reportpage.Wording {
	title, advice := titleAndAdvice(code)
	return reportpage.Wording{Title: names.Replace(title), Advice: names.Replace(advice)}
}

func titleAndAdvice(code findings.Code) (title, advice string) {
	switch code {
	case codeOnlyLeft:
		return "Records that only LEFT has", "Ask whether these actions took place, and why RIGHT lacks them."
	case codeOnlyRight:
		return "Records that only RIGHT has", "Ask whether these actions took place, and why LEFT lacks them."
	case codeDiffers:
		return "Values that differ", "Ask each side for the documents behind its value."
	case codeCountDiffers:
		return "Different numbers of records", "Ask whether an action was done twice, or left out."
	case codeRepeated:
		return "More calls than rows", "Ask whether the action was done twice."
	case codeAmbiguous:
		return "Values that may or may not agree", "Ask how the export writes numbers, currencies, dates and times."
	case codeNoKey:
		return "Records with nothing to match them by", "Have the reference filled in, or totals and notes removed."
	case codeNothingCompared:
		return "Records with no value to compare", "Have the sides' fields paired with each other."
	case codeOutcomeUnknown:
		return "Calls whose outcome is not known", "Compare again once the calls have ended."
	case codeSameSigner:
		return "One signer on both sides", "Get the other organisation’s own records."
	case codeMemoryEdited:
		return "Memories that were edited", "Find out who changed the store without a receipt."
	case codeMemoryAdded:
		return "Memories that no receipt wrote", "Find out who added to the store without a receipt."
	case codeMemoryRemoved:
		return "Memories that were removed", "Find out who deleted from the store without a receipt."
	case codeUnknownTool:
		return "Tools of unknown effect", "Ask which tools write, delete and read memories."
	case vault.CodeNotKept:
		return "Calls whose details are withheld or erased", "Ask the signer to open them."
	case findings.CodeBrokenLink:
		return "Gaps in the receipts", "Ask for the missing receipts."
	case findings.CodeNoPinnedKey, findings.CodeUnknownKey:
		return "Receipts from an unknown signer", "Get the signer’s key from the signer, and confirm it."
	case proofs.CodeKeyEnded:
		return "Receipts under a key that was withdrawn", "Ask for proof that they were logged before that."
	case codeBadRow, findings.CodeUnreadable, findings.CodeSyntax, findings.CodeAmbiguous, findings.CodeEmpty,
		findings.CodeTooLarge, findings.CodeTooDeep:
		return "Records that could not be read", "Ask for the file again."
	}
	if slices.Contains(chainCodes, code) {
		return "Receipts that do not fit together", "Ask the signer to explain, and have its receipts audited."
	}
	return "Receipts or proofs that did not pass", "Ask the signer for the originals."
}
