package receipts

import (
	"bytes"
	stded25519 "crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"
)

// jwk is an Ed25519 JSON Web Key (RFC 8037) with rlog's own members.
type jwk struct {
	Type     string    `json:"kty"`
	Curve    string    `json:"crv"`
	Public   string    `json:"x"`
	Private  string    `json:"d,omitzero"`
	ID       string    `json:"kid,omitzero"`
	Role     Role      `json:"rlog_role,omitzero"`
	Ends     []KeyEnd  `json:"rlog_ends,omitempty"`
	Replaces PublicKey `json:"rlog_replaces,omitzero"`
	// The acta draft defines these two.
	ValidFrom  time.Time `json:"valid_from,omitzero"`
	ValidUntil time.Time `json:"valid_until,omitzero"`
}

func newJWK(key Key) jwk {
	return jwk{
		Type: "OKP", Curve: "Ed25519", Public: key.Public.String(), ID: key.ID,
		Role: key.Role, Ends: key.Ends, Replaces: key.Replaces, ValidFrom: key.ValidFrom, ValidUntil: key.ValidUntil,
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
	key := Key{ID: j.ID, Role: j.Role, Ends: j.Ends, Replaces: j.Replaces, ValidFrom: j.ValidFrom, ValidUntil: j.ValidUntil}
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

// ParseKeys reads public keys from a JWK, a JWK Set, PEM, OpenSSH lines, hex or base64url.
// Its errors never quote the input, which may be a secret given by mistake.
func ParseKeys(data []byte) ([]Key, error) {
	text, err := keyText(data)
	switch {
	case err != nil:
		return nil, err
	case text[0] == '{':
		return parseJWKs(text)
	case bytes.Contains(text, []byte("PRIVATE KEY-----")), bytes.HasPrefix(text, []byte("PRIVATE+KEY+")):
		return nil, ErrPrivateKey
	case bytes.Contains(text, []byte("-----BEGIN")):
		return parseEach(text, nextPEMKey)
	case bytes.Contains(text, []byte(" AAAA")):
		return parseEach(text, nextSSHKey)
	}
	return parseEach(text, nextBareKey)
}

func keyText(data []byte) ([]byte, error) {
	text := bytes.TrimSpace(DecodeBytes(data))
	if len(text) == 0 {
		return nil, errors.New("there is no key in it")
	}
	return text, nil
}

// unmarshalSecret is json.Unmarshal with errors that quote nothing.
func unmarshalSecret[T any](text []byte, out *T) error {
	err := json.Unmarshal(text, out)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not a JWK: bad JSON on line %d", 1+bytes.Count(text[:syntax.ByteOffset], []byte("\n")))
	} else if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("not a JWK: the value of %s is not valid", clip(semantic.JSONPointer))
	}
	return err
}

func parseJWKs(text []byte) ([]Key, error) {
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
		} else if err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 && len(file.Keys) > 0 {
		return nil, errNotEd25519JWK
	}
	return keys, nil
}

// parseEach reads keys with next until the text runs out.
func parseEach(text []byte, next func([]byte) (raw, rest []byte, err error)) ([]Key, error) {
	var keys []Key
	for len(text) > 0 {
		raw, rest, err := next(text)
		if err != nil {
			return nil, err
		}
		public, err := NewPublicKey(raw)
		if err != nil {
			return nil, err
		}
		keys = append(keys, Key{Public: public})
		text = bytes.TrimSpace(rest)
	}
	return keys, nil
}

func nextPEMKey(text []byte) (raw, rest []byte, err error) {
	block, rest := pem.Decode(text)
	if block == nil || block.Type != "PUBLIC KEY" {
		return nil, nil, errors.New(`expected a whole PEM block of type "PUBLIC KEY"`)
	}
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	public, ok := parsed.(stded25519.PublicKey)
	if err != nil || !ok {
		return nil, nil, errNotEd25519
	}
	return public, rest, nil
}

func nextSSHKey(text []byte) (raw, rest []byte, err error) {
	parsed, _, _, rest, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return nil, nil, errors.New("not a whole OpenSSH public key")
	}
	if parsed.Type() != ssh.KeyAlgoED25519 {
		return nil, nil, errNotEd25519
	}
	return parsed.(ssh.CryptoPublicKey).CryptoPublicKey().(stded25519.PublicKey), rest, nil
}

func nextBareKey(text []byte) (raw, rest []byte, err error) {
	line, rest, _ := bytes.Cut(text, []byte("\n"))
	line = bytes.TrimSpace(line)
	if raw, err = hex.AppendDecode(nil, line); err != nil {
		raw, err = base64.RawURLEncoding.AppendDecode(nil, bytes.TrimRight(line, "="))
	}
	switch {
	case err == nil && len(raw) == stded25519.PublicKeySize:
		return raw, rest, nil
	case err == nil && len(raw) == stded25519.PrivateKeySize:
		return nil, nil, ErrPrivateKey
	}
	return nil, nil, errors.New("not a key: expected a JWK, a JWK Set, PEM, an OpenSSH key, 64 hex digits or 43 characters of base64url")
}
