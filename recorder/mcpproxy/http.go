package mcpproxy

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"rlog/client"
	"rlog/internal/loopback"
	"rlog/recorder"
)

const sessionHeader = "Mcp-Session-Id"

type httpProxy struct {
	*tracker
	upstream  *url.URL
	transport *http.Transport
	exchanges atomic.Uint64
}

// Handler returns a proxy for the streamable HTTP server at upstream. It answers at "/" and at
// upstream's own path, and reaches nothing else of that host.
func Handler(r *recorder.Recorder, upstream string) (http.Handler, error) {
	address, err := url.Parse(upstream)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Host == "" || address.User != nil {
		return nil, errors.New("the upstream must be an http:// or https:// address with no password in it; the client's own headers pass through")
	}
	p := &httpProxy{tracker: newTracker(r), upstream: address, transport: client.NewTransport()}
	p.transport.DisableCompression = true
	return http.NewCrossOriginProtection().Handler(p), nil
}

func (p *httpProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, status, err := p.readRequest(w, r)
	if err != nil {
		writeReply(w, status, invalidReply(leadingID(body), err))
		return
	}
	x := &exchange{httpProxy: p, scope: scope{session: r.Header.Get(sessionHeader)}, admission: &admission{tracker: p.tracker}}
	if x.scope.session == "" {
		x.scope.exchange = p.exchanges.Add(1)
	}
	if r.Method == http.MethodPost {
		x.admission = p.admit(x.scope, body, func(messages []message) error { return checkHeaders(r.Header, messages) })
		if reply := x.admission.wait(); reply != nil && x.admission.invalid != nil {
			writeReply(w, http.StatusBadRequest, reply)
			return
		} else if reply != nil {
			writeReply(w, http.StatusOK, reply)
			return
		}
	}
	defer x.finish() // A stream that breaks ends the handler with a panic.
	r.Body, r.ContentLength, r.TransferEncoding, r.Trailer = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil, nil
	(&httputil.ReverseProxy{
		Transport: p.transport, Rewrite: x.rewrite, ModifyResponse: x.tap, ErrorHandler: x.fail,
		ErrorLog: slog.NewLogLogger(p.recorder.Logger().Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r)
}

// readRequest refuses whatever could carry a call that the proxy cannot read.
func (p *httpProxy) readRequest(w http.ResponseWriter, r *http.Request) (body []byte, status int, _ error) {
	_, parameters, typeErr := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch charset := parameters["charset"]; {
	case isRebound(r):
		return nil, http.StatusForbidden, errors.New("a proxy on loopback answers only to a loopback Host")
	case r.URL.Path != "/" && r.URL.Path != p.upstream.Path:
		return nil, http.StatusNotFound, errors.New("the proxy serves only the MCP endpoint")
	case r.Method != http.MethodPost && r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", "GET, POST, DELETE")
		return nil, http.StatusMethodNotAllowed, errors.New("MCP uses only GET, POST and DELETE")
	case r.Header.Values("Upgrade") != nil && !strings.EqualFold(r.Header.Get("Upgrade"), "h2c"):
		return nil, http.StatusBadRequest, errors.New("the proxy cannot record an upgraded connection")
	case len(r.Header.Values(sessionHeader)) > 1, len(r.Header.Values("Content-Type")) > 1:
		return nil, http.StatusBadRequest, errors.New("it repeats a header")
	case r.Method == http.MethodPost && (typeErr != nil || r.Header.Values("Content-Encoding") != nil || (charset != "" && !strings.EqualFold(charset, "utf-8"))):
		return nil, http.StatusUnsupportedMediaType, errors.New("send application/json, as plain UTF-8")
	case r.ContentLength > MaxMessage:
		return nil, http.StatusRequestEntityTooLarge, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxMessage))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, http.StatusRequestEntityTooLarge, errTooLarge
	} else if err == nil && r.Method != http.MethodPost && len(body) > 0 {
		err = errors.New("only a POST can have a body")
	}
	return body, http.StatusBadRequest, err
}

// isRebound spots a web page that reaches loopback under its own name. The upstream cannot, since
// it is sent its own Host.
func isRebound(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return local != nil && local.IP.IsLoopback() && !loopback.IsHost((&url.URL{Host: r.Host}).Hostname())
}

// checkHeaders refuses headers that tell a gateway or server another story than the body does.
func checkHeaders(header http.Header, messages []message) error {
	for _, m := range messages {
		for _, method := range header.Values("Mcp-Method") {
			if method != m.method {
				return errors.New("its Mcp-Method header differs from its method")
			}
		}
		for _, name := range header.Values("Mcp-Name") {
			want := m.params.text("name")
			if m.method == methodCall && name != want && name != "=?base64?"+base64.StdEncoding.EncodeToString([]byte(want))+"?=" {
				return errors.New("its Mcp-Name header differs from the tool's name")
			}
		}
	}
	return nil
}

func writeReply(w http.ResponseWriter, status int, reply []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(reply) // The client may have gone.
}

// An exchange is one HTTP request on its way to the upstream and back.
type exchange struct {
	*httpProxy
	scope     scope
	admission *admission
	// accepted says that the upstream took the messages, and may still answer on a resumed stream.
	accepted bool
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	address := *x.upstream
	r.Out.URL, r.Out.Host = &address, ""
	// Without these, answers come uncompressed and the connection stays HTTP.
	for _, name := range []string{"Accept-Encoding", "Upgrade", "Connection"} {
		r.Out.Header.Del(name)
	}
}

var errRedirect = errors.New("it redirects, which would lead the client round the proxy; give --upstream the final address")

// tap has the answers in a response recorded before the client can read them.
func (x *exchange) tap(response *http.Response) error {
	if response.StatusCode/100 == 3 {
		return errRedirect
	}
	x.accepted = response.StatusCode/100 == 2
	record := func(text []byte) { waitAll(x.observe(x.scope, text)) }
	var body io.Reader
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); kind == "text/event-stream" {
		body = &eventTap{source: response.Body, message: record}
	} else {
		text, err := io.ReadAll(io.LimitReader(response.Body, MaxMessage+1))
		if err != nil {
			return err
		}
		record(text)
		if body = io.MultiReader(bytes.NewReader(text), response.Body); response.StatusCode/100 == 4 {
			// The client may send the same request again, as it does after a 401.
			x.admission.end(recorder.OutcomeError)
		}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return nil
}

func (x *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	outcome := recorder.OutcomeUnknown
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		outcome = recorder.OutcomeNotRun
	}
	if x.admission.end(outcome); r.Context().Err() == nil {
		x.recorder.Logger().Warn("the upstream failed", "error", err)
	}
	writeReply(w, http.StatusBadGateway, errorReply(nil, codeInternal, fmt.Errorf("the upstream failed: %w", err)))
}

func (x *exchange) finish() {
	if x.accepted {
		x.admission.cutOff()
	} else {
		x.admission.end(recorder.OutcomeUnknown)
	}
}
