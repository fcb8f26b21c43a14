package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"rlog/api"
	"rlog/client"
	"rlog/internal/textfile"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/recorder"
	"rlog/recorder/internal/roster"
)

var (
	approversPage  = newPage("approvers", nil)
	unfinishedPage = newPage("unfinished", nil)
)

type approversView struct {
	Origin      string
	Invitations []invitation
	// Waiting are those whom the owner has yet to confirm, for one directory or for all.
	Waiting, Confirmed, Removed []approverRow
	HasLog                      bool
	LogError                    error
	// HasIdentity says that an identity key vouches for the keys, so that no verifier needs a new list.
	HasIdentity bool
}

type approverRow struct {
	*person
	// InLog says that the log is known to list the key, and Retired that it has ended it.
	InLog, Retired bool
}

func (c *Console) showApprovers(v *visit) error {
	people, err := c.people()
	if err != nil {
		return err
	}
	view := approversView{Origin: c.site.Origin, Invitations: c.invitations.open(v.now), HasLog: c.options.Log != nil}
	var listed client.MemberKeys
	if view.HasLog {
		listed, view.LogError = c.readRegistry(v.Context())
		view.HasIdentity = proofs.HasIdentity(listed.Keys)
	}
	for _, p := range people {
		key := listed.Find(p.Key.Public)
		row := approverRow{person: p, InLog: key != nil, Retired: key != nil && len(key.Ends) > 0}
		switch {
		case p.Standing == roster.Removed:
			view.Removed = append(view.Removed, row)
		case len(p.dirs) < len(c.options.Dirs):
			view.Waiting = append(view.Waiting, row)
		default:
			view.Confirmed = append(view.Confirmed, row)
		}
	}
	return render(v, approversPage, view)
}

// named returns the person whose passkey a visit's path names.
func (c *Console) named(v *visit) (*person, error) {
	people, err := c.people()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(people, func(p *person) bool { return p.ID() == v.PathValue("key") })
	if i < 0 {
		return nil, errNoPage
	}
	return people[i], nil
}

// A keyFile is one of a passkey's files, as its path ends.
type keyFile string

const (
	publicKeyFile keyFile = "key.json"
	// requestFile has the passkey's consent too, for an identity key to grant it.
	requestFile keyFile = "request.json"
)

func (c *Console) saveKey(v *visit) error {
	who, err := c.named(v)
	if err != nil {
		return err
	}
	var text []byte
	file := keyFile(v.PathValue("file"))
	switch {
	case file == publicKeyFile:
		text, err = textfile.MarshalIndented(who.Key)
	case file == requestFile && who.Countersignature != nil:
		text, err = proofs.GrantRequest{Key: who.Key, Countersignature: who.Countersignature}.File()
	default:
		err = errNoPage
	}
	if err != nil {
		return err
	}
	v.out.Header().Set("Content-Type", jsonType)
	v.out.Header().Set("Content-Disposition", `attachment; filename="`+who.fileName(file)+`"`)
	_, err = v.out.Write(text)
	return err
}

func (p *person) fileName(file keyFile) string { return "passkey-" + p.ID()[:8] + "." + string(file) }

// An unfinished is a change to an approver that the log has not followed.
type unfinished struct {
	*person
	Cause error
	// Command is set if the log would take the change from someone else, who manages the member's keys.
	// It reads File.
	Command     string
	File        keyFile
	HasIdentity bool
}

func (c *Console) showUnfinished(v *visit, who *person, cause error) error {
	view := unfinished{person: who, Cause: cause}
	if problem, isRefused := errors.AsType[*api.Problem](cause); isRefused && problem.Status < 500 {
		if listed, err := c.readRegistry(v.Context()); err == nil { // Otherwise the page gives only the cause.
			view.HasIdentity = proofs.HasIdentity(listed.Keys)
			view.suggest(c.options.LogLocation, listed.Member)
		}
	}
	return renderAs(v, http.StatusConflict, unfinishedPage, view)
}

func (u *unfinished) suggest(log, member string) {
	command := []string{"rlog", "key", "add", "--role", "approver"}
	u.File = publicKeyFile
	switch {
	case u.Standing == roster.Removed:
		command = []string{"rlog", "key", "retire"}
	case u.HasIdentity && u.Countersignature == nil:
		u.Cause = errNoConsent
		return
	case u.HasIdentity:
		u.File = requestFile
	}
	command = append(command, "--log", cmp.Or(log, "LOG"), "--member", member)
	if u.HasIdentity {
		command = append(command, "--identity", "identity.key")
	}
	u.Command = words.Shell(append(command, u.fileName(u.File)))
}

var errNoConsent = errors.New("it was enrolled before the console knew of your identity key, and so has not " +
	"signed its grant; remove it, and invite its holder again")

// confirm registers the passkey first, so that none counts whose receipts the log would refuse.
func (c *Console) confirm(v *visit) error {
	who, err := c.named(v)
	if err != nil {
		return err
	}
	if who.Standing == roster.Removed {
		return errRemovedForGood
	}
	if err := c.register(v.Context(), who.Key); err != nil {
		return c.showUnfinished(v, who, err)
	}
	if err := c.admit(v); err != nil {
		return err
	}
	c.options.Logger.Info("an approver is confirmed", "name", who.Name, "code", who.Code())
	if v.unconfirmed != nil && v.unconfirmed.Key.Public == who.Key.Public {
		return v.redirect("/held")
	}
	return v.redirect("/approvers")
}

var errRemovedForGood = refuse(http.StatusConflict, "This passkey has been removed", "Invite its holder again.")

// admit looks the passkey up again, since it may have been removed while the log was asked.
func (c *Console) admit(v *visit) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	who, err := c.named(v)
	if err != nil {
		return err
	}
	if who.Standing == roster.Removed {
		return errRemovedForGood
	}
	who.Standing = roster.Confirmed
	return c.enter(who.Approver)
}

// remove changes the rosters first, so that a log that is down keeps nobody in.
func (c *Console) remove(v *visit) error {
	who, err := c.named(v)
	if err != nil {
		return err
	}
	who.Standing = roster.Removed
	if err := c.dismiss(who.Approver); err != nil {
		return err
	}
	if err := c.retire(v.Context(), who.Key); err != nil {
		return c.showUnfinished(v, who, err)
	}
	return v.redirect("/approvers")
}

// dismiss stops a passkey, and takes back what it has signed and no recorder has acted on.
func (c *Console) dismiss(approver roster.Approver) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	approver.Standing = roster.Removed
	err := c.enter(approver)
	for _, dir := range c.options.Dirs {
		err = errors.Join(err, recorder.WithdrawAnswers(dir, approver.Key.Public))
	}
	if err == nil {
		c.options.Logger.Info("an approver is removed", "name", approver.Name)
	}
	return err
}
