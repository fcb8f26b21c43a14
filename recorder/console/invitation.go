package console

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"rlog/internal/legible"
)

const (
	invitationLifetime = 24 * time.Hour
	maxName            = 80
)

// An invitation lets one person enrol one passkey.
type invitation struct {
	Name, Secret string
	Ends         time.Time
	isUsed       bool
}

// invitations live in memory, so a restart ends them all.
type invitations struct {
	mu  sync.Mutex
	all []invitation
}

func (s *invitations) add(name string, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(i invitation) bool { return !now.Before(i.Ends) })
	s.all = append(s.all, invitation{Name: name, Secret: rand.Text(), Ends: now.Add(invitationLifetime)})
}

// open lists those that can still be used.
func (s *invitations) open(now time.Time) []invitation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.all), func(i invitation) bool { return i.isUsed || !now.Before(i.Ends) })
}

// find returns the invitation that a visit's path names, if it can still be used.
func (s *invitations) find(v *visit) (invitation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.all, func(i invitation) bool { return isSecret(v.PathValue("secret"), i.Secret) })
	switch {
	case i < 0 || !v.now.Before(s.all[i].Ends):
		return invitation{}, refuse(http.StatusNotFound, "This link does not work",
			"It has run out, was cancelled, or is not whole. Ask the owner for a new one.")
	case s.all[i].isUsed:
		return invitation{}, refuse(http.StatusGone, "This link has been used",
			"A link enrols one passkey. If that was not you, tell the owner at once, so that they do not confirm it.")
	}
	return s.all[i], nil
}

func (s *invitations) spend(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.all {
		s.all[i].isUsed = s.all[i].isUsed || s.all[i].Secret == secret
	}
}

func (s *invitations) cancel(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(i invitation) bool { return i.Secret == secret && !i.isUsed })
}

// oneLine returns a form's text with each run of white space as one space.
func (v *visit) oneLine(field string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(v.PostFormValue(field), "\ufffd")), " ")
}

func (c *Console) invite(v *visit) error {
	name := v.oneLine("name")
	if name == "" || utf8.RuneCountInString(name) > maxName || legible.Has(name, legible.Hidden) {
		return refuse(http.StatusBadRequest, "That name cannot be used",
			"A name has 1 to 80 characters, all of which can be seen.")
	}
	c.invitations.add(name, v.now)
	return v.redirect("/approvers")
}

func (c *Console) cancelInvitation(v *visit) error {
	c.invitations.cancel(v.PathValue("secret"))
	return v.redirect("/approvers")
}
