package console_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/samples"
	"rlog/internal/web/prooflink"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/recorder"
)

// made records a call, and returns the path of its page.
func (s *scene) made(tool, args string, outcome recorder.Outcome, result string) string {
	call := s.recorder.Start(recorder.Request{Tool: tool, Args: []byte(args)})
	testkit.NoError(s.t, call.Record(outcome, []byte(result)).Wait())
	return "/calls/" + call.ID()
}

func TestTheOwnerSearchesFiltersAndPagesThroughCalls(t *testing.T) {
	t.Parallel()
	s := newScene(t, nil)
	s.owner.get("/").is(http.StatusOK, "No calls yet")
	var stored recorder.Stored
	for n := range 60 {
		request := recorder.Request{Tool: "search", Args: fmt.Appendf(nil, `{"to":"city %d;"}`, n)}
		at := time.Now().Add(time.Duration(n-60)*time.Hour + time.Minute)
		stored = s.recorder.Report(recorder.Finished{Request: request, Outcome: recorder.OutcomeOK, At: at})
	}
	testkit.NoError(t, stored.Wait())
	cutOff := s.made("<b>pay</b>", `{"note":"<script>x\u202e","long":"`+strings.Repeat("a", 30_000)+`"}`, "unknown",
		"null")
	s.hold(`{"amount":500}`)

	first := s.owner.get("/").
		is(http.StatusOK, "62 calls, of which 0", `class="chart"`, "city 59;", "!city 11;", "!<b>",
			`Held for approval</a><strong>1<`, `Outcome unknown</a><strong>1<`, "Receipts in no log")
	s.owner.get(first.last(`rel="next" href="([^"]+)`)).
		is(http.StatusOK, "city 11;", "city 0;", "!city 12;", "!Older calls")
	s.owner.get("/?period=day&tool=search").is(http.StatusOK, "city 36;", "!city 35;", `!href="`+cutOff)
	s.owner.get("/?outcome=unknown").is(http.StatusOK, cutOff, "!city")
	s.owner.get("/?q=CITY+7%3B").is(http.StatusOK, "city 7;", "!city 8;")
	s.owner.get("/?q=%22%3E%3Cb%3E").is(http.StatusOK, "No call matches", "!<b>")
	s.owner.get("/?after=x").is(http.StatusBadRequest)
	s.owner.get(cutOff).is(http.StatusOK, "may or may not", "&lt;script&gt;", "U&#43;202E", "too long to show",
		"by an unconfirmed key", "started without a log")

	chain := filepath.Join(s.dir, recorder.ChainFile)
	edited := samples.Edit(testkit.ReadFile(t, chain), `"outcome":"unknown"`, `"outcome":"not_run"`)
	testkit.NoError(t, os.WriteFile(chain, edited, 0o600))
	s.owner.get(cutOff).is(http.StatusOK, "</svg>No<", "!by an unconfirmed key")
}

func TestABookingsProofOpensJustWhatIsTicked(t *testing.T) {
	t.Parallel()
	s := newLoggedScene(t)
	s.options.ProofPage = "https://shop.example/verify"
	s.restart()
	options := recorder.Options{
		Dir: s.dir, Log: s.options.Log, Clear: []string{"booking_id", "booking_id=book:result.id"},
	}
	s.recorder = recorded.Open(t, options)
	booked := s.made("book", `{"to":"Lisbon","passport":"X-777"}`, "ok", `{"id":"BK/1"}`)
	s.made("book", `{"to":"Oslo"}`, "ok", `{"id":"BK-2"}`)
	s.made("seat", `{"booking_id":"BK/1","to":"window"}`, "error", `"taken"`)
	s.waitUntilSent()
	rig.Eventually(t, "the call is witnessed", func() bool {
		return strings.Contains(s.owner.get(booked).Body.String(), "By w.example")
	})
	s.owner.get(booked).is(http.StatusOK, "lists for contoso", "The log has proved", "X-777")

	path := s.owner.get("/?q=BK/1").is(http.StatusOK, "Answering").last(`<a href="([^"]+)">Open it`)
	page := s.owner.get(path).is(http.StatusOK, "2 calls, in order", "Lisbon", "window", "!Oslo")
	form := url.Values{"field": {"booking_id"}, "value": {"BK/1"}}
	form.Add("open", page.last(`value="(`+filepath.Base(booked)+`/tool_args.to)"`))
	preview := s.owner.post("/bookings/preview", form).
		is(http.StatusOK, `data-verdict="holds"`, "Lisbon", "!X-777", "!window", "!Oslo")
	saved := testkit.Must(base64.StdEncoding.DecodeString(preview.last(`;base64,([^"]+)`)))
	linked := testkit.Must(prooflink.Open(preview.last(`href="(https://shop.example/verify#[^"]+)`)))
	for _, file := range [][]byte{saved, linked} {
		trust := s.log.Trust()
		verifier := proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring())}
		report := verifier.Verify(proofs.BytesSource("", file))
		text := string(file)
		if report.Verdict != receipts.Holds || report.Receipts != 4 || !strings.Contains(text, "Lisbon") ||
			strings.Contains(text, "X-777") || strings.Contains(text, "window") {
			t.Errorf("%v: %s", report.Findings, file)
		}
	}
	s.owner.get("/bookings?field=booking_id&value=BK-9").is(http.StatusNotFound)

	options.Log = nil
	s.recorder = recorded.Open(t, options)
	unsent := s.made("pay", `{"booking_id":"BK/1"}`, "ok", `1`)
	s.owner.get(unsent).is(http.StatusOK, "The log lacks 2 of its 2 receipts")
	s.owner.post("/bookings/preview", form).is(http.StatusConflict, "no proof yet")
}

func TestALogThatIsDownAndWhatWaitsForItArePlain(t *testing.T) {
	t.Parallel()
	s := newLoggedScene(t)
	s.cutOff.Store(true)
	s.options.Log = testkit.Must(recorder.LogAt(s.log.URL, ""))
	s.restart()
	s.owner.get("/").is(http.StatusOK, "Answering", `to be sent</span><strong>0<`)

	testkit.NoError(t, s.log.Stop())
	call := s.made("pay", `{}`, "ok", `1`)
	s.ahead = time.Minute
	s.owner.get("/").is(http.StatusOK, "The log is not answering", `id="glance-unsent" class="unproven"`, "<strong>2<")
	s.owner.get(call).is(http.StatusOK, "The log could not be asked")
}
