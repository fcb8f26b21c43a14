package receipts

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"

	"rlog/receipts/findings"
	"rlog/receipts/internal/batch"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/passkey"
	"rlog/receipts/shapes"
)

// A PublicKey is an Ed25519 public key, or a passkey's. Keys can be compared with ==. As text, the first
// is base64url, and the second its algorithm's name, a colon and base64url.
type PublicKey struct {
	ed25519 [ed25519.PublicKeySize]byte
	passkey passkey.Key
}

// NewPublicKey checks an Ed25519 key's bytes. It refuses keys of small order, for which anyone can sign.
func NewPublicKey(raw []byte) (PublicKey, error) {
	if err := batch.CheckKey(raw); err != nil {
		return PublicKey{}, err
	}
	return bareKey([ed25519.PublicKeySize]byte(raw)), nil
}

// bareKey takes any bytes. Under those that NewPublicKey refuses, no signature is valid.
func bareKey(raw [ed25519.PublicKeySize]byte) PublicKey { return PublicKey{ed25519: raw} }

// IsPasskey reports whether the key signs by WebAuthn.
func (k PublicKey) IsPasskey() bool { return k.passkey.Algorithm() != "" }

// Bytes returns the key's one encoding, which does not say its algorithm.
func (k PublicKey) Bytes() []byte {
	if k.IsPasskey() {
		return k.passkey.Encoding()
	}
	return k.ed25519[:]
}

// Hash names the key in leaves and fingerprints. That of an Ed25519 key is its SHA-256.
func (k PublicKey) Hash() Hash {
	if k.IsPasskey() {
		return k.passkey.Hash()
	}
	return sha256.Sum256(k.ed25519[:])
}

func (k PublicKey) String() string {
	if k.IsPasskey() {
		return k.passkey.String()
	}
	return codec.Base64URL.EncodeToString(k.ed25519[:])
}

// MarshalText implements encoding.TextMarshaler.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *PublicKey) UnmarshalText(text []byte) (err error) {
	if bytes.HasPrefix(text, []byte(shapes.PasskeyPrefix)) && bytes.Contains(text, []byte(":")) {
		*k = PublicKey{}
		k.passkey, err = passkey.ParseKey(text)
		return err
	}
	*k, err = parseBareKey(text)
	return err
}

func parseBareKey(text []byte) (PublicKey, error) {
	var raw [ed25519.PublicKeySize]byte
	if !codec.DecodeBase64URL(raw[:], text) {
		return PublicKey{}, errors.New("a public key is 43 characters of base64url")
	}
	return NewPublicKey(raw[:])
}

// A Role says what a key may sign. A key has one role.
type Role string

// The roles.
const (
	RoleAgent    Role = "agent"
	RoleApprover Role = "approver"
	// RoleIdentity signs no receipt, but grants and ends its member's other keys.
	RoleIdentity Role = "identity"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Role) UnmarshalText(text []byte) error {
	if *r = Role(text); *r != RoleAgent && *r != RoleApprover && *r != RoleIdentity {
		return fmt.Errorf("role %s is none of %q, %q and %q", findings.Clip(text), RoleAgent, RoleApprover,
			RoleIdentity)
	}
	return nil
}

// A Key is a public key with what its holder is trusted for.
type Key struct {
	Public PublicKey
	// Site is where a passkey's signatures count. It is pinned with the key.
	Site Site
	// ID is the key's "kid". A bare key has none and answers to any.
	ID string
	// Member owns the key. Chains may pass between keys of one member.
	Member string
	// Role is RoleAgent if empty.
	Role Role
	// ApprovesFor names the other members whose actions an approver's key may approve.
	ApprovesFor []string
	// Grants, if there are any, say in which logs the key counts, and from where. A key without them
	// is pinned for itself.
	Grants []KeyGrant
	// Ends says from where, in each log that has ended it, the key no longer counts.
	Ends []KeyEnd
	// Replaces, if set, is a key that is retired soon after this one is registered. It warns those
	// who sign with that key, and no verdict rests on it.
	Replaces PublicKey
	// ValidFrom and ValidUntil, if set, bound the times that the key's receipts may claim. The
	// first instant is included and the second is not.
	ValidFrom, ValidUntil time.Time
}

// A KeyEnd is the retirement of a key in one log.
type KeyEnd struct {
	Origin string `json:"origin"`
	// Index is that of the retirement record. Only entries before it count.
	Index uint64 `json:"index"`
	// Compromised, if set, leaves only the entries that were witnessed before that time.
	Compromised time.Time `json:"compromised,omitzero"`
	// ByMember says that the member's identity key signed the end.
	ByMember bool `json:"by_member,omitzero"`
	// Witnessed is when a compromise that the member signed was itself witnessed, if that is known.
	Witnessed time.Time `json:"witnessed,omitzero"`
}

// RoleOrAgent returns the key's role.
func (k Key) RoleOrAgent() Role {
	return cmp.Or(k.Role, RoleAgent)
}

// Validate refuses a passkey that could sign nothing, before it is registered.
func (k Key) Validate() error {
	switch {
	case !k.Public.IsPasskey():
		return nil
	case k.Role != RoleApprover:
		return fmt.Errorf("a passkey can have only the role %s", RoleApprover)
	case k.Site == Site{}:
		return errors.New("a passkey needs the site where it was made; give it as a JWK, which names that")
	}
	return k.Site.Validate()
}

func (k *Key) validAt(t time.Time) bool {
	return (k.ValidFrom.IsZero() || !t.Before(k.ValidFrom)) && (k.ValidUntil.IsZero() || t.Before(k.ValidUntil))
}

// Equal reports whether two ends say the same.
func (e KeyEnd) Equal(other KeyEnd) bool {
	return e.Origin == other.Origin && e.Index == other.Index && e.Compromised.Equal(other.Compromised)
}

func (e KeyEnd) String() string {
	text := fmt.Sprintf("retired at index %d of %s", e.Index, e.Origin)
	if !e.Compromised.IsZero() {
		text += ", compromised from " + e.Compromised.UTC().Format(time.RFC3339)
	}
	return text
}

// CheckApprovesFor returns why an approver's key may not approve a member's actions, or nil. A key with
// no member is one that the verifier itself named as the approver.
func (k *Key) CheckApprovesFor(member string) *findings.Finding {
	if k.Member == "" || k.Member == member || slices.Contains(k.ApprovesFor, member) {
		return nil
	}
	if member == "" {
		return findings.Newf(findings.Unproven, findings.CodeForeignApprover,
			"was approved by an approver of %s, and its own key is no member's",
			findings.Clip(k.Member)).WithHint("pin the agent's key under its member's name")
	}
	return findings.Failf(findings.CodeForeignApprover,
		"is an action of %s, but was approved by an approver of %s", findings.Clip(member), findings.Clip(k.Member)).
		WithHint("if the two have agreed on that, record it with rlog trust --delegate " + member + "=" + k.Member)
}
