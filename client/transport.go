// Package client talks to a log or a witness, and believes nothing that it has not verified.
package client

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
	transport.MaxIdleConnsPerHost = 64
	transport.IdleConnTimeout = time.Minute
	return transport
}

// newHTTPClient follows no redirects: a request goes only where its sender was told to send it.
func newHTTPClient(transport http.RoundTripper) *http.Client {
	if transport == nil {
		transport = NewTransport()
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A reply is a whole response.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// errReplyTooLarge marks a server that will not stop talking.
var errReplyTooLarge = errors.New("the reply is larger than any honest one")

func exchange(client *http.Client, request *http.Request, limit int64) (reply, error) {
	response, err := client.Do(request)
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return reply{}, urlError.Err // The URL may hold a booking's number.
	} else if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err == nil && int64(len(body)) > limit {
		err = errReplyTooLarge
	}
	return reply{response.StatusCode, response.Header, body}, err
}

// getOnce reports a 404 as fs.ErrNotExist.
func getOnce(ctx context.Context, client *http.Client, u *url.URL, limit int64) ([]byte, error) {
	answer, err := askOnce(ctx, client, http.MethodGet, u, nil, limit)
	switch {
	case err != nil:
		return nil, err
	case answer.status == http.StatusNotFound:
		return nil, fs.ErrNotExist
	case answer.status != http.StatusOK:
		return nil, answer.unexpected()
	}
	return answer.body, nil
}

func askOnce(ctx context.Context, client *http.Client, method string, u *url.URL, body []byte, limit int64) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	return exchange(client, request, limit)
}

func (r reply) unexpected() error {
	text, _, _ := bytes.Cut(bytes.TrimSpace(r.body), []byte("\n"))
	return fmt.Errorf("it answered %d %s: %.200q", r.status, http.StatusText(r.status), text)
}
