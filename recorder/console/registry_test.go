package console_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/internal/roster"
)

// A loggedScene has a recorder that sends its receipts to a log, unless it is cut off.
type loggedScene struct {
	*scene
	log       *rig.Log
	cutOff    atomic.Bool
	uncertain recorder.Connect
	editor    client.KeyEditor
}

func newLoggedScene(t *testing.T) *loggedScene {
	s := &loggedScene{log: rig.NewLog(t, "log.example", rig.NewWitness(t, "w.example"))}
	s.log.Member(recorded.Agent)
	s.editor = client.KeyEditor{Log: s.log.Owner, Member: recorded.Agent}
	connect := func(context.Context) (*client.Log, func() error, error) {
		return s.log.Owner, func() error { return nil }, nil
	}
	s.uncertain = func(ctx context.Context) (*client.Log, func() error, error) {
		if s.cutOff.Load() {
			return nil, nil, errors.New("the log is down")
		}
		return connect(ctx)
	}
	s.scene = newScene(t, s.uncertain)
	s.options.Log = connect
	s.restart()
	s.runs(`{"amount":1}`)
	s.waitUntilSent()
	return s
}

func (s *loggedScene) waitUntilSent() {
	rig.Eventually(s.t, "all is sent", func() bool { return !testkit.Must(recorder.Unsent(s.dir)) })
}

func (s *loggedScene) listed(approver *visitor) *receipts.Key {
	return testkit.Must(s.editor.Find(s.t.Context(), approver.device.Key().Public))
}

func TestAPasskeyIsRetiredOnlyOnceItsDecisionsAreLogged(t *testing.T) {
	s := newLoggedScene(t)
	ada := s.approver("Ada")
	if key := s.listed(ada); key.Role != receipts.RoleApprover || key.Site != receipts.SiteAt(origin) {
		t.Fatalf("the log lists %+v", key)
	}
	s.recorder = openRecorder(t, s.dir, s.uncertain) // It learns of the key as it starts.
	s.cutOff.Store(true)
	held := s.hold(large)
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	s.runs(large)
	s.change(ada, "remove").is(http.StatusConflict, "is removed", "wait to be sent")
	ada.get("/held").is(http.StatusUnauthorized)
	s.owner.get("/approvers").is(http.StatusOK, "still lists")

	s.cutOff.Store(false)
	s.waitUntilSent()
	s.change(ada, "remove").is(http.StatusSeeOther)
	if len(s.listed(ada).Ends) != 1 {
		t.Error("the key is not retired")
	}
}

func TestNobodyIsConfirmedWhomTheLogDoesNotKnow(t *testing.T) {
	s := newLoggedScene(t)
	ada := s.stranger()
	ada.enrol(s.invite("Ada")).leadsTo("/enrolled")
	s.options.Log = nil
	s.restart()
	s.change(ada, "confirm").is(http.StatusConflict, "started without it")
	ada.signIn().leadsTo("/enrolled")
	if s.listed(ada) != nil {
		t.Error("a passkey that nobody confirmed is in the log")
	}
}

func TestAnIdentityKeyGrantsAPasskey(t *testing.T) {
	s := newLoggedScene(t)
	early := s.stranger()
	early.enrol(s.invite("Bob")).leadsTo("/enrolled")
	identity := testkit.Key("identity")
	testkit.NoError(t, s.editor.Add(t.Context(), client.NewKey{Public: identity.Public()}, receipts.RoleIdentity, ""))
	s.editor.Identity = identity
	s.change(early, "confirm").is(http.StatusConflict, "invite its holder again", "!rlog key")
	ada := s.stranger()
	ada.enrol(s.invite("Ada")).leadsTo("/enrolled")
	s.change(ada, "confirm").is(http.StatusConflict, "--member contoso --identity")

	file := s.owner.get("/approvers/" + ada.keyID() + "/request.json").is(http.StatusOK).Body.Bytes()
	request := testkit.Must(proofs.ParseGrantRequest(file))
	testkit.NoError(t, s.editor.Add(t.Context(), client.NewKey{Request: &request}, receipts.RoleApprover, ""))
	s.change(ada, "confirm").is(http.StatusSeeOther)
	ada.signIn().is(http.StatusSeeOther)
	held := s.hold(large)
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	s.runs(large)
	s.waitUntilSent()

	s.change(ada, "remove").is(http.StatusConflict, "key retire")
	file = s.owner.get("/approvers/" + ada.keyID() + "/key.json").is(http.StatusOK).Body.Bytes()
	testkit.Must(s.editor.End(t.Context(), testkit.Must(receipts.ParseJWKs(file)), time.Time{}))
	s.owner.get("/approvers").is(http.StatusOK, "Retired in the log")
}

