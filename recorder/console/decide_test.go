package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/device"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
)

const large = `{"amount":500}`

func (s *scene) runs(args string) {
	s.t.Helper()
	if refusal := refund(s.recorder, args); refusal != nil {
		s.t.Fatal(refusal)
	}
}

func (s *scene) isRefused(args, why string) {
	s.t.Helper()
	refusal := refund(s.recorder, args)
	if refusal == nil {
		s.t.Fatalf("the call ran, and not: %s", why)
	}
	contains(s.t, refusal.Error(), why)
}

// approvalFile is where a recorder looks for the approval of the call at a path.
func (s *scene) approvalFile(held string) string {
	return filepath.Join(s.dir, ".held", path.Base(held)+".approval")
}

func TestAnApprovalServesOnce(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	held := s.hold(large)
	form := ada.signed(held, "approve", "reason", "as  agreed")
	ada.post(held, form).is(http.StatusSeeOther)
	ada.post(held, form).is(http.StatusConflict, "answered already")
	s.approver("Bob").get(held).is(http.StatusOK, "Ada</bdi> approved", "as agreed", "!<form class=\"decide")
	approval := testkit.ReadFile(t, s.approvalFile(held))
	callFile := strings.TrimSuffix(s.approvalFile(held), "approval") + "call"
	call := testkit.ReadFile(t, callFile)

	// The twin is as good as the signature, and no second one.
	testkit.NoError(t, os.WriteFile(s.approvalFile(held), device.Twin(approval), 0o600))
	s.runs(large)
	ada.get(held).is(http.StatusOK, "You approved", "has used the approval", "500")
	s.approver("Cy").get(held).is(http.StatusNotFound, "!500", "!Ada")
	for _, again := range [][]byte{approval, device.Twin(approval)} {
		testkit.NoError(t, os.WriteFile(callFile, call, 0o600))
		testkit.NoError(t, os.WriteFile(s.approvalFile(held), again, 0o600))
		anew := s.hold(large)
		testkit.NoError(t, os.WriteFile(s.approvalFile(anew), again, 0o600))
		s.isRefused(large, "for another action")
	}
}

func TestEachBadAnswerIsRefusedForItsOwnReason(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	held := s.hold(large)
	other := s.hold(`{"amount":900}`)
	good := ada.device

	for why, spoil := range map[string]func(*device.Device){
		"counts only on":           func(d *device.Device) { d.Site.Origin = "https://console.example:8443" },
		"did not check that its h": func(d *device.Device) { d.Flags = device.Present },
		"made by another key":      func(d *device.Device) { d.Signer = device.New(origin).Signer },
	} {
		spoil(&ada.device)
		ada.post(held, ada.signed(held, "approve")).is(http.StatusForbidden, why)
		ada.device = good
	}

	forOther := ada.signed(other, "approve")
	forOther.Set("root", ada.form(held, "approve").Get("root"))
	ada.post(held, forOther).is(http.StatusConflict, "for another call")
	ada.signed(held, "approve")
	ada.post(held, forOther).is(http.StatusForbidden, "signed something else")
	ada.post(held+"/challenge", ada.form(other, "approve")).is(http.StatusNotFound)
	ada.post(held+"/challenge", ada.form(held, "reject", "reason", " ")).is(http.StatusBadRequest, "needs a reason")

	slow := ada.signed(held, "approve")
	s.ahead = 6 * time.Minute
	ada.post(held, slow).is(http.StatusConflict, "five minutes")
	s.isRefused(large, "is held")

	s.ahead = -16 * time.Minute
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	s.isRefused(large, "it has expired")
	s.ahead = 0
	ada.get(held).is(http.StatusOK, "did not make it in time", `value="approve"`)
	ada.get("/decisions").is(http.StatusOK, "ran out unused")
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	s.runs(large)
}

func TestOnlyAConfirmedPasskeyCountsAndOnlyUnderItsName(t *testing.T) {
	s := newScene(t, nil)
	held := s.hold(large)
	ada := s.stranger()
	deliver := func(name string) {
		call := testkit.Must(recorder.ReadHeld(s.dir, path.Base(held)))
		approval := call.Approval()
		approval.ApproverID = name
		approval.From = time.Now()
		approval.Until = time.Now().Add(time.Minute)
		testkit.NoError(t, call.Deliver(s.dir, ada.device.Sign(approval)))
	}
	deliver("Ada")
	s.isRefused(large, "not enrolled")

	link := s.invite("Ada")
	ada.device.Flags = device.Present
	ada.enrol(link).is(http.StatusForbidden, "did not check")
	ada.device.Flags |= device.Verified
	ada.enrol(link).leadsTo("/enrolled")
	eve := s.stranger()
	eve.get(link).is(http.StatusGone, "has been used")
	eve.post(link, eve.newKey()).is(http.StatusGone, "has been used")
	ada.enrol(s.invite("Bob")).is(http.StatusConflict, "known already")
	ada.signIn().leadsTo("/enrolled")
	ada.get("/enrolled").is(http.StatusOK, "not confirmed", "!/confirm")
	deliver("Ada")
	s.isRefused(large, "has not confirmed")

	s.change(ada, "confirm").is(http.StatusSeeOther)
	deliver("Bob")
	s.isRefused(large, "another name")

	ada.signIn().is(http.StatusSeeOther)
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	s.change(ada, "remove").is(http.StatusSeeOther)
	s.owner.get(held).is(http.StatusOK, "Waiting for an approver")
	deliver("Ada")
	s.isRefused(large, "has been removed")
	ada.get(held).is(http.StatusUnauthorized)
	ada.signIn().is(http.StatusForbidden, "no longer an approver")
	s.change(ada, "confirm").is(http.StatusConflict, "has been removed")
}

