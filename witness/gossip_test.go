package witness

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"rlog/internal/textfile"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// A split is two histories of one log that share 100 entries, served at the hosts "left" and "right".
type split struct {
	*network
	left, right *memlog.Log
}

// inBubble runs a test on a clock that moves only when all wait.
func inBubble(t *testing.T, test func(*testing.T, split)) {
	synctest.Test(t, func(t *testing.T) {
		s := split{network: new(network), left: memlog.New(origin).GrowTo(100)}
		s.right = s.left.Fork()
		s.serve("left", s.left)
		s.serve("right", s.right)
		test(t, s)
	})
}

// shown returns a witness that has cosigned size entries of log, and takes tiles from host.
func (s split) shown(t *testing.T, name string, log *memlog.Log, size uint64, host string) *node {
	entry := at(log, host)
	if host == "" {
		entry.URL = ""
	}
	w := s.node(t, name, entry)
	w.add(200, log.Request(0, size))
	return w
}

// impersonate serves handler under the key of a real witness.
func (s split) impersonate(t *testing.T, name string, handler http.HandlerFunc) Peer {
	peer := s.node(t, name).asPeer()
	s.serve(name, handler)
	return peer
}

func TestPeersFindAFork(t *testing.T) {
	for _, sizes := range [][2]uint64{{120, 120}, {101, 102}, {128, 700}, {256, 512}, {300, 66_000}} {
		t.Run(fmt.Sprint(sizes), func(t *testing.T) {
			inBubble(t, func(t *testing.T, s split) {
				small := s.shown(t, "small", s.left, sizes[0], "left")
				large := s.shown(t, "large", s.right, sizes[1], "right")
				small.listensTo(large.asPeer())
				large.listensTo(small.asPeer())
				rounds(2)
				for _, w := range []*node{small, large} {
					w.restart().expectFork(s.left, sizes[0], sizes[1])
				}
				small.add(403, s.left.Request(sizes[0], sizes[0]+1))
			})
		})
	}
}

func TestEvidenceTravelsAgainstOneWayLinks(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		// Only small asks anyone, and only large can get the tiles that prove the fork.
		small := s.shown(t, "small", s.left, 110, "left")
		large := s.shown(t, "large", s.right, 130, "right")
		bystander := s.shown(t, "bystander", s.left, 100, "left")
		small.listensTo(large.asPeer(), bystander.asPeer())
		large.gossip()
		rounds(6)
		for _, w := range []*node{small, large, bystander} {
			w.expectFork(s.left, 110, 130)
		}
	})
}

func TestAnHonestLogRaisesNoAlarm(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		a := s.shown(t, "a", s.left, 1, "left")
		b := s.shown(t, "b", s.left, 2, "left")
		a.listensTo(b.asPeer())
		b.listensTo(a.asPeer())
		for size := uint64(1); size < 1000; size += 90 {
			a.add(200, s.left.Request(size, size+90))
			b.add(200, s.left.Request(size+1, size+91))
			rounds(1)
			a.expectAlarms()
			b.expectAlarms()
		}
		if peer := a.Status().Peers[0]; peer.State() != "shows a head for 1 of the logs" {
			t.Fatal(peer)
		}
	})
}

func TestWithheldProofIsUnresolvedUntilServed(t *testing.T) {
	for name, misbehave := range map[string]http.HandlerFunc{
		"missing": http.NotFound,
		"hanging": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"rubbish": func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write(make([]byte, 8192)) },
		"endless": func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write(make([]byte, 1<<20)) },
		"redirecting": func(out http.ResponseWriter, r *http.Request) {
			http.Redirect(out, r, "http://left/"+r.URL.Path[1:], http.StatusFound)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s split) {
				s.serve("tiles", misbehave)
				a := s.shown(t, "a", s.left, 110, "tiles")
				b := s.shown(t, "b", s.left, 130, "tiles")
				a.listensTo(b.asPeer())
				rounds(1)
				a.expectAlarms()
				rounds(10)
				a.expectAlarms(Unresolved)

				s.hosts.Remove("b")
				a.restart().expectAlarms(Unresolved)
				a.gossip()
				a.add(200, s.left.Request(110, 140))
				rounds(30)
				a.expectAlarms(Unresolved)

				s.serve("tiles", s.left)
				rounds(slowRetryRounds + 4)
				a.expectAlarms()
				a.restart().expectAlarms()
			})
		})
	}
}

