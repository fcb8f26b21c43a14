package console

import (
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"rlog/internal/words"
	"rlog/receipts"
	"rlog/recorder"
)

const (
	approvalLifetime = 15 * time.Minute
	maxReason        = 500
)

// A decision is an approval or a rejection that waits for its passkey's signature. The console writes
// every word of it, so an approver signs only what the page showed, under the name that was confirmed.
type decision struct {
	draft   *receipts.Draft
	root    receipts.Hash
	rejects bool
	begun   time.Time
}

var errDecided = refuse(http.StatusConflict, "This call has been decided already",
	"Another decision came first, so yours does not count.")

// undecided returns the call that an approver's form is about.
func (c *Console) undecided(v *visit) (*heldCall, error) {
	call, err := c.findHeld(v, v.dirs)
	switch {
	case err != nil:
		return nil, err
	case call.Root().String() != v.PostFormValue("root"): // An id is only the start of the root.
		return nil, errNotHeld
	case call.Answer != nil:
		return nil, errDecided
	}
	return call, nil
}

func (c *Console) beginDecision(v *visit) error {
	call, err := c.undecided(v)
	if err != nil {
		return err
	}
	reason := words.Escape(v.oneLine("reason"))
	if utf8.RuneCountInString(reason) > maxReason {
		return refuse(http.StatusBadRequest, "The reason is too long", "It can have 500 characters.")
	}
	d := &decision{root: call.Root(), begun: v.now}
	switch v.PostFormValue("verdict") {
	case "approve":
		d.draft, err = draftApproval(v, call, reason)
	case "reject":
		d.rejects = true
		d.draft, err = draftRejection(v, call, reason)
	default:
		err = refuse(http.StatusBadRequest, "Nothing was chosen", "Press Approve or Reject.")
	}
	if err != nil {
		return err
	}
	v.session.deciding.Store(d)
	return c.ask(v, ceremony{Credential: v.Approver.Credential}, d.draft.Challenge())
}

func draftApproval(v *visit, call *heldCall, reason string) (*receipts.Draft, error) {
	switch {
	case call.Unreadable:
		return nil, refuse(http.StatusConflict, "This call cannot be approved here", "The page cannot show all of it.")
	case call.IsLong() && v.PostFormValue("read") == "":
		return nil, refuse(http.StatusBadRequest, "This call is long", "Read all of it, and tick the box to say so.")
	case call.IsDoubtful() && v.PostFormValue("checked") == "":
		return nil, refuse(http.StatusBadRequest, "This call may not be what it seems",
			"Look at what is marked, and tick the box to say so.")
	}
	return approvalBy(v, call, reason).Draft(v.Approver.Key.Public)
}

func approvalBy(v *visit, call *heldCall, reason string) receipts.Approval {
	approval := call.Approval()
	approval.ApproverID = v.Approver.Name
	approval.Reason = reason
	approval.From = v.now
	approval.Until = v.now.Add(approvalLifetime)
	return approval
}

func draftRejection(v *visit, call *heldCall, reason string) (*receipts.Draft, error) {
	if reason == "" {
		return nil, refuse(http.StatusBadRequest, "A rejection needs a reason", "The agent is told why.")
	}
	return approvalBy(v, call, reason).Rejection(reason).Draft(v.Approver.Key.Public)
}

func (c *Console) finishDecision(v *visit) error {
	d := v.session.deciding.Swap(nil)
	if d == nil || v.now.Sub(d.begun) > ceremonyLifetime {
		return errTooLate
	}
	assertion, err := v.checkedAssertion(v.Approver.Key, d.draft.Challenge())
	if err != nil {
		return err
	}
	signed, err := d.draft.Seal(assertion)
	if err != nil {
		return err
	}
	if err := c.followLog(v.Context(), *v.Approver); err != nil {
		return err
	}
	if err := c.deliver(v, d, signed); err != nil {
		return err
	}
	return v.redirect("/held/" + v.PathValue("id"))
}

func (c *Console) deliver(v *visit, d *decision, signed []byte) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	call, err := c.undecided(v)
	if err != nil {
		return err
	}
	if call.Root() != d.root {
		return refuse(http.StatusConflict, "That answer is for another call", "Go back, and decide again.")
	}
	people, err := c.people()
	if err != nil {
		return err
	}
	if who := people.find(v.Approver.Key.Public); who == nil || !slices.Contains(who.dirs, call.dir) {
		return errRemoved
	}
	deliver := call.Deliver
	if d.rejects {
		deliver = call.Reject
	}
	switch err := deliver(call.dir, signed); {
	case errors.Is(err, recorder.ErrDecided):
		return errDecided
	case errors.Is(err, fs.ErrNotExist):
		return errNotHeld
	case err != nil:
		return err
	}
	c.options.Logger.Info("a held call is decided", "id", call.ID(), "by", v.Approver.Name, "rejected", d.rejects)
	if err := remember(call.dir, v.Approver.Key.Public, keptAnswer{call.CallID(), signed}); err != nil {
		c.options.Logger.Warn("the decision counts, but its approver's list will lack it", "error", err)
	}
	return nil
}
