package log

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/sshagent"
	"rlog/proofs"
	"rlog/receipts"
)

// keys are the log's own.
type keys struct {
	signer   note.Signer
	verifier note.Verifier
	admin    *receipts.PrivateKey
}

// newKeys puts the public keys in the configuration, and returns the secret files by name.
func (s Spec) newKeys(origin string, c *config) (secrets map[string][]byte, err error) {
	admin := receipts.GenerateKey()
	c.AdminKey = admin.Public().Public
	secrets = map[string][]byte{adminKeyFile: admin.JWK()}
	if s.SSHAgent == "" && s.SSHKey == "" {
		secret, vkey, err := note.GenerateKey(rand.Reader, origin)
		c.VKey = proofs.VKey(vkey)
		secrets[logKeyFile] = []byte(secret + "\n")
		return secrets, err
	}
	key, err := sshagent.Find(s.SSHAgent, s.SSHKey)
	if err != nil {
		return nil, err
	}
	c.VKey = agentVKey(origin, key)
	c.SSHAgent, err = filepath.Abs(s.SSHAgent)
	return secrets, err
}

func agentVKey(origin string, key *sshagent.Key) proofs.VKey {
	vkey, _ := note.NewEd25519VerifierKey(origin, key.Public().(ed25519.PublicKey)) // Fails only for a wrong length.
	return proofs.VKey(vkey)
}

// An agentSigner signs notes with a key in an ssh-agent.
type agentSigner struct {
	note.Verifier
	key *sshagent.Key
}

func (s agentSigner) Sign(message []byte) ([]byte, error) {
	return s.key.Sign(nil, message, crypto.Hash(0))
}

func readKeys(dir string, c *config) (k keys, err error) {
	if k.verifier, err = c.VKey.LogVerifier(); err != nil {
		return k, fmt.Errorf("%s: %w", filepath.Join(dir, configFile), err)
	}
	if k.signer, err = readSigner(dir, c, k.verifier); err != nil {
		return k, err
	}
	secret, err := os.ReadFile(filepath.Join(dir, adminKeyFile))
	if err != nil {
		return k, err
	}
	if k.admin, err = receipts.ParsePrivateKey(secret); err != nil || k.admin.Public().Public != c.AdminKey {
		return k, wrongKey(filepath.Join(dir, adminKeyFile), c)
	}
	return k, nil
}

func wrongKey(path string, c *config) error {
	return fmt.Errorf("%s is not the key of the log %q; put this log's own key back", path, c.VKey.Name())
}

func readSigner(dir string, c *config, verifier note.Verifier) (note.Signer, error) {
	if c.SSHAgent != "" {
		held, err := sshagent.Keys(c.SSHAgent)
		if err != nil {
			return nil, err
		}
		for _, key := range held {
			if agentVKey(c.VKey.Name(), key) == c.VKey {
				return agentSigner{verifier, key}, nil
			}
		}
		return nil, fmt.Errorf("the ssh-agent at %s does not hold the key of the log %q; add it with ssh-add",
			c.SSHAgent, c.VKey.Name())
	}
	path := filepath.Join(dir, logKeyFile)
	secret, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := note.NewSigner(strings.TrimSpace(string(secret)))
	if err != nil || signer.Name() != verifier.Name() || signer.KeyHash() != verifier.KeyHash() {
		return nil, wrongKey(path, c)
	}
	return signer, nil
}
