package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"errors"

	"golang.org/x/crypto/ssh"

	"rlog/receipts"
)

// ParsePrivate reads a private JWK, PKCS #8 PEM or OpenSSH key. Its errors never quote the input.
func ParsePrivate(data []byte) (*receipts.PrivateKey, error) {
	text, err := keyText(data)
	if err != nil {
		return nil, err
	}
	if _, err := ParsePublic(text); err == nil {
		return nil, errors.New("this is a public key; signing needs the private one, as a JWK or PEM file")
	}
	if text[0] == '{' {
		return receipts.ParsePrivateKey(text)
	}
	parsed, err := ssh.ParseRawPrivateKey(text)
	_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
	if locked || bytes.Contains(text, []byte("ENCRYPTED")) {
		return nil, errors.New("the key has a passphrase; give a key file without one")
	}
	switch key := parsed.(type) {
	case ed25519.PrivateKey:
		return receipts.KeyFromSeed([ed25519.SeedSize]byte(key.Seed())), nil
	case *ed25519.PrivateKey:
		return receipts.KeyFromSeed([ed25519.SeedSize]byte(key.Seed())), nil
	}
	return nil, errors.New("not an Ed25519 private key in JWK, PEM or OpenSSH form; make one with rlog keygen")
}
