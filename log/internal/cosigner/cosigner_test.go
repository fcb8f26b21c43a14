package cosigner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/storage"
	"rlog/witness"
)

const origin = "log.example"

// A fakeLog is a log in memory, with real witnesses on a network in memory. Each of its methods calls
// back into the Cosigner, so every test hangs if one is called with the mutex held.
type fakeLog struct {
	*Cosigner
	t         *testing.T
	tree      *memlog.Log
	hosts     testkit.Hosts
	witnesses []*fakeWitness
	stop      context.CancelCauseFunc
	stopped   context.Context
	size      atomic.Uint64
	opened    atomic.Int64

	mu         sync.Mutex
	budgets    []byte
	heads      []proofs.Head
	beforeHead func() error
	writeErr   error
}

type fakeWitness struct {
	proofs.Witness
	honest   http.Handler
	instead  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

func (w *fakeWitness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.requests.Add(1)
	if instead := w.instead.Load(); instead != nil && *instead != nil {
		(*instead)(out, r)
		return
	}
	w.honest.ServeHTTP(out, r)
}

func (w *fakeWitness) answer(handler http.HandlerFunc) { w.instead.Store(&handler) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func refuse(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusServiceUnavailable) }

func (l *fakeLog) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := l.hosts.RoundTrip(r)
	if r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return response, err
}

func (l *fakeLog) callBack() {
	if l.Cosigner != nil {
		l.Stalled()
	}
}

func (l *fakeLog) Size() uint64 {
	l.callBack()
	return l.size.Load()
}

func (l *fakeLog) Tree(_ context.Context, size uint64) (proofs.Tree, error) {
	l.callBack()
	return l.tree.Tree(size), nil
}

func (l *fakeLog) Consistency(_ context.Context, older, newer uint64) ([]proofs.Hash, error) {
	l.callBack()
	return l.tree.Proof(older, newer), nil
}

func (l *fakeLog) WriteCheckpoint(context.Context, proofs.Checkpoint) error {
	l.callBack()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writeErr
}

