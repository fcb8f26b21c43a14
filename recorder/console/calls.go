package console

import (
	"errors"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"rlog/api"
	"rlog/receipts/toolcall"
	"rlog/recorder/calls"
)

var callsPage = newPage("calls", callFuncs, "call-parts")

var callFuncs = template.FuncMap{
	"look":  lookOf,
	"clock": func(t time.Time) string { return t.UTC().Format("2 Jan 15:04:05") },
}

const (
	pageCalls = 50
	// searchTime is how long one page searches. A link then goes on from there.
	searchTime = 3 * time.Second
)

// A period is a choice of how far back to look.
type period struct {
	Name, Label string
	length      time.Duration
}

var periods = []period{
	{"", "Any time", 0},
	{"day", "Last 24 hours", 24 * time.Hour},
	{"week", "Last 7 days", 7 * 24 * time.Hour},
	{"month", "Last 30 days", 30 * 24 * time.Hour},
}

// A search is the form above the list.
type search struct {
	Text, Tool, Period string
	Outcome            toolcall.Outcome
}

func (s search) IsZero() bool { return s == search{} }

func (s search) query(now time.Time) calls.Query {
	query := calls.Query{Newest: true, Limit: pageCalls + 1, Text: s.Text, Deadline: time.Now().Add(searchTime)}
	if s.Tool != "" {
		query.Tools = []string{s.Tool}
	}
	if s.Outcome != "" {
		query.Outcomes = []toolcall.Outcome{s.Outcome}
	}
	for _, p := range periods[1:] {
		if p.Name == s.Period {
			query.Since = now.Add(-p.length)
		}
	}
	return query
}

type callsView struct {
	search
	Periods  []period
	Outcomes []toolcall.Outcome
	Tools    []string

	Glance glance
	Trend  trend
	// Bookings are those whose id is just the text that was searched for.
	Bookings []booking
	Rows     []callRow
	// Unsearched counts the calls whose values could not be searched.
	Unsearched int
	// Older leads to the next page. SearchedTo is set if this one ran out of time.
	Older      string
	SearchedTo time.Time
	IsLater    bool
}

func (c *Console) showCalls(v *visit) error {
	view := callsView{Periods: periods, Outcomes: toolcall.Outcomes, IsLater: v.Form.Has("after")}
	view.search = search{
		Text: strings.TrimSpace(v.Form.Get("q")), Tool: v.Form.Get("tool"), Period: v.Form.Get("period"),
		Outcome: toolcall.Outcome(v.Form.Get("outcome")),
	}
	query := view.query(v.now)
	if view.IsLater {
		var err error
		query.After, err = calls.ParseCursor(v.Form.Get("after"))
		if err != nil {
			return refuse(http.StatusBadRequest, "There is no such page of calls", "Go back to the newest calls.")
		}
	}
	err := c.history.use(func(all *calls.History) error { return c.fillCalls(v, &view, all, query) })
	if err != nil {
		return err
	}
	if err := c.fillGlance(v, &view.Glance); err != nil {
		return err
	}
	return render(v, callsPage, view)
}

func (c *Console) fillCalls(v *visit, view *callsView, all *calls.History, query calls.Query) error {
	tally, err := all.Tally()
	if err != nil {
		return err
	}
	view.Tools = tally.Tools
	view.Trend = newTrend(tally, query.Since, v.now)
	view.Glance.Unknown = tally.Totals[toolcall.Unknown]
	view.Glance.Unreadable = all.Unreadable()
	if err := view.findBookings(v, all, tally.Fields); err != nil {
		return err
	}
	unsearched := all.Unsearched()
	defer func() { view.Unsearched = all.Unsearched() - unsearched }()
	var last calls.Cursor
	for call, err := range all.List(v.Context(), query) {
		paused, isPaused := errors.AsType[*calls.Paused](err)
		switch {
		case isPaused:
			view.SearchedTo = paused.After.Time()
			view.Older = pageAfter(v.Form, paused.After)
		case err != nil:
			return err
		case len(view.Rows) == pageCalls:
			view.Older = pageAfter(v.Form, last)
		default:
			view.Rows = append(view.Rows, c.newCallRow(call))
			last = call.Cursor()
		}
	}
	return nil
}

func (view *callsView) findBookings(v *visit, all *calls.History, fields []string) error {
	if view.Text == "" {
		return nil
	}
	for _, field := range fields {
		condition := api.Condition{Field: field, Value: view.Text}
		for _, err := range all.List(v.Context(), calls.Query{Clear: api.Where{condition}, Newest: true, Limit: 1}) {
			if err != nil {
				return err
			}
			view.Bookings = append(view.Bookings, booking(condition))
		}
	}
	return nil
}

func pageAfter(form url.Values, cursor calls.Cursor) string {
	next := maps.Clone(form)
	next.Set("after", cursor.String())
	return "/?" + next.Encode()
}

// A callRow keeps little of a call, whose values may be large.
type callRow struct {
	*toolcall.Call
	Name     string
	Bookings []booking
	Gist     []value
	Sealed   bool
	// Lapsed says that it was held, and no longer waits.
	Lapsed bool
	// Faulty says that its values or its receipts are damaged.
	Faulty bool
}

func (c *Console) newCallRow(call *calls.Call) callRow {
	row := callRow{Call: call.Call, Name: call.Name(), Sealed: call.Sealed, Faulty: len(call.Findings) > 0}
	row.Lapsed = call.Outcome == toolcall.Held && c.heldAs(call) == ""
	row.Bookings = bookingsOf(call)
	isBooking := func(shown shownValue) bool {
		return slices.ContainsFunc(row.Bookings, func(b booking) bool { return b.Value == shown.Text })
	}
	row.Gist = gistOf(slices.DeleteFunc(showPart(call, argumentsPart, longestInGist), isBooking))
	return row
}

// A look is an outcome in everyday words, and its colour.
type look struct{ Label, Mood string }

var looks = map[toolcall.Outcome]look{
	toolcall.OK:            {"Done", "done"},
	toolcall.Error:         {"Failed", "stopped"},
	toolcall.Unknown:       {"Outcome unknown", "waiting"},
	toolcall.NotRun:        {"Not carried out", "stopped"},
	toolcall.Started:       {"Started", "waiting"},
	toolcall.InputRequired: {"Asked a question", "neutral"},
	toolcall.Denied:        {"Refused", "stopped"},
	toolcall.Held:          {"Held", "waiting"},
	toolcall.Approved:      {"Approved only", "waiting"},
	toolcall.Rejected:      {"Rejected", "stopped"},
	toolcall.Unstated:      {"Recorded", "neutral"},
}

func lookOf(outcome toolcall.Outcome) look { return looks[outcome] }
