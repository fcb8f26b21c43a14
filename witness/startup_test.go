package witness

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
)

// backUp copies the witness's state, and returns a function that restarts the witness with that copy.
func (w *node) backUp() (restore func()) {
	path := filepath.Join(w.dir, statesDir, tableFile)
	saved := testkit.ReadFile(w.t, path)
	return func() {
		w.halt()
		testkit.NoError(w.t, os.WriteFile(path, saved, 0o600))
		w.open(w.dir)
	}
}

// offer asks for a cosignature as a log does, with the old size that the witness names each time.
// next gives the size of each request's checkpoint. It returns the last status.
func (w *node) offer(log *memlog.Log, old uint64, next func() uint64) int {
	for range 12 {
		size := next()
		answer := w.call("POST", "/add-checkpoint", log.Request(min(old, size), size))
		if answer.Code != http.StatusConflict {
			return answer.Code
		}
		old = testkit.Must(strconv.ParseUint(strings.TrimSpace(answer.Body.String()), 10, 64))
	}
	return http.StatusConflict
}

func always(size uint64) func() uint64 { return func() uint64 { return size } }

// publish has a host show a checkpoint, as a log's server does.
func (s split) publish(host, signed string) {
	s.serve(host, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/checkpoint" {
			http.NotFound(out, r)
			return
		}
		io.WriteString(out, signed)
	}))
}

func TestRestoredWitnessCosignsNoForkOfWhatAPeerHolds(t *testing.T) {
	for _, backup := range []uint64{0, 100} {
		for _, size := range []uint64{110, 120, 130} {
			t.Run(fmt.Sprint(backup, " to ", size), func(t *testing.T) {
				inBubble(t, func(t *testing.T, s split) {
					w := s.shown(t, "w", s.left, backup, "no-server")
					restore := w.backUp()
					w.add(200, s.left.Request(backup, 120))
					testkit.NoError(t, AddPeers(w.dir, s.shown(t, "peer", s.left, 120, "").asPeer()))
					for _, old := range []uint64{backup, 120} {
						restore()
						if status := w.offer(s.right, old, always(size)); status == http.StatusOK {
							t.Fatal("it cosigned the fork")
						}
						if shown := w.get(200, checkpointPath); shown != s.left.Checkpoint(backup).Note {
							t.Fatalf("it says that it has seen no more than %s", shown)
						}
					}
					// A proof that ties the peer's tree to the true history lets no fork in afterwards.
					restore()
					w.add(409, s.left.Request(120, 125))
					if status := w.offer(s.right, backup, always(size)); status == http.StatusOK {
						t.Fatal("it cosigned the fork")
					}
				})
			})
		}
	}
}

func TestWitnessThatIsBehindCatchesUpWithoutTheLogsServer(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 100, "no-server")
		for _, size := range []uint64{90, 110, 120, 130} {
			testkit.NoError(t, AddPeers(w.dir, s.shown(t, fmt.Sprint("peer", size), s.left, size, "").asPeer()))
		}
		started := time.Now()
		// The log grows after every second request.
		requests := uint64(0)
		growing := func() uint64 {
			requests++
			return 140 + requests/2
		}
		if status := w.restart().offer(s.left, 100, growing); status != http.StatusOK || time.Since(started) > 0 {
			t.Fatalf("it answered %d after %v", status, time.Since(started))
		}
		w.add(200, s.left.Request(140+requests/2, 200))
	})
}

func TestWitnessThatIsBehindStillHoldsTheLogToItsOwnTree(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 110, "")
		testkit.NoError(t, AddPeers(w.dir, s.shown(t, "peer", s.right, 120, "").asPeer()))
		if status := w.restart().offer(s.right, 120, always(130)); status != http.StatusUnprocessableEntity {
			t.Fatalf("it answered %d", status)
		}
	})
}

