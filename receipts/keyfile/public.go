// Package keyfile reads Ed25519 keys in the forms that other programs write: JWK, PEM, OpenSSH, hex and
// base64url. It stands apart so that a verifier, whose trusted keys are all JWKs, needs no SSH code.
package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"

	"golang.org/x/crypto/ssh"

	"rlog/receipts"
	"rlog/receipts/shapes"
)

// ParsePublic reads public keys from a JWK, a JWK Set, PEM, OpenSSH lines, hex or base64url. It also
// reads a passkey as text, which is enough to name it, but has no site.
// Its errors never quote the input, which may be a secret given by mistake.
func ParsePublic(data []byte) ([]receipts.Key, error) {
	text, err := keyText(data)
	switch {
	case err != nil:
		return nil, err
	case text[0] == '{':
		return receipts.ParseJWKs(text)
	case bytes.Contains(text, []byte("PRIVATE KEY-----")), bytes.HasPrefix(text, []byte("PRIVATE+KEY+")):
		return nil, receipts.ErrPrivateKey
	case bytes.Contains(text, []byte("-----BEGIN")):
		return parseEach(text, nextPEMKey)
	case bytes.HasPrefix(text, []byte(shapes.PasskeyPrefix)) && bytes.Contains(text, []byte(":")):
		key := receipts.Key{Role: receipts.RoleApprover}
		err := key.Public.UnmarshalText(text)
		return []receipts.Key{key}, err
	case bytes.Contains(text, []byte(" AAAA")):
		return parseEach(text, nextSSHKey)
	}
	return parseEach(text, nextBareKey)
}

var errNotEd25519 = errors.New("this is not an Ed25519 key, the only kind that rlog supports beside passkeys")

func keyText(data []byte) ([]byte, error) {
	text := bytes.TrimSpace(receipts.DecodeBytes(data))
	if len(text) == 0 {
		return nil, errors.New("there is no key in it")
	}
	return text, nil
}

// parseEach reads keys with next until the text runs out.
func parseEach(text []byte, next func([]byte) (raw, rest []byte, err error)) ([]receipts.Key, error) {
	var keys []receipts.Key
	for len(text) > 0 {
		raw, rest, err := next(text)
		if err != nil {
			return nil, err
		}
		public, err := receipts.NewPublicKey(raw)
		if err != nil {
			return nil, err
		}
		keys = append(keys, receipts.Key{Public: public})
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
	public, ok := parsed.(ed25519.PublicKey)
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
	return parsed.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey), rest, nil
}

func nextBareKey(text []byte) (raw, rest []byte, err error) {
	line, rest, _ := bytes.Cut(text, []byte("\n"))
	line = bytes.TrimSpace(line)
	if raw, err = hex.AppendDecode(nil, line); err != nil {
		raw, err = base64.RawURLEncoding.AppendDecode(nil, bytes.TrimRight(line, "="))
	}
	switch {
	case err == nil && len(raw) == ed25519.PublicKeySize:
		return raw, rest, nil
	case err == nil && len(raw) == ed25519.PrivateKeySize:
		return nil, nil, receipts.ErrPrivateKey
	}
	return nil, nil, errors.New(
		"not a key: expected a JWK, a JWK Set, PEM, an OpenSSH key, 64 hex digits or 43 characters of base64url")
}
