package sshagent

import (
	"crypto/ed25519"
	"net"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const shortTimeout = 10 * time.Millisecond

// A confirmingAgent signs only once a person has had time to answer.
type confirmingAgent struct{ agent.Agent }

func (a confirmingAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	time.Sleep(10 * shortTimeout)
	return a.Agent.Sign(key, data)
}

func TestSigningWaitsForAPerson(t *testing.T) {
	keyring := agent.NewKeyring()
	if err := keyring.Add(agent.AddedKey{PrivateKey: ed25519.NewKeyFromSeed(make([]byte, 32))}); err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(confirmingAgent{keyring}, conn) // It ends when the client hangs up.
			conn.Close()
		}
	}()
	keys, err := Keys(socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func(usual time.Duration) { timeout = usual }(timeout)
	timeout = shortTimeout
	if _, err := keys[0].Sign(nil, []byte("m"), nil); err != nil {
		t.Error(err)
	}
}
