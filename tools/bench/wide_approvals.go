package main

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
)

// wideApprovals has a real recorder hold many calls, each of which is approved and then runs.
func wideApprovals(b *bench) error {
	return b.tenfold("Approved calls", 200, func(s survey, count int) {
		s.write("approver.pub", []byte(testkit.Key(recorded.Approver).Public().Public.String()))
		s.write("policy.cedar", []byte(recorded.Policy))
		s.must("rlog", "key", "add", "--log", "log", "--member", signerName, "--role", "approver", "approver.pub")
		s.must("rlog", "trust", "--log", "log", "--out", "log.trust", "--update")
		s.do(func() error { return s.approveCalls("state", count) })
		s.rlog("`add`", s.as("member", "add", "state")...)
		s.rlog("`verify`", "verify", "--signatures-only", "--trust", "log.trust", "state")
		s.rlog("`audit --policy --state`", s.audit("--policy", "policy.cedar", "--state", "audits", "state")...)
		s.rlog("`audit --state`, nothing new", s.audit("--policy", "policy.cedar", "--state", "audits")...)
		s.rlog(
			"`prove` a quarter",
			s.as("member", "prove", "--where", "booking_id=BK-0", "--out", "many.proof", "state")...)
		s.rlog("`verify` those proofs", "verify", "--trust", "log.trust", "many.proof")
		s.rlog("`calls`", "calls", "--json", "state")
		s.timeConsole("state", count)
		s.rlog("`erase --until`, all", s.eraseAll("state")...)
	})
}

func (b *bench) approveCalls(dir string, count int) error {
	options := recorded.WithPolicy(b.path(dir))
	options.Key = testkit.Key(signerName)
	options.Logger = slog.New(slog.DiscardHandler)
	options.Clear = []string{"booking_id"}
	state, err := recorder.Open(options)
	if err != nil {
		return err
	}
	var agents errgroup.Group
	agents.SetLimit(16)
	for i := range count {
		agents.Go(func() error {
			args := fmt.Appendf(nil, `{"booking_id":"BK-%d","amount":%d}`, i%4, 101+i)
			request := recorder.Request{Tool: "refund", Args: args}
			refusal, held := errors.AsType[*recorder.Refusal](state.Start(request).Admitted())
			if !held {
				return errors.New("a call was not held")
			}
			if err := recorded.TryApprove(options.Dir, refusal.Hold); err != nil {
				return err
			}
			call := state.Start(request)
			return errors.Join(call.Admitted(), call.Record(recorder.OutcomeOK, []byte(bookingResult)).Wait())
		})
	}
	return errors.Join(agents.Wait(), state.Close())
}

func (s survey) timeConsole(dir string, calls int) {
	s.do(func() error {
		started := time.Now()
		console, err := s.openConsole(dir, calls)
		if console != nil {
			defer console.stop()
		}
		if err != nil {
			return err
		}
		s.column.set("`console`, up to its first page", time.Since(started), 0)
		took, err := medians(21, console.afterACall)
		if err == nil {
			s.column.set("Its first page, after each new call", took[0], 0)
		}
		return err
	})
}
