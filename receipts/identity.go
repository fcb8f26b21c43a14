package receipts

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/internal/batch"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
)

// A KeyGrant is the place in a log at which a member's identity key granted a key. Only entries
// after it count.
type KeyGrant struct {
	Origin string `json:"origin"`
	Index  uint64 `json:"index"`
}

func (g KeyGrant) String() string { return fmt.Sprintf("granted at index %d of %s", g.Index, g.Origin) }

// Declare signs an entry of an identity key, or a statement. Package proofs makes their bodies.
func (k *PrivateKey) Declare(body jsontext.Value) ([]byte, error) {
	fields, finding := parseObject(body)
	if finding != nil {
		return nil, finding
	}
	if !format.IsDeclaration(fields) {
		return nil, errors.New("this is neither an entry of an identity key nor a statement")
	}
	return k.seal(fields, "")
}

// grantDomain starts what a key countersigns. No receipt's message starts so: each is JSON, or a hash.
const grantDomain = "rlog/grant/v1\n"

// GrantTerms returns what a key signs to accept its grant, in one log, by a member's identity key.
func GrantTerms(origin string, identity, granted Key) []byte {
	return fmt.Appendf([]byte(grantDomain), "%s\n%s\n%s\n%s\n%s\n",
		origin, identity.Member, granted.RoleOrAgent(), identity.Public.Hash(), granted.Public.Hash())
}

type countersignature struct {
	Signature string `json:"sig"`
}

// Countersign accepts the key's grant in a role.
func (k *PrivateKey) Countersign(origin string, identity Key, role Role) (jsontext.Value, error) {
	signature, err := k.sign(GrantTerms(origin, identity, Key{Public: k.public.Public, Role: role}))
	if err != nil {
		return nil, err
	}
	return json.Marshal(countersignature{codec.Base64URL.EncodeToString(signature)})
}

// CheckCountersignature checks that the key has accepted the terms of a grant.
func (k Key) CheckCountersignature(terms []byte, value jsontext.Value) error {
	if k.Public.IsPasskey() {
		return k.checkPasskeysCountersignature(terms, value)
	}
	var parsed countersignature
	var signature [64]byte
	err := json.Unmarshal(value, &parsed, json.RejectUnknownMembers(true))
	if err != nil || !codec.DecodeBase64URL(signature[:], []byte(parsed.Signature)) {
		return errors.New(`it is not an object whose "sig" is 64 bytes as base64url`)
	}
	if !batch.NewKey(k.Public.ed25519).Verifies(terms, &signature) {
		return errors.New("it is by another key, or for another log, member, role or identity key")
	}
	return nil
}

// checkPasskeysCountersignature takes an Assertion whose challenge is the hash of the terms.
func (k Key) checkPasskeysCountersignature(terms []byte, value jsontext.Value) error {
	var assertion Assertion
	if json.Unmarshal(value, &assertion, json.RejectUnknownMembers(true)) != nil {
		return errors.New("it is not a passkey's assertion")
	}
	if finding := k.CheckAssertion(codec.Sum(terms), assertion); finding != nil {
		return errors.New(finding.Message)
	}
	return k.Validate()
}

// Find returns the pinned key with a public half, or nil.
func (r *Keyring) Find(public PublicKey) *Key {
	if found := r.find(public); found != nil {
		return &found.Key
	}
	return nil
}

// With returns a keyring that has these keys too, each in place of any with its public half.
func (r *Keyring) With(keys ...Key) (*Keyring, error) {
	ring, err := NewKeyring(keys...)
	if err != nil || r == nil {
		return ring, err
	}
	added := maps.Clone(ring.byPublic)
	for _, v := range r.all {
		if added[v.Public] == nil {
			ring.all = append(ring.all, v)
		}
	}
	for public, v := range r.byPublic {
		if added[public] == nil {
			ring.byPublic[public] = v
			ring.roles[v.RoleOrAgent()] = true
		}
	}
	for id, named := range r.byID {
		for _, v := range named {
			if added[v.Public] == nil || !slices.Contains(ring.byID[id], added[v.Public]) {
				ring.byID[id] = append(ring.byID[id], ring.byPublic[v.Public])
			}
		}
	}
	return ring, nil
}
