package mcpproxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path/filepath"

	"rlog/internal/web/httpclient"
	"rlog/internal/web/httpserver"
	"rlog/recorder"
	"rlog/recorder/internal/signin"
)

// A Remote is a streamable HTTP server to offer to a stdio client. If it wants OAuth, the user signs in.
type Remote struct {
	URL string
	// Dir is the Recorder's directory, below which the tokens are kept for their owner only.
	Dir string
	// ClientID is that of a registered client, or the https:// address of a client's metadata. If it is
	// empty, a client is registered.
	ClientID, ClientSecret string
	// Port is where the browser comes back on loopback, and any free one if zero.
	Port int
	// Browse shows the user the page at which to sign in. It need not return.
	Browse func(url string)
}

// Run relays until the client has no more to say and has its answers, or until ctx is done.
//
// The client's lines become requests to the HTTP proxy, in this process, so that calls are recorded by
// the same rules.
func (m Remote) Run(ctx context.Context, r *recorder.Recorder, client Peer) error {
	address, err := url.Parse(m.URL)
	if err != nil || address.User != nil || address.Host == "" || !signin.IsSecure(address) {
		return errors.New("a remote server needs an https:// address with no password in it, or http:// on loopback")
	}
	proxy, err := Upstream{URL: m.URL}.newProxy(r)
	if err != nil {
		return err
	}
	proxy.transport, err = signin.New(signin.Options{
		URL: m.URL, Dir: filepath.Join(m.Dir, ".oauth"), ClientID: m.ClientID, ClientSecret: m.ClientSecret,
		Port: m.Port, Browse: m.Browse, Logger: r.Logger(),
	}, proxy.transport)
	if err != nil {
		return err
	}
	leave := proxy.serveOneClient(ctx)
	defer leave()

	pipe := httpserver.NewPipe()
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- httpserver.Serve(serving, pipe, proxy, r.Logger()) }()
	b := newBridge(httpclient.New(&http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return pipe.Dial(ctx) },
		DisableCompression: true,
	}), client)
	b.run(ctx, leave)
	stop()
	return <-served
}
