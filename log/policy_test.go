package log_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/witness"
)

// A policyRig is a log with a member, and witnesses that know it.
type policyRig struct {
	*rig.Log
	t         *testing.T
	witnesses []*rig.Witness
	signer    *receipts.Signer
}

// newPolicyRig adds the first few of count witnesses to the log.
func newPolicyRig(t *testing.T, count, added int) *policyRig {
	t.Parallel()
	witnesses := rig.NewWitnesses(t, count)
	p := &policyRig{rig.NewLog(t, "log.example", witnesses[:added]...), t, witnesses, testkit.Signer("contoso")}
	for _, w := range witnesses[added:] {
		testkit.NoError(t, witness.AddLog(w.Dir, p.VKey, ""))
	}
	p.Member("contoso")
	return p
}

// lines lists witnesses by their numbers, as w1, w2 and so on.
func (p *policyRig) lines(numbers ...int) (text string) {
	for _, n := range numbers {
		text += fmt.Sprintf("witness w%d %s %s\n", n, p.witnesses[n-1].VKey(), p.witnesses[n-1].URL)
	}
	return text
}

func (p *policyRig) set(text string) error {
	policy, err := proofs.ParsePolicy([]byte(text))
	if err == nil {
		_, err = p.Owner.SetPolicy(p.t.Context(), api.NewPolicy{Policy: policy})
	}
	return err
}

// book logs a receipt, and returns the head that witnessed it.
func (p *policyRig) book() *proofs.Head {
	p.t.Helper()
	return p.Add(testkit.Sign(p.signer, "BK", "")).Head
}

// expectNoQuorum logs a receipt, and checks that it is not witnessed for the given cause.
func (p *policyRig) expectNoQuorum(cause string) {
	p.t.Helper()
	report := testkit.Must(p.Owner.Add(p.t.Context(), testkit.Items(testkit.Sign(p.signer, "BK", "")),
		client.AddOptions{}))
	rig.Eventually(p.t, "the log says: "+cause, func() bool {
		head, err := p.Owner.HeadCovering(p.t.Context(), p.Trust(), report.Indexes[0].First, 100*time.Millisecond)
		if !api.HasCode(err, proofs.CodeNotWitnessed) {
			p.t.Fatalf("the log gave %v, %v", head, err)
		}
		return strings.Contains(err.Error(), cause)
	})
}

func (p *policyRig) statusOf(number int) api.WitnessStatus {
	return testkit.Must(p.Owner.Witnesses(p.t.Context())).Witnesses[number-1]
}

func TestNestedGroupsAndOptionalWitnesses(t *testing.T) {
	p := newPolicyRig(t, 5, 0)
	testkit.NoError(t, p.set(p.lines(1, 2, 3, 4,
		5)+"group ours any w1 w2\ngroup theirs any w3 w4\ngroup both all ours theirs\nquorum both"))
	p.witnesses[0].Answer(rig.Down)
	p.witnesses[2].Answer(rig.Down)
	size := p.book().Size
	rig.Eventually(t, "the optional witness has cosigned too", func() bool {
		head := testkit.Must(p.Owner.Head(t.Context(), p.Trust(), 0))
		return head.Size == size && len(head.Cosignatures) == 3
	})
	if !p.statusOf(5).Optional || p.statusOf(4).Optional {
		t.Fatal("w5 alone should be optional")
	}

	// Three witnesses answer, but none of the second group.
	p.witnesses[0].Answer(nil)
	p.witnesses[3].Answer(rig.Down)
	p.expectNoQuorum("w4.example")
	p.witnesses[2].Answer(nil)
	p.witnesses[4].Answer(rig.Down)
	p.book()
}

func TestOptionalWitnessIsTriedOutAndPromoted(t *testing.T) {
	p := newPolicyRig(t, 2, 1)
	terms := api.NewWitness{VKey: p.witnesses[1].VKey(), URL: p.witnesses[1].URL, Optional: true}
	p.witnesses[1].Answer(rig.Down)
	testkit.Must(p.Owner.AddWitness(t.Context(), terms))
	p.book()
	_, err := p.Owner.RemoveWitness(t.Context(), "w1.example")
	testkit.ErrorContains(t, err, "add its successor first")
	p.witnesses[1].Answer(nil)
	changed := testkit.Must(p.Owner.AddWitness(t.Context(), api.NewWitness{VKey: terms.VKey, URL: terms.URL}))
	if !strings.Contains(changed.Policy.Describe(), "2 of 2") {
		t.Fatal(changed.Policy)
	}
}

