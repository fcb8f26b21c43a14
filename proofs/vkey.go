package proofs

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"rlog/receipts"
)

// A VKey is a signed-note verifier key: name+id+base64.
type VKey string

// The signature types of c2sp.org/signed-note that rlog tells apart.
const (
	typeEd25519            = 0x01
	typeEd25519Cosignature = 0x04
	typeMLDSA44Cosignature = 0x06
)

// Name returns the key's name. For a log that is its origin.
func (v VKey) Name() string {
	name, _, _ := strings.Cut(string(v), "+")
	return name
}

// CheckName reports why a log or witness cannot have this name.
func CheckName(name string) error {
	bad := func(r rune) bool { return r == '+' || unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	if name == "" || len(name) > 255 || !utf8.ValidString(name) || strings.ContainsFunc(name, bad) || name[0] == '#' {
		return fmt.Errorf(
			"%q cannot be a name: use up to 255 characters with no spaces or plus signs, such as example.com/receipts",
			name)
	}
	return nil
}

// check makes the checks that the libraries leave out, and returns the signature type.
func (v VKey) check() (byte, error) {
	if strings.HasPrefix(string(v), "PRIVATE+KEY+") {
		return 0, errors.New("this is a private key; give the vkey that init printed")
	}
	parts := strings.SplitN(string(v), "+", 3)
	if len(parts) != 3 {
		return 0, errors.New("not a vkey, which looks like name+1a2b3c4d+base64")
	}
	key, err := base64.StdEncoding.Strict().DecodeString(parts[2])
	if err != nil || len(key) == 0 {
		return 0, fmt.Errorf("the vkey of %q is cut short or mistyped; copy it again", parts[0])
	}
	if key[0] != typeEd25519 && key[0] != typeEd25519Cosignature && key[0] != typeMLDSA44Cosignature {
		return key[0], CheckName(parts[0])
	}
	id := sha256.Sum256(append([]byte(parts[0]+"\n"), key...))
	if parts[1] != fmt.Sprintf("%08x", binary.BigEndian.Uint32(id[:])) {
		return 0, fmt.Errorf("the vkey of %q does not match its own id; copy it again", parts[0])
	}
	if key[0] != typeMLDSA44Cosignature {
		if _, err := receipts.NewPublicKey(key[1:]); err != nil {
			return 0, fmt.Errorf("the vkey of %q: %w", parts[0], err)
		}
	}
	return key[0], CheckName(parts[0])
}

// LogVerifier returns the verifier for a log's key.
func (v VKey) LogVerifier() (note.Verifier, error) {
	kind, err := v.check()
	if err != nil {
		return nil, err
	}
	if kind == typeEd25519Cosignature {
		return nil, fmt.Errorf("%q is a witness's vkey; give the log's", v.Name())
	}
	return fnote.NewVerifier(string(v))
}

// WitnessVerifier returns the verifier for a witness's key.
func (v VKey) WitnessVerifier() (note.Verifier, error) {
	kind, err := v.check()
	if err != nil {
		return nil, err
	}
	if kind != typeEd25519Cosignature && kind != typeMLDSA44Cosignature {
		return nil, fmt.Errorf("%q is not a cosignature key, so it may be a log's; give the witness's vkey", v.Name())
	}
	return fnote.NewVerifierForCosignatureV1(string(v))
}

// GoesBy reports whether text is the key or its name.
func (v VKey) GoesBy(text string) bool { return string(v) == text || v.Name() == text }
