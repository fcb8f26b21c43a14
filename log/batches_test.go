package log_test

import (
	"net/http"
	"strings"
	"testing"

	"rlog/api"
	"rlog/proofs"
)

func TestBatchesKeepToTheirLimits(t *testing.T) {
	t.Parallel()
	l, _, acme := witnessedLog(t, 1)
	hashes := func(count int) string { return asJSON(api.LeafHashes{LeafHashes: make([]proofs.Hash, count)}) }
	for _, c := range []struct {
		token, request, body string
		status               int
	}{
		{"", "POST /v1/proofs", hashes(0), http.StatusOK},
		{"", "POST /v1/proofs", hashes(api.MaxLeafHashes), http.StatusOK},
		{"", "POST /v1/proofs", hashes(api.MaxLeafHashes + 1), http.StatusRequestEntityTooLarge},
		{"", "POST /v1/proofs", hashes(1) + strings.Repeat(" ", 70_000), http.StatusRequestEntityTooLarge},
		{"", "POST /v1/proofs", `{"leaf_hashes":["12"]}`, http.StatusBadRequest},
		{"", "POST /v1/proofs", `{"leaves":[]}`, http.StatusBadRequest},
		{"", "GET /v1/bundles?from=0&to=1", "", http.StatusUnauthorized},
		{acme, "GET /v1/bundles", "", http.StatusBadRequest},
		{acme, "GET /v1/bundles?from=2&to=1", "", http.StatusBadRequest},
		{acme, "GET /v1/bundles?from=0&to=65537", "", http.StatusBadRequest},
		{acme, "GET /v1/bundles?from=0&to=1000", "", http.StatusNotFound},
	} {
		if got := ask(t, l, c.token, c.request, c.body); got.status != c.status {
			t.Errorf("%s %.40s: got %d, want %d: %.200s", c.request, c.body, got.status, c.status, got.body)
		}
	}
}