func TestPoliciesThatTheLogRefuses(t *testing.T) {
	p := newPolicyRig(t, 2, 1)
	before := p.Trust().Policy.String()
	w1 := p.witnesses[0]
	w2 := p.witnesses[1]
	raw := testkit.Must(base64.StdEncoding.DecodeString(strings.SplitN(string(w1.VKey()), "+", 3)[2]))
	alias := testkit.Must(fnote.VKeyToCosignatureV1(testkit.Must(note.NewEd25519VerifierKey("alias.example", raw[1:]))))
	for policy, cause := range map[string]string{
		p.lines(1, 1) + "quorum w1": "duplicate name",
		p.lines(1) + "witness again " + alias +
			" http://x\nquorum w1": "duplicate witness public key",
		p.lines(1, 2) + "group g 2 w1 w1\nquorum g":                                      "more than once",
		p.lines(1) + fmt.Sprintf("witness b %s %s/\nquorum b", w2.VKey(), w1.URL):        "one URL",
		fmt.Sprintf("witness b %s\nquorum b", w2.VKey()):                                 "no URL",
		fmt.Sprintf("witness b %s file:///x\nquorum b", w2.VKey()):                       "not an http",
		p.lines(1) + "quorum none":                                                       "nothing would then stop a fork",
		fmt.Sprintf("log %s\n%squorum w1", memlog.New("other.example").VKey, p.lines(1)): "for other logs",
	} {
		testkit.ErrorContains(t, p.set(policy), cause)
	}
	for vkey, cause := range map[proofs.VKey]string{w1.VKey(): "already", proofs.VKey(alias): "duplicate witness public key"} {
		_, err := p.Owner.AddWitness(t.Context(), api.NewWitness{VKey: vkey, URL: w2.URL})
		testkit.ErrorContains(t, err, cause)
	}
	_, err := p.Client(p.Token(api.NewMember{Name: "fabrikam"})).SetPolicy(t.Context(), api.NewPolicy{Default: true})
	if !api.HasCode(err, api.CodeForbidden) {
		t.Fatalf("a member set the policy: %v", err)
	}
	if after := p.Trust().Policy.String(); after != before {
		t.Fatalf("the policy became %s", after)
	}
}

func TestCustomPolicyIsNotReplacedInPassing(t *testing.T) {
	p := newPolicyRig(t, 3, 0)
	testkit.NoError(t, p.set(p.lines(1, 2)+"group g any w1 w2\nquorum g"))
	p.Restart()
	third := api.NewWitness{VKey: p.witnesses[2].VKey(), URL: p.witnesses[2].URL}
	_, err := p.Owner.AddWitness(t.Context(), third)
	testkit.ErrorContains(t, err, "set from a file")
	_, err = p.Owner.RemoveWitness(t.Context(), "w1.example")
	testkit.ErrorContains(t, err, "set from a file")
	testkit.Must(p.Owner.SetPolicy(t.Context(), api.NewPolicy{Default: true}))
	changed := testkit.Must(p.Owner.AddWitness(t.Context(), third))
	if !strings.Contains(changed.Policy.Describe(), "3 of 3") {
		t.Fatal(changed.Policy)
	}
}

func TestAllWitnessesAreReplacedWithoutAGap(t *testing.T) {
	p := newPolicyRig(t, 4, 2)
	old := p.book()
	oldTrust := p.Trust()

	var stop atomic.Bool
	var served atomic.Int64
	var users sync.WaitGroup
	users.Go(func() {
		for signer := testkit.Signer("contoso"); !stop.Load(); served.Add(1) {
			report, err := p.Owner.Add(t.Context(), testkit.Items(testkit.Sign(signer, "meanwhile", "")),
				client.AddOptions{})
			if err == nil {
				_, err = p.Owner.Head(t.Context(),
					&proofs.Trust{Policy: testkit.Must(proofs.DefaultPolicy(p.VKey, nil))}, 0)
			}
			if err != nil || report.Added != 1 {
				t.Errorf("a gap in service: %v %v", report, err)
				return
			}
		}
	})
	rig.Eventually(t, "the log is in use", func() bool { return served.Load() > 2 })
	testkit.NoError(t, p.set(p.lines(3, 4)+"group g all w3 w4\nquorum g"))
	p.witnesses[0].Answer(rig.Down)
	p.witnesses[1].Answer(rig.Down)
	head := p.book()
	stop.Store(true)
	users.Wait()
	if head.PastPolicy || head.Cosignatures[0].Witness != "w3.example" {
		t.Fatalf("the new head is %v", head)
	}

	p.Restart()
	again := testkit.Must(p.Owner.HeadCovering(t.Context(), oldTrust, old.Size-1, 0))
	if again.ExistedBy.After(old.ExistedBy) {
		t.Fatalf("the old receipt now dates from %v, not %v", again.ExistedBy, old.ExistedBy)
	}
	past := testkit.Must(p.Trust().OpenAnyHead([]byte(old.Note)))
	if !past.Dates(old.Size-1) || past.ExistedBy != old.ExistedBy {
		t.Fatalf("the old head is now %+v", past)
	}
	if first := testkit.Must(p.Owner.HeadCovering(t.Context(), p.Trust(), old.Size-1, 0)); first.PastPolicy {
		t.Fatalf("the head that shows the old receipt is %+v", first)
	}
}

