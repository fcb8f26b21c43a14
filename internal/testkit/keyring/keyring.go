// Package keyring runs an ssh-agent inside the process.
package keyring

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"rlog/internal/testkit"
)

// An Agent holds one new Ed25519 key.
type Agent struct {
	agent.Agent
	Socket, Fingerprint string
	Key                 ed25519.PrivateKey
	listener            net.Listener
	hangUp              context.CancelFunc
}

// Start starts an agent. Its socket has a directory of its own, since a socket's path must be short.
func Start() *Agent {
	public, private, _ := ed25519.GenerateKey(nil) // The system's randomness cannot fail.
	a := &Agent{
		Agent:  agent.NewKeyring(),
		Key:    private,
		Socket: filepath.Join(testkit.Must(os.MkdirTemp("", "agent")), "socket"),
	}
	a.Fingerprint = testkit.Must(ssh.FingerprintSHA256(testkit.Must(ssh.NewPublicKey(public))),
		a.Add(agent.AddedKey{PrivateKey: private}))
	a.listener = testkit.Must(net.Listen("unix", a.Socket))
	var running context.Context
	running, a.hangUp = context.WithCancel(context.Background())
	go func() {
		for conn, err := a.listener.Accept(); err == nil; conn, err = a.listener.Accept() {
			go func() {
				defer conn.Close()
				defer context.AfterFunc(running, func() { conn.Close() })()
				_ = agent.ServeAgent(a.Agent, conn) // It ends with an error when the client hangs up.
			}()
		}
	}()
	return a
}

// Close stops the agent.
func (a *Agent) Close() error {
	a.hangUp()
	return errors.Join(a.listener.Close(), os.RemoveAll(filepath.Dir(a.Socket)))
}
