package receipts

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
)

// A Code names one kind of finding. Codes are stable: programs may match on them.
type Code string

// Findings about input.
const (
	CodeUnreadable Code = "unreadable"
	CodeEmpty      Code = "empty"
	CodeSyntax     Code = "bad-json"
	CodeAmbiguous  Code = "ambiguous-json"
	CodeTooLarge   Code = "too-large"
	CodeTooDeep    Code = "too-deep"
)

// Findings about one receipt.
const (
	CodeUnsupportedShape     Code = "unsupported-shape"
	CodeUnsupportedAlgorithm Code = "unsupported-algorithm"
	CodeMalformed            Code = "malformed"
	CodeBadSignature         Code = "bad-signature"
	CodeLegacyRule           Code = "legacy-rule"
	CodeUnknownKey           Code = "unknown-key"
	CodeWrongRole            Code = "wrong-role"
	CodeNoPinnedKey          Code = "no-pinned-key"
	CodeUnsigned             Code = "unsigned"
	CodeMalformedSignature   Code = "malformed-signature"
	CodeUnknownMember        Code = "unknown-member"
	CodeWrongHash            Code = "wrong-hash"
	CodeKeyMismatch          Code = "key-mismatch"
	CodeKeyNotValid          Code = "key-not-valid"
)

// Findings about a receipt's place in its chain.
const (
	CodeBadGenesis    Code = "bad-genesis"
	CodeBrokenLink    Code = "broken-link"
	CodeUnknownLink   Code = "unknown-link"
	CodeOutOfOrder    Code = "out-of-order"
	CodeFork          Code = "fork"
	CodeSequenceGap   Code = "sequence-gap"
	CodeBrokenTrail   Code = "broken-trail"
	CodeAfterClose    Code = "after-close"
	CodeChainChanged  Code = "chain-changed"
	CodeRepeatedID    Code = "repeated-id"
	CodeBadRotation   Code = "bad-rotation"
	CodeWrongChainKey Code = "wrong-chain-key"
)

// Findings about an action and its approval.
const (
	CodeWrongType        Code = "wrong-receipt-type"
	CodeApprovalDigest   Code = "approval-digest-mismatch"
	CodeActionDigest     Code = "action-digest-mismatch"
	CodeNotBound         Code = "approval-not-bound"
	CodeStalePolicy      Code = "stale-policy"
	CodeApprovalExpired  Code = "approval-expired"
	CodeApprovalReplayed Code = "approval-replayed"
	CodeBeforeApproval   Code = "action-before-approval"
	CodeForeignApprover  Code = "foreign-approver"
)

// A Verdict is the outcome of a check.
type Verdict string

// The verdicts, from best to worst.
const (
	Holds     Verdict = "holds"
	Unproven  Verdict = "unproven"
	CannotRun Verdict = "cannot-run"
	Fails     Verdict = "fails"
)

var verdictRank = map[Verdict]int{Holds: 1, Unproven: 2, CannotRun: 3, Fails: 4}

// And returns the worse of two verdicts.
func (v Verdict) And(other Verdict) Verdict {
	if verdictRank[other] > verdictRank[v] {
		return other
	}
	return v
}

// A Place says where something was read.
type Place struct {
	File string `json:"file,omitzero"`
	// Line counts from 1. It is 0 for a whole file, and for a source that has no lines and whose
	// order therefore means nothing.
	Line int `json:"line,omitzero"`
	// Item is the position in an array or other collection, from 1, or else 0.
	Item int `json:"item,omitzero"`
}

func (p Place) String() string {
	s := p.File
	if p.Line > 0 {
		s += ":" + strconv.Itoa(p.Line)
	}
	if p.Item > 0 {
		s += " (item " + strconv.Itoa(p.Item) + ")"
	}
	return s
}

// Compare orders two places in one file.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Line, other.Line), cmp.Compare(p.Item, other.Item))
}

// A Finding is one thing that is wrong or unproven.
type Finding struct {
	Code Code `json:"code"`
	// Verdict is the best that a check with this finding can end in.
	Verdict Verdict `json:"verdict"`
	Place
	Message string `json:"message"`
	Hint    string `json:"hint,omitzero"`
}

// Findingf returns a finding with no place yet.
func Findingf(verdict Verdict, code Code, format string, args ...any) *Finding {
	return &Finding{Code: code, Verdict: verdict, Message: fmt.Sprintf(format, args...)}
}

func failf(code Code, format string, args ...any) *Finding {
	return Findingf(Fails, code, format, args...)
}

// At sets the finding's place and returns it.
func (f *Finding) At(place Place) *Finding {
	f.Place = place
	return f
}

// WithHint says what to do about the finding, and returns it.
func (f *Finding) WithHint(hint string) *Finding {
	f.Hint = hint
	return f
}

func (f *Finding) Error() string {
	s := f.Message
	if place := f.String(); place != "" {
		s = place + ": " + s
	}
	if f.Hint != "" {
		s += "; " + f.Hint
	}
	return s
}

// clip quotes text from a receipt for a message, at a bounded length.
func clip[Text ~string | ~[]byte](text Text) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "…"
	}
	return strconv.Quote(string(text))
}

// AsFinding returns a copy of the finding that err wraps. Any other error means that the check
// could not run.
func AsFinding(err error) *Finding {
	if finding, ok := errors.AsType[*Finding](err); ok {
		copied := *finding
		return &copied
	}
	return Findingf(CannotRun, CodeUnreadable, "%v", err)
}
