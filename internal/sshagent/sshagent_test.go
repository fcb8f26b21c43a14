package sshagent

import (
	"crypto/ed25519"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"rlog/internal/testkit"
)

const shortTimeout = 10 * time.Millisecond

// A confirmingAgent signs only once a person has had time to answer.
type confirmingAgent struct{ agent.Agent }

func (a confirmingAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	time.Sleep(10 * shortTimeout)
	return a.Agent.Sign(key, data)
}

// A lyingAgent signs something else.
type lyingAgent struct{ agent.Agent }

func (a lyingAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	return a.Agent.Sign(key, append(data, '!'))
}

func newKeyring(t *testing.T) agent.Agent {
	keyring := agent.NewKeyring()
	testkit.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: ed25519.NewKeyFromSeed(make([]byte, 32))}))
	return keyring
}

// serve returns an agent's key, and the agent's end of each connection made for signing. It serves one
// connection at a time.
func serve(t *testing.T, keeper agent.Agent) (*Key, <-chan net.Conn) {
	socket := filepath.Join(t.TempDir(), "s")
	listener := testkit.Must(net.Listen("unix", socket))
	t.Cleanup(func() { listener.Close() })
	accepted := make(chan net.Conn, 100)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted <- conn
			_ = agent.ServeAgent(keeper, conn) // It ends when the client hangs up.
			conn.Close()
		}
	}()
	key := testkit.Must(Keys(socket))[0]
	<-accepted
	return key, accepted
}

func set(t *testing.T, limit *time.Duration, to time.Duration) {
	usual := *limit
	*limit = to
	t.Cleanup(func() { *limit = usual })
}

func TestSigningWaitsForAPerson(t *testing.T) {
	key, _ := serve(t, confirmingAgent{newKeyring(t)})
	set(t, &timeout, shortTimeout)
	set(t, &sharedFor, 0)
	// The agent takes the second connection only once the first is closed.
	for range 2 {
		_, err := key.Sign(nil, []byte("m"), nil)
		testkit.NoError(t, err)
	}
}

func TestABadSignatureIsRefused(t *testing.T) {
	key, _ := serve(t, lyingAgent{newKeyring(t)})
	_, err := key.Sign(nil, []byte("m"), nil)
	testkit.ErrorContains(t, err, "its signature is not valid")
}

func TestSignersShareAConnectionUntilItBreaks(t *testing.T) {
	key, accepted := serve(t, newKeyring(t))
	set(t, &sharedFor, time.Hour)
	var signers sync.WaitGroup
	for i := range 50 {
		signers.Go(func() {
			message := []byte{byte(i)}
			if signature, err := key.Sign(nil, message, nil); err != nil ||
				!ed25519.Verify(key.public, message, signature) {
				t.Errorf("signer %d got no good signature: %v", i, err)
			}
		})
	}
	signers.Wait()
	if len(accepted) != 1 {
		t.Fatalf("they made %d connections", len(accepted))
	}
	(<-accepted).Close()
	_, err := key.Sign(nil, []byte("m"), nil)
	testkit.ErrorContains(t, err, "check that it runs")
	_, err = key.Sign(nil, []byte("m"), nil)
	testkit.NoError(t, err)
}
