// Package privatepage shows one page to the user who runs the program, and to nobody else.
package privatepage

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"html"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"rlog/internal/disk"
	"rlog/internal/web/webpage"
)

// A Page is served on loopback. Any local user can reach that, so its path is a secret.
type Page struct {
	Listener net.Listener

	path    string
	content []byte
	dir     string
}

// New listens for requests for the page, on the given port or, for 0, any.
func New(content []byte, port uint) (*Page, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	return &Page{Listener: listener, path: "/" + rand.Text(), content: content}, nil
}

// URL returns the page's secret address.
func (p *Page) URL() string { return "http://" + p.Listener.Addr().String() + p.path }

// Doorway writes a file that only this user can read, and that leads a browser to the page. The
// address itself must not go on a browser's command line, which other users can see.
func (p *Page) Doorway() (path string, err error) {
	if p.dir, err = os.MkdirTemp("", "rlog-view-"); err != nil {
		return "", err
	}
	path = filepath.Join(p.dir, "open.html")
	text := fmt.Appendf(
		nil,
		`<!doctype html><meta http-equiv="refresh" content="0;url=%s"><a href="%[1]s">Open the proof</a>`,
		html.EscapeString(p.URL()),
	)
	return path, os.WriteFile(path, text, disk.PrivateFile)
}

// Close stops listening, and removes the doorway.
func (p *Page) Close() error {
	_ = p.Listener.Close() // A server has usually closed it.
	return os.RemoveAll(p.dir)
}

func (p *Page) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	header := out.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", webpage.HeaderPolicy())
	// A website can point its own name at loopback, but its requests still bear that name.
	host, _, _ := net.SplitHostPort(r.Host)
	if (host != "127.0.0.1" && host != "localhost") ||
		subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(p.path)) != 1 {
		http.Error(out, "Open the whole address that rlog view printed.", http.StatusNotFound)
		return
	}
	header.Set("Content-Type", webpage.ContentType)
	_, _ = out.Write(p.content) // The browser has gone, and there is nobody to tell.
}
