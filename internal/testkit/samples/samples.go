// Package samples signs receipts in every format, for tests and benchmarks. It shares no code with
// the package receipts, so that each checks the other.
package samples

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/gowebpki/jcs"

	"rlog/internal/testkit"
	"rlog/receipts/shapes"
)

// A Format is one shape of receipt that a Chain can sign.
type Format struct {
	Shape shapes.Shape
	// Linked says that each receipt's signature covers a link to the one before.
	Linked bool
	// body returns the text to sign. In a dialect other than RFC 8785 it is already in that form.
	body func(*Chain) string
	// seal signs a body, and returns the receipt and the hash that the next one links to.
	seal func(c *Chain, body string) (receipt, hash string)
}

// A Chain signs one receipt after another. A copy of a Chain is a saved position.
type Chain struct {
	Format
	// Signer is the name of the key, as testkit.Key takes it.
	Signer   string
	Sequence int

	name     string
	time     time.Time
	previous string
	key      ed25519.PrivateKey
	keyName  string
}

// Start begins a chain, dated now.
func (f Format) Start(signer string) *Chain {
	return &Chain{Format: f, Signer: signer, name: signer, time: time.Now().UTC().Truncate(time.Second)}
}

// Dated gives the next receipts another time, in RFC 3339.
func (c *Chain) Dated(when string) *Chain {
	c.time = testkit.Must(time.Parse(time.RFC3339, when))
	return c
}

// Chain returns a new chain of count receipts.
func (f Format) Chain(signer string, count int) [][]byte {
	c := f.Start(signer)
	chain := make([][]byte, count)
	for i := range chain {
		chain[i] = c.Next()
	}
	return chain
}

// Next signs the next receipt. The edits are pairs of old and new text, applied before signing.
func (c *Chain) Next(edits ...string) []byte {
	if c.keyName != c.Signer {
		seed := sha256.Sum256([]byte(c.Signer))
		c.key = ed25519.NewKeyFromSeed(seed[:])
		c.keyName = c.Signer
	}
	receipt, hash := c.seal(c, string(Edit([]byte(c.body(c)), edits...)))
	c.previous = hash
	c.Sequence++
	return []byte(receipt)
}

// Previous returns the hex hash by which the latest receipt is linked to.
func (c *Chain) Previous() string { return c.previous }

// Edit replaces, for each pair of old and new text, the first occurrence. There must be one.
func Edit(text []byte, pairs ...string) []byte {
	for i := 0; i < len(pairs); i += 2 {
		if !bytes.Contains(text, []byte(pairs[i])) {
			panic(fmt.Sprintf("there is no %s in %s", pairs[i], text))
		}
		text = bytes.Replace(text, []byte(pairs[i]), []byte(pairs[i+1]), 1)
	}
	return text
}

func (c *Chain) stamp() string { return c.time.Format(time.RFC3339) }

func (c *Chain) booking() string { return fmt.Sprint("BK-", c.Sequence) }

func (c *Chain) contentHash(what string) string { return hexHash(what + c.booking()) }

func (c *Chain) uuid() string { return fmt.Sprintf("5e3d0c1a-7b42-4f6e-9a18-%012x", c.Sequence) }

// link returns the JSON of a link, or genesis in a chain's first receipt.
func (c *Chain) link(prefix, genesis string) string {
	if c.previous == "" {
		return genesis
	}
	return `"` + prefix + c.previous + `"`
}

func (c *Chain) hexKey() string { return hex.EncodeToString(c.key[ed25519.SeedSize:]) }

func (c *Chain) signHex(message string) string {
	return hex.EncodeToString(ed25519.Sign(c.key, []byte(message)))
}

func (c *Chain) signBase64(message string) string {
	return base64.RawURLEncoding.EncodeToString(ed25519.Sign(c.key, []byte(message)))
}

func digest(text string) string {
	hash := sha256.Sum256([]byte(text))
	return string(hash[:])
}

func hexHash(text string) string { return hex.EncodeToString([]byte(digest(text))) }

func canonical(text string) string { return string(testkit.Must(jcs.Transform([]byte(text)))) }

// with adds members to the end of an object.
func with(object, members string, args ...any) string {
	return strings.TrimSuffix(object, "}") + "," + fmt.Sprintf(members, args...) + "}"
}

// hashedWhole returns a receipt with the hash of its canonical form.
func hashedWhole(receipt string) (_, hash string) { return receipt, hexHash(canonical(receipt)) }
