// Package staticpage works on the built proof page, verify.html, with no need for the Go toolchain that made it.
package staticpage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/proofs"
)

// The page reads its settings from the JSON between these. Data needs no place in its security policy.
const (
	settingsStart = `<script type="application/json" id="settings">`
	settingsEnd   = "</script>"
)

// maxSize is far more than a page with the largest trust file that anyone would load.
const maxSize = 32 << 20

var errNotThePage = errors.New("not rlog's proof page, or one from an older release")

// A Page is the content of a verify.html.
type Page []byte

// Sniff reports whether a file that starts like this is a proof page.
func Sniff(start []byte) bool { return bytes.Contains(start, []byte(`content="rlog page"`)) }

// Read reads a page from a file.
func Read(path string) (Page, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	page, err := io.ReadAll(io.LimitReader(file, maxSize))
	if err != nil {
		return nil, err
	}
	if _, _, err := Page(page).cut(); err != nil {
		return nil, fmt.Errorf("%s: %w; take verify.html from this release, or build it with go run ./page", path, err)
	}
	return page, nil
}

// cut returns what comes before and after the settings.
func (p Page) cut() (before, after []byte, err error) {
	before, rest, _ := bytes.Cut(p, []byte(settingsStart))
	_, after, found := bytes.Cut(rest, []byte(settingsEnd))
	if !found || !bytes.HasSuffix(bytes.TrimSpace(after), []byte("</html>")) {
		return nil, nil, errNotThePage
	}
	return before, after, nil
}

// WithTrust returns the page with a trust file in it, in place of any that it had. If complete is set, the page
// passes only proofs that show all of a booking.
func (p Page) WithTrust(trust *proofs.Trust, complete bool) (Page, error) {
	before, after, err := p.cut()
	if err != nil {
		return nil, err
	}
	trustFile, err := trust.File()
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(struct {
		Trust    string `json:"trust"`
		Complete bool   `json:"complete"`
	}{string(trustFile), complete}, jsontext.EscapeForHTML(true))
	return slices.Concat(before, []byte(settingsStart), settings, []byte(settingsEnd), after), err
}
