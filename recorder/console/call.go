package console

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"rlog/internal/web/plain"
	"rlog/receipts/committed"
	"rlog/receipts/toolcall"
	"rlog/recorder"
	"rlog/recorder/calls"
)

var callPage = newPage("call", callFuncs, "call-parts")

const argumentsPart = committed.PartArgs

// longestValue is how many bytes of one value, and mostValues of one part, a page shows.
const (
	longestValue = 20_000
	mostValues   = 200_000
)

// A shownValue is one salted field.
type shownValue struct {
	value
	// Name is the field's own, by which it is disclosed.
	Name    string
	Clipped bool
}

// showPart lays out one part of a call's values, with at most so many bytes of each.
func showPart(call *calls.Call, part string, longest int) (values []shownValue) {
	budget := mostValues
	for _, field := range call.Values {
		itsPart, path := field.Path()
		if itsPart != part {
			continue
		}
		shown := shownValue{Name: field.Name, value: value{Path: path, IsJSON: true}}
		most := max(min(longest, budget), longestInGist)
		exact, isExact := field.Exact()
		if !isExact {
			exact = field.Value
		}
		if isExact || len(exact) > most {
			shown.Clipped = len(exact) > most
			shown.Text = strings.ToValidUTF8(string(exact[:min(len(exact), most)]), string(utf8.RuneError))
		} else {
			shown.Text, shown.IsJSON = textOf(field.Value)
		}
		budget -= len(shown.Text)
		values = append(values, shown)
	}
	return values
}

// longestInGist is more than a gist has of any value.
const longestInGist = 2 * lineLength

func gistOf(arguments []shownValue) []value {
	var all action
	for _, shown := range arguments {
		all.Arguments = append(all.Arguments, shown.value)
	}
	return all.Gist()
}

// A part is the arguments, the result or another group of a call's values.
type part struct {
	Title  string
	Values []shownValue
}

func showParts(call *calls.Call, longest int) (parts []part) {
	for _, named := range [][2]string{
		{argumentsPart, "Arguments"},
		{committed.PartInput, "Also handed to the tool"},
		{committed.PartResult, "Result"},
		{recorder.PartContext, "Context"},
	} {
		if values := showPart(call, named[0], longest); values != nil {
			parts = append(parts, part{named[1], values})
		}
	}
	return parts
}

type callView struct {
	*calls.Call
	Parts    []part
	Bookings []booking
	Story    []moment
	// HeldAs is set while the call waits for a decision.
	HeldAs   string
	Evidence evidence
}

// A moment is one step of a call.
type moment struct {
	toolcall.Step
	Text, Mood, Place string
}

// mostMoments bounds the story of a call that was tried again and again.
const mostMoments = 40

func (c *Console) showCall(v *visit) error {
	found, err := c.history.list(v.Context(), calls.Query{ID: v.PathValue("id"), Limit: 10})
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return refuse(http.StatusNotFound, "There is no such call", "Check that the link is whole.")
	}
	call := found[max(slices.IndexFunc(found, func(c *calls.Call) bool { return c.Name() == v.PathValue("id") }), 0)]
	view := callView{
		Call:     call,
		Parts:    showParts(call, longestValue),
		Bookings: bookingsOf(call),
		HeldAs:   c.heldAs(call),
	}
	for i, step := range call.Steps {
		if i > 0 && i < len(call.Steps)-mostMoments {
			continue
		}
		mood := lookOf(step.Outcome).Mood
		if step.Kind == toolcall.Intent || step.Outcome == toolcall.Approved {
			mood = "neutral"
		}
		view.Story = append(view.Story,
			moment{step, plain.Capital(calls.Describe(step)), mood, call.Receipts[i].Place.String()})
	}
	view.Evidence = c.evidenceOf(v, call)
	return render(v, callPage, view)
}

// heldAs returns the name under which a call waits, if it does.
func (c *Console) heldAs(call *calls.Call) string {
	if call.Outcome != toolcall.Held {
		return ""
	}
	id := recorder.HoldID(recorder.Record{Object: call.Receipts[0].Signed}.Root())
	for _, dir := range c.options.Dirs {
		if _, err := recorder.ReadHeld(dir, id); err == nil {
			return id
		}
	}
	return ""
}
