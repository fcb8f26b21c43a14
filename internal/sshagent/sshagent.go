// Package sshagent signs with an Ed25519 key that an ssh-agent holds.
package sshagent

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"time"

	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// timeout is for what an agent answers by itself. A test shortens it.
var timeout = 5 * time.Second

// personTimeout lets someone touch a token, type its PIN or confirm the use of a key.
const personTimeout = 2 * time.Minute

// A Key is a crypto.Signer. It holds no connection for long, so the agent may be restarted.
type Key struct {
	agent  *dialer
	public ed25519.PublicKey
	wire   ssh.PublicKey
	// expanded checks the agent's signatures in half the time of crypto/ed25519.
	expanded *voi.ExpandedPublicKey
}

// Keys returns the Ed25519 keys of the agent at socket.
func Keys(socket string) ([]*Key, error) {
	listed, err := list(socket)
	if err != nil {
		return nil, explain(socket, err)
	}
	var keys []*Key
	for _, entry := range listed {
		wire, err := ssh.ParsePublicKey(entry.Blob)
		if err != nil || wire.Type() != ssh.KeyAlgoED25519 {
			continue
		}
		public := wire.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey)
		if expanded, err := voi.NewExpandedPublicKey(voi.PublicKey(public)); err == nil {
			keys = append(keys, &Key{&dialer{socket: socket}, public, wire, expanded})
		}
	}
	return keys, nil
}

func list(socket string) ([]*agent.Key, error) {
	conn, err := dial(socket, timeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return agent.NewClient(conn).List()
}

func explain(socket string, err error) error {
	return fmt.Errorf("the ssh-agent at %s: %w; check that it runs and holds the key", socket, err)
}

// fingerprint is as ssh-add -l prints it.
func (k *Key) fingerprint() string { return ssh.FingerprintSHA256(k.wire) }

// Public implements crypto.Signer.
func (k *Key) Public() crypto.PublicKey { return k.public }

// Sign implements crypto.Signer, for whole messages.
func (k *Key) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	signed, err := k.agent.sign(k.wire, message)
	if err != nil {
		return nil, explain(k.agent.socket, err)
	}
	if !voi.VerifyExpanded(k.expanded, message, signed.Blob) {
		return nil, explain(k.agent.socket, errors.New("its signature is not valid"))
	}
	return signed.Blob, nil
}
