// Package signin signs a user in to a remote MCP server with OAuth, and keeps the tokens fresh. No token
// is in anything that it logs or returns.
package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// Options configure a Transport.
type Options struct {
	// URL is the server's. Tokens go to no other.
	URL string
	// Dir keeps the tokens. Processes that share it share a sign-in.
	Dir string
	// ClientID is that of a registered client, or the https:// address of a client's metadata. If it is
	// empty, a client is registered.
	ClientID, ClientSecret string
	// Port is where the browser comes back on loopback, and any free one if zero.
	Port int
	// Browse shows the user the page at which to sign in. It need not return.
	Browse func(url string)
	Logger *slog.Logger
}

// An Error says that the server turned a request away, and that signing in failed.
type Error struct{ why string }

func (e *Error) Error() string { return "cannot sign in to the server: " + e.why }

// A Transport adds a token to requests, and sends again those that are turned away for want of one.
type Transport struct {
	options Options
	base    http.RoundTripper
	login   atomic.Pointer[login]

	// turn is held while tokens are renewed, and guards the rest.
	turn chan struct{}
	// tried holds the challenges for more scope that a sign-in has answered.
	tried []string
	// failure spares the requests that waited behind a failed sign-in another each.
	failure  error
	failedAt time.Time
}

const (
	requestTimeout = 30 * time.Second
	// maxRenewals allows for a refresh, a sign-in, and then one for more scope.
	maxRenewals  = 3
	failurePause = 10 * time.Second
)

// New returns a Transport with the tokens that an earlier run kept, if any.
func New(options Options, base http.RoundTripper) (*Transport, error) {
	t := &Transport{options: options, base: base, turn: make(chan struct{}, 1)}
	kept, err := t.load()
	t.login.Store(kept)
	return t, err
}

var errRedirect = errors.New("the authorization server redirects the request for a token")

// refuseRedirect keeps a code, a refresh token or the client's secret from being posted elsewhere.
func refuseRedirect(*http.Request, []*http.Request) error { return errRedirect }

// RoundTrip needs GetBody in a request that has a body. Only a POST makes the user sign in.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	used := t.login.Load()
	if used.isDue() {
		// If that fails the server decides, since the token may still serve.
		_ = t.renew(r.Context(), used, t.refresh)
	}
	// A token that is fresh and still turned away is not helped by another like it.
	refreshed := t.login.Load() != used
	signedIn := false
	for renewals := 0; ; renewals++ {
		used = t.login.Load()
		response, err := t.send(r, used)
		if err != nil || renewals == maxRenewals {
			return response, err
		}
		step := func(ctx context.Context, old *login) (*login, error) { return t.signIn(ctx, old, r, response) }
		switch unauthorized := response.StatusCode == http.StatusUnauthorized; {
		case unauthorized && used.canRefresh() && !refreshed && !signedIn:
			step = t.refresh
			refreshed = true
		case r.Method == http.MethodPost && ((unauthorized && !signedIn) || lacksScope(response)):
			signedIn = true
		default:
			return response, nil
		}
		response.Body.Close()
		response.Body = http.NoBody
		if err := t.renew(r.Context(), used, step); err != nil {
			return nil, &Error{describe(err)}
		}
	}
}

func (t *Transport) send(r *http.Request, l *login) (_ *http.Response, err error) {
	r = r.Clone(r.Context())
	if r.Body != nil && r.GetBody != nil {
		r.Body, err = r.GetBody()
	}
	if err != nil {
		return nil, err
	}
	if l.Token != nil {
		r.Header.Set("Authorization", "Bearer "+l.Token.AccessToken)
	}
	return t.base.RoundTrip(r)
}

func lacksScope(response *http.Response) bool {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
	return response.StatusCode == http.StatusForbidden && slices.ContainsFunc(challenges,
		func(c oauthex.Challenge) bool { return c.Params["error"] == "insufficient_scope" })
}

// renew replaces a login, unless another request or process has. A refresh token may serve only once.
func (t *Transport) renew(ctx context.Context, old *login, step func(context.Context, *login) (*login, error)) error {
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t.turn }()
	lock, err := t.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	kept, err := t.load()
	if err != nil {
		return err
	}
	if kept.Token != nil && kept.accessToken() != old.accessToken() {
		t.login.Store(kept)
		return nil
	}
	next, err := step(ctx, kept)
	if err != nil {
		return err
	}
	t.login.Store(next)
	return t.save(next)
}

// refresh returns a login with no token if the old one is dead.
func (t *Transport) refresh(ctx context.Context, old *login) (*login, error) {
	next := *old
	next.Token = nil
	if !old.canRefresh() {
		return &next, nil
	}
	client := &http.Client{Timeout: requestTimeout, CheckRedirect: refuseRedirect}
	// A refresh that is cut off may have spent the token.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client)
	token, err := old.refreshRequest().Token(ctx)
	if refused, answered := errors.AsType[*oauth2.RetrieveError](err); answered && isFinal(refused) {
		return &next, nil
	}
	next.Token = token
	return &next, err
}

func isFinal(refused *oauth2.RetrieveError) bool {
	status := refused.Response.StatusCode
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests
}

// describe keeps an authorization server's own words out, since it may repeat what it was sent.
func describe(err error) string {
	if refused, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		return fmt.Sprintf("the authorization server answered %d %s", refused.Response.StatusCode,
			knownCode(refused.ErrorCode))
	}
	if errors.Is(err, errRedirect) { // The error quotes where to.
		return errRedirect.Error()
	}
	return err.Error()
}

// knownCode passes what looks like an OAuth error code, such as invalid_grant, and nothing else.
func knownCode(code string) string {
	if len(code) > 40 || strings.Trim(code, "abcdefghijklmnopqrstuvwxyz_") != "" {
		return ""
	}
	return code
}