func (l *fakeLog) AddHead(head proofs.Head, _ *proofs.Policy) error {
	l.callBack()
	l.mu.Lock()
	before := l.beforeHead
	l.beforeHead = nil
	l.mu.Unlock()
	if before != nil {
		if err := before(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heads = append(l.heads, head)
	return nil
}

func (l *fakeLog) Sync(context.Context) error {
	l.callBack()
	return nil
}

func (l *fakeLog) OpenForWrites() {
	l.callBack()
	l.opened.Add(1)
}

func (l *fakeLog) Fail(err error) {
	l.callBack()
	if !errors.Is(err, storage.ErrUnavailable) {
		l.stop(err)
	}
}

func (l *fakeLog) Budgets() ([]byte, error) { return l.budgets, nil }

func (l *fakeLog) ChangeBudgets(_ context.Context, _ storage.Durability, change func([]byte) ([]byte, error)) error {
	l.callBack()
	text, err := change(l.budgets)
	l.budgets = text
	return err
}

// withLog runs a test on a clock that moves only when all wait. The log has 10 entries.
func withLog(t *testing.T, witnesses int, test func(*testing.T, *fakeLog)) {
	synctest.Test(t, func(t *testing.T) {
		l := &fakeLog{t: t, tree: memlog.New(origin)}
		l.size.Store(10)
		for i := range witnesses {
			l.addWitness(fmt.Sprint("w", i))
		}
		l.open(false)
		defer func() { l.Close() }()
		test(t, l)
	})
}

func (l *fakeLog) addWitness(name string) {
	dir := filepath.Join(l.t.TempDir(), name)
	vkey := testkit.Must(witness.Create(dir, name, witness.KeySpec{}))
	testkit.NoError(l.t, witness.AddLog(dir, l.tree.VKey, ""))
	engine := testkit.Must(witness.Open(dir, witness.Options{}))
	l.t.Cleanup(func() { testkit.NoError(l.t, engine.Close()) })
	address := &url.URL{Scheme: "http", Host: name}
	w := &fakeWitness{Witness: proofs.Witness{VKey: vkey, URL: address}, honest: engine.Handler()}
	l.hosts.Serve(name, w)
	l.witnesses = append(l.witnesses, w)
}

func (l *fakeLog) trustIn(witnesses []*fakeWitness) *proofs.Trust {
	var listed []proofs.Witness
	for _, w := range witnesses {
		listed = append(listed, w.Witness)
	}
	return &proofs.Trust{Policy: testkit.Must(proofs.DefaultPolicy(l.tree.VKey, listed))}
}

// open gives the log a new Cosigner, as a restart does.
func (l *fakeLog) open(restored bool) {
	if l.Cosigner != nil {
		l.Close()
	}
	l.opened.Store(0)
	l.stopped, l.stop = context.WithCancelCause(l.t.Context())
	l.Cosigner = testkit.Must(New(l.stopped, l, Config{
		Signer:    l.tree.Signer(),
		Verifier:  testkit.Must(l.tree.VKey.LogVerifier()),
		Signed:    l.tree.Checkpoint(l.size.Load()),
		Budgets:   l,
		Restored:  restored,
		Refresh:   time.Minute,
		Logger:    slog.New(slog.DiscardHandler),
		Transport: l,
	}))
	l.SetTrust(l.trustIn(l.witnesses), nil, false)
}

// grow adds an entry, and returns how long it took to be witnessed, or false if a minute was not enough.
func (l *fakeLog) grow() (time.Duration, bool) {
	size := l.size.Add(1)
	started := time.Now()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	l.AwaitHead(ctx, size-1)
	head := l.Head()
	return time.Since(started), head != nil && head.Size == size
}

func (l *fakeLog) mustGrowWithin(limit time.Duration) {
	l.t.Helper()
	if took, witnessed := l.grow(); !witnessed || took > limit {
		l.t.Fatalf("after %v, witnessed is %v", took, witnessed)
	}
}

func (l *fakeLog) beforeNextHead(do func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beforeHead = do
}

func TestNobodyIsAskedUntilItStarts(t *testing.T) {
	withLog(t, 1, func(t *testing.T, l *fakeLog) {
		l.size.Add(1)
		l.Notify()
		time.Sleep(time.Hour)
		testkit.NoError(t, l.SignTree(t.Context()))
		if l.witnesses[0].requests.Load() > 0 || l.Head() != nil || l.Signed().Tree != l.tree.Tree(11) {
			t.Fatal(l.Head(), l.Signed())
		}
	})
}

func TestHeadsOnlyEverImprove(t *testing.T) {
	withLog(t, 4, func(t *testing.T, l *fakeLog) {
		for range 3 {
			// The fourth cosignature arrives while the head of three is being stored.
			l.beforeNextHead(func() error {
				time.Sleep(time.Millisecond)
				return nil
			})
			l.mustGrowWithin(urgentGap + time.Millisecond)
			synctest.Wait()
		}
		var got []string
		for _, head := range l.heads {
			opened := testkit.Must(l.policy().OpenHead([]byte(head.Note)))
			got = append(got, fmt.Sprint(opened.Size, ":", len(opened.Cosignatures)))
		}
		if got := strings.Join(got, " "); got != "11:3 11:4 12:3 12:4 13:3 13:4" || l.opened.Load() != 1 {
			t.Fatalf("the heads are %s, and the log was opened %d times", got, l.opened.Load())
		}
	})
}

func TestIdleLogIsCosignedOnceEachRefresh(t *testing.T) {
	withLog(t, 1, func(t *testing.T, l *fakeLog) {
		l.Start()
		time.Sleep(10*time.Minute + time.Second)
		if got := l.witnesses[0].requests.Load(); got != 11 || time.Since(l.Head().ExistedBy) != time.Second {
			t.Fatalf("%d requests, and a head of %v", got, l.Head().ExistedBy)
		}
	})
}

func TestHungWitnessesStallOnlyAQuorumThatNeedsThem(t *testing.T) {
	withLog(t, 4, func(t *testing.T, l *fakeLog) {
		l.witnesses[3].answer(hang)
		for range 3 {
			l.mustGrowWithin(urgentGap)
		}
		l.witnesses[2].answer(hang)
		for second := range 30 {
			l.size.Add(1)
			l.Notify()
			time.Sleep(time.Second)
			if second > 5 && !l.Stalled() {
				t.Fatalf("it is not stalled after %d seconds", second)
			}
		}
		live := l.Witness(l.witnesses[0].VKey)
		hung := l.Witness(l.witnesses[2].VKey)
		if live.Problem() != "" || live.Behind > 0 || time.Since(live.CosignedAt) > 2*witnessTimeout {
			t.Fatalf("the live witness: %+v", live)
		}
		if hung.Problem() != "no answer within 5s" || hung.Size != 13 || hung.Behind < 29*time.Second {
			t.Fatalf("the hung witness: %+v", hung)
		}
		l.witnesses[2].answer(nil)
		l.mustGrowWithin(2 * (witnessTimeout + maxRetryPause))
		if l.Stalled() {
			t.Fatal("it is still stalled")
		}
	})
}

func TestGuard(t *testing.T) {
	claimMore := func(out http.ResponseWriter, _ *http.Request) { http.Error(out, "99", http.StatusConflict) }
	for name, c := range map[string]struct {
		answers                 []http.HandlerFunc
		restored, policyChanged bool
		opened                  int64
		stopped                 string
	}{
		"no witnesses":                  {opened: 1},
		"a quorum":                      {answers: []http.HandlerFunc{nil, nil, nil, hang}, opened: 1},
		"too few away for a head ahead": {answers: []http.HandlerFunc{nil, nil, refuse, refuse}, opened: 1},
		"the same, with a new policy":   {answers: []http.HandlerFunc{nil, nil, refuse, refuse}, policyChanged: true},
		"a quorum away":                 {answers: []http.HandlerFunc{nil, refuse, refuse, refuse}},
		"one bare claim":                {answers: []http.HandlerFunc{nil, claimMore}, opened: 1},
		"two bare claims":               {answers: []http.HandlerFunc{nil, nil, claimMore, claimMore}},
		"a quorum of claims":            {answers: []http.HandlerFunc{claimMore, claimMore}, stopped: "a quorum"},
		"a backup that all confirm":     {answers: []http.HandlerFunc{nil, nil}, restored: true, opened: 1},
		"a backup with one away":        {answers: []http.HandlerFunc{nil, nil, nil, refuse}, restored: true},
		"a backup with no witnesses":    {restored: true},
	} {
		t.Run(name, func(t *testing.T) {
			withLog(t, len(c.answers), func(t *testing.T, l *fakeLog) {
				l.open(c.restored)
				l.SetTrust(l.trustIn(l.witnesses), nil, c.policyChanged)
				for i, answer := range c.answers {
					l.witnesses[i].answer(answer)
				}
				started := time.Now()
				l.AwaitGuard(t.Context())
				if got := l.opened.Load(); got != c.opened || time.Since(started) > 0 {
					t.Fatalf("the log was opened %d times after %v", got, time.Since(started))
				}
				if c.stopped == "" {
					testkit.NoError(t, context.Cause(l.stopped))
					return
				}
				testkit.ErrorContains(t, context.Cause(l.stopped), c.stopped)
			})
		})
	}
}

func TestOwnSignatureOnAnotherTreeStopsTheLog(t *testing.T) {
	for size, want := range map[uint64]string{10: "but only 10 are here", 15: "other first 11 entries"} {
		withLog(t, 1, func(t *testing.T, l *fakeLog) {
			old := l.tree.Fork()
			l.mustGrowWithin(0)
			l.Close()
			l.tree = old
			l.size.Store(size)
			l.open(false)
			l.AwaitGuard(t.Context())
			testkit.ErrorContains(t, context.Cause(l.stopped), want)
			if l.opened.Load() > 0 {
				t.Fatal("it was opened for writes")
			}
		})
	}
}

func TestCheckpointThatIsNotStoredIsShownToNobody(t *testing.T) {
	withLog(t, 1, func(t *testing.T, l *fakeLog) {
		l.writeErr = errors.New("the disk is full")
		_, witnessed := l.grow()
		testkit.ErrorContains(t, context.Cause(l.stopped), "the disk is full")
		if witnessed || l.Signed().Size != 10 || l.witnesses[0].requests.Load() > 0 {
			t.Fatal(l.Signed())
		}
	})
}

func TestHeadThatIsNotStoredIsAskedForAgain(t *testing.T) {
	withLog(t, 1, func(t *testing.T, l *fakeLog) {
		l.beforeNextHead(func() error { return storage.ErrUnavailable })
		if took, witnessed := l.grow(); !witnessed || took != relaxedGap {
			t.Fatalf("after %v, witnessed is %v", took, witnessed)
		}
	})
}

func TestChangeOfPolicyDropsAHeadOnItsWay(t *testing.T) {
	withLog(t, 2, func(t *testing.T, l *fakeLog) {
		l.witnesses[1].answer(refuse)
		l.SetTrust(l.trustIn(l.witnesses[:1]), nil, false)
		l.beforeNextHead(func() error {
			l.SetTrust(l.trustIn(l.witnesses[1:]), nil, false)
			return nil
		})
		if _, witnessed := l.grow(); witnessed || l.witnesses[0].requests.Load() != 1 {
			t.Fatalf("the head is %v, after %d requests", l.Head(), l.witnesses[0].requests.Load())
		}
		l.witnesses[1].answer(nil)
		l.mustGrowWithin(stalledGap + maxRetryPause)
	})
}

func TestWitnessMayNameAFewSizes(t *testing.T) {
	withLog(t, 1, func(t *testing.T, l *fakeLog) {
		w := l.witnesses[0]
		w.answer(func(out http.ResponseWriter, _ *http.Request) {
			http.Error(out, fmt.Sprint(w.requests.Load()), http.StatusConflict)
		})
		l.AwaitRound(t.Context(), 10)
		if got := w.requests.Load(); got != 1+maxCorrections || !l.Stalled() {
			t.Fatalf("it was asked %d times", got)
		}
	})
}

func TestBudgetSpacesRequestsAndOutlastsARestart(t *testing.T) {
	withLog(t, 1, func(t *testing.T, l *fakeLog) {
		w := l.witnesses[0]
		testkit.NoError(t, l.SetBudget(t.Context(), w.VKey, 8640))
		for range burst {
			l.mustGrowWithin(urgentGap)
		}
		l.open(false)
		if status := l.Witness(w.VKey); status.PerDay != 8640 || !strings.Contains(status.Problem(), "in 10s") {
			t.Fatalf("%+v", status)
		}
		if took, witnessed := l.grow(); !witnessed || took < 9*time.Second {
			t.Fatalf("after %v, witnessed is %v", took, witnessed)
		}
		testkit.NoError(t, l.SetBudget(t.Context(), w.VKey, 0))
		l.mustGrowWithin(urgentGap)
	})
}

func TestRoundIsLeftToTheFrontEndThatSigned(t *testing.T) {
	withLog(t, 1, func(t *testing.T, l *fakeLog) {
		l.mustGrowWithin(0)
		synctest.Wait()
		w := l.witnesses[0]
		signed := l.tree.Checkpoint(12)
		testkit.NoError(t, l.Learn(storage.News{Checkpoint: []byte(signed.Note)}))
		l.size.Store(12)
		time.Sleep(takeOver / 2)
		remote := witnessclient.New(l.policy().Witnesses()[0], l)
		cosignature := testkit.Must(remote.Cosign(t.Context(), signed, 11, l.tree.Proof(11, 12)))
		head := &storage.StoredHead{Size: 12, ExistedBy: cosignature.Time, Note: []byte(signed.Note + cosignature.Line)}
		testkit.NoError(t, l.Learn(storage.News{Checkpoint: []byte(signed.Note), Head: head}))
		time.Sleep(2 * takeOver)
		if l.Head() != head || w.requests.Load() != 2 || l.Witness(w.VKey).Size != 12 {
			t.Fatalf("the head is %v, after %d requests", l.Head(), w.requests.Load())
		}

		// This time the other front end dies.
		testkit.NoError(t, l.Learn(storage.News{Checkpoint: []byte(l.tree.Checkpoint(13).Note)}))
		if took, witnessed := l.grow(); !witnessed || took != takeOver || w.requests.Load() != 3 {
			t.Fatalf("after %v and %d requests, witnessed is %v", took, w.requests.Load(), witnessed)
		}
	})
}

func TestCloseShowsTheWitnessesTheFinalTree(t *testing.T) {
	withLog(t, 4, func(t *testing.T, l *fakeLog) {
		l.mustGrowWithin(0)
		l.witnesses[3].answer(hang)
		l.size.Add(1)
		started := time.Now()
		l.Close()
		if took := time.Since(started); l.Head().Size != 12 || took != closeGrace {
			t.Fatalf("after %v, the head has %d entries", took, l.Head().Size)
		}
	})
}
