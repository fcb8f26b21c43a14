// Package codec reads and writes hashes, keys and times as text. It accepts one spelling of each, so
// that nobody can make a second receipt by spelling a first another way.
package codec

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"time"
)

// HashPrefix stands before the hex digits of a hash in most receipts.
const HashPrefix = "sha256:"

// Base64URL has no padding, and one spelling for any bytes.
var Base64URL = base64.RawURLEncoding.Strict()

// DecodeBase64URL fills dst, and reports whether text was its one unpadded spelling.
func DecodeBase64URL(dst, text []byte) bool {
	if len(text) != Base64URL.EncodedLen(len(dst)) {
		return false
	}
	n, err := Base64URL.Decode(dst, text)
	return err == nil && n == len(dst)
}

// DecodeHex fills dst, and reports whether text was its one lower-case spelling.
func DecodeHex(dst, text []byte) bool {
	if len(text) != 2*len(dst) {
		return false
	}
	for _, c := range text {
		if c-'A' <= 'F'-'A' {
			return false
		}
	}
	_, err := hex.Decode(dst, text)
	return err == nil
}

// ParseHash reads 64 lower-case hex digits.
func ParseHash(text []byte) (h [32]byte, ok bool) {
	ok = DecodeHex(h[:], text)
	return h, ok
}

// ParsePrefixedHash reads HashPrefix and 64 lower-case hex digits.
func ParsePrefixedHash(text []byte) (h [32]byte, ok bool) {
	digits, found := bytes.CutPrefix(text, []byte(HashPrefix))
	ok = found && DecodeHex(h[:], digits)
	return h, ok
}

// Sum returns the SHA-256 of texts, one after another.
func Sum(texts ...[]byte) (h [32]byte) {
	hasher := sha256.New()
	for _, text := range texts {
		hasher.Write(text)
	}
	hasher.Sum(h[:0])
	return h
}

// Instant writes a time for a message.
func Instant(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
