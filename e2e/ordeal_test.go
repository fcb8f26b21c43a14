package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/ledger"
	"rlog/internal/testkit/procs"
	"rlog/internal/web/httpclient"
	"rlog/log"
	"rlog/witness"
)

// A node is a server that can be started again, each time on a new port.
type node struct {
	program string
	args    []string
	server  atomic.Pointer[procs.Server]
}

// An ordeal is a log and its witnesses, as processes, with a ledger of what they have promised.
type ordeal struct {
	*world
	*ledger.Ledger
	random    *rand.Rand
	transport *http.Transport
	logDir    string
	log       *node
	// peers are a cluster's other front ends.
	peers     []*node
	witnesses []*node
	// spare is the last witness, which the load adds to the policy and removes.
	spare api.NewWitness
}

// newOrdeal makes a log in logHome and two witnesses in witnessHome, and starts them.
func (w *world) newOrdeal(seed uint64, logHome, witnessHome string) *ordeal {
	ctx := w.t.Context()
	o := &ordeal{
		world:     w,
		random:    rand.New(rand.NewPCG(seed, 0)),
		transport: httpclient.NewTransport(),
		logDir:    filepath.Join(logHome, "log"),
	}
	w.t.Cleanup(o.transport.CloseIdleConnections)
	vkey := testkit.Must(log.Spec{Cluster: w.cluster}.Create(ctx, o.logDir, "log.example"))
	o.Ledger = ledger.New(vkey)
	o.log = &node{program: "rlog", args: []string{"--log", o.logDir}}
	owner := testkit.Must(log.Dial(ctx, o.logDir, log.Options{}))
	testkit.NoError(w.t, errors.Join(o.Enrol(ctx, owner.Log), owner.Close()))
	o.start(o.log)
	for _, name := range []string{"w1", "w2"} {
		dir := filepath.Join(witnessHome, name)
		n := &node{program: "rlog-witness", args: []string{"--dir", dir}}
		o.witnesses, o.spare = append(
			o.witnesses,
			n,
		), api.NewWitness{VKey: testkit.Must(witness.Create(dir, name+".example", witness.KeySpec{})), URL: o.front(name, n)}
		testkit.NoError(w.t, witness.AddLog(dir, vkey, ""))
		o.start(n)
		testkit.NoError(w.t, o.ToggleWitness(ctx, o.spare))
	}
	return o
}

// front returns a lasting address for a witness, at which the ledger sees all that it is sent and answers.
func (o *ordeal) front(name string, n *node) string {
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = name
		},
		Transport: o.Watch(ledger.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.URL.Host = hostPort(n.server.Load())
			return o.transport.RoundTrip(r)
		})),
		ErrorHandler: func(out http.ResponseWriter, _ *http.Request,
			_ error) {
			out.WriteHeader(http.StatusBadGateway)
		},
	})
	o.t.Cleanup(server.Close)
	return server.URL
}

func (o *ordeal) start(n *node) {
	o.t.Helper()
	n.server.Store(o.serve(n.program, n.args...))
	if n == o.log {
		o.Reach(n.server.Load().URL, o.transport)
	}
}

// A load is work under way on a log.
type load struct {
	stopping atomic.Bool
	workers  sync.WaitGroup
	outcomes chan error // of each step
}

// stepsPerWorker bounds a load that nothing ends.
const stepsPerWorker = 500

// steps returns a step for each worker of a load: they send leaves, whole receipts and administrative acts.
func (o *ordeal) steps() []func(*rand.Rand) error {
	ctx := o.t.Context()
	return []func(*rand.Rand) error{
		func(r *rand.Rand) error {
			if r.IntN(20) == 0 { // A batch that fills a tile.
				return o.Add(ctx, 260, client.AddOptions{})
			}
			return o.Add(ctx, 1+r.IntN(8), client.AddOptions{})
		},
		func(r *rand.Rand) error { return o.Add(ctx, 1+r.IntN(4), client.AddOptions{Keep: true}) },
		func(r *rand.Rand) error { // Waiting keeps the witnesses busy.
			if err := o.Add(ctx, 1, client.AddOptions{Keep: r.IntN(2) == 0, Wait: time.Second}); err != nil {
				return err
			}
			return o.Look(ctx)
		},
		func(r *rand.Rand) error {
			time.Sleep(time.Duration(r.IntN(10)) * time.Millisecond) // An act holds up all other writes.
			switch r.IntN(7) {
			case 0:
				return o.ToggleWitness(ctx, o.spare)
			case 1:
				return o.RetireKey(ctx)
			case 2:
				return o.ReplaceToken(ctx)
			case 3:
				return o.Erase(ctx)
			}
			return o.AddMember(ctx)
		},
	}
}

// startLoad starts the workers. Each ends at its first error.
func (o *ordeal) startLoad() *load {
	steps := o.steps()
	l := &load{outcomes: make(chan error, len(steps)*stepsPerWorker)}
	for _, step := range steps {
		random := rand.New(rand.NewPCG(o.random.Uint64(), 0))
		l.workers.Go(func() {
			for i := 0; i < stepsPerWorker && !l.stopping.Load(); i++ {
				err := step(random)
				l.outcomes <- err
				if err != nil {
					return
				}
			}
		})
	}
	go func() {
		l.workers.Wait()
		close(l.outcomes)
	}()
	return l
}

// await returns once so many more steps are done, or at the first error.
func (l *load) await(steps int) error {
	for err := range l.outcomes {
		steps--
		if err != nil || steps <= 0 {
			return err
		}
	}
	return nil
}

// stop lets the steps under way end, and returns their errors.
func (l *load) stop() (failures error) {
	l.stopping.Store(true)
	for err := range l.outcomes {
		failures = errors.Join(failures, err)
	}
	return failures
}

// startBusyLoad returns at a random moment of a load. Counting steps suits slow machines and fast ones.
func (o *ordeal) startBusyLoad() *load {
	l := o.startLoad()
	o.must("before any fault", l.await(1+o.random.IntN(16)))
	o.pause(5 * time.Millisecond)
	return l
}

func (o *ordeal) pause(longest time.Duration) {
	time.Sleep(time.Duration(o.random.Int64N(int64(longest))))
}

// must ends the test on an error, with what the servers have said.
func (o *ordeal) must(when string, err error) {
	o.t.Helper()
	if err == nil {
		return
	}
	var said string
	for _, n := range slices.Concat([]*node{o.log}, o.peers, o.witnesses) {
		output := n.server.Load().Output()
		said += fmt.Sprintf("\n%s %v:\n%s", n.program, n.args, output[max(0, len(output)-3000):])
	}
	o.t.Fatalf("%s: %v%s", when, err, said)
}

// finish fetches every proof again, and has the real fsck look at the stopped log.
func (o *ordeal) finish() {
	o.t.Helper()
	o.must("at the end", o.CheckAll(o.t.Context()))
	if code := o.log.server.Load().Stop(); code != 0 {
		o.must("at the end", fmt.Errorf("the log stopped with exit code %d", code))
	}
	o.rlog(0, "fsck", "--log", o.logDir).prints("HOLDS")
}
