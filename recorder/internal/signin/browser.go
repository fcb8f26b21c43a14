package signin

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"rlog/internal/web/httpclient"
	"rlog/internal/web/httpserver"
)

// userTimeout is how long a person has to sign in.
const userTimeout = 5 * time.Minute

// signIn answers a server's challenge, with the user's help.
func (t *Transport) signIn(ctx context.Context, old *login, r *http.Request, challenge *http.Response) (*login, error) {
	if time.Since(t.failedAt) < failurePause {
		return nil, t.failure
	}
	asked := challenge.Header.Get("WWW-Authenticate")
	if lacksScope(challenge) && slices.Contains(t.tried, asked) {
		return nil, errors.New("it wants a scope that signing in has not given")
	}
	next, err := t.authorize(ctx, old, r, challenge)
	if err != nil && ctx.Err() == nil {
		t.failure = err
		t.failedAt = time.Now()
	}
	if err == nil && lacksScope(challenge) {
		t.tried = append(t.tried, asked)
	}
	return next, err
}

func (t *Transport) authorize(ctx context.Context, old *login, r *http.Request, challenge *http.Response) (
	*login, error,
) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", t.options.Port))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	config := t.clientConfig("http://" + listener.Addr().String() + callbackPath)
	var resource string
	config.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (
		*auth.AuthorizationResult, error,
	) {
		// The server chose the address, and a desktop starts other programs for other schemes.
		page, err := url.Parse(args.URL)
		if err != nil || !IsSecure(page) {
			return nil, errors.New("its page for signing in is not at an https:// address")
		}
		config.Client.CheckRedirect = refuseRedirect // Discovery is over, and the request for a token is next.
		resource = page.Query().Get("resource")
		return t.askUser(ctx, listener, page)
	}
	if lacksScope(challenge) { // More scope must not cost that which an earlier run was given.
		config.ScopeFilter = func(asked []string) []string {
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Scopes, asked))))
		}
	}
	var next *login
	config.NewTokenSource = func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		next = &login{
			Format: loginFormat, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: c.Scopes,
			TokenURL: c.Endpoint.TokenURL, AuthStyle: c.Endpoint.AuthStyle, Resource: resource, Token: token,
		}
		return oauth2.StaticTokenSource(token), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return nil, err
	}
	if err := handler.Authorize(ctx, r, challenge); err != nil {
		return nil, err
	}
	t.options.Logger.Info("signed in to the server")
	return next, nil
}

func (t *Transport) clientConfig(redirect string) *auth.AuthorizationCodeHandlerConfig {
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		// With no Transport or CheckRedirect of its own, it gets the SDK's guards on discovery.
		Client: &http.Client{Timeout: requestTimeout},
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{
				ClientName: "rlog", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
				GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
			},
		},
	}
	id := t.options.ClientID
	if strings.HasPrefix(id, "https://") {
		config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: id}
	} else if id != "" {
		config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: id}
	}
	if config.PreregisteredClient != nil && t.options.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: t.options.ClientSecret}
	}
	return config
}

const callbackPath = "/callback"

// askUser shows the page, and waits for the browser to come back from it.
func (t *Transport) askUser(ctx context.Context, listener net.Listener, page *url.URL) (
	*auth.AuthorizationResult, error,
) {
	ctx, cancel := context.WithTimeout(ctx, userTimeout)
	back := callback{state: page.Query().Get("state"), queries: make(chan url.Values, 1)}
	var serving sync.WaitGroup
	// If that fails, the browser does not come back.
	serving.Go(func() { _ = httpserver.Serve(ctx, listener, back, slog.New(slog.DiscardHandler)) })
	defer func() {
		cancel()
		serving.Wait()
	}()
	t.options.Logger.Info("sign in to the server; if no browser opens, go to this page", "page", page.String())
	go t.options.Browse(page.String())
	select {
	case query := <-back.queries:
		if query.Get("code") == "" {
			return nil, fmt.Errorf("it was refused (%s)", cmp.Or(knownCode(query.Get("error")), "no reason given"))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
	case <-ctx.Done():
		return nil, errors.New("nobody signed in in time")
	}
}

// IsSecure reports whether a token can go to an address unseen.
func IsSecure(address *url.URL) bool {
	return address.Scheme == "https" || (address.Scheme == "http" && httpclient.IsLoopback(address.Hostname()))
}

// A callback takes the browser's return. Any web page can send a request here, and must not end the sign-in.
type callback struct {
	state   string
	queries chan url.Values
}

func (c callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if r.URL.Path != callbackPath || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(c.state)) != 1 {
		http.Error(w, "This is not the sign-in that rlog is waiting for.", http.StatusNotFound)
		return
	}
	select {
	case c.queries <- query:
	default:
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "rlog has the server's answer. You can close this page.")
}