func TestBadWitnessesDoNotStallAQuorum(t *testing.T) {
	for name, misbehave := range map[string]http.HandlerFunc{
		"dead": rig.Down,
		"slow": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
		"endless": func(out http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = out.Write(make([]byte, 32<<10))
			}
		},
		"forged cosignature": func(out http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(out, "— w1.example", base64.StdEncoding.EncodeToString(make([]byte, 76)))
		},
		"claims a larger tree": func(out http.ResponseWriter,
			_ *http.Request) {
			http.Error(out, "999999", http.StatusConflict)
		},
		"never the right size": func(out http.ResponseWriter,
			_ *http.Request) {
			http.Error(out, "1", http.StatusConflict)
		},
		"claims a fork": func(out http.ResponseWriter,
			_ *http.Request) {
			out.WriteHeader(http.StatusUnprocessableEntity)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPolicyRig(t, 4, 4)
			p.witnesses[0].Answer(misbehave)
			// Waiting out the bad witness each time would take longer than the rig does.
			ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
			defer cancel()
			for range 6 {
				head := p.book()
				if len(head.Cosignatures) != 3 || head.Cosignatures[0].Witness != "w2.example" || ctx.Err() != nil {
					t.Fatalf("the head has %v: %v", head.Cosignatures, ctx.Err())
				}
			}
			p.Restart()
			p.book()
		})
	}
}

func TestRepeatedCosignatureCountsOnce(t *testing.T) {
	p := newPolicyRig(t, 2, 2)
	// The second witness's address leads to the first, whose line comes twice.
	honest := p.witnesses[0].Handler()
	twice := func(out http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		honest.ServeHTTP(answer, r)
		out.WriteHeader(answer.Code)
		if answer.Code == http.StatusOK {
			_, _ = out.Write(answer.Body.Bytes())
		}
		_, _ = out.Write(answer.Body.Bytes())
	}
	head := p.book()
	p.witnesses[0].Answer(twice)
	p.witnesses[1].Answer(twice)
	p.expectNoQuorum("w2.example: its answer holds no valid cosignature")

	lines := strings.SplitAfter(head.Note, "\n")
	doubled := strings.Join(lines[:len(lines)-2], "") + lines[len(lines)-3]
	_, err := p.Trust().Policy.OpenHead([]byte(doubled))
	testkit.ErrorContains(t, err, "has 1 of the trusted")
}

// countRequests counts what a witness is asked to cosign.
func countRequests(w *rig.Witness) *atomic.Int64 {
	var count atomic.Int64
	honest := w.Handler()
	w.Answer(func(out http.ResponseWriter, r *http.Request) {
		count.Add(1)
		honest.ServeHTTP(out, r)
	})
	return &count
}

func TestBudgetHoldsAcrossRestarts(t *testing.T) {
	p := newPolicyRig(t, 4, 4)
	size := p.book().Size
	rig.Eventually(t, "w1 has caught up",
		func() bool { cosigned := p.statusOf(1).Cosigned; return cosigned != nil && *cosigned == size })
	requests := countRequests(p.witnesses[0])
	testkit.Must(p.Owner.SetBudget(t.Context(), api.Budget{Witness: "w1.example", PerDay: 24}))
	rig.Eventually(t,
		"the budget is spent", func() bool { p.book(); return strings.Contains(p.statusOf(1).Problem, "budget") })
	for range 3 {
		p.book()
		p.Restart()
	}
	if got := requests.Load(); got != 4 || p.statusOf(1).PerDay != 24 {
		t.Fatalf("w1 got %d requests, want its burst of 4: %v", got, p.statusOf(1))
	}

	p.book()
	p.witnesses[1].Answer(rig.Down)
	p.expectNoQuorum("w1.example: its budget allows the next request in")
	testkit.Must(p.Owner.SetBudget(t.Context(), api.Budget{Witness: "w1.example"}))
	p.book()
}

func TestWitnessesWithDifferentBudgetsStillMeet(t *testing.T) {
	p := newPolicyRig(t, 2, 2)
	started := time.Now()
	requests := countRequests(p.witnesses[0])
	const perSecond = 10
	for i, perDay := range []uint64{perSecond * 86400, 17 * 86400} {
		testkit.Must(p.Owner.SetBudget(t.Context(), api.Budget{Witness: string(p.witnesses[i].VKey()), PerDay: perDay}))
	}
	for range 12 {
		p.book()
	}
	// The margin is the burst, and what was asked before the budget was set.
	got := requests.Load()
	allowed := 7 + int64(time.Since(started).Seconds()*perSecond)
	if got > allowed {
		t.Fatalf("w1 got %d requests, and its budget allows %d", got, allowed)
	}
}
