// Package sshagent signs with an Ed25519 key that an ssh-agent holds.
package sshagent

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// timeout is for what an agent answers by itself. A test shortens it.
var timeout = 5 * time.Second

// personTimeout lets someone touch a token, type its PIN or confirm the use of a key.
const personTimeout = 2 * time.Minute

// A Key is a crypto.Signer. It connects afresh for each signature, so the agent may be restarted.
type Key struct {
	socket string
	public ed25519.PublicKey
	wire   ssh.PublicKey
}

// Keys returns the Ed25519 keys of the agent at socket.
func Keys(socket string) (keys []*Key, err error) {
	err = withAgent(socket, timeout, func(keeper agent.Agent) error {
		listed, err := keeper.List()
		for _, entry := range listed {
			if wire, err := ssh.ParsePublicKey(entry.Blob); err == nil && wire.Type() == ssh.KeyAlgoED25519 {
				keys = append(keys,
					&Key{socket, wire.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey), wire})
			}
		}
		return err
	})
	return keys, err
}

func withAgent(socket string, wait time.Duration, use func(agent.Agent) error) error {
	if err := ask(socket, wait, use); err != nil {
		return fmt.Errorf("the ssh-agent at %s: %w; check that it runs and holds the key", socket, err)
	}
	return nil
}

func ask(socket string, wait time.Duration, use func(agent.Agent) error) error {
	conn, err := net.DialTimeout("unix", socket, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	return use(agent.NewClient(conn))
}

// fingerprint is as ssh-add -l prints it.
func (k *Key) fingerprint() string { return ssh.FingerprintSHA256(k.wire) }

// Public implements crypto.Signer.
func (k *Key) Public() crypto.PublicKey { return k.public }

// Sign implements crypto.Signer, for whole messages.
func (k *Key) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) (signature []byte, err error) {
	err = withAgent(k.socket, personTimeout, func(keeper agent.Agent) error {
		signed, err := keeper.Sign(k.wire, message)
		if err != nil {
			return err
		}
		if !ed25519.Verify(k.public, message, signed.Blob) {
			return errors.New("its signature is not valid")
		}
		signature = signed.Blob
		return nil
	})
	return signature, err
}