func TestUnresolvedBecomesAForkOnceTheLogGrows(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		a := s.shown(t, "a", s.left, 110, "left")
		b := s.shown(t, "b", s.right, 130, "left")
		a.listensTo(b.asPeer())
		rounds(4)
		a.expectAlarms(Unresolved)
		a.add(200, s.left.Request(110, 150))
		rounds(1)
		a.expectFork(s.left, 130, 150)
	})
}

func TestLogWithoutURL(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		a := s.shown(t, "a", s.left, 110, "")
		b := s.shown(t, "b", s.left, 120, "")
		contains(t, a.submit(202, s.left.Checkpoint(50).Note), "not compared and not kept")
		a.listensTo(b.asPeer())
		rounds(4)
		a.expectAlarms(Unresolved)
		contains(t, a.Status().Alarms[0].Detail, "add-log")
		a.add(200, s.left.Request(110, 130))
		b.add(200, s.left.Request(120, 130))
		rounds(1)
		a.expectAlarms()
	})
}

func TestLyingPeersCannotFrameALog(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		older := s.left.Checkpoint(110)
		newer := s.left.Checkpoint(130)
		impostor := memlog.New("impostor.example")
		impostor.Origin = origin
		lies := []*proofs.Evidence{
			proofs.NewEvidence(older, newer, older.Root, s.left.Proof(110, 130)),
			proofs.NewEvidence(older, newer, proofs.Hash{1}, s.left.Proof(110, 130)),
			proofs.NewEvidence(older, newer, s.right.Tree(110).Root, s.right.Proof(110, 130)),
			proofs.NewEvidence(newer, s.left.Sign(newer.Tree, "an extension\n"), proofs.Hash{}, nil),
			proofs.NewEvidence(newer, impostor.Checkpoint(130), proofs.Hash{}, nil),
		}
		w := s.shown(t, "w", s.left, 130, "left")
		var liars []Peer
		for i, lie := range lies {
			text := string(testkit.Must(textfile.MarshalIndented(lie)))
			w.submit(422, text)
			liars = append(liars,
				s.impersonate(t, fmt.Sprint("liar", i), func(out http.ResponseWriter, r *http.Request) {
					if r.URL.Path == evidencePath {
						io.WriteString(out, text)
					} else {
						http.NotFound(out, r)
					}
				}))
		}
		w.listensTo(append(liars, s.impersonate(t, "forger",
			func(out http.ResponseWriter, _ *http.Request) { io.WriteString(out, impostor.Checkpoint(130).Note) }))...)
		rounds(5)
		w.expectAlarms()
		w.add(200, s.left.Request(130, 131))
		peers := w.Status().Peers
		for _, peer := range peers[:len(lies)] {
			contains(t, peer.Problem, "evidence that does not hold")
		}
		contains(t, peers[len(lies)].Problem, "the log did not sign")
	})
}

func TestPeerOfAnotherMakeAmongBadOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		var strayed atomic.Bool
		s.serve("elsewhere", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
		w := s.shown(t, "w", s.left, 130, "left")
		w.listensTo(
			s.impersonate(t, "hanging", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
			s.impersonate(t, "endless",
				func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write(make([]byte, 1<<20)) }),
			s.impersonate(t, "redirecting", func(out http.ResponseWriter, r *http.Request) {
				http.Redirect(out, r, "http://elsewhere/", http.StatusTemporaryRedirect)
			}),
		)
		rounds(5)
		for i, problem := range []string{"no answer within", "larger than any honest", "307"} {
			contains(t, w.Status().Peers[i].Problem, problem)
		}
		testkit.NoError(t, AddPeers(w.dir, s.impersonate(t, "foreign", func(out http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || r.URL.Path != checkpointPath {
				http.Error(out, "what?", http.StatusBadRequest)
				return
			}
			io.WriteString(out, s.right.Checkpoint(110).Note)
		})))
		rounds(10)
		w.expectFork(s.left, 110, 130)
		if strayed.Load() {
			t.Fatal("the witness went to an address that its operator did not give")
		}
	})
}

func TestRemovedPeerIsLeftAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		var asked atomic.Int64
		w := s.shown(t, "w", s.left, 130, "left")
		w.listensTo(s.impersonate(t, "peer",
			func(out http.ResponseWriter, r *http.Request) { asked.Add(1); http.NotFound(out, r) }))
		rounds(2)
		contains(t, w.Status().Peers[0].State(), "shows no head")
		testkit.NoError(t, RemovePeer(w.dir, "peer"))
		rounds(1)
		before := asked.Load()
		rounds(5)
		if before == 0 || asked.Load() != before {
			t.Fatalf("it was asked %d times, and %d by the end", before, asked.Load())
		}
	})
}

func TestStrangersHandOverCheckpoints(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 130, "left")
		w.gossip()
		w.submit(200, s.left.Checkpoint(130).Note)
		w.submit(200, "\ufeff"+strings.ReplaceAll(s.left.Checkpoint(50).Note, "\n", "\r\n"))
		w.submit(404, memlog.New("other.example").Checkpoint(5).Note)
		w.submit(403, strings.Replace(s.left.Checkpoint(50).Note, "\n50\n", "\n51\n", 1))
		w.submit(400, "hello")
		contains(t, w.submit(202, s.right.Checkpoint(500).Note), "kept, but not yet resolved")
		proof := testkit.Must(proofs.Inclusion{Checkpoint: []byte(s.right.Checkpoint(120).Note)}.MarshalText())
		evidence := w.submit(409, string(proof))
		w.expectFork(s.left, 120, 130)

		other := s.shown(t, "other", s.left, 100, "")
		other.submit(409, evidence)
		other.expectFork(s.left, 120, 130)
	})
}

func TestCheckpointFromAheadIsHeldAgainstLaterOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 100, "tiles")
		w.gossip()
		s.serve("tiles", s.right)
		w.submit(200, s.right.Checkpoint(120).Note)
		w.restart().gossip()
		rounds(2)
		s.serve("tiles", s.left)
		w.add(200, s.left.Request(100, 150))
		rounds(1)
		w.expectFork(s.left, 120, 150)
	})
}

func TestItDoesNotCosignAgainstAnObservation(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 100, "right")
		w.gossip()
		w.submit(200, s.right.Checkpoint(120).Note)
		w.add(403, s.left.Request(100, 120))
		w.expectFork(s.left, 120, 120)
	})
}

func TestRefusedRequestIsFollowedUp(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 130, "left")
		w.gossip()
		w.add(409, s.right.Request(100, 120))
		rounds(2)
		w.expectFork(s.left, 120, 130)
	})
}

func TestStrangersCannotCrowdOutPeers(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 130, "left")
		peer := s.shown(t, "peer", s.right, 120, "right")
		for i := range uint64(100) {
			status := 202
			if i >= otherRoom {
				status = 429
			}
			w.expect(status, "POST", "/submit?wait=false", s.left.Sign(proofs.Tree{Size: 1000 + i}, "").Note)
		}
		w.listensTo(peer.asPeer())
		rounds(2)
		w.expectFork(s.left, 120, 130)
	})
}

func TestStatusPageAndMetrics(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 130, "left")
		peer := s.shown(t, "peer", s.left, 130, "left")
		hostile := memlog.New(`<script>alert("x")</script>`)
		_, _, err := AddLogs(w.dir, Log{VKey: hostile.VKey, Contact: "<img src=x>"})
		testkit.NoError(t, err)
		w.listensTo(peer.asPeer())
		rounds(90)
		contains(t, w.get(200, "/"), "log.example", ">130<", "90 seconds ago", "follows 1 of", "&lt;script&gt;",
			"&lt;img", "No alarm.")
		contains(t, w.get(200, "/metrics"), `rlog_witness_log_size{origin="log.example"} 130`,
			`rlog_witness_alarm{kind="fork",origin="log.example"} 0`,
			`rlog_witness_requests_total{code="200",route="add-checkpoint"} 1`)

		w.submit(409, s.right.Checkpoint(130).Note)
		contains(t, w.get(200, "/"), "<title>Alarm", "signed two histories", `href="`+evidencePath[1:])
		contains(t, w.get(200, "/metrics"), `rlog_witness_alarm{kind="fork",origin="log.example"} 1`)
		w.halt()
		status := testkit.Must(ReadStatus(t.Context(), w.dir))
		if status.Running || status.Verdict() != findings.Fails || status.Logs[1].Size != 130 {
			t.Fatal(status)
		}
	})
}
