// Package console serves web pages over recorders' state directories. Their owner sees the calls, and
// approvers decide held ones with a passkey.
//
// The pages show secrets. routes.go says who may ask for each, guard.go what every request must pass, and
// session.go how someone is known.
package console

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"rlog/internal/disk"
	"rlog/internal/web/prooflink"
	"rlog/receipts"
	"rlog/recorder"
)

// ownDir holds the console's own files, inside each state directory.
const ownDir = ".console"

// Options configure a Console. Dirs and URL are required.
type Options struct {
	// Dirs are state directories of one organisation.
	Dirs []string
	// URL is the address at which people open the console: https:// and a host's name, or http://localhost.
	// A passkey works only at the address where it was enrolled.
	URL string
	// Log, if set, is where the receipts go. Approvers' keys are registered and retired there.
	Log recorder.Connect
	// LogLocation is the log's URL or directory, for the commands that pages suggest.
	LogLocation string
	// ProofPage, if set, is the address of the page to which a proof's link leads.
	ProofPage string
	// OwnerLink is told the owner's secret link: by Open, and again each time that one has been used.
	OwnerLink func(link string)
	// Logger is slog.Default() if nil. It is told of no secret, argument or result.
	Logger *slog.Logger

	now func() time.Time
}

// A Console is an http.Handler.
type Console struct {
	options Options
	site    receipts.Site
	mux     *http.ServeMux
	locks   []io.Closer

	sessions    *sessions
	invitations *invitations
	history     history
	watch       logWatch
	// changing is held while rosters change, and from looking an approver up until their decision is delivered.
	// It is never held while the log is asked.
	changing sync.Mutex
}

// Open checks the options, and takes the directories. Each has one Console at a time.
func Open(options Options) (*Console, error) {
	site, err := siteOf(options.URL)
	if err != nil {
		return nil, err
	}
	if len(options.Dirs) == 0 {
		return nil, errors.New("a console needs a state directory")
	}
	if options.ProofPage != "" {
		if err := prooflink.CheckPage(options.ProofPage); err != nil {
			return nil, err
		}
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.now == nil {
		options.now = time.Now
	}
	c := &Console{options: options, site: site, sessions: newSessions(), invitations: new(invitations)}
	for _, dir := range options.Dirs {
		if err := c.take(dir); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	if _, err := c.people(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if err := c.history.open(options.Dirs); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.mux = c.newMux()
	c.announce(c.sessions.ownerSecret)
	return c, nil
}

// siteOf returns an address as a browser would write its origin.
func siteOf(address string) (receipts.Site, error) {
	parsed, err := url.Parse(strings.ToLower(address))
	if err != nil || parsed.Host == "" || strings.TrimSuffix(parsed.String(), "/") != parsed.Scheme+"://"+parsed.Host {
		return receipts.Site{}, fmt.Errorf("the console's address is a scheme, a host and any port, "+
			"such as https://console.example; %q is not", address)
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	site := receipts.SiteAt(parsed.Scheme + "://" + strings.TrimSuffix(parsed.Host, usualPort))
	return site, site.Validate()
}

func (c *Console) take(dir string) error {
	if _, err := recorder.Chains(dir); err != nil {
		return fmt.Errorf("%w; start the recorder first", err)
	}
	if err := os.MkdirAll(filepath.Join(dir, ownDir), disk.PrivateDir); err != nil {
		return err
	}
	lock, err := disk.LockDir(filepath.Join(dir, ownDir))
	if errors.Is(err, disk.ErrLocked) {
		return fmt.Errorf("%s is open in a console already, or is named twice", dir)
	}
	if err == nil {
		c.locks = append(c.locks, lock)
	}
	return err
}

func (c *Console) announce(ownerSecret string) {
	if c.options.OwnerLink != nil {
		c.options.OwnerLink(c.site.Origin + "/owner/" + ownerSecret)
	}
}

// Close frees the directories.
func (c *Console) Close() error {
	c.history.close()
	var err error
	for _, lock := range c.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
