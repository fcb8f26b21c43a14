package log_test

import (
	"net/http"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
)

func TestOnlyPublicAnswersAreSharedWithOtherOrigins(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	token := l.Member("acme")
	l.Add(testkit.Bookings(testkit.Signer("acme"), "BK", 1)...)
	for path, want := range map[string]string{
		"/checkpoint": "*", "/v1/log": "*", "/v1/heads": "*", "/v1/status": "*", "/v1/consistency?from=1&to=1": "*",
		"/v1/proofs/not-a-hash": "*", "/tile/0/000.p/1": "*",
		"/v1/keys": "", "/v1/receipts": "", "/v1/records": "", "/tile/entries/000.p/1": "",
	} {
		request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, l.URL+path, nil))
		request.Header.Set("Origin", "https://shop.example")
		request.Header.Set("Authorization", "Bearer "+token)
		response := testkit.Must(http.DefaultClient.Do(request))
		testkit.NoError(t, response.Body.Close())
		if got := response.Header.Get("Access-Control-Allow-Origin"); got != want {
			t.Errorf("%s answers %d, and allows the origin %q", path, response.StatusCode, got)
		}
	}
}