func TestOwnLaterCosignatureStopsTheWitnessForGood(t *testing.T) {
	for name, show := range map[string]func(s split, w *node, signed string){
		"the log, before a request": func(s split, w *node, signed string) {
			s.publish("log", signed)
			w.add(500, s.right.Request(100, 130))
		},
		"the log, unasked": func(s split, w *node, signed string) {
			s.publish("log", signed)
			testkit.ErrorContains(w.t, w.runGossip(w.t.Context()), "old copy")
		},
		"the log, before an audit": func(s split, w *node, signed string) {
			s.publish("log", signed)
			w.get(500, checkpointPath)
		},
		"a peer": func(s split, w *node, signed string) {
			show := func(out http.ResponseWriter, _ *http.Request) { io.WriteString(out, signed) }
			testkit.NoError(w.t, AddPeers(w.dir, s.impersonate(w.t, "peer", show)))
			w.restart().add(500, s.left.Request(100, 130))
		},
		"a stranger": func(_ split, w *node, signed string) { w.submit(500, signed) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s split) {
				w := s.shown(t, "w", s.left, 100, "log")
				restoreOld := w.backUp()
				signed := s.left.Checkpoint(120).Note + w.add(200, s.left.Request(100, 120))
				newest := testkit.ReadFile(t, w.table.path)
				restoreOld()
				show(s, w, signed)
				w.add(500, s.left.Request(100, 130))

				w.halt()
				s.hosts.Remove("log")
				_, err := Open(w.dir, Options{})
				testkit.ErrorContains(t, err, `cosigned 120 entries of "log.example", which its state of 100`)
				_, err = ReadStatus(t.Context(), w.dir)
				testkit.ErrorContains(t, err, "old copy")

				testkit.NoError(t, os.WriteFile(w.table.path, newest, 0o600))
				w.open(w.dir)
				w.add(200, s.left.Request(120, 130))
			})
		})
	}
}

func TestOnlyATrueLaterCosignatureStopsTheWitness(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 90, "log")
		earlier := s.left.Checkpoint(95).Note + w.add(200, s.left.Request(90, 95))
		line := w.add(200, s.left.Request(95, 100))
		misplaced := s.left.Checkpoint(120).Note + line
		for _, signed := range []string{earlier, s.left.Checkpoint(100).Note + line, misplaced} {
			s.publish("log", signed)
			w.restart().get(200, checkpointPath)
		}
		if status := w.offer(s.left, 100, always(130)); status != http.StatusOK {
			t.Fatalf("it answered %d", status)
		}
	})
}

func TestWitnessesThatStartTogetherDoNotWaitForEachOther(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		var all []*node
		for i := range 4 {
			w := s.shown(t, fmt.Sprint("w", i), s.left, 100, "no-server")
			for _, other := range all {
				testkit.NoError(t, AddPeers(w.dir, other.asPeer()))
				testkit.NoError(t, AddPeers(other.dir, w.asPeer()))
			}
			all = append(all, w)
		}
		for _, w := range all {
			w.restart()
		}
		const delay = 10 * time.Millisecond // so that all are asking at once
		s.before = func(string, *http.Request) error {
			time.Sleep(delay)
			return nil
		}
		started := time.Now()
		var requests sync.WaitGroup
		for _, w := range all {
			requests.Go(func() {
				shown := w.call("GET", checkpointPath, "").Body.String()
				answer := w.call("POST", "/add-checkpoint", s.left.Request(100, 110))
				if !strings.Contains(shown, "— "+w.name) || answer.Code != http.StatusOK {
					t.Errorf("%s shows %s and answers %s", w.name, shown, answer.Body)
				}
			})
		}
		requests.Wait()
		if took := time.Since(started); took > 2*delay {
			t.Fatalf("they took %v", took)
		}
	})
}

func TestPeerThatStartsLaterIsStillHeard(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 100, "")
		peer := s.shown(t, "peer", s.left, 120, "")
		testkit.NoError(t, AddPeers(w.dir, peer.asPeer()))
		s.hosts.Remove("peer")
		w.restart().get(200, checkpointPath)
		peer.restart()
		if status := w.offer(s.right, 100, always(130)); status != http.StatusUnprocessableEntity {
			t.Fatalf("it answered %d", status)
		}
	})
}

func TestHungPeerDelaysOnlyTheFirstCosignature(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 100, "")
		hung := s.impersonate(t, "hung", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		testkit.NoError(t, AddPeers(w.dir, hung))
		started := time.Now()
		w.restart().add(409, s.left.Request(90, 110))
		w.add(200, s.left.Request(100, 110))
		w.add(200, s.left.Request(110, 120))
		if took := time.Since(started); took != roundTimeout {
			t.Fatalf("it took %v", took)
		}
	})
}

func TestPeerThatDiesAfterAForkIsReported(t *testing.T) {
	inBubble(t, func(t *testing.T, s split) {
		w := s.shown(t, "w", s.left, 130, "left")
		w.listensTo(s.node(t, "peer", at(s.left, "left")).asPeer())
		w.submit(409, s.right.Checkpoint(130).Note)
		rounds(3)
		contains(t, w.get(200, "/metrics"), `peer="peer"} 0`)
		s.hosts.Remove("peer")
		rounds(2)
		contains(t, w.get(200, "/"), "Down or faulty")
		contains(t, w.Status().Peers[0].Problem, "peer is away")
		gauge := fmt.Sprintf(`rlog_witness_peer_problem{key_id=%q,peer="peer"} 1`, w.Status().Peers[0].KeyID)
		contains(t, w.get(200, "/metrics"), gauge)
	})
}
