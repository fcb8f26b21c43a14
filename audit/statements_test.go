package audit_test

import (
	"testing"
	"time"

	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
)

// state logs acme's word that some receipts are all of the booking BK, up to the newest heads of the logs.
func (s *scene) state(listed [][]byte, logs ...*rig.Log) []byte {
	statement := proofs.Statement{
		Member:  "acme",
		Booking: proofs.Booking{Field: "booking_id", Value: "BK"},
		Time:    time.Now(),
	}
	for _, text := range listed {
		statement.Commitments = append(statement.Commitments, leafOf(text).Commitment())
	}
	for _, l := range logs {
		statement.Heads = append(statement.Heads,
			testkit.Must(l.Owner.Head(s.t.Context(), l.Trust(), rig.Timeout)).Note)
	}
	text := testkit.Must(statement.Sign(testkit.Key("acme")))
	s.Add(text)
	return text
}

func (s *scene) keepBooking() [][]byte {
	booking := [][]byte{testkit.Sign(s.acme, "BK", ""), testkit.Sign(s.acme, "BK", "")}
	s.Keep(booking...)
	return booking
}

func TestTheHeadOfAnotherLogExcusesNoOmission(t *testing.T) {
	s := newScene(t)
	booking := s.keepBooking()
	elsewhere := s.secondLog()
	honest := s.state(booking, s.Log, elsewhere)
	report := s.expect("holds", audit.Options{Scope: s.scope(testkit.Lines(booking...), honest)})
	if got := report.Members[0].Statements; got != (audit.Statements{Unchecked: 1}) {
		t.Errorf("the statements are %+v", got)
	}
	cut := s.state(booking[:1], s.Log, elsewhere)
	s.expect("fails; false-statement f3:1 10", audit.Options{Scope: s.scope(testkit.Lines(booking...), honest, cut)})
}

func TestAStatementNeedNotListWhatIsErased(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	booking := s.keepBooking()
	s.expect("holds", s.withState(dir, testkit.Lines(booking...)))
	s.erase(booking[1])
	report := s.expect("holds", s.withState(dir, s.state(booking[:1], s.Log)))
	if got := report.Members[0].Statements; got != (audit.Statements{Unchecked: 1}) {
		t.Errorf("the statements are %+v", got)
	}
}

func TestAStatementThatWasFoundTrueDoesNotSpeakForALogThatTurnsUpLater(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	second := s.secondLog()
	aside := testkit.Sign(testkit.Signer("acme"), "BK", `,"seat":1`)
	second.Add(aside)
	rig.NextSecond()
	booking := s.keepBooking()
	statement := s.state(booking, s.Log)
	s.expect("holds", s.withState(dir, testkit.Lines(booking...), statement))

	s.trustToo(second)
	for state, want := range map[string]string{dir: "unproven; not-in-state", t.TempDir(): "fails; false-statement f2:1 9"} {
		options := s.withState(state, testkit.Lines(booking...), statement, aside)
		options.Logs = append(options.Logs, second.Owner)
		s.expect(want, options)
		s.expect(want, options)
	}
}
