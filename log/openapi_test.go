package log_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/receipts/sello"
)

// A contract holds exchanges with a log to the OpenAPI file.
type contract struct {
	t        *testing.T
	document *openapi3.T
	routes   *http.ServeMux
	// succeeded holds the operations that have answered 200.
	succeeded map[*openapi3.Operation]bool
}

// A matchedRoute takes the place of a handler.
type matchedRoute struct {
	http.Handler
	*routers.Route
}

func newContract(t *testing.T) *contract {
	c := &contract{
		t,
		testkit.Must(openapi3.NewLoader().LoadFromData(api.OpenAPI)),
		http.NewServeMux(),
		map[*openapi3.Operation]bool{},
	}
	testkit.NoError(t, c.document.Validate(t.Context()))
	openapi3filter.RegisterBodyDecoder("text/html", openapi3filter.PlainBodyDecoder)
	for _, schema := range c.document.Components.Schemas {
		closeSchema(schema)
	}
	for path, item := range c.document.Paths.Map() {
		pattern := path
		if strings.HasPrefix(path, "/tile/") { // OpenAPI cannot say that a parameter holds slashes.
			pattern = strings.Replace(path, "{index}", "{index...}", 1)
		} else if path == "/" {
			pattern = "/{$}"
		}
		for method, operation := range item.Operations() {
			route := &routers.Route{Spec: c.document, Path: path, PathItem: item, Method: method, Operation: operation}
			c.routes.Handle(method+" "+pattern, matchedRoute{http.NotFoundHandler(), route})
		}
	}
	return c
}

// closeSchema makes a member that the file does not list an error. The file itself leaves room for new ones.
func closeSchema(ref *openapi3.SchemaRef) {
	if ref == nil || ref.Ref != "" {
		return
	}
	if len(ref.Value.Properties) > 0 {
		ref.Value.WithoutAdditionalProperties()
	}
	for _, property := range ref.Value.Properties {
		closeSchema(property)
	}
	closeSchema(ref.Value.Items)
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// exchange makes a request, and checks it and its answer. It must need a token just if the file says so.
func (c *contract) exchange(client *http.Client, base, token, request, body string, status int) {
	c.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r := testkit.Must(http.NewRequestWithContext(c.t.Context(), method, base+target, strings.NewReader(body)))
	if body != "" {
		r.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	handler, _ := c.routes.Handler(r)
	matched, described := handler.(matchedRoute)
	if !described {
		c.t.Fatalf("%s is not in the OpenAPI file", request)
	}
	input := &openapi3filter.RequestValidationInput{
		Request:    r,
		Route:      matched.Route,
		PathParams: map[string]string{},
		Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true,
		},
	}
	values := regexp.MustCompile("^" + pathParameter.ReplaceAllString(matched.Path, "(.+?)") + "$").
		FindStringSubmatch(r.URL.Path)
	for i, name := range pathParameter.FindAllStringSubmatch(matched.Path, -1) {
		input.PathParams[name[1]] = values[i+1]
	}
	if err := openapi3filter.ValidateRequest(c.t.Context(), input); err != nil && status == http.StatusOK {
		c.t.Errorf("%s: %v", request, err)
	}
	for name := range r.URL.Query() {
		if matched.Operation.Parameters.GetByInAndName("query", name) == nil {
			c.t.Errorf("%s: the parameter %s is not described", request, name)
		}
	}
	response, err := client.Do(r)
	testkit.NoError(c.t, err)
	defer response.Body.Close()
	answer := testkit.Must(io.ReadAll(response.Body))
	output := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input,
		Status:                 response.StatusCode,
		Header:                 response.Header,
		Body:                   io.NopCloser(bytes.NewReader(answer)),
		Options:                input.Options,
	}
	if err := openapi3filter.ValidateResponse(c.t.Context(), output); err != nil || response.StatusCode != status {
		c.t.Errorf("%s: got %d, want %d: %v\n%.2000s", request, response.StatusCode, status, err, answer)
	}
	if status != http.StatusOK {
		return
	}
	c.succeeded[matched.Operation] = true
	if open := matched.Operation.Security != nil && len(*matched.Operation.Security) == 0; open != (token == "") {
		c.t.Errorf("%s: the file is wrong about whether it takes a token", request)
	} else if !open && client == http.DefaultClient {
		c.exchange(client, base, "", request, body, http.StatusUnauthorized)
	}
}

