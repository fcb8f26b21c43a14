package receipts

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
)

// A Hash is a SHA-256 digest. As text it is lower-case hex.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// Prefixed returns the hash as receipts write it: "sha256:" and hex.
func (h Hash) Prefixed() string { return codec.HashPrefix + h.String() }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if !codec.DecodeHex(h[:], text) {
		return fmt.Errorf("%s is not a hash of 64 lower-case hex digits", findings.Clip(text))
	}
	return nil
}

// ContentHash returns the SHA-256 of a JSON value's canonical form.
func ContentHash(value jsontext.Value) (Hash, error) {
	canonical, err := Canonical(value)
	if err != nil {
		return Hash{}, err
	}
	return sha256.Sum256(canonical), nil
}
