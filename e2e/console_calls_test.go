package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/browser"
)

// All is done by keyboard.
func TestTheOwnerFindsABookingInTheDemosConsoleAndProvesIt(t *testing.T) {
	w := newWorld(t)
	w.rlog(0, "demo", "--dir", "demo", "--bookings", "10").prints("console --state")
	next := w.lines("console", "--state", "demo/state", "--log", "demo/log", "--listen", "127.0.0.1:0",
		"--link", "https://shop.example/verify")
	link := webAddress.FindStringSubmatch(next())
	s := &consoleScene{world: w, tab: browser.Start(t), origin: link[1]}
	s.tab.Allow(s.origin)
	s.tab.Open(link[0], s.origin+"/")
	s.sees("calls", "Held for approval\n1", "Outcome unknown\n1", "Receipts to be sent\n0", "Answering", "Ada Lovelace")

	s.fillIn("[name=q]", "Flight cancelled")
	s.tab.Activate(".find button")
	s.tab.Activate("#calls .tool")
	s.sees("call", "Held for approval", "Approved by Ada Lovelace", "refunded_eur", "lists for northwind", "By w")
	if passed := s.tab.Count("#evidence .badge.holds"); passed != 3 {
		t.Errorf("%d of signed, logged and witnessed pass", passed)
	}

	s.tab.Activate("#about a")
	s.fillIn(`[value$="/tool_args.to"]`, " ")
	s.fillIn(`[value$="/tool_args.amount_eur"]`, " ")
	s.sees("booking", "2 calls, in order", "NX4410927")
	s.tab.Activate(".decide button")
	s.sees("preview", "It opens 2 values", "Lisbon", "140", "Ada Lovelace", "!NX4410927", "!Grace", "!does not pass")
	if link := s.tab.Text("#link"); !strings.HasPrefix(link, "https://shop.example/verify#proof1.") {
		t.Errorf("the link is %q", link)
	}
	saved := browser.Eval[string](s.tab, `document.getElementById("save").href.split(",")[1]`)
	w.write("saved.json", testkit.Must(base64.StdEncoding.DecodeString(saved)))
	s.tab.Activate(".send .press:not(.main)")
	if ticked := s.tab.Count(":checked"); ticked != 2 {
		t.Errorf("going back leaves %d values ticked", ticked)
	}
	w.rlog(0, "trust", "--log", "demo/log", "--out", "trust")
	w.rlog(0, "verify", "--trust", "trust", "saved.json").prints("Lisbon").omits("NX4410927")
}
