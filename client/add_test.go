package client_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync/atomic"
	"testing"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/web/httpclient"
	"rlog/receipts"
)

// before puts a server in front of the log, which answers POSTs itself when answer returns true.
func before(t *testing.T, l *rig.Log, token string, answer func(http.ResponseWriter) bool) *client.Log {
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(httpclient.ParseURL(l.URL)))
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !answer(out) {
			proxy.ServeHTTP(out, r)
		}
	}))
	t.Cleanup(server.Close)
	return testkit.Must(client.New(server.URL, client.Options{Token: token}))
}

func TestAddBelievesNoIndexUntilItIsInAHead(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitnesses(t, 1)...)
	token := l.Member("acme")
	receipt := testkit.Sign(testkit.Signer("acme"), "BK", "")
	for reply, want := range map[string]string{
		`{"results":[{"index":1}]}`:    "fails not-included",
		`{"results":[{"index":99}]}`:   "fails not-logged",
		`{"results":[{},{"index":1}]}`: "cannot-run ",
		`{"results":[{}]}`:             "cannot-run ",
		`{"results":[]}`:               "cannot-run ",
		`{"results":[{"index":18446744073709551615,"error":{"code":""}}]}`: "cannot-run ",
	} {
		liar := before(t, l, token, func(out http.ResponseWriter) bool { io.WriteString(out, reply); return true })
		report, _ := liar.Add(t.Context(), testkit.Items(receipt), client.AddOptions{Wait: rig.Timeout})
		if got := fmt.Sprint(report.Verdict, " ", testkit.Codes(report.Findings)); got != want || report.Head != nil {
			t.Errorf("%s: got %q, want %q", reply, got, want)
		}
	}
}

func TestAddTriesAgainWhileTheLogIsBusy(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	var tries atomic.Int32
	busy := before(t, l, l.Member("acme"), func(out http.ResponseWriter) bool {
		switch tries.Add(1) {
		case 1:
			out.WriteHeader(http.StatusTooManyRequests)
		case 2:
			out.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			rig.Down(out, nil)
		default:
			return false
		}
		return true
	})
	report := testkit.Must(busy.Add(t.Context(), testkit.Items(testkit.Sign(testkit.Signer("acme"), "BK", "")),
		client.AddOptions{Wait: rig.Timeout}))
	if report.Verdict != receipts.Holds || report.Added != 1 || tries.Load() != 4 {
		t.Errorf("got %+v after %d tries", report, tries.Load())
	}
}

func TestATokenNeverFollowsARedirect(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter,
		*http.Request) {
		t.Error("the redirect was followed")
	}))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	_, err := testkit.Must(client.New(server.URL, client.Options{Token: "rlog_SECRET"})).Keys(t.Context())
	testkit.ErrorContains(t, err, "307")
}
