package receipts

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
)

// jwk is an Ed25519 JSON Web Key (RFC 8037) with rlog's own fields.
type jwk struct {
	Type     string     `json:"kty"`
	Curve    string     `json:"crv"`
	Public   string     `json:"x"`
	Private  string     `json:"d,omitzero"`
	ID       string     `json:"kid,omitzero"`
	Role     Role       `json:"rlog_role,omitzero"`
	Ends     []KeyEnd   `json:"rlog_ends,omitempty"`
	Replaces PublicKey  `json:"rlog_replaces,omitzero"`
	Grants   []KeyGrant `json:"rlog_grants,omitempty"`
	// The acta draft defines these two.
	ValidFrom  time.Time `json:"valid_from,omitzero"`
	ValidUntil time.Time `json:"valid_until,omitzero"`
}

func newJWK(key Key) jwk {
	return jwk{
		Type: "OKP", Curve: "Ed25519", Public: key.Public.String(), ID: key.ID,
		Role: key.Role, Ends: key.Ends, Replaces: key.Replaces, ValidFrom: key.ValidFrom, ValidUntil: key.ValidUntil,
		Grants: key.Grants,
	}
}

func (j jwk) isEd25519() bool { return j.Type == "OKP" && j.Curve == "Ed25519" }

// ErrPrivateKey is returned where a private key was given in place of a public one.
var ErrPrivateKey = errors.New("this is a private key; give the public one (rlog keygen writes it to FILE.pub)")

var (
	errNotEd25519    = errors.New("this is not an Ed25519 key, the only kind that rlog supports")
	errNotEd25519JWK = fmt.Errorf(`%w: a JWK needs "kty": "OKP" and "crv": "Ed25519"`, errNotEd25519)
)

func (j jwk) key() (Key, error) {
	switch {
	case j.Private != "":
		return Key{}, ErrPrivateKey
	case !j.isEd25519():
		return Key{}, errNotEd25519JWK
	}
	key := Key{
		ID:         j.ID,
		Role:       j.Role,
		Grants:     j.Grants,
		Ends:       j.Ends,
		Replaces:   j.Replaces,
		ValidFrom:  j.ValidFrom,
		ValidUntil: j.ValidUntil,
	}
	if err := key.Public.UnmarshalText([]byte(j.Public)); err != nil {
		return Key{}, fmt.Errorf(`member "x": %w`, err)
	}
	return key, nil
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
		if errors.Is(err, errNotEd25519) {
			continue // RFC 7517, section 5: a set may hold keys of other kinds.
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
