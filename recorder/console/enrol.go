package console

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/web/plain"
	"rlog/receipts"
	"rlog/recorder/internal/roster"
)

// Enrolment has two steps. The device makes a passkey, and the browser says which; nothing vouches for that.
// Then the passkey signs once, as a trial, which shows that its holder is there and that it works.

var enrolPage = newPage("enrol", nil)

type enrolment struct {
	invitation
	// PublicKey and Credential carry a new passkey to its trial, as base64.
	PublicKey, Credential string
	// Enrolled is set once the trial is done.
	Enrolled *person
}

func (c *Console) showEnrolment(v *visit) error {
	invited, err := c.invitations.find(v)
	if err != nil {
		return err
	}
	return render(v, enrolPage, enrolment{invitation: invited})
}

func (c *Console) beginEnrolment(v *visit) error {
	invited, err := c.invitations.find(v)
	if err != nil {
		return err
	}
	return c.ask(v, ceremony{Name: invited.Name}, invited.challenge())
}

func (i invitation) challenge() receipts.Hash {
	return sha256.Sum256([]byte("rlog/enrolment/v1\n" + i.Secret))
}

// maxCredential is WebAuthn's limit on the length of a passkey's id.
const maxCredential = 1023

// candidate returns the approver whom a visit's invitation and form describe.
func (c *Console) candidate(v *visit) (invitation, roster.Approver, error) {
	invited, err := c.invitations.find(v)
	if err != nil {
		return invited, roster.Approver{}, err
	}
	approver := roster.Approver{
		Name:       invited.Name,
		Credential: v.postedBytes("credential"),
		Standing:   roster.Enrolled,
		Since:      v.now.UTC().Truncate(time.Second),
	}
	const title = "This passkey cannot be used"
	public, err := x509.ParsePKIXPublicKey(v.postedBytes("public_key"))
	if err != nil || len(approver.Credential) == 0 || len(approver.Credential) > maxCredential {
		return invited, approver, refuse(http.StatusBadRequest, title,
			"The browser did not say what the passkey is. Try a newer browser.")
	}
	approver.Key, err = receipts.NewPasskey(public, c.site)
	if err != nil {
		return invited, approver, refuse(http.StatusBadRequest, title, plain.Capital(err.Error())+".")
	}
	return invited, approver, nil
}

func (c *Console) showTrial(v *visit) error {
	invited, _, err := c.candidate(v)
	if err != nil {
		return err
	}
	return render(v, enrolPage, enrolment{
		invitation: invited, PublicKey: v.PostFormValue("public_key"), Credential: v.PostFormValue("credential"),
	})
}

// trialChallenge returns what a new passkey signs. Where an identity key must grant it, that is its consent.
func (c *Console) trialChallenge(v *visit, invited invitation, key receipts.Key) (
	_ receipts.Hash, isConsent bool, _ error,
) {
	terms, err := c.grantTerms(v.Context(), key)
	if err != nil {
		c.options.Logger.Warn("an enrolment waits for the log", "error", err)
		return receipts.Hash{}, false, refuse(http.StatusBadGateway, "This cannot be done just now",
			"The log, which must know your passkey, cannot be asked. Tell the owner. Your link still works.")
	}
	if terms == nil {
		return invited.challenge(), false, nil
	}
	return sha256.Sum256(terms), true, nil
}

func (c *Console) beginTrial(v *visit) error {
	invited, approver, err := c.candidate(v)
	if err != nil {
		return err
	}
	challenge, _, err := c.trialChallenge(v, invited, approver.Key)
	if err != nil {
		return err
	}
	return c.ask(v, ceremony{Credential: approver.Credential}, challenge)
}

func (c *Console) finishEnrolment(v *visit) error {
	invited, approver, err := c.candidate(v)
	if err != nil {
		return err
	}
	challenge, isConsent, err := c.trialChallenge(v, invited, approver.Key)
	if err != nil {
		return err
	}
	assertion, err := v.checkedAssertion(approver.Key, challenge)
	if err != nil {
		return err
	}
	if isConsent {
		approver.Countersignature, _ = json.Marshal(assertion) // Bytes always marshal.
	}
	if err := c.enrol(v, approver); err != nil {
		return err
	}
	who := person{Approver: approver}
	c.options.Logger.Info("a passkey waits for the owner's confirmation", "name", who.Name, "code", who.Code())
	c.startSession(v, asApprover, approver.Key.Public) // It opens nothing until the owner has confirmed.
	return v.redirect("/enrolled")
}

// showCode is where a new approver waits for the owner.
func (c *Console) showCode(v *visit) error {
	if v.unconfirmed == nil {
		return v.redirect("/held")
	}
	return render(v, enrolPage, enrolment{Enrolled: v.unconfirmed})
}

// enrol spends the visit's invitation, unless another visit has done so meanwhile.
func (c *Console) enrol(v *visit, approver roster.Approver) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	invited, err := c.invitations.find(v)
	if err != nil {
		return err
	}
	people, err := c.people()
	if err != nil {
		return err
	}
	isSame := func(p *person) bool {
		return p.Key.Public == approver.Key.Public || bytes.Equal(p.Credential, approver.Credential)
	}
	if slices.ContainsFunc(people, isSame) {
		return refuse(http.StatusConflict, "This passkey is known already", "Open the link again, and make a new one.")
	}
	c.invitations.spend(invited.Secret)
	return c.enter(approver)
}
