package receipts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/passkey"
)

// jwk is a JSON Web Key with rlog's own fields: an Ed25519 key (RFC 8037), or a passkey.
type jwk struct {
	Type     string `json:"kty"`
	Curve    string `json:"crv,omitzero"`
	Public   string `json:"x,omitzero"`
	Y        string `json:"y,omitzero"`
	Modulus  string `json:"n,omitzero"`
	Exponent string `json:"e,omitzero"`
	Private  string `json:"d,omitzero"`
	ID       string `json:"kid,omitzero"`
	// Passkey marks a passkey, and holds its site.
	Passkey  *Site      `json:"rlog_passkey,omitzero"`
	Role     Role       `json:"rlog_role,omitzero"`
	Ends     []KeyEnd   `json:"rlog_ends,omitempty"`
	Grants   []KeyGrant `json:"rlog_grants,omitempty"`
	Replaces PublicKey  `json:"rlog_replaces,omitzero"`
	// The acta draft defines these two.
	ValidFrom  time.Time `json:"valid_from,omitzero"`
	ValidUntil time.Time `json:"valid_until,omitzero"`
}

const (
	// rsaExponent is passkey.RSAExponent as a JWK has it.
	rsaExponent = "AQAB"
	// uncompressed starts a point on P-256, and its two coordinates follow.
	uncompressed   = 0x04
	coordinateSize = 32
)

func newJWK(key Key) jwk {
	j := jwk{
		ID: key.ID, Role: key.Role, Ends: key.Ends, Grants: key.Grants, Replaces: key.Replaces,
		ValidFrom: key.ValidFrom, ValidUntil: key.ValidUntil,
	}
	if key.Public.IsPasskey() {
		j.Passkey = &key.Site
	}
	encode := codec.Base64URL.EncodeToString
	switch raw := key.Public.Bytes(); key.Public.passkey.Algorithm() {
	case passkey.ES256:
		j.Type = "EC"
		j.Curve = "P-256"
		j.Public = encode(raw[1 : 1+coordinateSize])
		j.Y = encode(raw[1+coordinateSize:])
	case passkey.RS256:
		j.Type = "RSA"
		j.Modulus = encode(raw)
		j.Exponent = rsaExponent
	default:
		j.Type = "OKP"
		j.Curve = "Ed25519"
		j.Public = encode(raw)
	}
	return j
}

func (j jwk) isEd25519() bool { return j.Type == "OKP" && j.Curve == "Ed25519" }

// ErrPrivateKey is returned where a private key was given in place of a public one.
var ErrPrivateKey = errors.New("this is a private key; give the public one (rlog keygen writes it to FILE.pub)")

var (
	errNotEd25519    = errors.New("this is not an Ed25519 key, the only kind that rlog supports beside passkeys")
	errNotEd25519JWK = fmt.Errorf(`%w: a JWK needs "kty": "OKP" and "crv": "Ed25519"`, errNotEd25519)
)

func (j jwk) key() (key Key, err error) {
	key = Key{
		ID:         j.ID,
		Role:       j.Role,
		Ends:       j.Ends,
		Grants:     j.Grants,
		Replaces:   j.Replaces,
		ValidFrom:  j.ValidFrom,
		ValidUntil: j.ValidUntil,
	}
	switch {
	case j.Private != "":
		return Key{}, ErrPrivateKey
	case j.Passkey != nil:
		key.Site = *j.Passkey
		key.Role = cmp.Or(key.Role, RoleApprover)
		key.Public.passkey, err = j.passkey()
		return key, err
	case !j.isEd25519():
		return Key{}, errNotEd25519JWK
	}
	if key.Public, err = parseBareKey([]byte(j.Public)); err != nil {
		return Key{}, fmt.Errorf(`member "x": %w`, err)
	}
	return key, nil
}

func (j jwk) passkey() (passkey.Key, error) {
	switch {
	case j.isEd25519():
		return passkey.ParseKey([]byte(string(passkey.Ed25519) + ":" + j.Public))
	case j.Type == "RSA" && j.Exponent == rsaExponent:
		return passkey.ParseKey([]byte(string(passkey.RS256) + ":" + j.Modulus))
	case j.Type != "EC" || j.Curve != "P-256":
		return passkey.Key{}, passkey.ErrOtherKind
	}
	point := [1 + 2*coordinateSize]byte{uncompressed}
	if !codec.DecodeBase64URL(point[1:1+coordinateSize], []byte(j.Public)) ||
		!codec.DecodeBase64URL(point[1+coordinateSize:], []byte(j.Y)) {
		return passkey.Key{}, errors.New(`members "x" and "y" are 43 characters of base64url each`)
	}
	return passkey.NewKey(passkey.ES256, point[:])
}

// MarshalJSON writes the key as a JWK. Its member is not part of that.
func (k Key) MarshalJSON() ([]byte, error) { return json.Marshal(newJWK(k)) }

// UnmarshalJSON reads a public JWK.
func (k *Key) UnmarshalJSON(data []byte) error {
	var j jwk
	err := json.Unmarshal(data, &j)
	if err == nil {
		*k, err = j.key()
	}
	return err
}

// A KeySet is a JWK Set.
type KeySet struct {
	Keys []Key `json:"keys"`
}

// unmarshalSecret is json.Unmarshal with errors that quote nothing.
func unmarshalSecret[T any](text []byte, out *T) error {
	err := json.Unmarshal(text, out)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not a JWK: bad JSON on line %d", 1+bytes.Count(text[:syntax.ByteOffset], []byte("\n")))
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("not a JWK: the value of %s is not valid", findings.Clip(semantic.JSONPointer))
	}
	return err
}

// ParseJWKs reads public keys from a JWK or a JWK Set. Its errors never quote the input, which may be
// a secret given by mistake. Package keyfile reads other forms too.
func ParseJWKs(data []byte) ([]Key, error) {
	text, err := keyText(data)
	if err != nil {
		return nil, err
	}
	var file struct {
		Lone jwk   `json:",embed"`
		Keys []jwk `json:"keys"`
	}
	if err := unmarshalSecret(text, &file); err != nil {
		return nil, err
	}
	if file.Keys == nil {
		key, err := file.Lone.key()
		return []Key{key}, err
	}
	keys := make([]Key, 0, len(file.Keys))
	for i, j := range file.Keys {
		key, err := j.key()
		// RFC 7517, section 5: a set may hold keys of other kinds. One with a role is rlog's own, and is damaged.
		if errors.Is(err, errNotEd25519) && j.Role == "" {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 && len(file.Keys) > 0 {
		return nil, errNotEd25519JWK
	}
	return keys, nil
}

func keyText(data []byte) ([]byte, error) {
	text := bytes.TrimSpace(DecodeBytes(data))
	if len(text) == 0 {
		return nil, errors.New("there is no key in it")
	}
	return text, nil
}
