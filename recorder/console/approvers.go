package console

import (
	"errors"
	"net/http"
	"slices"

	"rlog/api"
	"rlog/client"
	"rlog/internal/textfile"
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
	if view.HasLog && len(people) > 0 {
		listed, view.LogError = c.readRegistry(v.Context())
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

// saveKey sends the file that rlog key takes: the passkey, with its consent to a grant if it gave one.
func (c *Console) saveKey(v *visit) error {
	who, err := c.named(v)
	if err != nil {
		return err
	}
	text, err := textfile.MarshalIndented(who.Key)
	if who.Countersignature != nil && who.Standing == roster.Enrolled {
		text, err = proofs.GrantRequest{Key: who.Key, Countersignature: who.Countersignature}.File()
	}
	if err != nil {
		return err
	}
	v.out.Header().Set("Content-Type", jsonType)
	v.out.Header().Set("Content-Disposition", `attachment; filename="`+who.FileName()+`"`)
	_, err = v.out.Write(text)
	return err
}

// FileName is that of the passkey's file.
func (p *person) FileName() string { return "passkey-" + p.ID()[:8] + ".json" }

// An unfinished is a change to an approver that the log has not followed.
type unfinished struct {
	*person
	Cause error
	// Member is set if the log would take the change from someone else, who manages that member's keys.
	Member      string
	HasIdentity bool
}

func (c *Console) showUnfinished(v *visit, who *person, cause error) error {
	view := unfinished{person: who, Cause: cause}
	if problem, isRefused := errors.AsType[*api.Problem](cause); isRefused && problem.Status < 500 {
		r, _ := c.readRegistry(v.Context()) // Without it, the page gives only the cause.
		view.Member = r.Member
		view.HasIdentity = proofs.HasIdentity(r.Keys)
	}
	return renderAs(v, http.StatusConflict, unfinishedPage, view)
}

// confirm registers the passkey first, so that none counts whose receipts the log would refuse.
func (c *Console) confirm(v *visit) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	who, err := c.named(v)
	if err != nil {
		return err
	}
	if who.Standing == roster.Removed {
		return refuse(http.StatusConflict, "This passkey has been removed", "Invite its holder again.")
	}
	if err := c.register(v.Context(), who.Key); err != nil {
		return c.showUnfinished(v, who, err)
	}
	who.Standing = roster.Confirmed
	if err := c.enter(who.Approver); err != nil {
		return err
	}
	c.options.Logger.Info("an approver is confirmed", "name", who.Name, "code", who.Code())
	return v.redirect("/approvers")
}

// remove changes the rosters first, so that a log that is down keeps nobody in.
func (c *Console) remove(v *visit) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	who, err := c.named(v)
	if err != nil {
		return err
	}
	who.Standing = roster.Removed
	if err := c.enter(who.Approver); err != nil {
		return err
	}
	c.options.Logger.Info("an approver is removed", "name", who.Name, "code", who.Code())
	for _, dir := range c.options.Dirs {
		if err := recorder.WithdrawAnswers(dir, who.Key.Public); err != nil {
			return err
		}
	}
	if err := c.retire(v.Context(), who.Key); err != nil {
		return c.showUnfinished(v, who, err)
	}
	return v.redirect("/approvers")
}
