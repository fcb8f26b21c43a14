package api

import (
	"crypto/rand"
	"crypto/sha256"
	"regexp"
	"time"

	"rlog/api/registry"
	"rlog/proofs"
)

// A token's id is the start of its hash.
const (
	TokenIDLength = 12
	AllTokens     = "all"
)

// NewToken returns a random token. Its prefix lets scanners for leaked secrets recognise it.
func NewToken() string { return "rlog_" + rand.Text() + rand.Text() }

var tokenForm = regexp.MustCompile(`^rlog_[A-Z2-7]{52,256}$`)

// IsToken reports whether a text has the form that NewToken gives.
func IsToken(text string) bool { return tokenForm.MatchString(text) }

// HashToken returns what a log keeps of a token. A token has too much entropy to be guessed, so a plain
// hash is enough.
func HashToken(token string) proofs.Hash { return sha256.Sum256([]byte(token)) }

// TokenID returns the id of the token with the given hash.
func TokenID(hash proofs.Hash) string { return hash.String()[:TokenIDLength] }

// TokenChange asks for a token to be issued, tokens to be revoked, or both at once.
type TokenChange struct {
	Issue bool `json:"issue,omitzero"`
	// Revoke is a token's id, or AllTokens.
	Revoke string `json:"revoke,omitzero"`
	// Scope and Label are the new token's. By default they are those of the token that it replaces: the one
	// that Revoke names or, if that is all, the caller's own.
	Scope registry.Scope `json:"scope,omitzero"`
	Label string         `json:"label,omitzero"`
}

// RightsChange gives a member some rights, and takes others.
type RightsChange struct {
	Allow []registry.Right `json:"allow,omitempty"`
	Deny  []registry.Right `json:"deny,omitempty"`
}

// Seal asks the log to take no more receipts, for good.
type Seal struct {
	Successor proofs.VKey `json:"successor,omitzero"`
}

// Retention sets how long a member's receipts must stay. 0 days sets no period.
type Retention struct {
	Days uint32 `json:"days"`
}

// MaxErasure is how many receipts one erasure may name. Its record is a receipt, and as small as any.
const MaxErasure = 1000

// Erasure asks for the kept copies of one member's receipts to be erased: all of them, or none.
type Erasure struct {
	Leaves []proofs.Leaf `json:"leaves"`
	// Values leaves the copies alone, and records that the member erases the receipts' values.
	Values bool `json:"values,omitzero"`
	// DryRun only says what would happen.
	DryRun bool `json:"dry_run,omitzero"`
}

// Erasability has one element for each leaf of an Erasure.
type Erasability struct {
	Entries []ErasableEntry `json:"entries"`
	// Erased says that the kept copies are gone or, for values, that the record is made.
	Erased bool `json:"erased"`
}

// An ErasableEntry says how one receipt stands to erasure.
type ErasableEntry struct {
	// Index is nil if the receipt is not logged.
	Index *uint64 `json:"index,omitzero"`
	Kept  bool    `json:"kept,omitzero"`
	// Blocked, if set, is why nothing of the receipt may be erased.
	Blocked string `json:"blocked,omitzero"`
}

// Backup asks the log to copy itself into a new directory on its own machine.
type Backup struct {
	Dir string `json:"dir"`
}

// Status says whether a log is doing its job.
type Status struct {
	Origin string `json:"origin"`
	// Entries counts those that are durable, and Witnessed those under the newest head.
	Entries   uint64    `json:"entries"`
	Witnessed uint64    `json:"witnessed"`
	FreshAsOf time.Time `json:"fresh_as_of,omitzero"`
	Policy    string    `json:"policy"`
	Sealed    bool      `json:"sealed,omitzero"`
	// Forked says that a witness has shown the log valid evidence that its key signed two histories.
	Forked bool `json:"forked,omitzero"`
	// Problems is empty if the log takes writes and has a fresh head.
	Problems []string `json:"problems"`
}
