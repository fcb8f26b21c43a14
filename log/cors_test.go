package log_test

import (
	"net/http"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
)

func TestOnlyPublicAnswersAreSharedWithOtherOrigins(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	token := l.Member("acme")
	l.Add(testkit.Bookings(testkit.Signer("acme"), "BK", 1)...)
	for route, want := range map[string]string{
		"/checkpoint": "*", "/v1/log": "*", "/v1/heads": "*", "/v1/status": "*", "/v1/consistency?from=1&to=1": "*",
		"/v1/proofs/not-a-hash": "*", "/tile/0/000.p/1": "*", "POST /v1/proofs": "*",
		"POST /v1/receipts": "", "POST /v1/join": "", "/v1/join": "",
		"/v1/keys": "", "/v1/receipts": "", "/v1/records": "", "/tile/entries/000.p/1": "",
	} {
		method, path, _ := strings.Cut(route, "/")
		request := testkit.Must(http.NewRequestWithContext(t.Context(), strings.TrimSpace(method), l.URL+"/"+path, nil))
		request.Header.Set("Origin", "https://shop.example")
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		testkit.NoError(t, err)
		testkit.NoError(t, response.Body.Close())
		if got := response.Header.Get("Access-Control-Allow-Origin"); got != want {
			t.Errorf("%s answers %d, and allows the origin %q", route, response.StatusCode, got)
		}
	}
	preflight := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodOptions, l.URL+"/v1/keys", nil))
	response, err := http.DefaultClient.Do(preflight)
	testkit.NoError(t, err)
	testkit.NoError(t, response.Body.Close())
	if response.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("a page that asks whether it may send a token gets %d", response.StatusCode)
	}
}
