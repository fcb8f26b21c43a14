// Package httpapi is the plumbing of a log's HTTP interface: who may use a route, the limits on
// callers, reading a request and writing its answer.
package httpapi

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/admin"
	"rlog/log/internal/refusal"
)

// A Request is one call to a route.
type Request struct {
	*http.Request
	Out    http.ResponseWriter
	Caller admin.Caller
	// Query is set by Enter.
	Query url.Values
	// Status is that of the answer, once it is written.
	Status int
	// Timeout is how long the caller gets to read the answer.
	Timeout time.Duration
	pass    *pass
}

// An Access is a rule for who may use a route.
type Access struct {
	allows func(admin.Caller) bool
	who    string
}

// The rules.
var (
	Anyone    = Access{func(admin.Caller) bool { return true }, "anyone"}
	AnyToken  = Access{func(c admin.Caller) bool { return c.Owner || c.Name != "" }, "the holder of a token"}
	Members   = Access{func(c admin.Caller) bool { return c.Owner || c.Kind == registry.KindMember }, "a member"}
	Operators = Access{admin.Caller.IsOperator, "the operator"}
	Owners    = Access{func(c admin.Caller) bool { return c.Owner }, "the owner of the log's directory"}
)

// Enter reads the query, and takes the request's place at the gate. Call Leave once it is answered.
func (r *Request) Enter(gate *Gate) error {
	var err error
	// URL.Query would drop what it cannot read, and with it a lookup's condition.
	r.Query, err = url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refusal.Errorf(api.CodeBadRequest, "the query cannot be read: %v", err)
	}
	r.pass, err = gate.enter(r.Context(), r.Caller, r.Query.Has("wait"))
	return err
}

// Leave gives up the request's place at the gate.
func (r *Request) Leave() { r.pass.leave() }

// Authorise refuses a caller whom the rule does not allow. It sets Caller, if that matters.
func (r *Request) Authorise(a Access, state *admin.State) error {
	// A public route ignores tokens, so that a stale one is no obstacle to a proof.
	if a.allows(r.Caller) {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refusal.Errorf(api.CodeUnauthorized, "this needs a token, as Authorization: Bearer TOKEN")
	}
	caller, err := state.Identify(strings.TrimSpace(token))
	if err != nil {
		return err
	}
	r.Caller = caller
	if !a.allows(caller) {
		return refusal.Errorf(api.CodeForbidden,
			"only %s may do this, and the token is that of the %s %q", a.who, caller.Kind, caller.Name)
	}
	return nil
}

// Fallback returns a function that refuses a request that matches none of the patterns.
func Fallback(patterns []string) func(*Request) error {
	paths := http.NewServeMux()
	methods := map[string][]string{}
	for _, pattern := range patterns {
		method, path, _ := strings.Cut(pattern, " ")
		if methods[path] == nil {
			paths.Handle(path, http.NotFoundHandler())
		}
		methods[path] = append(methods[path], method)
	}
	return func(r *Request) error {
		_, path := paths.Handler(r.Request)
		allowed := methods[path]
		if allowed == nil {
			return refusal.Errorf(api.CodeNotFound,
				"an rlog has nothing at this path; /v1/openapi.yaml lists what it has")
		}
		r.Out.Header().Set("Allow", strings.Join(allowed, ", "))
		return refusal.Errorf(api.CodeWrongMethod, "this path takes only %s", strings.Join(allowed, " and "))
	}
}
