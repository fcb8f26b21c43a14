package witness

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/proofs"
)

const origin = "log.example"

// A network leads requests to handlers by host name, within the process. It suits a synctest bubble.
type network struct {
	hosts testkit.Hosts
	// before, if set, may delay a request or fail it.
	before func(from string, r *http.Request) error
}

func (n *network) serve(host string, handler http.Handler) { n.hosts.Serve(host, handler) }

// A link is the network as one witness sees it.
type link struct {
	*network
	from string
}

func (l link) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.before != nil {
		if err := l.before(l.from, r); err != nil {
			return nil, err
		}
	}
	response, err := l.hosts.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return response, nil
}

// A node is a witness on a network, at the host of its own name.
type node struct {
	*Witness
	t       *testing.T
	name    string
	net     *network
	handler http.Handler
	halt    func()
}

// node makes and opens a witness.
func (n *network) node(t *testing.T, name string, logs ...Log) *node {
	return n.nodeWithKey(t, name, KeySpec{}, logs...)
}

func (n *network) nodeWithKey(t *testing.T, name string, key KeySpec, logs ...Log) *node {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "witness")
	testkit.Must(Create(dir, name, key))
	_, _, err := AddLogs(dir, logs...)
	testkit.NoError(t, err)
	w := &node{t: t, name: name, net: n}
	w.open(dir)
	t.Cleanup(func() { w.halt() })
	return w
}

// lone returns a witness with no network, and a log that it knows.
func lone(t *testing.T) (*node, *memlog.Log) {
	log := memlog.New(origin)
	return new(network).node(t, "w.example", Log{VKey: log.VKey}), log
}

// at returns the entry for a log whose tiles are at host.
func at(log *memlog.Log, host string) Log { return Log{VKey: log.VKey, URL: "http://" + host} }

func (w *node) open(dir string) {
	w.Witness = testkit.Must(Open(dir, Options{Transport: link{w.net, w.name}}))
	w.handler, w.halt = w.Handler(), sync.OnceFunc(func() { testkit.NoError(w.t, w.Close()) })
	w.net.serve(w.name, w.handler)
}

func (w *node) restart() *node {
	w.halt()
	w.open(w.dir)
	return w
}

// gossip runs until the witness halts.
func (w *node) gossip() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.runGossip(ctx); err != nil {
			w.t.Error(err)
		}
	})
	closeWitness := w.halt
	w.halt = func() { cancel(); running.Wait(); closeWitness() }
}

func (w *node) asPeer() Peer { return Peer{w.VKey(), "http://" + w.name} }

// listensTo adds peers, and starts to gossip.
func (w *node) listensTo(peers ...Peer) {
	testkit.NoError(w.t, AddPeers(w.dir, peers...))
	w.gossip()
}

func (w *node) call(method, path, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	w.handler.ServeHTTP(recorder, httptest.NewRequest(method, path, strings.NewReader(body)))
	return recorder
}

// expect makes a request, checks its status and returns the body.
func (w *node) expect(status int, method, path, body string) string {
	w.t.Helper()
	answer := w.call(method, path, body)
	if answer.Code != status {
		w.t.Fatalf("%s: %s %s answered %d, want %d: %s", w.name, method, path, answer.Code, status, answer.Body)
	}
	return answer.Body.String()
}

func (w *node) add(status int, body string) string {
	w.t.Helper()
	return w.expect(status, http.MethodPost, "/add-checkpoint", body)
}

func (w *node) submit(status int, body string) string {
	w.t.Helper()
	return w.expect(status, http.MethodPost, "/submit", body)
}

func (w *node) get(status int, path string) string {
	w.t.Helper()
	return w.expect(status, http.MethodGet, path, "")
}

var (
	checkpointPath = "/" + proofs.OriginHash(origin).String() + "/checkpoint"
	evidencePath   = "/evidence/" + proofs.OriginHash(origin).String()
)

// expectFork checks the witness's evidence as a stranger would.
func (w *node) expectFork(log *memlog.Log, smaller, larger uint64) {
	w.t.Helper()
	fork, err := testkit.Must(proofs.DefaultPolicy(log.VKey, nil)).
		VerifyEvidence([]byte(w.get(http.StatusOK, evidencePath)))
	if err != nil || fork.Smaller.Size != smaller || fork.Larger.Size != larger {
		w.t.Fatalf("%s shows a fork of %d and %d (%v), want %d and %d", w.name, fork.Smaller.Size, fork.Larger.Size,
			err, smaller, larger)
	}
	w.expectAlarms(Fork)
}

func (w *node) expectAlarms(want ...AlarmKind) {
	w.t.Helper()
	alarms := w.Status().Alarms
	if !slices.EqualFunc(alarms, want, func(alarm Alarm, kind AlarmKind) bool { return alarm.Kind == kind }) {
		w.t.Fatalf("%s has the alarms %v, want %v", w.name, alarms, want)
	}
	if !slices.Contains(want, Fork) {
		w.get(http.StatusNotFound, evidencePath)
	}
}

// rounds lets a bubble's clock run.
func rounds(count int) { time.Sleep(time.Duration(count) * DefaultGossipEvery) }

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in %s", part, text)
		}
	}
}