func TestAKeyThatTheLogHasEndedApprovesNothing(t *testing.T) {
	s := newLoggedScene(t)
	ada := s.approver("Ada")
	held := s.hold(large)
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	testkit.Must(s.editor.End(t.Context(), []receipts.Key{ada.device.Key()}, time.Time{}))
	s.recorder = openRecorder(t, s.dir, s.options.Log) // It asks the log as it starts.
	s.isRefused(large, "has ended in the log")
	s.owner.get("/approvers").is(http.StatusOK, "Remove it here too")
}

func TestAPasskeyThatTheLogHasEndedIsShutOut(t *testing.T) {
	s := newLoggedScene(t)
	ada := s.approver("Ada")
	bob := s.approver("Bob")
	held := s.hold(large)
	testkit.Must(s.editor.End(t.Context(), []receipts.Key{ada.device.Key(), bob.device.Key()}, time.Now()))
	ada.signIn().is(http.StatusForbidden, "no longer an approver")
	bob.post(held, bob.signed(held, "approve")).is(http.StatusForbidden, "no longer an approver")
	ada.get(held).is(http.StatusUnauthorized)
	bob.get(held).is(http.StatusUnauthorized)
}

func TestALogThatHangsHoldsUpNoRemovalAndUndoesNone(t *testing.T) {
	s := newLoggedScene(t)
	ada := s.stranger()
	ada.enrol(s.invite("Ada")).leadsTo("/enrolled")
	asked := make(chan struct{})
	answer := make(chan struct{})
	var calls atomic.Int32
	connect := s.options.Log
	s.options.Log = func(ctx context.Context) (*client.Log, func() error, error) {
		if calls.Add(1) == 1 {
			close(asked)
			<-answer
		}
		return connect(ctx)
	}
	s.restart()
	confirmed := make(chan reply)
	go func() { confirmed <- s.change(ada, "confirm") }()
	<-asked
	s.change(ada, "remove").leadsTo("/approvers")
	close(answer)
	(<-confirmed).is(http.StatusConflict, "has been removed")
	s.owner.get("/approvers").is(http.StatusOK, "still lists", "!Can approve")
}

func TestTheMemberIsFoundInWhicheverChainHasReceipts(t *testing.T) {
	s := newLoggedScene(t)
	dir := t.TempDir()
	openRecorder(t, dir, nil) // It takes the first chain, and makes no call.
	s.recorder = openRecorder(t, dir, nil)
	s.runs(`{"amount":1}`)
	s.options.Dirs = []string{dir}
	s.restart()
	if s.listed(s.approver("Ada")) == nil {
		t.Error("the passkey is not registered")
	}
}

func TestWritingTheRosterMakesNoApprover(t *testing.T) {
	s := newLoggedScene(t)
	eve := s.stranger()
	testkit.NoError(t, roster.Put(s.dir, roster.Approver{
		Name: "Eve", Key: eve.device.Key(), Credential: []byte(eve.keyID()), Standing: roster.Confirmed,
	}))
	eve.signIn().is(http.StatusSeeOther)
	held := s.hold(large)
	eve.post(held, eve.signed(held, "approve")).is(http.StatusSeeOther)
	s.isRefused(large, "the log does not list")
}
