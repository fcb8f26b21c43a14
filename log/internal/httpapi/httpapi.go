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
	// allows is given the member that the route's path names, if any.
	allows func(c admin.Caller, member string) bool
	who    string
}

func byCaller(who string, allows func(admin.Caller) bool) Access {
	return Access{func(c admin.Caller, _ string) bool { return allows(c) }, who}
}

func isMember(c admin.Caller) bool { return c.Owner || c.Kind == registry.KindMember }

// The rules.
var (
	Anyone   = byCaller("anyone", func(admin.Caller) bool { return true })
	Invited  = byCaller("the holder of an invitation", func(c admin.Caller) bool { return c.Invitation != nil })
	AnyToken = byCaller("the holder of a token", func(c admin.Caller) bool { return c.Owner || c.Name != "" })
	Readers  = byCaller("a token with the scope standard or admin", admin.Caller.MayRead)
	Adders   = byCaller("a member", isMember)
	Members  = byCaller("a member, with a token of the scope standard or admin,",
		func(c admin.Caller) bool { return isMember(c) && c.MayRead() })
	Operators = byCaller("the operator", admin.Caller.IsOperator)
	Owners    = byCaller("the owner of the log's directory", func(c admin.Caller) bool { return c.Owner })

	Managers = Access{admin.Caller.Manages, "the operator, or that member with a token of the scope admin,"}
	// Relays may hand in what a member has signed.
	Relays = Access{
		func(c admin.Caller, member string) bool { return c.IsOperator() || (c.Name == member && c.MayRead()) },
		"the operator, or that member with a token of the scope standard or admin,",
	}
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
	member := r.PathValue("member")
	if a.allows(r.Caller, member) {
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
	if a.allows(caller, member) {
		return nil
	}
	if caller.Invitation != nil {
		return refusal.Errorf(api.CodeForbidden, "an invitation is no token; use it with rlog join")
	}
	return refusal.Errorf(api.CodeForbidden,
		"only %s may do this, and the token is that of the %s %q, with the scope %s", a.who, caller.Kind, caller.Name,
		caller.Scope)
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