func TestEveryRouteKeepsToTheOpenAPIFile(t *testing.T) {
	t.Parallel()
	c := newContract(t)
	witnesses := rig.NewWitnesses(t, 1)
	l := rig.NewLog(t, "log.example", witnesses...)
	l.Options.ProofPage = []byte("<!doctype html>")
	l.Restart()
	acme := l.Member("acme")
	operator := l.Token(api.NewMember{Name: "operator", Kind: registry.KindOperator})
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 3)
	l.Keep(chain[0])
	leaf := leafOf("acme", chain[0])
	second := rig.NewWitness(t, "second.example")
	leaves := fmt.Sprintf(`"leaves":[%q]`, testkit.Must(leaf.MarshalText()))
	keys := fmt.Sprintf(`"keys":[%s]`, testkit.Must(testkit.Key("second").Public().MarshalJSON()))
	contoso := join(t, l, api.NewInvitation{Name: "contoso"}, "identity")
	grant := contoso.sign(contoso.grant("agent"))
	grant.Label = "first"
	invited := credential(invite(t, l, api.NewInvitation{Name: "guest"}))
	joining := api.Joining{Token: api.NewToken(), IdentityKey: testkit.Key("guest").Public().Public}
	const anyone, ok = "", http.StatusOK
	for _, step := range []struct {
		token, request, body string
		status               int
	}{
		{acme, "POST /v1/receipts?proof=true&legacy=false&wait=20", string(chain[1]), ok},
		{acme, "POST /v1/receipts", fmt.Sprintf("[%s,%s]", chain[1], chain[2]), ok},
		{acme, "POST /v1/receipts", fmt.Sprintf("[%s,\n{}]", chain[1]), http.StatusUnprocessableEntity},
		{acme, "POST /api/entries?wait=20", selloSubmission("acme", "token"), ok},
		{anyone, "GET /api/entries?from=0&sello_token_ref=" + sello.TokenRef("token").String(), "", ok},
		{acme, "POST /v1/leaves", "{" + leaves + "}", ok},
		{acme, "POST /v1/leaves", `{"leaves":7}`, http.StatusBadRequest},
		{acme, "GET /v1/receipts?member=acme&where=booking_id=BK-0&where=tool_name=book_flight&from=0", "", ok},
		{operator, "POST /v1/members", `{"name":"auditor","kind":"auditor","monitor":false}`, ok},
		{acme, "POST /v1/members", `{"name":"other"}`, http.StatusForbidden},
		{acme, "PUT /v1/members/acme/auditors/auditor", "", ok},
		{operator, "POST /v1/members/acme/keys", "{" + keys + "}", ok},
		{operator, "POST /v1/members/acme/retirements", "{" + keys + `,"compromised":"1999-01-01T00:00:00Z"}`, ok},
		{operator, "POST /v1/members/auditor/tokens", `{"issue":true,"revoke":"all"}`, ok},
		{contoso.token, "POST /v1/members/contoso/tokens", `{"issue":true,"scope":"add","label":"desk"}`, ok},
		{contoso.token, "POST /v1/members/contoso/identity", asJSON(grant), ok},
		{acme, "GET /v1/members/contoso/identity", "", ok},
		{anyone, "GET /v1/grants/" + testkit.Key("agent").Public().Public.String(), "", ok},
		{invited, "GET /v1/join", "", ok},
		{invited, "POST /v1/join", asJSON(joining), ok},
		{invited, "GET /v1/join", "", http.StatusGone},
		{operator, "POST /v1/members/guest/rights", `{"allow":["audit"],"deny":["keep"]}`, ok},
		{operator, "POST /v1/members/guest/end", "", ok},
		{operator, "POST /v1/invitations", `{"name":"acme","log_url":"https://log.example","new_identity":true}`, ok},
		{operator, "POST /v1/invitations", `{"name":"w9.example","kind":"witness","log_url":"https://log.example",` +
			`"url":"https://w9.example","optional":true,"peers":["https://w8.example"],"seconds":600}`, ok},
		{operator, "DELETE /v1/invitations?name=w9.example&kind=witness", "", ok},
		{operator, "PUT /v1/members/acme/retention", `{"days":7}`, ok},
		{operator, "POST /v1/members/acme/holds", `{"name":"case","entries":[4]}`, ok},
		{operator, "GET /v1/keys?all=true", "", ok},
		{acme, "GET /v1/keys", "", ok},
		{acme, "GET /v1/members/acme/jwks.json", "", ok},
		{acme, "POST /v1/erasures", "{" + leaves + `,"dry_run":true}`, ok},
		{operator, "DELETE /v1/members/acme/holds/case", "", ok},
		{operator, "PUT /v1/members/acme/retention", `{"days":0}`, ok},
		{acme, "POST /v1/erasures", "{" + leaves + "}", ok},
		{acme, "POST /v1/erasures", "{" + leaves + `,"values":true}`, ok},
		{acme, "POST /v1/receipts", string(chain[0]), ok},
		{acme, "GET /v1/records", "", ok},
		{acme, "DELETE /v1/members/acme/auditors/auditor", "", ok},
		{operator, "POST /v1/witnesses", fmt.Sprintf(`{"vkey":%q,"url":%q,"optional":true}`, second.VKey(), second.URL), ok},
		{operator, "PUT /v1/witnesses/budget", `{"witness":"second.example","per_day":100}`, ok},
		{operator, "GET /v1/witnesses", "", ok},
		{operator, "DELETE /v1/witnesses?witness=" + url.QueryEscape(string(second.VKey())), "", ok},
		{operator, "PUT /v1/policy", fmt.Sprintf(`{"policy":"witness one %s %s\nquorum `+
			`one\n"}`, witnesses[0].VKey(), witnesses[0].URL), ok},
		{operator, "PUT /v1/policy", `{"default":true}`, ok},
		{operator, "POST /v1/check", "", ok},
		{operator, "GET /v1/records?from=1", "", ok},
		{operator, "GET /tile/entries/000.p/3", "", ok},
		{anyone, "GET /tile/0/000.p/3", "", ok},
		{anyone, "GET /tile/0/x001/000", "", http.StatusNotFound},
		{anyone, "GET /checkpoint?wait=20", "", ok},
		{anyone, "GET /v1/heads?from=0", "", ok},
		{operator, "GET /v1/times?since=1&until=9999999999", "", ok},
		{anyone, "GET /v1/heads/4?wait=20", "", ok},
		{anyone, "GET /v1/proofs/" + leaf.Hash().String() + "?wait=20", "", ok},
		{anyone, "GET /v1/proofs/" + strings.Repeat("0", 64), "", http.StatusNotFound},
		{anyone, "POST /v1/proofs?wait=20", fmt.Sprintf(`{"leaf_hashes":["%s","%064d"]}`, leaf.Hash(), 0), ok},
		{operator, "GET /v1/bundles?from=0&to=3", "", ok},
		{anyone, "GET /v1/consistency?from=1&to=5", "", ok},
		{anyone, "GET /", "", ok},
		{anyone, "GET /verify", "", ok},
		{anyone, "GET /healthz", "", ok},
		{anyone, "GET /readyz", "", ok},
		{anyone, "GET /v1/openapi.yaml", "", ok},
		{operator, "POST /v1/seal", fmt.Sprintf(`{"successor":%q}`, rig.NewLog(t, "next.example").VKey), ok},
		{anyone, "GET /v1/status?wait=1", "", ok},
		{anyone, "GET /v1/log", "", ok},
	} {
		c.exchange(http.DefaultClient, l.URL, step.token, step.request, step.body, step.status)
	}
	owner := &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).
				DialContext(ctx, "unix", testkit.Must(filepath.EvalSymlinks(filepath.Join(l.Dir, "run", "socket"))))
		},
	}
	c.exchange(&http.Client{Transport: owner},
		"http://localhost", operator, "POST /v1/backup", fmt.Sprintf(`{"dir":%q}`, t.TempDir()), ok)
	for path, item := range c.document.Paths.Map() {
		for method, operation := range item.Operations() {
			if !c.succeeded[operation] && len(item.Servers) == 0 { // The others are the recorder's.
				t.Errorf("%s %s is not tried", method, path)
			}
		}
	}
}