func TestOfAnApprovalAndARejectionAtOnceOneCounts(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	bob := s.approver("Bob")
	for i := range 6 {
		args := fmt.Sprintf(`{"amount":%d}`, 500+i)
		held := s.hold(args)
		approval := ada.signed(held, "approve")
		rejection := bob.signed(held, "reject", "reason", "too much")
		var approved, rejected reply
		sends := []func(){
			func() { approved = ada.post(held, approval) },
			func() { rejected = bob.post(held, rejection) },
		}
		var both sync.WaitGroup
		both.Go(sends[i%2])
		both.Go(sends[1-i%2])
		both.Wait()
		if approved.Code == http.StatusSeeOther {
			rejected.is(http.StatusConflict, "decided already")
			s.runs(args)
		} else {
			approved.is(http.StatusConflict, "decided already")
			rejected.is(http.StatusSeeOther)
			s.isRefused(args, "Bob rejected it: too much")
		}
	}
	ada.get("/decisions").is(http.StatusOK, "!Rejected", "!too much")
}

func TestRemovingAnApproverKeepsOnlyTheRejectionsThatWereRecorded(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	recordedFirst := s.hold(large)
	late := s.hold(`{"amount":900}`)
	ada.post(recordedFirst, ada.signed(recordedFirst, "reject", "reason", "too much")).is(http.StatusSeeOther)
	testkit.NoError(t, s.recorder.Close())
	ada.post(late, ada.signed(late, "reject", "reason", "far too much")).is(http.StatusSeeOther)
	s.change(ada, "remove").is(http.StatusSeeOther)

	s.owner.get(late).is(http.StatusOK, "Waiting for an approver")
	s.recorder = openRecorder(t, s.dir, nil)
	s.isRefused(large, "Ada rejected it: too much")
}

func TestErasedValuesLeaveEveryPage(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	const used, waiting = `{"amount":500,"name":"Grace"}`, `{"amount":900,"name":"Grace"}`
	decided := s.hold(used)
	ada.post(decided, ada.signed(decided, "approve")).is(http.StatusSeeOther)
	s.runs(used)
	held := s.hold(waiting)
	late := ada.signed(held, "approve")
	ada.get("/decisions").is(http.StatusOK, "Grace", "!900")

	recorded.EraseAll(t, s.dir)
	ada.post(held, late).is(http.StatusNotFound, "erased")
	ada.get("/held").is(http.StatusOK, "Nothing is waiting")
	ada.get("/decisions").is(http.StatusOK, "refund", "!Grace")
	ada.get(decided).is(http.StatusOK, "have been erased", "!Grace")
	s.owner.get("/").is(http.StatusOK, "no longer waits", "!Grace")
}

func TestNothingIsApprovedUnseen(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	with := func(note string) string { return `{"amount":500,"note":` + note + `}` }
	text := func(repeated string, count int) string { return `"` + strings.Repeat(repeated, count) + `!"` }
	for args, c := range map[string]struct{ box, shown string }{
		with(`"<script>alert(1)</script>"`):       {"", "&lt;script&gt;alert(1)"},
		with(`"100"`):                             {"", "&#34;100&#34;"},
		with(`"pay\u202e001"`):                    {"checked", "U&#43;202E"},
		with(`[{"to":"p\u0430ypal"}]`):            {"checked", "U&#43;0430"},
		with(`{"\u0430mount":1}`):                 {"checked", "U&#43;0430"},
		with(`12345678901234567890123`):           {"checked", "exactly as it was sent"},
		with(text("word ", 400)):                  {"read", "word !"},
		with(`"a` + text(`\n`, 60)[1:]):           {"read", "This call is long"},
		with(`{"a":{"b":{"c":{"d":"deepest"}}}}`): {"", "deepest"},
	} {
		held := s.hold(args)
		ada.get(held).is(http.StatusOK, c.shown, "!\u202e")
		if c.box != "" {
			ada.post(held+"/challenge", ada.form(held, "approve")).is(http.StatusBadRequest, "tick the box")
		}
		ada.post(held, ada.signed(held, "approve", c.box, "on")).is(http.StatusSeeOther)
		s.runs(args)
	}

	for _, args := range []string{with(text("x", 21000)), with(text("x", 1<<20))} {
		held := s.hold(args)
		ada.get(held).is(http.StatusOK, "cannot be approved here", `!value="approve"`)
		ada.post(held+"/challenge", ada.form(held, "approve", "read", "on", "checked", "on")).
			is(http.StatusConflict, "cannot be approved here")
		ada.post(held, ada.signed(held, "reject", "reason", "too long")).is(http.StatusSeeOther)
	}
	s.owner.post("/invitations", url.Values{"name": {"Ada\u202e"}}).is(http.StatusBadRequest, "can be seen")
}
