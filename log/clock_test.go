package log_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/ledger"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
)

// live starts the log, works it, checks the ledger and stops it again.
func (x *trial) live(t *testing.T) {
	t.Helper()
	testkit.NoError(t, x.start())
	defer func() { testkit.NoError(t, x.stop()) }()
	testkit.NoError(t,
		errors.Join(x.add(3, true), x.AddMember(t.Context()), x.RetireKey(t.Context()), x.CheckAll(t.Context())))
}

// In a bubble, the log and its witnesses find themselves in another year than their files.
func TestTheMachinesClockJumps(t *testing.T) {
	t.Parallel()
	x := newTrial(t, 2)
	testkit.NoError(t, x.stop())
	for _, year := range []int{2001, 2200} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)))
			x.live(t)
		})
		x.live(t)
	}
}

// setClock lets a witness work as ever, but date its cosignatures by a clock that is off by skew.
func (x *trial) setClock(w *rig.Witness, skew *atomic.Int64) {
	secret := strings.SplitN(strings.TrimSpace(string(testkit.ReadFile(x.t, filepath.Join(w.Dir, "witness.key")))), "+",
		5)[4]
	key := ed25519.NewKeyFromSeed(testkit.Must(base64.StdEncoding.DecodeString(secret))[1:])
	honest := w.Handler()
	keyID := binary.BigEndian.AppendUint32(nil, testkit.Must(w.VKey().WitnessVerifier()).KeyHash())
	x.hosts.Serve(w.VKey().Name(), http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		honest.ServeHTTP(answer, r)
		if answer.Code != http.StatusOK || r.Method != http.MethodPost {
			out.WriteHeader(answer.Code)
			io.WriteString(out, answer.Body.String())
			return
		}
		text, _, _ := strings.Cut(testkit.Must(w.Checkpoint(proofs.OriginHash("log.example"))), "\n\n")
		seconds := uint64(time.Now().Add(time.Duration(skew.Load())).Unix())
		signature := ed25519.Sign(key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", seconds, text))
		line := append(binary.BigEndian.AppendUint64(keyID[:4:4], seconds), signature...)
		fmt.Fprintf(out, "— %s %s\n", w.VKey().Name(), base64.StdEncoding.EncodeToString(line))
	}))
}

func TestWitnessesClocksJump(t *testing.T) {
	t.Parallel()
	const year = 365 * 24 * time.Hour
	x := newTrial(t, 3)
	var skews [2]atomic.Int64
	for i := range skews {
		x.setClock(x.witnesses[i], &skews[i])
	}
	stranger := testkit.Must(client.New("http://localhost", client.Options{Transport: &x.hosts}))
	trust := testkit.Must(stranger.Info(t.Context())).Trust()
	began := time.Now().Truncate(time.Second)
	for _, jump := range [][2]time.Duration{{0, 0}, {year, 0}, {0, 0}, {-year, 0}, {year, year}, {0, 0}, {-year, -year}, {0, 0}} {
		skews[0].Store(int64(jump[0]))
		skews[1].Store(int64(jump[1]))
		before := time.Now().Truncate(time.Second)
		testkit.NoError(t, errors.Join(x.add(2, true), x.CheckAll(t.Context())))
		first := testkit.Must(stranger.HeadCovering(t.Context(), trust, 0, 0))
		if first.ExistedBy.Before(began.Add(-time.Minute)) {
			t.Fatalf("with clocks off by %v, the first entry is dated back to %v", jump, first.ExistedBy)
		}
		// With both needed for a quorum, the later clock says "existed by" and the earlier "fresh as of".
		head := testkit.Must(stranger.Head(t.Context(), trust, ledger.Timeout))
		for _, dated := range []time.Time{head.ExistedBy.Add(-max(jump[0], jump[1])), head.FreshAsOf.Add(-min(jump[0], jump[1]))} {
			if dated.Before(before) || dated.After(time.Now()) {
				t.Fatalf("with clocks off by %v, a head existed by %v and is fresh as of %v", jump, head.ExistedBy,
					head.FreshAsOf)
			}
		}
	}
}
