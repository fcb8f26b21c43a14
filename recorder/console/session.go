package console

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rlog/receipts"
	"rlog/recorder/internal/roster"
)

// A role is a kind of session. Each has a cookie of its own.
type role struct {
	name     string
	lifetime time.Duration
}

var (
	asOwner    = role{"owner", 8 * time.Hour}
	asApprover = role{"approver", time.Hour}
)

type session struct {
	role role
	ends time.Time
	// passkey is the one with which an approver signed in, and deciding what it is being asked to sign.
	passkey  receipts.PublicKey
	deciding atomic.Pointer[decision]
}

// sessions live in memory, so a restart ends them all.
type sessions struct {
	// signInSecret lets a challenge be recognised without being stored, so that strangers fill no table.
	signInSecret string

	mu          sync.Mutex
	ownerSecret string
	// byCookie goes by hashes, so that the time of a lookup tells nothing of a secret.
	byCookie map[receipts.Hash]*session
	// spent holds the tickets that have signed someone in, until they would have run out anyway.
	spent map[string]time.Time
}

func newSessions() *sessions {
	return &sessions{
		signInSecret: rand.Text(),
		ownerSecret:  rand.Text(),
		byCookie:     map[receipts.Hash]*session{},
		spent:        map[string]time.Time{},
	}
}

func isSecret(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// spendOwnerSecret replaces the secret of the owner's link, if that is the one given.
func (s *sessions) spendOwnerSecret(given string) (next string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isSecret(given, s.ownerSecret) {
		return "", false
	}
	s.ownerSecret = rand.Text()
	return s.ownerSecret, true
}

// spend reports whether this is a ticket's first use.
func (s *sessions) spend(ticket string, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.spent, func(_ string, at time.Time) bool { return now.Sub(at) > ceremonyLifetime })
	if _, isSpent := s.spent[ticket]; isSpent {
		return false
	}
	s.spent[ticket] = now
	return true
}

func (s *sessions) add(added *session, now time.Time) (cookie string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byCookie, func(_ receipts.Hash, old *session) bool { return !now.Before(old.ends) })
	cookie = rand.Text()
	s.byCookie[sha256.Sum256([]byte(cookie))] = added
	return cookie
}

func (s *sessions) find(cookie string, role role, now time.Time) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.byCookie[sha256.Sum256([]byte(cookie))]
	if found == nil || found.role != role || !now.Before(found.ends) {
		return nil
	}
	return found
}

func (s *sessions) end(cookie string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byCookie, sha256.Sum256([]byte(cookie)))
}

// cookieName has the port in it, since consoles on one host see each other's cookies.
func (c *Console) cookieName(role role) string {
	_, port, _ := strings.Cut(c.site.Origin, c.site.RPID+":")
	name := "rlog-" + role.name + port
	if c.isSecure() {
		return "__Host-" + name
	}
	return name
}

// setCookie uses Lax, so that a link in a chat opens signed in. The guard refuses all else from other sites.
func (c *Console) setCookie(v *visit, role role, value string, seconds int) {
	http.SetCookie(v.out, &http.Cookie{
		Name: c.cookieName(role), Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: c.isSecure(), SameSite: http.SameSiteLaxMode,
	})
}

func (c *Console) cookie(v *visit, role role) string {
	cookie, err := v.Cookie(c.cookieName(role))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (c *Console) startSession(v *visit, role role, passkey receipts.PublicKey) {
	c.sessions.end(c.cookie(v, role))
	started := &session{role: role, ends: v.now.Add(role.lifetime), passkey: passkey}
	c.setCookie(v, role, c.sessions.add(started, v.now), int(role.lifetime.Seconds()))
}

// identify says who is visiting. It reads the rosters each time, so that a removed approver is out at once.
func (c *Console) identify(v *visit) error {
	v.IsOwner = c.sessions.find(c.cookie(v, asOwner), asOwner, v.now) != nil
	found := c.sessions.find(c.cookie(v, asApprover), asApprover, v.now)
	if found == nil {
		return nil
	}
	people, err := c.people()
	switch who := people.find(found.passkey); {
	case who == nil, who.Standing == roster.Removed:
	case len(who.dirs) == 0:
		v.unconfirmed = who
	default:
		v.Approver = &who.Approver
		v.dirs = who.dirs
		v.session = found
	}
	return err
}

func (c *Console) admitOwner(v *visit) error {
	next, ok := c.sessions.spendOwnerSecret(v.PathValue("secret"))
	switch {
	case ok:
		c.startSession(v, asOwner, receipts.PublicKey{})
		c.options.Logger.Info("the owner signed in")
		c.announce(next)
	case !v.IsOwner:
		return refuse(http.StatusForbidden, "This link does not work",
			"The owner’s link works once. The newest is in the terminal where the console runs.")
	}
	return v.redirect("/")
}

func (c *Console) signOut(v *visit) error {
	for _, role := range []role{asOwner, asApprover} {
		c.sessions.end(c.cookie(v, role))
		c.setCookie(v, role, "", -1)
	}
	return v.redirect("/sign-in")
}
