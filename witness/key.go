package witness

import (
	"cmp"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/torchwood"
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/sshagent"
	"rlog/proofs"
)

// A KeyType is an algorithm for cosignatures.
type KeyType string

// The key types.
const (
	Ed25519 KeyType = "ed25519"
	MLDSA44 KeyType = "ml-dsa-44"
)

// A KeySpec says which key a new witness has. The zero value is a new Ed25519 key in its directory.
type KeySpec struct {
	Type KeyType
	// SSHAgent is the socket of an agent that holds the key, and SSHKey is that key's fingerprint.
	SSHAgent, SSHKey string
}

// provide puts the key in the configuration, and returns its secret unless an agent keeps that.
func (s KeySpec) provide(name string, c *config) (secret string, err error) {
	var vkey string
	inAgent := s.SSHAgent != "" || s.SSHKey != ""
	switch keyType := KeyType(strings.ToLower(string(cmp.Or(s.Type, Ed25519)))); {
	case keyType != Ed25519 && keyType != MLDSA44:
		err = fmt.Errorf("%q is not a key type; use %s or %s", s.Type, Ed25519, MLDSA44)
	case inAgent && (keyType != Ed25519 || s.SSHAgent == ""):
		err = errors.New("a key in an ssh-agent is an Ed25519 key, and needs the agent's socket")
	case inAgent:
		if vkey, err = s.agentVKey(name); err == nil {
			c.SSHAgent, err = filepath.Abs(s.SSHAgent)
		}
	case keyType == MLDSA44:
		secret, vkey, err = fnote.GenerateMLDSAKey(name)
	default:
		if secret, vkey, err = note.GenerateKey(rand.Reader, name); err == nil {
			vkey, err = fnote.VKeyToCosignatureV1(vkey)
		}
	}
	c.VKey = proofs.VKey(vkey)
	return secret, err
}

func (s KeySpec) agentVKey(name string) (string, error) {
	key, err := sshagent.Find(s.SSHAgent, s.SSHKey)
	if err != nil {
		return "", err
	}
	signer, err := torchwood.NewCosignatureSigner(name, key)
	if err != nil {
		return "", err
	}
	return signer.Verifier().String(), nil
}

// openKey returns the signer for vkey, from the agent at socket or else from the directory.
func openKey(dir string, vkey proofs.VKey, socket string) (note.Signer, error) {
	verifier, err := vkey.WitnessVerifier()
	if err != nil {
		return nil, err
	}
	if socket != "" {
		keys, err := sshagent.Keys(socket)
		for _, key := range keys {
			signer, err := torchwood.NewCosignatureSigner(vkey.Name(), key)
			if err == nil && signer.Verifier().String() == string(vkey) {
				return signer, nil
			}
		}
		return nil, cmp.Or(err,
			fmt.Errorf("the ssh-agent at %s does not hold the key of %q; add it with ssh-add", socket, vkey.Name()))
	}
	path := filepath.Join(dir, keyFile)
	secret, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the witness's key cannot be read (%w); restore the file", err)
	}
	signer, err := parseSecret(strings.TrimSpace(string(secret)))
	if err != nil || signer.Name() != verifier.Name() || signer.KeyHash() != verifier.KeyHash() {
		return nil, fmt.Errorf("%s is not the key of %q; restore the file", path, vkey.Name())
	}
	return signer, nil
}

// parseSecret reads a private key of c2sp.org/signed-note, of either type.
func parseSecret(secret string) (note.Signer, error) {
	signer, err := fnote.NewSignerForCosignatureV1(secret)
	if err != nil {
		return nil, err
	}
	const typeMLDSA44 = 0x06
	raw, err := base64.StdEncoding.DecodeString(strings.SplitN(secret, "+", 5)[4])
	if err != nil || raw[0] == typeMLDSA44 {
		return signer, err
	}
	return torchwood.NewCosignatureSigner(signer.Name(), quickKey{voi.NewKeyFromSeed(raw[1:])})
}

// A quickKey makes the same signatures as crypto/ed25519, in little over half the time.
type quickKey struct{ voi.PrivateKey }

func (k quickKey) Public() crypto.PublicKey { return ed25519.PrivateKey(k.PrivateKey).Public() }
