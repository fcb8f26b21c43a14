package audit_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rlog/audit"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/longlife"
	"rlog/proofs"
)

// A headCounter counts the heads that a log sends.
type headCounter struct{ singly, pages atomic.Int64 }

func (c *headCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasPrefix(r.URL.Path, "/v1/heads/") {
		c.singly.Add(1)
	} else if r.URL.Path == "/v1/heads" {
		c.pages.Add(1)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestFewOfManyHeadsGiveTheVerdictOfThemAll(t *testing.T) {
	s := newScene(t)
	const count, first = 1500, 7
	start := time.Now().Add(-(count + 20) * time.Minute).Truncate(time.Second)
	witnessed := func(index int) time.Time { return start.Add(time.Duration(index+1) * time.Minute) }
	// Each of these is a second to one side of a limit.
	offsets := map[int]time.Duration{
		300: -24 * time.Hour, 301: -24*time.Hour - time.Second, 900: 5 * time.Minute, 903: 5*time.Minute + time.Second,
	}
	var chain [][]byte
	for index := first; index < first+count; index++ {
		claimed := witnessed(index).Add(offsets[index]).UTC().Format(time.RFC3339)
		chain = append(chain, testkit.Sign(s.acme, "BK", fmt.Sprintf(`,"timestamp":%q`, claimed)))
	}
	past := longlife.Past{LogDir: s.Dir, At: func(size uint64) time.Time { return witnessed(int(size) - 1) }}
	past.Tree = s.Add(chain...).Head.Tree
	for _, w := range s.witnesses {
		past.WitnessDirs = append(past.WitnessDirs, w.Dir)
	}
	testkit.NoError(t, s.Stop())
	testkit.NoError(t, past.Write(t.Context()))
	testkit.NoError(t, s.Start())

	const faults = "fails; witnessed-late f1:295 301; future-dated f1:897 903"
	var heads headCounter
	whole := audit.Options{Scope: s.scope(testkit.Lines(chain...)), State: t.TempDir()}
	whole.Logs = []*client.Log{testkit.Must(client.New(s.URL, client.Options{Token: s.token, Transport: &heads}))}
	if late := s.expect(faults, whole).Findings[0]; !late.Witnessed.Equal(witnessed(301)) {
		t.Errorf("the late receipt is said to be witnessed at %s", late.Witnessed)
	}
	if heads.singly.Load() > count/5 || heads.pages.Load() > 10 {
		t.Errorf("%d heads and %d pages of them were fetched", heads.singly.Load(), heads.pages.Load())
	}
	s.expect(faults, s.withState(whole.State))

	for _, state := range []string{"", whole.State} {
		period := audit.Options{Scope: s.scope(testkit.Lines(chain...)), State: state}
		period.From = witnessed(302)
		period.To = witnessed(902).Add(-time.Second)
		if log := s.expect("holds", period).Logs[0]; log.First != 302 || log.End != 903 {
			t.Errorf("the period has the entries from %d up to %d", log.First, log.End)
		}
	}

	// An outline that is missing or false costs time, and clears nobody of being late.
	for _, outline := range []string{"", `{"sizes":[1,1506],"times":[1,1]}`} {
		lied := audit.Options{Scope: s.scope(testkit.Lines(chain...))}
		s.lie(&lied.Scope, "^/v1/times", func([]byte) []byte { return []byte(outline) })
		s.expect(faults, lied)
	}
	forked := audit.Options{Scope: s.scope(testkit.Lines(chain...))}
	wrong := s.forge(proofs.Tree{Size: 700})
	s.lie(&forked.Scope, `^/v1/heads/`, func([]byte) []byte { return wrong })
	report := testkit.Must(audit.Run(t.Context(), forked))
	if got := summary(report.Outcome); !strings.HasPrefix(got, "fails; log-forked") {
		t.Errorf("with a head of another history, the audit gives %.200s", got)
	}
}
