package mcpproxy_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/recorder"
	"rlog/recorder/mcpproxy"
)

type refundArgs struct {
	Amount int `json:"amount"`
}

// refundServer wants a header for an argument, where the protocol has those.
func refundServer(ran *atomic.Int32) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	schema := map[string]any{"type": "object", "properties": map[string]any{
		"amount": map[string]any{"type": "integer", "x-mcp-header": "Amount"},
	}}
	mcp.AddTool(server, &mcp.Tool{Name: "refund", InputSchema: schema},
		func(_ context.Context, _ *mcp.CallToolRequest, in refundArgs) (*mcp.CallToolResult, refundArgs, error) {
			ran.Add(1)
			return nil, in, nil
		})
	return server
}

func refundHandler(ran *atomic.Int32, options *mcp.StreamableHTTPOptions) http.Handler {
	server := refundServer(ran)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
}

// stdioTo returns a client's end of a connection to serve.
func stdioTo(t *testing.T, serve func(mcpproxy.Peer) error) mcp.Transport {
	fromProxy, toClient := io.Pipe()
	fromClient, toProxy := io.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- errors.Join(serve(mcpproxy.Peer{Reader: fromClient, Writer: toClient}), toClient.Close())
	}()
	t.Cleanup(func() { testkit.NoError(t, errors.Join(toProxy.Close(), fromProxy.Close(), <-served)) })
	return &mcp.IOTransport{Reader: fromProxy, Writer: toProxy}
}

func remoteTransport(t *testing.T, r *recorder.Recorder, remote mcpproxy.Remote) mcp.Transport {
	return stdioTo(t, func(peer mcpproxy.Peer) error { return remote.Run(context.Background(), r, peer) })
}

func connectClient(t *testing.T, transport mcp.Transport, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, options).Connect(t.Context(), transport, nil)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	testkit.Must(session.ListTools(t.Context(), nil))
	return session
}

func callRefund(ctx context.Context, session *mcp.ClientSession, amount int) (told string) {
	params := &mcp.CallToolParams{Name: "refund", Arguments: refundArgs{amount}}
	params.SetProgressToken(fmt.Sprint(amount))
	result, err := session.CallTool(ctx, params)
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

// An oauthSite is an MCP server and its authorization server. A refresh token serves once.
type oauthSite struct {
	*httptest.Server
	ran atomic.Int32

	mu                      sync.Mutex
	tools                   http.Handler
	issued, signIns         int
	access, refresh         string
	refusesUser, echoesBack bool
	// redirects sends requests for a token elsewhere, and redirected counts those that go.
	redirects  bool
	redirected int
	challenge  string
}

func newOAuthSite(t *testing.T) *oauthSite {
	s := new(oauthSite)
	s.tools = refundHandler(&s.ran, nil)
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *oauthSite) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *oauthSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var tools http.Handler
	s.change(func() {
		if s.access != "" && r.Header.Get("Authorization") == "Bearer "+s.access {
			tools = s.tools
		} else {
			s.serveOAuth(w, r)
		}
	})
	if tools != nil {
		tools.ServeHTTP(w, r)
	}
}

func (s *oauthSite) serveOAuth(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/mcp":
		w.WriteHeader(http.StatusUnauthorized)
	case "/register":
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"client_id":"rlog","token_endpoint_auth_method":"none"}`)
	case "/authorize":
		s.signIns++
		s.challenge = r.FormValue("code_challenge")
		answer := "?code=c&state="
		if s.refusesUser {
			answer = "?error=access_denied&state="
		}
		http.Redirect(w, r, r.FormValue("redirect_uri")+answer+r.FormValue("state"), http.StatusFound)
	case "/elsewhere":
		s.redirected++
	case "/token":
		s.serveToken(w, r)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (s *oauthSite) serveToken(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.redirects:
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	case r.FormValue("resource") != s.URL+"/mcp",
		r.FormValue("code") != "" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != s.challenge:
		w.WriteHeader(http.StatusBadRequest)
	case s.echoesBack:
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprintf(w, `{"error":%q,"error_description":%[1]q}`, r.FormValue("refresh_token"))
	case r.FormValue("grant_type") == "refresh_token" && r.FormValue("refresh_token") != s.refresh:
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant"}`)
	default:
		s.issued++
		s.access = fmt.Sprint("SECRET-a", s.issued)
		s.refresh = fmt.Sprint("SECRET-r", s.issued)
		fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":3600}`,
			s.access, s.refresh)
	}
}

