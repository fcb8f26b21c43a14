package proofs

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/textfile"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
)

// An Act is what an entry of an identity key does.
type Act string

// The acts.
const (
	ActGrant Act = "grant"
	ActEnd   Act = "end"
	// ActAffirm changes no key. It is the member's dated word that the entries before it hold all its keys' ends.
	ActAffirm Act = "affirm"
)

// A KeyChange is what a member asks its identity key to sign.
type KeyChange struct {
	Act Act `json:"act"`
	// Key is the one that is granted or ended.
	Key *receipts.Key `json:"key,omitzero"`
	// Countersignature, in a grant, is the granted key's.
	Countersignature jsontext.Value `json:"countersignature,omitzero"`
	// Compromised, in an end, is from when the key may have been in other hands.
	Compromised time.Time `json:"compromised,omitzero"`
	// Public, in an affirmation, lets the log show the member's entries to anyone, until one says otherwise.
	Public bool `json:"public,omitzero"`
}

// EndKey returns the change that ends a key. compromised may be zero.
func EndKey(key receipts.Key, compromised time.Time) KeyChange {
	return KeyChange{Act: ActEnd, Key: new(unplaced(key)), Compromised: compromised.UTC()}
}

// unplaced returns a key without what logs and trust say of it.
func unplaced(key receipts.Key) receipts.Key {
	key.Role = key.RoleOrAgent()
	key.Member = ""
	key.ApprovesFor = nil
	key.Grants = nil
	key.Ends = nil
	return key
}

const grantRequestFormat = "rlog/grant-request/v1"

// A GrantRequest is a key's consent to be granted. It holds no secret, so the key and the identity key
// need never be on one machine.
type GrantRequest struct {
	Key              receipts.Key   `json:"key"`
	Countersignature jsontext.Value `json:"countersignature"`
}

type grantRequestFile struct {
	Format  string       `json:"format"`
	Request GrantRequest `json:",embed"`
}

// File returns the content of the request's file.
func (r GrantRequest) File() ([]byte, error) {
	return textfile.MarshalIndented(grantRequestFile{grantRequestFormat, r})
}

// SniffGrantRequest reports whether text is meant to be a request, whole or not.
func SniffGrantRequest(text []byte) bool {
	return bytes.Contains(receipts.DecodeBytes(text), []byte(grantRequestFormat))
}

// ParseGrantRequest reads what GrantRequest.File returns.
func ParseGrantRequest(text []byte) (GrantRequest, error) {
	var file grantRequestFile
	err := textfile.UnmarshalFormat(receipts.DecodeBytes(text), grantRequestFormat, &file)
	return file.Request, err
}

// Grant returns the change that grants the key.
func (r GrantRequest) Grant() KeyChange {
	return KeyChange{Act: ActGrant, Key: new(unplaced(r.Key)), Countersignature: r.Countersignature}
}

// An IdentityEntry is one link in the chain that an identity key signs in a log.
type IdentityEntry struct {
	Type   string `json:"type"`
	Member string `json:"member"`
	Origin string `json:"log"`
	// Sequence counts from 0. Previous is the commitment of the entry before, and zero in the first.
	Sequence  uint64    `json:"sequence"`
	Previous  Hash      `json:"previous,omitzero"`
	Time      time.Time `json:"timestamp"`
	KeyChange `json:",embed"`

	// Leaf is the entry's own.
	Leaf Leaf `json:"-"`
}

// parseIdentityEntry reads a receipt that was verified under a member's identity key, and checks all
// that needs no other entry. Its errors are of type *findings.Finding.
func parseIdentityEntry(receipt *receipts.Receipt) (*IdentityEntry, error) {
	entry := &IdentityEntry{Leaf: NewLeaf(receipt)}
	if err := parseDeclaration(receipt, shapes.Identity, entry); err != nil {
		return nil, err
	}
	if finding := entry.check(*receipt.Key); finding != nil {
		return nil, finding
	}
	return entry, nil
}

// parseDeclaration reads a declaration's signed fields into out, and refuses any that it does not know.
func parseDeclaration[T any](receipt *receipts.Receipt, shape shapes.Shape, out *T) error {
	if receipt.Shape != shape {
		return failf(findings.CodeWrongType, "has the shape %s, not %s", receipt.Shape, shape)
	}
	text, finding := receipt.Signed.AppendCanonical(nil)
	if finding != nil {
		return finding
	}
	if err := json.Unmarshal(text, out, json.RejectUnknownMembers(true)); err != nil {
		return failf(findings.CodeMalformed, "is no well-formed %s: %v", shape, err)
	}
	return nil
}

func (e *IdentityEntry) check(identity receipts.Key) *findings.Finding {
	if e.Member != identity.Member {
		return failf(CodeBadGrant, "is for the member %s, but is signed by the identity key of %s",
			findings.Clip(e.Member), findings.Clip(identity.Member))
	}
	if (e.Sequence == 0) != (e.Previous == Hash{}) {
		return failf(findings.CodeBadGenesis, `only the entry with sequence 0 has no "previous"`)
	}
	if e.Act != ActGrant && e.Act != ActEnd && e.Act != ActAffirm {
		return unprovenf(findings.CodeUnsupportedShape, "rlog does not know the act %s", findings.Clip(e.Act)).
			WithHint("a newer rlog may know it")
	}
	if !e.fitsAct() {
		return failf(findings.CodeMalformed, "does not have the members that the act %q has", e.Act)
	}
	if e.Key == nil {
		return nil
	}
	return e.checkKey(identity)
}

func (c KeyChange) fitsAct() bool {
	return (c.Key != nil) == (c.Act != ActAffirm) &&
		(c.Countersignature != nil) == (c.Act == ActGrant) &&
		(c.Compromised.IsZero() || c.Act == ActEnd) &&
		(!c.Public || c.Act == ActAffirm)
}

func (e *IdentityEntry) checkKey(identity receipts.Key) *findings.Finding {
	key := e.Key
	if key.Public == identity.Public || (key.Role != receipts.RoleAgent && key.Role != receipts.RoleApprover) {
		return failf(CodeBadGrant, "an identity key grants and ends only other keys, with the role agent or approver")
	}
	if len(key.Grants)+len(key.Ends) > 0 {
		return failf(CodeBadGrant, "its key lists grants or ends of its own")
	}
	if e.Act != ActGrant {
		return nil
	}
	err := key.CheckCountersignature(receipts.GrantTerms(e.Origin, identity, *key), e.Countersignature)
	if err != nil {
		return failf(CodeBadGrant, "the countersignature of the key %s does not hold: %v", key.Public, err)
	}
	return nil
}

// applyTo returns the entry's key as it stands once the entry is logged at index, or nil for the end of a key
// that is not known. known is the key as it stood before, or nil. witnessed is the entry's date, or zero.
func (e *IdentityEntry) applyTo(known *receipts.Key, index uint64, witnessed time.Time) *receipts.Key {
	if known == nil && e.Act != ActGrant {
		return nil
	}
	if e.Act == ActEnd {
		end := receipts.KeyEnd{Origin: e.Origin, Index: index, Compromised: e.Compromised, ByMember: true}
		if !e.Compromised.IsZero() {
			end.Witnessed = witnessed
		}
		return new(MergeKey(*known, receipts.Key{Ends: []receipts.KeyEnd{end}}))
	}
	granted := *e.Key
	granted.Member = e.Member
	granted.Grants = []receipts.KeyGrant{{Origin: e.Origin, Index: index}}
	if known == nil {
		return &granted
	}
	return new(MergeKey(*known, granted))
}
