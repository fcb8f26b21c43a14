package findings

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
	CodeUnknownField         Code = "unknown-member"
	CodeWrongHash            Code = "wrong-hash"
	CodeKeyMismatch          Code = "key-mismatch"
	CodeKeyNotValid          Code = "key-not-valid"
)

// Findings about what a passkey signed.
const (
	CodeWrongChallenge  Code = "wrong-challenge"
	CodeWrongOrigin     Code = "wrong-origin"
	CodeUserNotVerified Code = "user-not-verified"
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

// CodeBadOpening is the finding that a value is not the one that its receipt commits to.
const CodeBadOpening Code = "bad-opening"
