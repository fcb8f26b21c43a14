package samples

import (
	"cmp"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/hpke"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/fxamacker/cbor/v2"

	"rlog/internal/testkit"
	"rlog/receipts/shapes"
)

// Sello receipts are here as a log's entries, each under a token of its own.
var Sello = Format{shapes.Sello, false, (*Chain).booking, sealSello}

func sealSello(c *Chain, booking string) (receipt, hash string) {
	call := SelloCall{Service: c.Signer, Token: booking, Input: "{}", Output: "{}", Time: c.time, key: c.key}
	return string(SelloEntry(call.Envelope())), ""
}

// SelloLog is the log that receipts name, unless they are given another.
const SelloLog = "https://log.example/api"

// A SelloCall is what a service makes a receipt of.
type SelloCall struct {
	// Service is the name of its key, as testkit.Key takes it, and its kid. Its identifier ends in ".example".
	Service string
	// Owner is the name of the key that the receipt is encrypted to, "owner" if empty.
	Owner, Token, LogURL string
	// Input and Output are the texts that are hashed.
	Action, Input, Output, Status string
	Time                          time.Time
	// Header and Body add to the receipt's own members, or replace them.
	Header map[int]any
	Body   map[string]any

	key ed25519.PrivateKey
}

// SelloOwnerKey returns the X25519 key of a name.
func SelloOwnerKey(name string) *ecdh.PrivateKey {
	return testkit.Must(ecdh.X25519().NewPrivateKey([]byte(digest(name))))
}

func encodeCBOR(value any) []byte {
	return testkit.Must(testkit.Must(cbor.CoreDetEncOptions().EncMode()).Marshal(value))
}

// Envelope returns the call's receipt in CBOR.
func (c SelloCall) Envelope() []byte {
	tokenRef := []byte(digest(c.Token))
	header := map[int]any{
		1: -8, 4: []byte(c.Service), -65537: "0.1.0", -65538: tokenRef, -65539: cmp.Or(c.LogURL, SelloLog),
	}
	maps.Copy(header, c.Header)
	body := map[string]any{
		"agent-identifier":   hex.EncodeToString(tokenRef[:16]),
		"action-type":        cmp.Or(c.Action, "book"),
		"action-input-hash":  []byte(digest(c.Input)),
		"action-output-hash": []byte(digest(c.Output)),
		"result-status":      cmp.Or(c.Status, "success"),
		"timestamp":          cbor.Tag{Number: 0, Content: c.Time.UTC().Format(time.RFC3339)},
	}
	if c.Status == "denied" {
		body["action-output-hash"] = make([]byte, len(tokenRef))
	}
	maps.Copy(body, c.Body)
	protected := encodeCBOR(header)
	owner := testkit.Must(hpke.NewDHKEMPublicKey(SelloOwnerKey(cmp.Or(c.Owner, "owner")).PublicKey()))
	info := encodeCBOR([]any{"sello/0.1.0/receipt", c.Service + ".example", tokenRef})
	payload, sender, err := hpke.NewSender(owner, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), info)
	payload = append(payload, testkit.Must(testkit.Must(sender, err).Seal(protected, encodeCBOR(body)))...)
	if c.key == nil {
		c.key = ed25519.NewKeyFromSeed([]byte(digest(c.Service)))
	}
	signature := ed25519.Sign(c.key, encodeCBOR([]any{"Signature1", protected, []byte{}, payload}))
	return encodeCBOR([]any{protected, map[int]int{}, payload, signature})
}

// SelloEntry returns an envelope as JSON.
func SelloEntry(envelope []byte) []byte {
	return fmt.Appendf(nil, `{"envelope":%q}`, base64.RawURLEncoding.EncodeToString(envelope))
}

// SelloRegistry returns a registry of services and its signature by the key "root". A service is revoked at its
// time, unless that is zero.
func SelloRegistry(services map[string]time.Time) (registry, signature []byte) {
	revoked := map[string]any{}
	entries := map[string]any{"revoked": revoked}
	for name, at := range services {
		kid := hex.EncodeToString([]byte(name))
		entries[kid] = map[string]string{
			"service_identifier": name + ".example", "public_key_ed25519": testkit.Key(name).Public().Public.String(),
		}
		if !at.IsZero() {
			revoked[kid] = map[string]string{"revoked_at": at.UTC().Format(time.RFC3339)}
		}
	}
	registry = testkit.Must(json.Marshal(entries))
	return registry, SelloRegistrySignature(registry)
}

// SelloRegistrySignature signs any text as a registry, with the key "root".
func SelloRegistrySignature(registry []byte) []byte {
	root := ed25519.NewKeyFromSeed([]byte(digest("root")))
	return base64.RawURLEncoding.AppendEncode(nil, ed25519.Sign(root, registry))
}
