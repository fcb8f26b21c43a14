package demo

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"rlog/receipts"
	"rlog/receipts/keyfile"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
)

const refundPolicy = `permit (principal, action, resource);

@id("no-deletion")
forbid (principal, action, resource == Tool::"delete_customer");

@id("large-refund") @hold("A refund of over 100 euros needs a manager.")
forbid (principal, action, resource == Tool::"refund")
when { context.decimals.amount_eur.greaterThan(decimal("100.00")) };
`

// consoleURL is the default address of rlog console.
const consoleURL = "http://localhost:8095"

// recordState leaves a third member's recorder state, logged and witnessed, with a refund that is held.
func (s *stage) recordState(address string) {
	s.enrol("northwind")
	s.quietly("keygen", "--out", "@ada.key")
	s.quietly("key", "add", "--log", "@log", "--member", "northwind", "--role", "approver", "@ada.key.pub")
	s.write("refunds.cedar", []byte(refundPolicy))
	s.do(func() error {
		agent, err := s.openAgent(address)
		if err != nil {
			return err
		}
		agent.reportLastDays()
		agent.handleBooking()
		return errors.Join(agent.err, agent.Close())
	})
}

// A travelAgent makes calls until one fails.
type travelAgent struct {
	*recorder.Recorder
	dir      string
	approver *receipts.PrivateKey
	err      error
}

func (s *stage) readKey(name string) (*receipts.PrivateKey, error) {
	text, err := os.ReadFile(s.path(name))
	if err != nil {
		return nil, err
	}
	return keyfile.ParsePrivate(text)
}

func (s *stage) openAgent(address string) (*travelAgent, error) {
	key, keyErr := s.readKey("northwind.key")
	approver, approverErr := s.readKey("ada.key")
	policy, policyErr := toolpolicy.Parse("refunds.cedar", []byte(refundPolicy))
	token, tokenErr := os.ReadFile(s.path("northwind.token"))
	log, logErr := recorder.LogAt(address, strings.TrimSpace(string(token)))
	if err := errors.Join(keyErr, approverErr, policyErr, tokenErr, logErr); err != nil {
		return nil, err
	}
	r, err := recorder.Open(recorder.Options{
		Key: key, Dir: s.path("state"), AgentID: "northwind-travel-bot", PolicyID: "refunds.cedar", Policy: policy,
		Clear: []string{"booking_id", "booking_id=book_flight:result.booking_id"}, Console: consoleURL,
		Approvers: []receipts.Key{approver.Public()}, Log: log, OwnLog: true, Logger: slog.New(slog.DiscardHandler),
	})
	return &travelAgent{Recorder: r, dir: s.path("state"), approver: approver}, err
}

// reportLastDays gives the chart a past. Only a span can be dated before it is recorded.
func (a *travelAgent) reportLastDays() {
	const hours = 48
	random := rand.New(rand.NewPCG(1, 1))
	cities := []string{"Lisbon", "Oslo", "Athens", "Dublin", "Vienna"}
	var stored []recorder.Stored
	for hour := range hours {
		start := time.Now().Add(time.Duration(hour-hours) * time.Hour)
		busy := 12 - max(start.UTC().Hour()-13, 13-start.UTC().Hour())
		for range 2 + max(busy, 0) + random.IntN(4) {
			call := recorder.Finished{
				Request: recorder.Request{
					Tool: "search_flights",
					Args: fmt.Appendf(nil, `{"from":"Amsterdam","to":%q}`, cities[random.IntN(len(cities))]),
				},
				Outcome: recorder.OutcomeOK, Result: fmt.Appendf(nil, `{"flights":%d}`, 1+random.IntN(9)),
				At: start.Add(time.Duration(random.IntN(3500)) * time.Second),
			}
			if random.IntN(16) == 0 {
				call.Outcome = recorder.OutcomeError
				call.Result = []byte(`{"error":"the airline did not answer"}`)
			}
			stored = append(stored, a.Report(call))
		}
	}
	for _, one := range stored {
		a.err = errors.Join(a.err, one.Wait())
	}
}

func (a *travelAgent) handleBooking() {
	const refund = `{"booking_id":"BK-7301","amount_eur":140,"reason":"Flight cancelled"}`
	a.call("book_flight", `{"to":"Lisbon","traveller":{"name":"Grace Hopper","passport":"NX4410927"}}`,
		recorder.OutcomeOK, `{"booking_id":"BK-7301","price_eur":412.5,"seat":"12C"}`)
	a.approve(a.call("refund", refund, "", ""))
	a.call("refund", refund, recorder.OutcomeOK, `{"refunded_eur":140}`)
	a.call("delete_customer", `{"name":"Alan Turing"}`, "", "")
	a.call("change_seat", `{"booking_id":"BK-7288","seat":"3A"}`, recorder.OutcomeUnknown, "null")
	a.call("refund", `{"booking_id":"BK-7288","amount_eur":980,"reason":"Missed connection"}`, "", "")
}

// call returns the name of its hold, if the policy holds it.
func (a *travelAgent) call(tool, args string, outcome recorder.Outcome, result string) (hold string) {
	if a.err != nil {
		return ""
	}
	call := a.Start(recorder.Request{Tool: tool, Args: []byte(args)})
	err := call.Admitted()
	if refusal, refused := errors.AsType[*recorder.Refusal](err); refused && outcome == "" {
		return refusal.Hold
	}
	a.err = errors.Join(err, call.Record(outcome, []byte(result)).Wait())
	return ""
}

func (a *travelAgent) approve(hold string) {
	held, err := recorder.ReadHeld(a.dir, hold)
	if err != nil {
		a.err = errors.Join(a.err, err)
		return
	}
	approval := held.Approval()
	approval.ApproverID = "Ada Lovelace"
	approval.From = time.Now()
	approval.Until = approval.From.Add(time.Minute)
	signed, err := approval.Sign(a.approver)
	if err == nil {
		err = held.Deliver(a.dir, signed)
	}
	a.err = errors.Join(a.err, err)
}
