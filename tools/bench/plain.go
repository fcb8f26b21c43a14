package main

import (
	"bufio"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/gowebpki/jcs"

	"rlog/internal/testkit/procs"
)

// plainCheck is the baseline: one goroutine checks a chain of lesson receipts with gowebpki/jcs and
// crypto/ed25519, as the lesson does.
func plainCheck(path string, key ed25519.PublicKey) (procs.Result, error) {
	started := time.Now()
	file, err := os.Open(path)
	if err != nil {
		return procs.Result{}, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	previous := "null"
	for sequence := 0; lines.Scan(); sequence++ {
		if previous, err = plainCheckOne(lines.Bytes(), key, sequence, previous); err != nil {
			return procs.Result{}, fmt.Errorf("the plain check, line %d: %w", sequence+1, err)
		}
	}
	return procs.Result{Took: time.Since(started)}, lines.Err()
}

func plainCheckOne(line []byte, key ed25519.PublicKey, sequence int, previous string) (link string, err error) {
	var members map[string]json.RawMessage
	var signature struct{ Sig string }
	if err := json.Unmarshal(line, &members); err != nil {
		return "", err
	}
	if err := json.Unmarshal(members["signature"], &signature); err != nil {
		return "", err
	}
	delete(members, "signature")
	unsigned, _ := json.Marshal(members)
	message, err := jcs.Transform(unsigned)
	if err != nil {
		return "", err
	}
	sig, _ := base64.RawURLEncoding.DecodeString(signature.Sig)
	if !ed25519.Verify(key, message, sig) || string(members["previous_receipt_hash"]) != previous ||
		string(members["sequence"]) != fmt.Sprint(sequence) {
		return "", fmt.Errorf("receipt %d does not hold", sequence)
	}
	whole, err := jcs.Transform(line)
	hash := sha256.Sum256(whole)
	return `"sha256:` + hex.EncodeToString(hash[:]) + `"`, err
}
