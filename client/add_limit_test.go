package client_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/web/httpclient"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func TestAddSplitsWhatAnIngressFindsTooLarge(t *testing.T) {
	t.Parallel()
	const limit = 4 << 10
	l := rig.NewLog(t, "log.example")
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(httpclient.ParseURL(l.URL)))
	ingress := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.ContentLength > limit {
			http.Error(out, "<html>too large</html>", http.StatusRequestEntityTooLarge)
			return
		}
		proxy.ServeHTTP(out, r)
	}))
	defer ingress.Close()
	remote := testkit.Must(client.New(ingress.URL, client.Options{Token: l.Member("acme")}))
	signer := testkit.Signer("acme")
	for _, keep := range []bool{false, true} {
		options := client.AddOptions{Keep: keep, Wait: rig.Timeout}
		report := testkit.Must(remote.Add(t.Context(), testkit.Items(testkit.Bookings(signer, "BK", 101)...), options))
		if report.Verdict != receipts.Holds || report.Added != 101 || len(report.Indexes) != 1 || report.Head == nil {
			t.Errorf("keep %v: got %+v", keep, report)
		}
	}
	items := testkit.Items(testkit.Sign(signer, strings.Repeat("x", limit), ""), testkit.Sign(signer, "small", ""))
	report := testkit.Must(remote.Add(t.Context(), items, client.AddOptions{Keep: true}))
	if report.Verdict != findings.CannotRun || report.Added != 1 || testkit.Codes(report.Findings) != "too-large" {
		t.Errorf("with a receipt that is too large on its own: got %+v", report)
	}
}
