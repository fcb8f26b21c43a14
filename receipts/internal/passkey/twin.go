package passkey

import (
	"bytes"
	"crypto/elliptic"
	"math/big"
	"slices"

	"rlog/receipts/findings"
)

// scalarSize is that of each of an ES256 signature's two numbers, r and s.
const scalarSize = 32

// Normal returns the one form of a signature that counts as its identity. Anyone can turn the ECDSA
// signature (r, s) into its twin (r, n − s), and devices emit both; the one with the lower s stands for the two.
func (k Key) Normal(signature []byte) []byte {
	if k.algorithm != ES256 || len(signature) != 2*scalarSize {
		return signature
	}
	s := new(big.Int).SetBytes(signature[scalarSize:])
	twin := new(big.Int).Sub(elliptic.P256().Params().N, s)
	if twin.Sign() <= 0 || twin.Cmp(s) > 0 {
		return signature
	}
	normal := slices.Clone(signature)
	twin.FillBytes(normal[scalarSize:])
	return normal
}

// FromDevice turns a signature as a device writes it into the form that a receipt has.
func (k Key) FromDevice(signature []byte) ([]byte, error) {
	if k.algorithm != ES256 {
		return signature, nil
	}
	const sequenceTag, integerTag = 0x30, 0x02
	pair, rest := cutElement(signature, sequenceTag)
	r, pair := cutElement(pair, integerTag)
	s, pair := cutElement(pair, integerTag)
	// Some devices pad the numbers, which a strict reader of DER would refuse.
	r = bytes.TrimLeft(r, "\x00")
	s = bytes.TrimLeft(s, "\x00")
	if len(rest) > 0 || len(pair) > 0 || len(r) == 0 || len(s) == 0 || max(len(r), len(s)) > scalarSize {
		return nil, findings.Failf(findings.CodeBadSignature,
			"an ES256 signature is two numbers of up to 32 bytes, in ASN.1")
	}
	joined := make([]byte, 2*scalarSize)
	copy(joined[scalarSize-len(r):], r)
	copy(joined[2*scalarSize-len(s):], s)
	return k.Normal(joined), nil
}

// cutElement takes an ASN.1 element of under 128 bytes off the front, or else nothing.
func cutElement(text []byte, tag byte) (content, rest []byte) {
	if len(text) < 2 || text[0] != tag || text[1] >= 0x80 || int(text[1]) > len(text)-2 {
		return nil, text
	}
	end := 2 + int(text[1])
	return text[2:end], text[end:]
}
