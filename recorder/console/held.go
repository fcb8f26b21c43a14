package console

import (
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"

	"rlog/recorder"
)

var (
	heldCallsPage = newPage("held-calls", nil)
	heldCallPage  = newPage("held-call", nil)
)

// A heldCall is a held call as a page shows it.
type heldCall struct {
	*recorder.Held
	*action
	dir string
	// Place names the directory, if the console has several.
	Place string
	// Answer is set once somebody has decided, and Lapsed if their approval has run out unused.
	Answer, Lapsed *answer
}

// heldDirs returns the directories whose held calls a visitor may see.
func (c *Console) heldDirs(v *visit) []string {
	if v.IsOwner {
		return c.options.Dirs
	}
	return v.dirs
}

func (c *Console) readHeld(dir, id string) (*heldCall, error) {
	held, err := recorder.ReadHeld(dir, id)
	if err != nil {
		return nil, err
	}
	call := &heldCall{Held: held, action: readAction(held), dir: dir}
	if len(c.options.Dirs) > 1 {
		call.Place = filepath.Base(dir)
	}
	verdict, signed, err := held.Answer(dir)
	if err != nil {
		return nil, err
	}
	given := readAnswer(signed, c.options.now())
	if verdict != "" {
		call.Answer = given
	} else if !given.Until.IsZero() && given.Left == 0 {
		call.Lapsed = given
	}
	return call, nil
}

var errNotHeld = refuse(http.StatusNotFound, "This call is no longer waiting",
	"It has been decided or erased, or has waited for more than a day.")

// findHeld returns the call that a visit's path names.
func (c *Console) findHeld(v *visit, dirs []string) (*heldCall, error) {
	for _, dir := range dirs {
		ids, err := recorder.HeldIDs(dir)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ids, v.PathValue("id")) {
			continue
		}
		call, err := c.readHeld(dir, v.PathValue("id"))
		if !errors.Is(err, fs.ErrNotExist) {
			return call, err
		}
	}
	return nil, errNotHeld
}

type heldCallsView struct {
	Waiting, Decided []heldRow
	// Unreadable counts the calls whose files are damaged.
	Unreadable int
}

// A heldRow keeps little of a call, since a thousand large ones may wait.
type heldRow struct {
	recorder.Record
	ID, Place string
	Gist      []value
	Answer    *answer
}

func (c *Console) showHeldCalls(v *visit) error {
	var view heldCallsView
	for _, dir := range c.heldDirs(v) {
		ids, err := recorder.HeldIDs(dir)
		if err != nil {
			return err
		}
		for _, id := range ids {
			call, err := c.readHeld(dir, id)
			if err == nil {
				view.add(heldRow{call.Record, id, call.Place, call.Gist(), call.Answer})
			} else if !errors.Is(err, fs.ErrNotExist) {
				c.options.Logger.Warn("a held call cannot be read", "error", err)
				view.Unreadable++
			}
		}
	}
	oldestFirst := func(a, b heldRow) int { return a.Time().Compare(b.Time()) }
	slices.SortStableFunc(view.Waiting, oldestFirst)
	slices.SortStableFunc(view.Decided, oldestFirst)
	return render(v, heldCallsPage, view)
}

func (view *heldCallsView) add(row heldRow) {
	if row.Answer == nil {
		view.Waiting = append(view.Waiting, row)
	} else {
		view.Decided = append(view.Decided, row)
	}
}

type heldCallView struct {
	*heldCall
	MayDecide bool
	// HasApprovers says that somebody could decide the call.
	HasApprovers bool
}

func (c *Console) showHeldCall(v *visit) error {
	call, err := c.findHeld(v, c.heldDirs(v))
	if errors.Is(err, errNotHeld) && v.Approver != nil {
		return c.showOwnAnswer(v)
	}
	if err != nil {
		return err
	}
	if call.Answer != nil {
		call.Answer.IsOwn = v.Approver != nil && call.Answer.key == v.Approver.Key.Public.String()
	}
	people, err := c.people()
	if err != nil {
		return err
	}
	return render(v, heldCallPage, heldCallView{
		heldCall:     call,
		MayDecide:    slices.Contains(v.dirs, call.dir),
		HasApprovers: slices.ContainsFunc(people, func(p *person) bool { return slices.Contains(p.dirs, call.dir) }),
	})
}
