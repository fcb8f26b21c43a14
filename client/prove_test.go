package client_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts/findings"
)

func newWitnessedLog(t *testing.T) *rig.Log {
	return rig.NewLog(t, "log.example", rig.NewWitnesses(t, 1)...)
}

// withProofs returns a client of the log that gets each proof as change leaves it.
func withProofs(t *testing.T, l *rig.Log, token string, change func(*proofs.Inclusion)) *client.Log {
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(l.URL)))
	proxy.ModifyResponse = func(reply *http.Response) error {
		if !strings.HasPrefix(reply.Request.URL.Path, "/v1/proofs/") {
			return nil
		}
		defer reply.Body.Close()
		var proof proofs.Inclusion
		if err := proof.UnmarshalText(testkit.Must(io.ReadAll(reply.Body))); err != nil {
			return err
		}
		change(&proof)
		reply.Header.Del("Content-Length")
		reply.Body = io.NopCloser(strings.NewReader(string(testkit.Must(proof.MarshalText()))))
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return testkit.Must(client.New(server.URL, client.Options{Token: token, RetryTimeout: -1}))
}

func TestProveBelievesNoProofUntilItVerifies(t *testing.T) {
	t.Parallel()
	l := newWitnessedLog(t)
	token := l.Member("acme")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 5)
	l.Add(chain...)
	dropCosignature := func(proof *proofs.Inclusion) {
		logSigned, _, _ := strings.Cut(string(proof.Checkpoint), "— w1.example")
		proof.Checkpoint = []byte(logSigned)
	}
	for name, c := range map[string]struct {
		change func(*proofs.Inclusion)
		want   findings.Code
	}{
		"honest":         {func(*proofs.Inclusion) {}, ""},
		"another index":  {func(p *proofs.Inclusion) { p.Index-- }, proofs.CodeNotIncluded},
		"another hash":   {func(p *proofs.Inclusion) { p.Path[0][0]++ }, proofs.CodeNotIncluded},
		"a short path":   {func(p *proofs.Inclusion) { p.Path = p.Path[1:] }, proofs.CodeNotIncluded},
		"no cosignature": {dropCosignature, proofs.CodeNotWitnessed},
	} {
		options := client.ProveOptions{Items: testkit.Items(chain[2]), Trust: l.Trust(), Wait: rig.Timeout}
		report := testkit.Must(withProofs(t, l, token, c.change).Prove(t.Context(), options))
		honest := c.want == ""
		if testkit.Codes(report.Findings) != string(c.want) || (len(report.Proofs) == 1) != honest {
			t.Errorf("%s: got %d proofs and %v, want %q", name, len(report.Proofs), report.Findings, c.want)
		}
	}
}

func TestProveSaysWhyItCannotChoose(t *testing.T) {
	t.Parallel()
	l := newWitnessedLog(t)
	for _, member := range []string{"acme", "contoso"} {
		l.Member(member)
		l.Keep(testkit.Sign(testkit.Signer(member), "BK", ""))
	}
	for want, where := range map[error]api.Where{
		client.ErrNoConditions:   nil,
		client.ErrSeveralMembers: {{Field: "booking_id", Value: "BK"}},
	} {
		_, err := l.Owner.Prove(t.Context(), client.ProveOptions{Where: where})
		if !errors.Is(err, want) || strings.Contains(err.Error(), "--") {
			t.Errorf("got %v, want %v and no flag", err, want)
		}
	}
}
