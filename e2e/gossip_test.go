package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rlog/internal/textfile"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/internal/testkit/rig"
	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/witness"
)

// splitLog copies a log, and has each copy grow by its own number of receipts before its own half
// of the witnesses. It writes the trust directory of the first.
func (w *world) splitLog(witnesses []*witnessProcess, growth [2]int) {
	vkey := w.initLog("log")
	w.member("log", "contoso")
	w.rlog(0, "add", "--log", "log", "--no-wait",
		w.write("shared.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("contoso"), "shared", 10)...)))
	testkit.NoError(w.t, os.CopyFS(w.path("copy"), os.DirFS(w.path("log"))))
	for side, dir := range []string{"log", "copy"} {
		server := w.serve("rlog", "--log", dir)
		for _, witness := range witnesses[side*len(witnesses)/2:][:len(witnesses)/2] {
			w.run(0, "rlog-witness", "add-log", "--dir", witness.dir, vkey, server.URL)
			w.rlog(0, "witness", "add", "--log", dir, witness.vkey, witness.URL)
		}
		w.rlog(0, "add", "--log", dir,
			w.write(dir+".jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("contoso"), dir, growth[side])...)))
	}
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
}

// forkEvidence returns nil if the witness holds none.
func (p *witnessProcess) forkEvidence(t *testing.T) []byte {
	remote := witnessclient.New(proofs.Witness{URL: testkit.Must(url.Parse(p.URL))}, nil)
	defer remote.Close()
	evidence, _ := remote.Evidence(t.Context(), "log.example")
	return evidence
}

// A partition swallows the requests that cross it, until it heals.
type partition struct {
	healed    atomic.Bool
	swallowed atomic.Int64
}

// before returns the URL of a witness as seen from the other side.
func (p *partition) before(t *testing.T, target *witnessProcess) string {
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(target.URL)))
	proxy.ErrorHandler = func(out http.ResponseWriter, _ *http.Request,
		_ error) {
		out.WriteHeader(http.StatusBadGateway)
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if p.healed.Load() {
			proxy.ServeHTTP(out, r)
			return
		}
		p.swallowed.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func TestSixWitnessesCatchASplitLog(t *testing.T) {
	const count = 6
	for _, shape := range []string{"mesh", "ring", "partitioned ring"} {
		for sizes, growth := range map[string][2]int{"equal": {5, 5}, "unequal": {5, 300}} {
			t.Run(shape+", "+sizes, func(t *testing.T) {
				w := newWorld(t)
				witnesses := w.witnesses(count)
				w.splitLog(witnesses, growth)
				holds := func(p *witnessProcess) bool { return p.forkEvidence(t) != nil }
				if slices.ContainsFunc(witnesses, holds) {
					t.Fatal("there is evidence before any gossip")
				}

				var cut partition
				started := time.Now()
				for i, own := range witnesses {
					var peers []witness.Peer
					for j, other := range witnesses {
						peer := witness.Peer{VKey: proofs.VKey(other.vkey), URL: other.URL}
						distance := (j - i + count) % count
						if distance == 0 || (shape != "mesh" && distance != 1 && distance != count-1) {
							continue
						}
						if shape == "partitioned ring" && 2*i/count != 2*j/count {
							peer.URL = cut.before(t, other)
						}
						peers = append(peers, peer)
					}
					testkit.NoError(t, witness.AddPeers(w.path(own.dir), peers...))
				}
				if shape == "partitioned ring" {
					rig.Eventually(t,
						"all four links across the partition hang", func() bool { return cut.swallowed.Load() >= 8 })
					if slices.ContainsFunc(witnesses, holds) {
						t.Fatal("evidence has crossed the partition")
					}
					started = time.Now()
					cut.healed.Store(true)
				}
				for _, p := range witnesses {
					rig.Eventually(t, p.dir+" holds evidence", func() bool { return holds(p) })
				}
				took := time.Since(started)
				t.Logf("all hold evidence after %v", took)
				if took > 10*time.Second {
					t.Error("that is over 10 seconds")
				}

				policy := testkit.Must(proofs.ParsePolicy(w.read("trust/policy")))
				for _, p := range witnesses {
					fork := testkit.Must(policy.VerifyEvidence(p.forkEvidence(t)))
					if int(fork.Larger.Size-fork.Smaller.Size) != growth[1]-growth[0] {
						t.Errorf("%s holds a fork of %d and %d entries", p.dir, fork.Smaller.Size, fork.Larger.Size)
					}
				}
				w.rlog(1, "verify", "--trust", "trust", w.write("evidence.json", witnesses[0].forkEvidence(t))).
					prints("log-forked")
			})
		}
	}
}

func TestACustomerExposesASplitLog(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(2)
	w.splitLog(witnesses, [2]int{5, 20})
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=log-3", "--out", "booking.proof", "log.jsonl")
	fooled := witnesses[0]
	other := witnesses[1]
	w.run(0, "rlog-witness", "submit", fooled.URL, "booking.proof").prints("consistent")
	w.run(0, "rlog-witness", "status", "--dir", other.dir).prints("running", "log.example: 33 entries", "0 alarms")
	w.run(1, "rlog-witness", "submit", other.URL, "booking.proof", "--out", "evidence.json").prints("forked")
	w.rlog(1, "verify", "--trust", "trust", "evidence.json").prints("log-forked", "18 and 33")

	// Evidence that does not hold says nothing against the log.
	evidence := testkit.Must(proofs.ParseEvidence(w.read("evidence.json")))
	evidence.Path[0][0]++
	w.write("framed.json", testkit.Must(textfile.MarshalIndented(evidence)))
	w.rlog(3, "verify", "--trust", "trust", "framed.json").prints("bad-evidence").omits("log-forked")
	w.run(2, "rlog-witness", "submit", fooled.URL, "framed.json").says("shows no fork")

	other.Kill()
	w.run(1, "rlog-witness", "status", "--dir", other.dir).prints("not answering", "fork: log.example")
	other.Server = w.serve("rlog-witness", "--dir", other.dir, "--listen", hostPort(other.Server))
	w.run(0, "rlog-witness", "add-peer", "--dir", other.dir, fooled.vkey, fooled.URL)
	rig.Eventually(t,
		"the restarted witness has passed the evidence on", func() bool { return fooled.forkEvidence(t) != nil })
	status := decode[witness.Status](w.run(1, "rlog-witness", "status", "--json", fooled.URL))
	if len(status.Alarms) != 1 || status.Alarms[0].Kind != witness.Fork {
		t.Fatal(status)
	}
	w.run(0, "rlog-witness", "remove-peer", "--dir", other.dir, "w1.example")

	w.rlog(0, "add", "--log", "log", "--no-wait",
		w.write("late.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("contoso"), "late", 1)...)))
	rig.Eventually(t, "the log is refused", func() bool {
		return strings.Contains(w.rlog(0, "witness", "list", "--log", "log").Stdout, "two histories")
	})
}

func TestWitnessCommandsExplainThemselves(t *testing.T) {
	w := newWorld(t)
	vkey := w.run(0, "rlog-witness", "init", "--dir", "w", "--name", "w.example", "--key-type", "ml-dsa-44").only()
	testkit.Must(proofs.VKey(vkey).WitnessVerifier())
	for _, command := range []string{"init", "add-log", "add-list", "add-peer", "remove-peer", "serve", "status", "submit"} {
		w.run(0, "rlog-witness", command, "--help").prints("Example:")
		w.run(2, "rlog-witness", command).says("--help")
	}
	list := fmt.Appendf(nil, "logs/v0\r\nvkey %s\r\nqpd 24\r\ncontact a\r\n", memlog.New("log.example").VKey)
	w.withStdin(list).run(0, "rlog-witness", "add-list", "--dir", "w", "-").prints("1 added")
	w.run(2, "rlog-witness", "add-list", "--dir", "w", w.write("cut", list[:len(list)-11])).says("cut: ", "contact")
	list = fmt.Appendf(list, "vkey %s\nqpd 24\ncontact b\n", w.initLog("log"))
	w.run(1, "rlog-witness", "add-list", "--dir", "w", w.write("list", list)).
		prints("1 known already, 1 refused", "under another key")

	testkit.NoError(t, os.Truncate(w.path("w/state/table"), 100))
	w.run(2, "rlog-witness", "serve", "--dir", "w", "--listen", "127.0.0.1:0").says("missing or damaged")
	w.run(2, "rlog-witness", "status", "--dir", "w").says("missing or damaged")
}

func TestWitnessPolicyCommands(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(2)
	a := witnesses[0]
	b := witnesses[1]
	w.run(0, "rlog-witness", "add-log", "--dir", b.dir, w.initLog("log", a))
	w.rlog(0, "witness", "add", "--log", "log", "--optional", b.vkey, b.URL).prints("1 of 1")
	w.rlog(0, "witness", "budget", "--log", "log", "w2.example", "86400")
	w.rlog(2, "witness", "budget", "--log", "log", "w2.example", "many").says("whole number")
	w.rlog(0, "witness", "list", "--log", "log").prints("optional; 86,400 requests a day")

	policy := fmt.Sprintf("\ufeff# Ours\r\nwitness a %s %s\r\nwitness b %s %s\r\ngroup both all a b\r\nquorum both",
		a.vkey, a.URL, b.vkey, b.URL)
	w.rlog(0, "witness", "policy", "--log", "log", w.write("policy.txt", []byte(policy))).prints("2 of 2")
	w.rlog(2, "witness", "policy", "--log", "log", w.write("twice.txt",
		[]byte(strings.Replace(policy, "all a b", "all a a", 1)))).says("twice.txt", "more than once")
	w.rlog(2, "witness", "remove", "--log", "log", "w2.example").says("--default")
	w.rlog(0, "witness", "policy", "--log", "log", "--default")
	w.rlog(0, "witness", "remove", "--log", "log", "w2.example").prints("1 of 1")
}
