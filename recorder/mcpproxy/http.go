package mcpproxy

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"rlog/internal/web/httpclient"
	"rlog/recorder"
)

const sessionHeader = "Mcp-Session-Id"

// An Upstream is a streamable HTTP server to stand in front of.
type Upstream struct {
	URL string
	// BehindTLSProxy says that clients come through a proxy that terminates TLS, under a name of its own.
	BehindTLSProxy bool
}

type httpProxy struct {
	*tracker
	upstream       *url.URL
	behindTLSProxy bool
	transport      http.RoundTripper
	exchanges      atomic.Uint64
}

// Handler returns the proxy. It answers at "/" and at the upstream's own path, and reaches nothing
// else of that host.
func (u Upstream) Handler(r *recorder.Recorder) (http.Handler, error) {
	p, err := u.newProxy(r)
	if err != nil {
		return nil, err
	}
	return http.NewCrossOriginProtection().Handler(p), nil
}

func (u Upstream) newProxy(r *recorder.Recorder) (*httpProxy, error) {
	address, err := url.Parse(u.URL)
	isHTTP := err == nil && (address.Scheme == "http" || address.Scheme == "https")
	if !isHTTP || address.Host == "" || address.User != nil {
		return nil, errors.New("the upstream must be an http:// or https:// address with no password in it; " +
			"the client's own headers pass through")
	}
	transport := httpclient.NewTransport()
	transport.DisableCompression = true
	p := &httpProxy{tracker: newTracker(r), upstream: address, behindTLSProxy: u.BehindTLSProxy, transport: transport}
	return p, nil
}

func (p *httpProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, status, err := p.readRequest(w, r)
	if err != nil {
		writeReply(w, status, invalidReply(leadingID(body), err))
		return
	}
	target, err := withQuery(*p.upstream, r.URL.RawQuery)
	if err != nil {
		writeReply(w, http.StatusBadRequest, invalidReply(leadingID(body), err))
		return
	}
	x := p.newExchange(r, target)
	x.body = body
	if r.Method == http.MethodPost {
		x.admission = p.admit(x.scope, body, func(messages []message) error { return checkHeaders(r.Header, messages) })
	}
	if !x.admission.waits() {
		x.pass(w, r)
		return
	}
	if x.admission.progressToken() == nil || !strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		x.passOnceDecided(w, r, func([]byte) {})
		return
	}
	stream := beginStream(w, x.admission.messages[0].id)
	x.passOnceDecided(stream, r, stream.send)
	stream.finish()
}

func (x *exchange) passOnceDecided(w http.ResponseWriter, r *http.Request, notice func([]byte)) {
	if x.admission.await(r.Context(), notice) {
		x.pass(w, r)
		return
	}
	x.admission.end(recorder.OutcomeNotRun)
	writeReply(w, http.StatusOK,
		errorReply(x.admission.messages[0].id, codeInternal, errors.New("the call was cancelled")))
}

// pass forwards a request, or answers in the upstream's place.
func (x *exchange) pass(w http.ResponseWriter, r *http.Request) {
	if reply := x.admission.wait(); reply != nil {
		status := http.StatusOK
		if x.admission.invalid != nil {
			status = http.StatusBadRequest
		}
		writeReply(w, status, reply)
		return
	}
	defer x.finish() // A stream that breaks ends the handler with a panic.
	r.Body = io.NopCloser(bytes.NewReader(x.body))
	r.ContentLength = int64(len(x.body))
	r.TransferEncoding = nil
	r.Trailer = nil
	(&httputil.ReverseProxy{
		Transport: x.transport, Rewrite: x.rewrite, ModifyResponse: x.tap, ErrorHandler: x.fail,
		ErrorLog: slog.NewLogLogger(x.recorder.Logger().Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r)
}

// readRequest refuses whatever could carry a call that the proxy cannot read.
func (p *httpProxy) readRequest(w http.ResponseWriter, r *http.Request) (body []byte, status int, _ error) {
	if err := checkHost(r, p.behindTLSProxy); err != nil {
		return nil, http.StatusForbidden, err
	}
	switch {
	case !isEndpoint(r.URL.Path, p.upstream.Path):
		return nil, http.StatusNotFound, errors.New("the proxy serves only the MCP endpoint")
	case r.Method != http.MethodPost && r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", "GET, POST, DELETE")
		return nil, http.StatusMethodNotAllowed, errors.New("MCP uses only GET, POST and DELETE")
	case r.Header.Values("Upgrade") != nil && !strings.EqualFold(r.Header.Get("Upgrade"), "h2c"):
		return nil, http.StatusBadRequest, errors.New("the proxy cannot record an upgraded connection")
	case len(r.Header.Values(sessionHeader)) > 1, len(r.Header.Values("Content-Type")) > 1:
		return nil, http.StatusBadRequest, errors.New("it repeats a header")
	case r.Method == http.MethodPost && !isPlainUTF8(r.Header):
		return nil, http.StatusUnsupportedMediaType, errors.New("send application/json, as plain UTF-8")
	case r.ContentLength > MaxMessage:
		return nil, http.StatusRequestEntityTooLarge, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxMessage))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, http.StatusRequestEntityTooLarge, errTooLarge
	}
	if err == nil && r.Method != http.MethodPost && len(body) > 0 {
		err = errors.New("only a POST can have a body")
	}
	return body, http.StatusBadRequest, err
}

func isPlainUTF8(header http.Header) bool {
	_, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil || header.Values("Content-Encoding") != nil {
		return false
	}
	charset := parameters["charset"]
	return charset == "" || strings.EqualFold(charset, "utf-8")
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
			if m.method == methodCall && name != want && name != base64Header(want) {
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
