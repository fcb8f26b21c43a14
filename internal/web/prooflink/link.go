// Package prooflink puts a proof file in the fragment of a link, which a browser sends to no server.
// A link holds no trust: what it unpacks to is checked as any other proof file is.
package prooflink

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
)

const (
	// MaxLength bounds a whole link. Browsers take longer ones, but mail and chat programs cut them.
	MaxLength = 32 << 10
	// maxProofSize bounds what a link unpacks to.
	maxProofSize = 4 << 20

	prefix       = "proof1."
	checksumSize = 8
)

var (
	// ErrTooLong says that a proof has to travel as a file.
	ErrTooLong = errors.New("the proof is too long for a link")
	// ErrDamaged says that a link was cut short or changed, or was never one to a proof.
	ErrDamaged = errors.New("the link is incomplete or has been changed")
)

var encoding = base64.RawURLEncoding.Strict()

// CheckPage reports whether a link can start with the address of a proof page.
func CheckPage(address string) error {
	page, err := url.Parse(address)
	isWeb := err == nil && (page.Scheme == "https" || page.Scheme == "http") && page.Host != ""
	isFile := err == nil && page.Scheme == "file" && page.Path != ""
	if (!isWeb && !isFile) || strings.ContainsAny(address, "# ") {
		return fmt.Errorf("%q is not the address of a page; give one such as https://shop.example/verify, "+
			"with no # or space", address)
	}
	return nil
}

// Make returns the link that shows a proof file on the page at an address.
func Make(address string, proofFile []byte) (string, error) {
	if err := CheckPage(address); err != nil {
		return "", err
	}
	if len(proofFile) > maxProofSize {
		return "", fmt.Errorf("%w: it has more than %d MiB", ErrTooLong, maxProofSize>>20)
	}
	shared, err := shareCheckpoints(proofFile)
	if err != nil {
		return "", err
	}
	link := address + "#" + pack(shared)
	if len(link) > MaxLength {
		return "", fmt.Errorf("%w: that would take %d characters, and the limit is %d",
			ErrTooLong, len(link), MaxLength)
	}
	return link, nil
}

func pack(text []byte) string {
	var packed bytes.Buffer
	compressor, _ := flate.NewWriter(&packed, flate.BestCompression) // The level is valid, and a buffer takes all.
	_, _ = compressor.Write(text)
	_ = compressor.Close()
	return prefix + encoding.EncodeToString(append(checksum(packed.Bytes()), packed.Bytes()...))
}

// checksum tells a link that was damaged on its way from a forged proof. It is no defence against a forger.
func checksum(packed []byte) []byte {
	sum := sha256.Sum256(packed)
	return sum[:checksumSize:checksumSize]
}

// Open returns the proof file in a link, or in its fragment. Nothing in it has been verified.
func Open(link string) ([]byte, error) {
	fragment := link[strings.IndexByte(link, '#')+1:]
	encoded, isProof := strings.CutPrefix(strings.TrimSpace(fragment), prefix)
	if !isProof || len(encoded) > MaxLength {
		return nil, ErrDamaged
	}
	packed, err := encoding.DecodeString(encoded)
	if err != nil || len(packed) < checksumSize {
		return nil, ErrDamaged
	}
	if !bytes.Equal(packed[:checksumSize], checksum(packed[checksumSize:])) {
		return nil, ErrDamaged
	}
	shared, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed[checksumSize:])), maxProofSize+1))
	if err != nil || len(shared) > maxProofSize {
		return nil, ErrDamaged
	}
	return restoreCheckpoints(shared)
}
