// Package rig runs real logs and witnesses inside a test's process, on loopback.
package rig

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/log"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/witness"
)

// Timeout is how long a test waits for something that must happen.
const Timeout = 20 * time.Second

// A Witness is a running witness whose answers a test can replace.
type Witness struct {
	*witness.Witness
	Dir, URL string
	override atomic.Pointer[http.HandlerFunc]
}

// NewWitness starts a witness that knows no log yet.
func NewWitness(t testing.TB, name string) *Witness {
	t.Helper()
	w := &Witness{Dir: filepath.Join(t.TempDir(), "witness")}
	testkit.Must(witness.Create(w.Dir, name, witness.KeySpec{}))
	w.Witness = testkit.Must(witness.Open(w.Dir, witness.Options{}))
	honest := w.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if override := w.override.Load(); override != nil && *override != nil {
			(*override)(out, r)
		} else {
			honest.ServeHTTP(out, r)
		}
	}))
	w.URL = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		testkit.NoError(t, w.Close())
	})
	return w
}

// NewWitnesses starts count witnesses.
func NewWitnesses(t testing.TB, count int) []*Witness {
	t.Helper()
	witnesses := make([]*Witness, count)
	for i := range witnesses {
		witnesses[i] = NewWitness(t, fmt.Sprintf("w%d.example", i+1))
	}
	return witnesses
}

// Answer makes handler answer in the witness's place. nil brings the witness back.
func (w *Witness) Answer(handler http.HandlerFunc) { w.override.Store(&handler) }

// Down is a handler that drops the connection.
func Down(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// A Log is a log that a test can stop and start.
type Log struct {
	Dir, URL string
	VKey     proofs.VKey
	Options  log.Options
	// Owner has the rights of the directory's owner while the log runs.
	Owner *client.Log

	t    testing.TB
	stop func() error
}

// NewLog makes and starts a log with the given witnesses.
func NewLog(t testing.TB, origin string, witnesses ...*Witness) *Log {
	t.Helper()
	l := &Log{Dir: filepath.Join(t.TempDir(), "log"), t: t, stop: func() error { return nil }}
	l.VKey = testkit.Must(log.Create(t.Context(), l.Dir, origin))
	t.Cleanup(func() { _ = l.Stop() }) // A test that expects the log to fail has asked for the reason.
	testkit.NoError(t, l.Start())
	for _, w := range witnesses {
		l.AddWitness(w)
	}
	return l
}

// Start opens and serves the log.
func (l *Log) Start() error {
	engine, err := log.Open(l.t.Context(), l.Dir, l.Options)
	if err != nil {
		return err
	}
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- engine.Serve(ctx, listener) }()
	owner := testkit.Must(engine.Connect())
	l.URL = "http://" + listener.Addr().String()
	l.Owner = owner.Log
	l.stop = sync.OnceValue(func() error {
		cancel()
		reason := <-served
		testkit.NoError(l.t, owner.Close())
		testkit.NoError(l.t, engine.Close())
		return reason
	})
	return nil
}

// Stop stops the log, and returns the reason if it had stopped itself.
func (l *Log) Stop() error { return l.stop() }

// Restart stops and starts the log, at a new URL.
func (l *Log) Restart() {
	l.t.Helper()
	testkit.NoError(l.t, l.Stop())
	testkit.NoError(l.t, l.Start())
}

// AddWitness introduces the log and a witness to each other.
func (l *Log) AddWitness(w *Witness) {
	l.t.Helper()
	testkit.NoError(l.t, witness.AddLog(w.Dir, l.VKey, ""))
	testkit.Must(l.Owner.AddWitness(l.t.Context(), api.NewWitness{VKey: w.VKey(), URL: w.URL}))
}

// Member adds a member with testkit's key of the same name, and returns its token.
func (l *Log) Member(name string) string {
	token := l.Token(api.NewMember{Name: name})
	testkit.Must(l.Owner.AddKeys(l.t.Context(), name, []receipts.Key{testkit.Key(name).Public()}))
	return token
}

// Token adds the holder of a token.
func (l *Log) Token(holder api.NewMember) string {
	return testkit.Must(l.Owner.AddMember(l.t.Context(), holder)).Token
}

// Client returns a client over HTTP that does not try again.
func (l *Log) Client(token string) *client.Log {
	remote := testkit.Must(client.New(l.URL, client.Options{Token: token, RetryTimeout: -1}))
	l.t.Cleanup(remote.Close)
	return remote
}

// Trust returns the log's keys as they are now.
func (l *Log) Trust() *proofs.Trust { return testkit.Must(l.Owner.ClaimedTrust(l.t.Context())) }

// Add logs receipts as leaves, and waits until they are witnessed.
func (l *Log) Add(chain ...[]byte) *client.AddReport {
	l.t.Helper()
	return l.add(client.AddOptions{Wait: Timeout}, chain)
}

// Keep is Add for whole receipts.
func (l *Log) Keep(chain ...[]byte) *client.AddReport {
	l.t.Helper()
	return l.add(client.AddOptions{Wait: Timeout, Keep: true}, chain)
}

func (l *Log) add(options client.AddOptions, chain [][]byte) *client.AddReport {
	l.t.Helper()
	report, err := l.Owner.Add(l.t.Context(), testkit.Items(chain...), options)
	if err != nil || report.Verdict != receipts.Holds {
		l.t.Fatalf("adding receipts: %v %v", err, report.Findings)
	}
	return report
}

// Eventually waits until done returns true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// NextSecond waits until witnesses' clocks show another second.
func NextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }
