// Package httpclient makes requests to servers that are not trusted: it follows no redirects, and
// reads no reply past a limit.
package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"time"
)

// ParseURL checks the address of a log or witness.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "":
		return nil, fmt.Errorf("%q is not an http:// or https:// address", address)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("an address must not hold a user name, password, query or fragment")
	}
	return u, nil
}

// NewTransport returns the default transport, tuned for many requests to few hosts.
func NewTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 100
	transport.IdleConnTimeout = time.Minute
	return transport
}

// New returns a client that follows no redirects: a request goes
// only where its sender was told to send it. transport may be nil.
func New(transport http.RoundTripper) *http.Client {
	if transport == nil {
		transport = NewTransport()
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// ErrTooLarge marks a server that will not stop talking.
var ErrTooLarge = errors.New("the reply is larger than any honest one")

// trustedLength is the most memory that is set aside on a server's word.
const trustedLength = 4 << 20

// Do sends a request once, and reads up to limit bytes of the reply.
func Do(client *http.Client, request *http.Request, limit int64) (Reply, error) {
	response, err := client.Do(request)
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return Reply{}, urlError.Err // The URL may hold a booking's number.
	}
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), limit, trustedLength)+bytes.MinRead))
	size, err := body.ReadFrom(io.LimitReader(response.Body, limit+1))
	if err == nil && size > limit {
		err = ErrTooLarge
	}
	return Reply{response.StatusCode, response.Header, body.Bytes()}, err
}

// Get returns the body of a 200 reply. It reports a 404 as fs.ErrNotExist.
func Get(ctx context.Context, client *http.Client, u *url.URL, limit int64) ([]byte, error) {
	answer, err := Send(ctx, client, http.MethodGet, u, nil, limit)
	switch {
	case err != nil:
		return nil, err
	case answer.Status == http.StatusNotFound:
		return nil, fs.ErrNotExist
	case answer.Status != http.StatusOK:
		return nil, answer.Unexpected()
	}
	return answer.Body, nil
}

// Send is Do for a request with no headers.
func Send(
	ctx context.Context, client *http.Client, method string, u *url.URL, body []byte, limit int64,
) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	return Do(client, request, limit)
}

// Unexpected describes a reply that the caller has no use for.
func (r Reply) Unexpected() error {
	text, _, _ := bytes.Cut(bytes.TrimSpace(r.Body), []byte("\n"))
	return fmt.Errorf("it answered %d %s: %.200q", r.Status, http.StatusText(r.Status), text)
}
