package sello

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
)

// MaxRegistrySize bounds a registry, which is read whole.
const MaxRegistrySize = 16 << 20

// RegistryOrigin stands for a log's origin in the end of a key that a registry has revoked.
const RegistryOrigin = "Sello's registry"

// A Service is one entry of a registry.
type Service struct {
	Identifier string
	// Key has the hex of its kid as its ID. A revocation is a compromise: only what was witnessed before it counts.
	Key receipts.Key
}

type registryFile struct {
	Revoked map[string]struct {
		At time.Time `json:"revoked_at"`
	} `json:"revoked"`
	Entries map[string]struct {
		Identifier string             `json:"service_identifier"`
		Key        receipts.PublicKey `json:"public_key_ed25519"`
	} `json:",embed"`
}

// ParseRegistry checks that a trust root signed a registry's exact bytes, and returns its services by their kids.
func ParseRegistry(text, signature []byte, root receipts.PublicKey) ([]Service, error) {
	if len(text) > MaxRegistrySize {
		return nil, fmt.Errorf("larger than the limit of %d MiB for a registry", MaxRegistrySize>>20)
	}
	var decoded [ed25519.SignatureSize]byte
	if !codec.DecodeBase64URL(decoded[:], bytes.TrimSpace(receipts.DecodeBytes(signature))) {
		return nil, errors.New("its signature is not 86 characters of base64url")
	}
	if root.IsPasskey() || !ed25519.Verify(root.Bytes(), text, decoded[:]) {
		return nil, errors.New("the trust root did not sign these exact bytes; " +
			"check the root's key, and that nothing has changed the file's line ends")
	}
	var file registryFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("not a registry: %w", err)
	}
	return file.services()
}

func (f registryFile) services() (services []Service, _ error) {
	for kid, revoked := range f.Revoked {
		if !isKeyID(kid) || revoked.At.IsZero() {
			return nil, fmt.Errorf("the revocation of %s needs a kid in lower-case hex, and revoked_at",
				findings.Clip(kid))
		}
	}
	for _, kid := range slices.Sorted(maps.Keys(f.Entries)) {
		entry := f.Entries[kid]
		if !isKeyID(kid) || entry.Identifier == "" || entry.Key == (receipts.PublicKey{}) || entry.Key.IsPasskey() {
			return nil, fmt.Errorf(
				"the entry %s needs a kid in lower-case hex, service_identifier and public_key_ed25519",
				findings.Clip(kid))
		}
		key := receipts.Key{Public: entry.Key, ID: kid}
		if revoked, is := f.Revoked[kid]; is {
			key.Ends = []receipts.KeyEnd{{Origin: RegistryOrigin, Compromised: revoked.At}}
		}
		services = append(services, Service{entry.Identifier, key})
	}
	return services, nil
}

func isKeyID(text string) bool {
	kid, err := hex.DecodeString(text)
	return err == nil && len(kid) > 0 && hex.EncodeToString(kid) == text
}