func visit(page string) {
	if response, err := http.Get(page); err == nil {
		response.Body.Close()
	}
}

func TestASignInIsSharedKeptFreshAndSecret(t *testing.T) {
	t.Parallel()
	site := newOAuthSite(t)
	dir := t.TempDir()
	var logged bytes.Buffer
	var told []string
	t.Run("two windows", func(t *testing.T) {
		r := testkit.Must(recorder.Open(recorder.Options{
			Dir: dir, Key: testkit.Key(recorded.Agent), Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		}))
		t.Cleanup(func() { testkit.NoError(t, r.Close()) })
		remote := mcpproxy.Remote{URL: site.URL + "/mcp", Dir: dir, Browse: visit}
		first := connectClient(t, remoteTransport(t, r, remote), nil)
		second := connectClient(t, remoteTransport(t, r, remote), nil)
		both := func(signIns, issued int) {
			t.Helper()
			var windows sync.WaitGroup
			windows.Go(func() { callRefund(t.Context(), first, 1) })
			windows.Go(func() { callRefund(t.Context(), second, 2) })
			windows.Wait()
			site.change(func() {
				if site.signIns != signIns || site.issued != issued || site.ran.Swap(0) != 2 {
					t.Errorf("there were %d sign-ins and %d tokens", site.signIns, site.issued)
				}
			})
		}
		both(1, 1)
		site.change(func() { site.access = "" })
		both(1, 2)
		site.change(func() {
			site.access = ""
			site.refresh = ""
		})
		both(2, 3)

		site.change(func() { site.tools = refundHandler(&site.ran, nil) }) // The sessions are lost.
		told = append(told, callRefund(t.Context(), first, 3))
		site.change(func() {
			site.access = ""
			site.echoesBack = true
		})
		told = append(told, callRefund(t.Context(), first, 4))
		site.change(func() {
			site.refresh = ""
			site.echoesBack = false
			site.refusesUser = true
		})
		told = append(told, callRefund(t.Context(), first, 5))
	})
	for i, want := range []string{`{"amount":3}`, "the authorization server answered 500", "access_denied"} {
		if !strings.Contains(told[i], want) {
			t.Errorf("the client was told %q, want %q", told[i], want)
		}
	}
	var outcomes []string
	for _, record := range recorded.Read(t, dir)[12:] {
		outcomes = append(outcomes, string(record.Outcome()))
	}
	if got := strings.Join(outcomes, ","); got != ",not_run,,ok,,not_run,,not_run" {
		t.Errorf("the last outcomes are %s", got)
	}
	if text := logged.String() + strings.Join(told, " "); strings.Contains(text, "SECRET") {
		t.Errorf("a token is in %s", text)
	}
	testkit.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if strings.Contains(path, ".oauth") {
			if mode := testkit.Must(entry.Info()).Mode().Perm(); mode&0o077 != 0 {
				t.Errorf("%s has the mode %o", path, mode)
			}
		} else if !entry.IsDir() && bytes.Contains(testkit.ReadFile(t, path), []byte("SECRET")) {
			t.Errorf("a token is in %s", path)
		}
		return nil
	}))
}

func TestOnlyTheSignInsOwnStateEndsItAndNoSecretIsRedirected(t *testing.T) {
	t.Parallel()
	site := newOAuthSite(t)
	dir := t.TempDir()
	r := recorded.Open(t, recorder.Options{Dir: dir})
	browse := func(page string) {
		back := testkit.Must(url.Parse(page)).Query().Get("redirect_uri")
		visit(back + "?error=access_denied&state=guessed")
		visit(page)
	}
	remote := mcpproxy.Remote{URL: site.URL + "/mcp", Dir: dir, Browse: browse}
	session := connectClient(t, remoteTransport(t, r, remote), nil)
	site.change(func() {
		site.access = ""
		site.redirects = true
	})
	refreshing := callRefund(t.Context(), session, 1)
	testkit.NoError(t, os.RemoveAll(filepath.Join(dir, ".oauth")))
	signingIn := callRefund(t.Context(), session, 2)
	site.change(func() {
		if site.redirected > 0 || site.signIns != 2 || strings.Count(refreshing+signingIn, "redirects") != 2 {
			t.Errorf("%d requests went elsewhere in %d sign-ins: %s; %s", site.redirected, site.signIns,
				refreshing, signingIn)
		}
	})
}

