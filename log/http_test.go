package log_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/log"
	"rlog/witness"
)

type answer struct {
	status int
	header http.Header
	body   string
}

// ask makes a request such as "GET /checkpoint". headers are names and values in turn.
func ask(t *testing.T, l *rig.Log, token, request, body string, headers ...string) answer {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := testkit.Must(http.NewRequestWithContext(t.Context(), method, l.URL+path, strings.NewReader(body)))
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	testkit.NoError(t, err)
	defer response.Body.Close()
	a := answer{response.StatusCode, response.Header, string(testkit.Must(io.ReadAll(response.Body)))}
	var problem api.Problem
	if a.status >= 400 && (a.header.Get("Content-Type") != api.ProblemType ||
		json.Unmarshal([]byte(a.body), &problem) != nil || problem.Status != a.status || problem.Detail == "") {
		t.Errorf("%s: the refusal is no problem detail: %s", request, a.body)
	}
	return a
}

func TestEveryRouteWithEveryToken(t *testing.T) {
	t.Parallel()
	l, witnesses, acme := witnessedLog(t, 1)
	l.Options.ProofPage = []byte("<!doctype html>")
	l.Restart()
	tokens := map[string]string{
		"none": "", "wrong": "rlog_WRONG", "acme": acme, "other": l.Member("other"),
		"monitor":  l.Token(api.NewMember{Name: "monitor", Monitor: true}),
		"auditor":  l.Token(api.NewMember{Name: "auditor", Kind: registry.KindAuditor}),
		"granted":  l.Token(api.NewMember{Name: "granted", Kind: registry.KindAuditor}),
		"operator": l.Token(api.NewMember{Name: "operator", Kind: registry.KindOperator}),
		"revoked":  l.Token(api.NewMember{Name: "former", Kind: registry.KindOperator}),
	}
	tokens["recorder"] = scopedToken(t, l, "acme", registry.ScopeAdd)
	tokens["admin"] = scopedToken(t, l, "acme", registry.ScopeAdmin)
	tokens["rival"] = scopedToken(t, l, "other", registry.ScopeAdmin)
	tokens["invited"] = credential(invite(t, l, api.NewInvitation{Name: "guest"}))
	contoso := join(t, l, api.NewInvitation{Name: "contoso"}, "identity")
	tokens["contoso"] = contoso.token
	testkit.Must(l.Owner.ChangeTokens(t.Context(), "former", api.TokenChange{Revoke: api.AllTokens}))
	testkit.Must(l.Client(acme).SetGrant(t.Context(), "acme", "granted", true))
	l.Token(api.NewMember{Name: "spare", Kind: registry.KindAuditor})
	signer := testkit.Signer("acme")
	receipt := testkit.Sign(signer, "BK-1", "") // One of the routes erases it.
	l.Keep(receipt, testkit.Sign(signer, "BK-KEPT", ""))
	leaf := leafOf("acme", receipt)
	key := fmt.Sprintf(`{"keys":[%s]}`, testkit.Must(testkit.Key("second").Public().MarshalJSON()))
	leaves := fmt.Sprintf(`{"leaves":[%q]}`, testkit.Must(leaf.MarshalText()))
	tried := map[string]bool{}
	second := rig.NewWitness(t, "second.example")
	testkit.NoError(t, witness.AddLog(second.Dir, l.VKey, ""))
	const (
		adders   = "acme admin recorder"
		readers  = "acme admin other rival contoso monitor auditor granted operator"
		holders  = "recorder " + readers
		everyone = "none wrong revoked invited " + holders
	)
	for _, c := range []struct{ request, body, allowed string }{
		{"GET /checkpoint", "", everyone},
		{"GET /tile/0/000.p/3", "", everyone},
		{"GET /v1/openapi.yaml", "", everyone},
		{"GET /v1/log", "", everyone},
		{"GET /v1/heads", "", everyone},
		{"GET /v1/heads/0", "", everyone},
		{"GET /v1/proofs/" + leaf.Hash().String(), "", everyone},
		{"POST /v1/proofs", fmt.Sprintf(`{"leaf_hashes":["%s"]}`, leaf.Hash()), everyone},
		{"GET /v1/consistency?from=1&to=2", "", everyone},
		{"GET /v1/grants/" + testkit.Key("agent").Public().Public.String(), "", everyone},
		{"GET /v1/status", "", everyone},
		{"GET /", "", everyone},
		{"GET /verify", "", everyone},
		{"GET /healthz", "", everyone},
		{"GET /readyz", "", everyone},
		{"GET /v1/keys", "", holders},
		{"GET /v1/members/acme/jwks.json", "", holders},
		{"GET /tile/entries/000.p/3", "", readers},
		{"GET /v1/bundles?from=0&to=3", "", readers},
		{"GET /v1/records", "", readers},
		{"GET /v1/times", "", readers},
		{"GET /v1/members/contoso/identity", "", holders},
		{"POST /v1/members/contoso/identity", asJSON(contoso.sign(contoso.grant("agent"))), "contoso operator"},
		{"POST /v1/members/spare/rights", `{"allow":["audit"]}`, "operator"},
		{"POST /v1/members/former/end", "", "operator"},
		{"POST /v1/invitations", `{"name":"next","log_url":"https://log.example"}`, "operator"},
		{"DELETE /v1/invitations?name=next", "", "operator"},
		{"GET /v1/join", "", "invited"},
		{"GET /v1/receipts?member=acme", "", "acme admin granted"},
		{"POST /v1/receipts", string(receipt), adders},
		{"POST /v1/leaves", leaves, adders},
		{"POST /api/entries", selloSubmission("acme", "token"), adders},
		{"GET /api/entries?sello_token_ref=" + strings.Repeat("0", 64), "", everyone},
		{"PUT /v1/members/acme/auditors/spare", "", "acme admin"},
		{"DELETE /v1/members/acme/auditors/spare", "", "acme admin"},
		{"POST /v1/members", `{"name":"new"}`, "operator"},
		{"POST /v1/members/acme/keys", key, "admin operator"},
		{"POST /v1/members/acme/retirements", strings.TrimSuffix(key, "}") + `,"compromised":"1999-01-01T00:00:00Z"}`,
			"admin operator"},
		{"POST /v1/members/acme/tokens", `{"issue":true}`, "admin operator"},
		{"POST /v1/members/spare/tokens", `{"issue":true}`, "operator"},
		{"PUT /v1/members/acme/retention", `{"days":0}`, "operator"},
		{"POST /v1/members/acme/holds", `{"name":"case"}`, "operator"},
		{"DELETE /v1/members/acme/holds/case", "", "operator"},
		{"POST /v1/erasures", leaves, "acme admin"},
		{"POST /v1/backup", `{"dir":""}`, ""},
		{"POST /v1/check", "", "operator"},
		{"GET /v1/witnesses", "", "operator"},
		{"PUT /v1/witnesses/budget", `{"witness":"w1.example","per_day":0}`, "operator"},
		{"PUT /v1/policy", `{"default":true}`, "operator"},
		{"POST /v1/seal", `{}`, "operator"},
		{"POST /v1/witnesses", fmt.Sprintf(`{"vkey":%q,"url":%q}`, second.VKey(), second.URL), "operator"},
		{"DELETE /v1/witnesses?witness=" + witnesses[0].VKey().Name(), "", "operator"},
		{"POST /v1/join", asJSON(api.Joining{Token: api.NewToken()}), "invited"},
	} {
		tried[c.request] = true
		for name, token := range tokens {
			want := http.StatusForbidden
			switch {
			case strings.Contains(c.allowed, name):
				want = http.StatusOK
			case name == "none", name == "wrong", name == "revoked":
				want = http.StatusUnauthorized
			case c.allowed == adders && slices.Contains([]string{"other", "rival", "contoso", "monitor"}, name):
				want = http.StatusUnprocessableEntity // They may post, but not under acme's key.
			}
			got := ask(t, l, token, c.request, c.body)
			if got.status != want || (want != http.StatusOK && strings.Contains(got.body, "BK-1")) {
				t.Errorf("%s with the token %s: got %d %s, want %d", c.request, name, got.status, got.body, want)
			}
		}
	}
	checkRoutes(t, tried)
	if own := ask(t, l, acme, "GET /v1/receipts?where=booking_id=BK-KEPT", ""); !strings.Contains(own.body, "BK-KEPT") {
		t.Fatalf("the booking is not kept: %s", own.body)
	}
	for _, member := range []string{"", "&member=acme"} {
		lookup := func(booking string) string {
			return ask(t, l, tokens["other"], "GET /v1/receipts?where=booking_id="+booking+member, "").body
		}
		if lookup("BK-KEPT") != lookup("BK-2") {
			t.Errorf("another member can tell that a booking exists: %s", lookup("BK-KEPT"))
		}
	}
}

