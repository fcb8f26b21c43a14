package console

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"rlog/receipts"
	"rlog/recorder/internal/roster"
)

var signInPage = newPage("sign-in", nil)

func (c *Console) showSignIn(v *visit) error { return render(v, signInPage, v.FormValue("next")) }

// beginSignIn names no passkey: the device offers its own, and a stranger learns of none.
func (c *Console) beginSignIn(v *visit) error {
	ticket := fmt.Sprint(v.now.Unix(), " ", rand.Text())
	return c.ask(v, ceremony{Ticket: ticket}, c.signInChallenge(ticket))
}

// signInChallenge is keyed, so only this console can have asked for it, and it is the hash of no decision.
func (c *Console) signInChallenge(ticket string) receipts.Hash {
	mac := hmac.New(sha256.New, []byte(c.sessions.signInSecret))
	mac.Write([]byte(ticket))
	return receipts.Hash(mac.Sum(nil))
}

// approversPath matches the pages that a sign-in may lead on to.
var approversPath = regexp.MustCompile(`^/(held(/[0-9a-f]+)?|decisions)$`)

func (c *Console) finishSignIn(v *visit) error {
	who, err := c.whoSigned(v)
	if err != nil {
		return err
	}
	if who.Standing == roster.Removed {
		return errRemoved
	}
	if err := c.followLog(v.Context(), who.Approver); err != nil {
		return err
	}
	c.startSession(v, asApprover, who.Key.Public)
	if len(who.dirs) == 0 {
		return v.redirect("/enrolled")
	}
	if next := v.PostFormValue("next"); approversPath.MatchString(next) {
		return v.redirect(next)
	}
	return v.redirect("/held")
}

var errRemoved = refuse(http.StatusForbidden, "You are no longer an approver", "Your passkey has been removed.")

// whoSigned returns the person whose passkey has answered a fresh challenge to sign in.
func (c *Console) whoSigned(v *visit) (*person, error) {
	ticket := v.PostFormValue("ticket")
	var issued int64
	if _, err := fmt.Sscan(ticket, &issued); err != nil || v.now.Sub(time.Unix(issued, 0)) > ceremonyLifetime {
		return nil, errTooLate
	}
	people, err := c.people()
	if err != nil {
		return nil, err
	}
	credential := v.postedBytes("credential")
	i := slices.IndexFunc(people, func(p *person) bool { return bytes.Equal(p.Credential, credential) })
	if i < 0 {
		return nil, refuse(http.StatusForbidden, "This passkey is not known here", "Ask the owner for a link to enrol.")
	}
	if _, err := v.checkedAssertion(people[i].Key, c.signInChallenge(ticket)); err != nil {
		return nil, err
	}
	if !c.sessions.spend(ticket, v.now) {
		return nil, errTooLate
	}
	return people[i], nil
}
