package testkit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// Hosts is a transport that leads requests to handlers by host name, in the caller's goroutine.
// It suits a synctest bubble.
type Hosts struct{ handlers sync.Map }

// Serve puts handler at host, in place of any other.
func (h *Hosts) Serve(host string, handler http.Handler) { h.handlers.Store(host, handler) }

// Remove takes a host away.
func (h *Hosts) Remove(host string) { h.handlers.Delete(host) }

// RoundTrip implements http.RoundTripper.
func (h *Hosts) RoundTrip(r *http.Request) (*http.Response, error) {
	handler, found := h.handlers.Load(r.URL.Host)
	if !found {
		return nil, fmt.Errorf("%s is away", r.URL.Host)
	}
	incoming := r.Clone(r.Context())
	incoming.URL.Path = "/" + strings.TrimPrefix(r.URL.Path, "/")
	if r.Body == nil {
		incoming.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	handler.(http.Handler).ServeHTTP(recorder, incoming)
	return recorder.Result(), nil
}
