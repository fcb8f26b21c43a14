package console

import (
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/web/prooflink"
	"rlog/internal/web/proofpage"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/recorder/calls"
)

var (
	bookingPage = newPage("booking", callFuncs, "call-parts")
	previewPage = newPage("preview", nil)
)

// A booking is the calls that have one value in the clear, such as a booking's id.
type booking api.Condition

// Path is that of the booking's page.
func (b booking) Path() string {
	return "/bookings?" + url.Values{"field": {b.Field}, "value": {b.Value}}.Encode()
}

// bookingsOf leaves out what is too long to be an id.
func bookingsOf(call *calls.Call) (all []booking) {
	const longest = 200
	clear := call.Clear()
	for _, field := range clear {
		if text, _ := clear.Field(string(field.Name)); text != "" && len(text) <= longest {
			all = append(all, booking{string(field.Name), text})
		}
	}
	return all
}

// mostBookingCalls is as many as a customer's page lists.
const mostBookingCalls = 50

func (c *Console) findBooking(v *visit) (booking, []*calls.Call, error) {
	b := booking{v.Form.Get("field"), v.Form.Get("value")}
	query := calls.Query{Clear: api.Where{api.Condition(b)}, Limit: mostBookingCalls + 1}
	found, err := c.history.list(v.Context(), query)
	if err == nil && len(found) == 0 {
		err = refuse(http.StatusNotFound, "There is no such booking", "No call has that value in the clear.")
	}
	return b, found, err
}

type bookingView struct {
	booking
	Calls []bookingCall
	// HasMore says that only the first calls are shown.
	HasMore, HasLog bool
	// Ticked are the values that were chosen before.
	Ticked map[string]bool
}

type bookingCall struct {
	*calls.Call
	Parts []part
	// Clear is what every reader of a proof sees, beside the booking's id.
	Clear []booking
}

func (c *Console) showBooking(v *visit) error {
	const longest = 1000
	b, found, err := c.findBooking(v)
	if err != nil {
		return err
	}
	view := bookingView{booking: b, HasMore: len(found) > mostBookingCalls, HasLog: c.options.Log != nil}
	view.Ticked = map[string]bool{}
	for _, name := range v.Form["open"] {
		view.Ticked[name] = true
	}
	for _, call := range found[:min(len(found), mostBookingCalls)] {
		others := slices.DeleteFunc(bookingsOf(call), func(other booking) bool { return other == b })
		view.Calls = append(view.Calls, bookingCall{call, showParts(call, longest), others})
	}
	return render(v, bookingPage, view)
}

// A choice opens the values that the owner has ticked. It has their names by the receipt that they open.
type choice map[string]chosen

type chosen struct {
	content *committed.Content
	names   []string
}

// newChoice takes the form's values, each CALL/FIELD.
func newChoice(some []*calls.Call, ticked []string) (_ choice, count int) {
	picked := choice{}
	for _, call := range some {
		opens := slices.IndexFunc(call.Receipts, func(r *calls.Receipt) bool { return r.Content != nil })
		var names []string
		for _, field := range call.Values {
			if slices.Contains(ticked, call.Name()+"/"+field.Name) {
				names = append(names, field.Name)
			}
		}
		if names != nil {
			picked[string(call.Receipts[opens].JSON)] = chosen{call.Receipts[opens].Content, names}
			count += len(names)
		}
	}
	return picked, count
}

// Open implements client.Opener.
func (c choice) Open(result *receipts.Result) (opening committed.Opening, wanted bool, err error) {
	if picked, opens := c[string(result.JSON)]; opens {
		opening.Disclosure, err = picked.content.Disclose(result.JSON, picked.names...)
	}
	return opening, true, err
}

// Unopened implements client.Opener.
func (choice) Unopened() []*findings.Finding { return nil }

type previewView struct {
	booking
	Disclosed int
	// Back leads to the booking, with the same values ticked.
	Back string
	// Page is the customer's.
	Page  template.HTML
	Holds bool
	// File is the very proof that Page shows, and so is Link. NoLink says why there is none.
	File         template.URL
	Link, NoLink string
}

func (c *Console) showPreview(v *visit) error {
	b, found, err := c.findBooking(v)
	if err != nil {
		return err
	}
	if c.options.Log == nil || len(found) > mostBookingCalls {
		return refuse(http.StatusConflict, "No proof can be made here", "Use rlog prove for this booking.")
	}
	opener, count := newChoice(found, v.PostForm["open"])
	options := client.ProveOptions{Items: slices.Values(itemsOf(found)), Open: opener, Wait: 5 * time.Second}
	p, err := c.prove(v.Context(), options)
	if err != nil {
		return refuse(http.StatusBadGateway, "The log could not be asked for the proof", err.Error())
	}
	if p.file == nil {
		return refuse(http.StatusConflict, "There is no proof yet", whyNoProof(p.problems))
	}
	explained, err := proofpage.Explain(p.report, p.verifier, "the keys that the log lists")
	if err != nil {
		return err
	}
	view := previewView{
		booking: b, Disclosed: count, Holds: p.report.Verdict == receipts.Holds, Page: template.HTML(explained.HTML()),
		File: template.URL("data:application/json;base64," + base64.StdEncoding.EncodeToString(p.file)),
	}
	view.Back = b.Path() + "&" + url.Values{"open": v.PostForm["open"]}.Encode()
	view.Link, view.NoLink = c.linkTo(p.file)
	return render(v, previewPage, view)
}

func whyNoProof(problems []*findings.Finding) string {
	var reasons []string
	for _, problem := range problems[:min(len(problems), 3)] {
		reasons = append(reasons, problem.String()+": "+problem.Message)
	}
	return "Each receipt must first be in the log, and witnessed. " + strings.Join(reasons, "; ")
}

func (c *Console) linkTo(file []byte) (link, whyNot string) {
	if c.options.ProofPage == "" {
		return "", "For a link as well, start the console with --link and the address of your proof page."
	}
	link, err := prooflink.Make(c.options.ProofPage, file)
	if errors.Is(err, prooflink.ErrTooLong) {
		return "", "This proof is too long for a link. Send the file, or show fewer values."
	}
	if err != nil {
		return "", err.Error()
	}
	return link, ""
}
