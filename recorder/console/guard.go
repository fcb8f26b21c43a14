package console

import (
	"net/http"
	"net/url"
	"strings"

	"rlog/internal/web/httpclient"
)

// maxForm is far more than any of the console's forms holds.
const maxForm = 64 << 10

func (c *Console) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	header := out.Header()
	header.Set("Content-Security-Policy", securityPolicy())
	header.Set("Cache-Control", "no-store")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin") // Under no-referrer, a form would not say its origin.
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	switch {
	case !c.answersTo(r):
		http.Error(out, "This console answers only at "+c.site.Origin, http.StatusMisdirectedRequest)
	case !c.isOwnRequest(r):
		http.Error(out, "This console takes no requests from other sites.", http.StatusForbidden)
	default:
		r.Body = http.MaxBytesReader(out, r.Body, maxForm)
		c.mux.ServeHTTP(out, r)
	}
}

func (c *Console) isSecure() bool { return strings.HasPrefix(c.site.Origin, "https://") }

// answersTo refuses DNS rebinding, in which a web page reaches the console under the page's own name.
func (c *Console) answersTo(r *http.Request) bool {
	_, own, _ := strings.Cut(c.site.Origin, "://")
	if isProxied := c.isSecure() && r.TLS == nil; !isProxied {
		return strings.EqualFold(r.Host, own)
	}
	// A proxy may drop the port, or name the address to which it forwards.
	asked := (&url.URL{Host: r.Host}).Hostname()
	return strings.EqualFold(asked, c.site.RPID) || httpclient.IsLoopback(asked)
}

// isOwnRequest lets another site do one thing: send a person here by a link. Another port of the same host
// is another site too, though browsers share cookies with it.
func (c *Console) isOwnRequest(r *http.Request) bool {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return r.Header.Get("Origin") == c.site.Origin
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return true
	}
	return r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
}
