package proofs

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// A Booking is what a clear field's value selects of one member's receipts: each that has exactly that
// value, and each that a recorder wrote for the same call as one of those. An intent lacks a field that
// comes from the call's result. A declaration belongs to no booking.
type Booking struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

func (b Booking) String() string { return b.Field + "=" + b.Value }

// Check reports why no statement can be about the booking.
func (b Booking) Check() error {
	if !IsClearField(b.Field) {
		return fmt.Errorf("a statement is about a field that its signer added, such as booking_id, and not about %s",
			findings.Clip(b.Field))
	}
	if len(b.Field) > maxFieldName {
		return fmt.Errorf("a statement is about a field whose name has at most %d bytes", maxFieldName)
	}
	return nil
}

// Names reports whether a receipt has the booking's value itself.
func (b Booking) Names(receipt *receipts.Receipt) bool {
	if receipt.Shape.IsDeclaration() {
		return false
	}
	for name, value := range ClearFields(receipt.Signed) {
		if string(name) == b.Field && string(value) == b.Value {
			return true
		}
	}
	return false
}

// Select returns those of one member's receipts that belong to the booking.
func (b Booking) Select(all []*receipts.Receipt) []*receipts.Receipt {
	named := map[*receipts.Receipt]bool{}
	calls := map[string]bool{}
	for _, receipt := range all {
		named[receipt] = b.Names(receipt)
		if id := CallID(receipt.Signed); id != "" && named[receipt] {
			calls[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(receipt *receipts.Receipt) bool {
		return !named[receipt] && !calls[CallID(receipt.Signed)]
	})
}

// CallID returns the id of the call that a recorder wrote a receipt for, or "" for any other receipt.
func CallID(signed rawjson.Object) string {
	if !signed.Has("recorder") {
		return ""
	}
	id, _ := signed.Text("call_id")
	return id
}

// A Statement is a member's word that some commitments are all of a booking's receipts, under all its
// keys, up to a head of each of its logs.
type Statement struct {
	Member  string `json:"member"`
	Booking `json:",embed"`
	// Commitments are in ascending order, each once.
	Commitments []Hash `json:"commitments"`
	// Attached are the commitments of the approvals, rejections and actions that go with those receipts. A proof
	// must hold them too, but the statement does not say that they are all.
	Attached []Hash `json:"attached,omitempty"`
	// Heads are signed checkpoints with their cosignatures, one for each log. They have not been verified.
	Heads []string  `json:"heads"`
	Time  time.Time `json:"timestamp"`
}

type statementBody struct {
	Type      string    `json:"type"`
	Statement Statement `json:",embed"`
}

func compareHashes(a, b Hash) int { return bytes.Compare(a[:], b[:]) }

func ascending(hashes []Hash) []Hash {
	return slices.Compact(slices.SortedFunc(slices.Values(hashes), compareHashes))
}

// Sign returns the statement as canonical JSON. The key is one of the member's agents'.
func (s Statement) Sign(key *receipts.PrivateKey) ([]byte, error) {
	s.Commitments = ascending(s.Commitments)
	s.Attached = ascending(s.Attached)
	s.Time = s.Time.UTC().Truncate(time.Second)
	if finding := s.check(); finding != nil {
		return nil, finding
	}
	body, err := json.Marshal(statementBody{shapes.StatementType, s})
	if err != nil {
		return nil, err
	}
	return key.Declare(body)
}

// ParseStatement reads a receipt that was verified under a member's key. Its errors are of type *findings.Finding.
func ParseStatement(receipt *receipts.Receipt) (*Statement, error) {
	var body statementBody
	if err := parseDeclaration(receipt, shapes.Statement, &body); err != nil {
		return nil, err
	}
	statement := &body.Statement
	if finding := statement.check(); finding != nil {
		return nil, finding
	}
	if statement.Member != receipt.Key.Member {
		return nil, failf(CodeFalseStatement, "speaks for %s, but its key is not that member's",
			findings.Clip(statement.Member))
	}
	return statement, nil
}

func (s *Statement) check() *findings.Finding {
	if s.Member == "" || len(s.Commitments) == 0 || len(s.Heads) == 0 {
		return failf(findings.CodeMalformed, "a statement needs a member, and at least one commitment and one head")
	}
	if err := s.Check(); err != nil {
		return failf(findings.CodeMalformed, "%v", err)
	}
	if !slices.Equal(s.Commitments, ascending(s.Commitments)) || !slices.Equal(s.Attached, ascending(s.Attached)) {
		return failf(findings.CodeMalformed, "a statement lists commitments in ascending order, each once")
	}
	origins := map[string]bool{}
	for _, head := range s.Heads {
		origins[ClaimedOrigin(head)] = true
	}
	if len(origins) < len(s.Heads) {
		return failf(findings.CodeMalformed, "a statement has one head for each log")
	}
	return nil
}

// lists reports whether the statement names a commitment.
func (s *Statement) lists(commitment Hash) bool {
	_, found := slices.BinarySearchFunc(s.Commitments, commitment, compareHashes)
	return found
}

func (s *Statement) attaches(commitment Hash) bool {
	_, found := slices.BinarySearchFunc(s.Attached, commitment, compareHashes)
	return found
}

// Head returns the statement's checkpoint of a log, unverified, or "" if it has none.
func (s *Statement) Head(origin string) string { return headOf(s.Heads, origin) }

func headOf(heads []string, origin string) string {
	for _, head := range heads {
		if ClaimedOrigin(head) == origin {
			return head
		}
	}
	return ""
}

// NeedsFreshness reports whether a statement's head bounds the time as of which it is. One beyond its log's seal
// does not, since no receipt can follow it.
func (t *Trust) NeedsFreshness(head Head) bool {
	seal, sealed := t.Seals[head.Origin]
	return !sealed || head.Size < seal
}

// PeekStatement reads signed fields that have not been verified, to pick out a booking's statements.
// It returns nil for anything but a statement.
func PeekStatement(signed rawjson.Object) *Statement {
	if !signed.Is("type", shapes.StatementType) {
		return nil
	}
	var body statementBody
	if parseDeclaration(&receipts.Receipt{Shape: shapes.Statement, Signed: signed}, shapes.Statement, &body) != nil {
		return nil
	}
	return &body.Statement
}
