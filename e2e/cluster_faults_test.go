package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/ledger"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/services"
	"rlog/internal/words"
)

var clusterRounds = flag.Int("cluster.rounds", 1, "how often TestAClusterUnderFaults goes through its faults")

// A clusterOrdeal is an ordeal whose requests go to two front ends in turn, on services of its own.
type clusterOrdeal struct {
	*ordeal
	services *services.Services
	fronts   []*node
	// only, if set, gets all the requests.
	only atomic.Pointer[node]
	// answered and refused count the steps of the loads.
	answered, refused atomic.Int64
}

func TestAClusterUnderFaults(t *testing.T) {
	services.Need(t)
	w := newWorld(t)
	o := &clusterOrdeal{services: services.Own(t)}
	w.cluster = testkit.Must(o.services.NewSettings())
	o.ordeal = w.newOrdeal(1, w.dir, w.dir)
	o.peers = []*node{{program: "rlog", args: []string{"--log", w.anotherFrontEnd("log")}}}
	o.fronts = []*node{o.log, o.peers[0]}
	o.start(o.peers[0])
	o.spread()
	for round := range *clusterRounds {
		for _, fault := range []struct {
			name   string
			strike func()
		}{
			{"killing each front end", func() { o.kill(o.fronts[0], o.fronts[1]); o.kill(o.fronts[1], o.fronts[0]) }},
			{"killing MySQL", func() { o.restart(o.services.MySQL) }},
			// Tessera gives up on an integration after 10 seconds, and MySQL on a silent front end.
			{"pausing the object store", func() { o.pauseStore(time.Duration(3+round%2*9) * time.Second) }},
			{"freezing a front end", func() { o.freeze(o.fronts[round%2], o.fronts[1-round%2]) }},
		} {
			stop := o.startStubbornLoad()
			o.awaitAnswers("before " + fault.name)
			fault.strike()
			o.awaitAnswers("after " + fault.name)
			stop()
			o.must("after "+fault.name, o.Check(t.Context()))
		}
	}
	o.audit()
	o.finish()
	held := o.Tally()
	t.Logf("%d steps answered and %d not: %d receipts, %d tokens and %d signed checkpoints held", o.answered.Load(),
		o.refused.Load(), held.Receipts, held.Tokens, held.Checkpoints)
}

func (o *clusterOrdeal) spread() {
	var turn atomic.Uint64
	o.Reach("http://localhost", ledger.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		front := o.only.Load()
		if front == nil {
			front = o.fronts[turn.Add(1)%2]
		}
		r = r.Clone(r.Context())
		r.URL.Host = hostPort(front.server.Load())
		return o.transport.RoundTrip(r)
	}))
}

// startStubbornLoad starts workers that go on after errors.
func (o *clusterOrdeal) startStubbornLoad() (stop func()) {
	var stopping atomic.Bool
	var workers sync.WaitGroup
	for _, step := range o.steps() {
		random := rand.New(rand.NewPCG(o.random.Uint64(), 0))
		workers.Go(func() {
			for ; !stopping.Load(); time.Sleep(20 * time.Millisecond) {
				if step(random) == nil {
					o.answered.Add(1)
				} else {
					o.refused.Add(1)
				}
			}
		})
	}
	stop = func() {
		stopping.Store(true)
		workers.Wait()
	}
	o.t.Cleanup(func() { stopping.Store(true) })
	return stop
}

// awaitAnswers returns once the load has made headway, and a new receipt has been witnessed.
func (o *clusterOrdeal) awaitAnswers(when string) {
	o.t.Helper()
	giveUp := time.Now().Add(2 * ledger.Timeout)
	goal := o.answered.Load() + int64(10+o.random.IntN(20))
	for {
		err := o.AddWitnessed(o.t.Context())
		if err == nil && o.answered.Load() >= goal {
			return
		}
		if time.Now().After(giveUp) {
			o.must(when, fmt.Errorf("the cluster makes no headway: %w", err))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (o *clusterOrdeal) kill(victim, survivor *node) {
	server := victim.server.Load()
	server.Kill()
	if server.Wait() != -1 {
		o.must("killing", fmt.Errorf("the front end had ended by itself, with exit code %d", server.Wait()))
	}
	o.aloneOn(survivor, "with one front end dead")
	victim.server.Store(o.serve(victim.program, victim.args...))
}

func (o *clusterOrdeal) freeze(victim, survivor *node) {
	victim.server.Load().Signal(syscall.SIGSTOP)
	defer victim.server.Load().Signal(syscall.SIGCONT)
	o.only.Store(survivor)
	defer o.only.Store(nil)
	// The load may all be stuck on the frozen one.
	for giveUp := time.Now().Add(2 * ledger.Timeout); ; {
		err := o.AddWitnessed(o.t.Context())
		if err == nil {
			return
		}
		if time.Now().After(giveUp) {
			o.must("with one front end frozen", err)
		}
	}
}

func (o *clusterOrdeal) aloneOn(front *node, when string) {
	o.only.Store(front)
	defer o.only.Store(nil)
	o.awaitAnswers(when)
}

// restart also checks that front ends answer nothing from memory meanwhile.
func (o *clusterOrdeal) restart(server *services.Server) {
	server.Kill()
	for _, front := range o.fronts {
		for path, want := range map[string]int{"/v1/keys": http.StatusServiceUnavailable, "/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK} {
			if status, body := httpGet(o.t, front.server.Load().URL+path); status != want {
				o.must("without MySQL", fmt.Errorf("%s: got %d %s", path, status, body))
			}
		}
	}
	o.must("starting MySQL", server.Start())
	for _, front := range o.fronts {
		rig.Eventually(o.t, "the front end is back", func() bool {
			status, _ := httpGet(o.t, front.server.Load().URL+"/readyz")
			return status == http.StatusOK
		})
	}
}

func (o *clusterOrdeal) pauseStore(length time.Duration) {
	o.services.S3.Signal(syscall.SIGSTOP)
	time.Sleep(length)
	o.services.S3.Signal(syscall.SIGCONT)
}

// audit has the real audit compare the whole log with every receipt that it has acknowledged.
func (o *clusterOrdeal) audit() {
	all := o.Receipts()
	o.rlog(0, "trust", "--log", "log", "--out", "trust")
	audit := o.rlog(0, "audit", "--log", "log2", "--trust", "trust", o.write("all.jsonl", testkit.Lines(all...))).
		prints("HOLDS")
	if len(all) < 100 {
		audit.fatalf("the load has made only %s", words.Count(len(all), "receipt"))
	}
	for _, front := range o.fronts {
		secrets := o.cluster
		if containsAny(front.server.Load().Output(), secrets.MySQL.Password, secrets.S3.SecretKey) {
			o.t.Error("a front end has printed a secret")
		}
	}
}