// checkRoutes checks that the server's routes are those of the OpenAPI file, and that all were tried.
func checkRoutes(t *testing.T, tried map[string]bool) {
	var described []string
	var path string
	for _, match := range regexp.MustCompile(`(?m)^  (/\S*):$|^    (get|put|post|delete|servers):`).
		FindAllStringSubmatch(string(api.OpenAPI), -1) {
		path = cmp.Or(match[1], path)
		if match[2] == "servers" { // It is the recorder's.
			path = ""
		}
		if match[2] != "" && path != "" {
			described = append(described, strings.ToUpper(match[2])+" "+path)
		}
	}
	mux := http.NewServeMux()
	reached := map[string]bool{}
	var served []string
	for _, pattern := range log.RoutePatterns() {
		mux.Handle(pattern, http.NotFoundHandler())
		served = append(served, strings.NewReplacer("...", "", "{$}", "").Replace(pattern))
	}
	slices.Sort(served)
	if !slices.Equal(served, slices.Sorted(slices.Values(described))) {
		t.Errorf("the server has\n%q\nand the OpenAPI file\n%q", served, slices.Sorted(slices.Values(described)))
	}
	for request := range tried {
		method, target, _ := strings.Cut(request, " ")
		_, pattern := mux.Handler(httptest.NewRequest(method, target, nil))
		reached[pattern] = true
	}
	for _, pattern := range log.RoutePatterns() {
		if !reached[pattern] {
			t.Errorf("nobody's access to %s is tested", pattern)
		}
	}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	l, _, token := witnessedLog(t, 1)
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 3)
	var bomb bytes.Buffer
	packer := testkit.Must(gzip.NewWriterLevel(&bomb, gzip.BestSpeed))
	testkit.Must(packer.Write(make([]byte, api.MaxBody+1)))
	testkit.NoError(t, packer.Close())
	for _, c := range []struct {
		request, body string
		status        int
		says          string
		headers       []string
	}{
		{"POST /v1/receipts", string(testkit.Lines(chain[0], chain[1][:90], chain[2])), 422, `{"index":3,`, nil},
		{"POST /v1/receipts", string(testkit.Lines(chain[0], chain[1][:90], chain[2])), 422, `"code":"bad-json",` +
			`"verdict":"fails","line":2`, nil},
		{"POST /v1/receipts", "\ufeff[" + string(chain[2]) + "]", 200, `"index":4,"repeated":true`, nil},
		{"POST /v1/receipts", " \n", 400, "no receipts", nil},
		{"POST /v1/receipts", strings.Repeat("{}", api.MaxBatch+1), 413, "at most 100000", nil},
		{"POST /v1/receipts", bomb.String(), 413, "64 MiB", []string{"Content-Encoding", "gzip"}},
		{"POST /v1/receipts?proof=please", string(chain[0]), 400, "true or false", nil},
		{"POST /v1/leaves", `{"leaves":["AQI="]}`, 400, "a leaf has 65 bytes", nil},
		{"POST /v1/leaves", `{"leaves":[null]}`, 422, "unknown-key", nil},
		{"GET /v1/receipts?booking_id=BK-0", "", 400, "where=FIELD=VALUE", nil},
		{"GET /v1/receipts?where=booking_id=BK;0", "", 400, "cannot be read", nil},
		{"GET /v1/proofs/" + strings.Repeat("0", 64), "", 404, "not-logged", nil},
		{"GET /v1/proofs/xyz", "", 400, "hex", nil},
		{"GET /v1/heads/99", "", 404, "no entry at index 99", nil},
		{"GET /v1/consistency?from=1&to=99", "", 400, "signed", nil},
		{"GET /tile/0/000", "", 404, "no such tile", nil},
		{"GET /tile/0/000.p/99", "", 404, "no such tile", nil},
		{"GET /tile/63/x999/x999/x999/x999/x999/999.p/1", "", 404, "no such tile", nil},
		{"PUT /checkpoint", "", 405, "only GET", nil},
		{"GET /nothing", "", 404, "openapi", nil},
	} {
		got := ask(t, l, token, c.request, c.body, c.headers...)
		if got.status != c.status || !strings.Contains(got.body, c.says) {
			t.Errorf("%s: got %d %.300s, want %d with %s", c.request, got.status, got.body, c.status, c.says)
		}
	}
}

func TestPartialTilesHaveTheWidthAskedFor(t *testing.T) {
	t.Parallel()
	l, _, _ := witnessedLog(t, 0)
	l.Add(testkit.Bookings(testkit.Signer("acme"), "BK", 300)...)
	l.Options.PublicEntries = true
	l.Restart()
	for path, want := range map[string]int{
		"0/000": 256 * 32, "0/000.p/100": 100 * 32, "0/001.p/46": 46 * 32, "0/001.p/7": 7 * 32, "1/000.p/1": 32,
		"entries/000": 256 * 67, "entries/000.p/100": 100 * 67, "entries/001.p/7": 7 * 67,
	} {
		got := ask(t, l, "", "GET /tile/"+path, "")
		if len(got.body) != want || !strings.Contains(got.header.Get("Cache-Control"), "immutable") {
			t.Errorf("%s: got %d bytes (%d), want %d", path, len(got.body), got.status, want)
		}
	}
}