func TestAHeldCallGoesOnOnceApproved(t *testing.T) {
	t.Parallel()
	type connect func(t *testing.T, r *recorder.Recorder, dir string, ran *atomic.Int32) mcp.Transport
	overHTTP := func(options mcp.StreamableHTTPOptions, byStdio bool) connect {
		return func(t *testing.T, r *recorder.Recorder, dir string, ran *atomic.Int32) mcp.Transport {
			upstream := httptest.NewServer(refundHandler(ran, &options))
			t.Cleanup(upstream.Close)
			if byStdio {
				return remoteTransport(t, r, mcpproxy.Remote{URL: upstream.URL, Dir: dir})
			}
			proxy := httptest.NewServer(testkit.Must(mcpproxy.Upstream{URL: upstream.URL}.Handler(r)))
			t.Cleanup(proxy.Close)
			return &mcp.StreamableClientTransport{Endpoint: proxy.URL}
		}
	}
	for name, connect := range map[string]connect{
		"events":           overHTTP(mcp.StreamableHTTPOptions{}, false),
		"json":             overHTTP(mcp.StreamableHTTPOptions{JSONResponse: true}, false),
		"remote":           overHTTP(mcp.StreamableHTTPOptions{}, true),
		"remote stateless": overHTTP(mcp.StreamableHTTPOptions{Stateless: true}, true),
		"stdio": func(t *testing.T, r *recorder.Recorder, _ string, ran *atomic.Int32) mcp.Transport {
			fromServer, toProxy := io.Pipe()
			fromProxy, toServer := io.Pipe()
			go func() {
				_ = refundServer(ran).Run(context.Background(), &mcp.IOTransport{Reader: fromProxy, Writer: toProxy})
			}()
			return stdioTo(t, func(client mcpproxy.Peer) error {
				return mcpproxy.Relay(r, client, mcpproxy.Peer{Reader: fromServer, Writer: toServer}, func() { toServer.Close() })
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := recorded.WithPolicy(t.TempDir())
			options.HoldFor = time.Hour
			var ran atomic.Int32
			held := make(chan string, 100)
			session := connectClient(t, connect(t, recorded.Open(t, options), options.Dir, &ran), &mcp.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
					held <- strings.Fields(r.Params.Message)[3]
				},
			})
			checkWaiting(t, session, options.Dir, held)
			if ran.Load() != 3 {
				t.Errorf("%d calls ran", ran.Load())
			}
		})
	}
}

// checkWaiting makes held calls, of which it is told on held. Three calls run in all.
func checkWaiting(t *testing.T, session *mcp.ClientSession, dir string, held chan string) {
	told := make(chan string)
	seen := map[string]bool{"": true}
	hold := func(ctx context.Context, amount int) (id string) {
		go func() { told <- callRefund(ctx, session, amount) }()
		for seen[id] {
			id = <-held
		}
		seen[id] = true
		return id
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("the client was told %q, want %q", got, want)
		}
	}
	id := hold(t.Context(), 500)
	expect(callRefund(t.Context(), session, 5), `{"amount":5}`) // Other calls pass the one that waits.
	recorded.Approve(dir, id)
	expect(<-told, `{"amount":500}`)

	ctx, cancel := context.WithCancel(t.Context())
	cancelled := hold(ctx, 600)
	cancel()
	expect(<-told, "canceled")

	testkit.NoError(t, recorded.Reject(dir, hold(t.Context(), 700), "too much"))
	expect(<-told, "ada rejected it: too much")

	recorded.Approve(dir, cancelled)
	expect(callRefund(t.Context(), session, 600), `{"amount":600}`)
}

func TestARemoteServersOwnMessagesAndBrokenStreams(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "refund"},
		func(ctx context.Context, r *mcp.CallToolRequest, in refundArgs) (*mcp.CallToolResult, refundArgs, error) {
			err := r.Session.Ping(ctx, nil)
			r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
			return nil, in, err
		})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}))
	t.Cleanup(upstream.Close)
	dir := t.TempDir()
	r := recorded.Open(t, recorder.Options{Dir: dir})
	var changed atomic.Bool
	session := connectClient(t, remoteTransport(t, r, mcpproxy.Remote{URL: upstream.URL, Dir: dir}), &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed.Store(true) },
	})
	if told := callRefund(t.Context(), session, 7); told != `{"amount":7}` {
		t.Errorf("the client was told %s", told)
	}
	recorded.Expect(t, dir, "refund:intent refund:unknown refund:ok")
	server.RemoveTools("refund")
	rig.Eventually(t, "the client hears of the change", changed.Load)
}
