package console_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
)

// The test keeps its own lists, so a route that is not named here must be the owner's alone.
var (
	openRoutes = []string{
		"GET /enrol/{secret}", "POST /enrol/{secret}/options", "POST /enrol/{secret}/key",
		"POST /enrol/{secret}/challenge", "POST /enrol/{secret}", "GET /enrolled", "GET /owner/{secret}",
		"GET /sign-in", "POST /sign-in/challenge", "POST /sign-in", "POST /sign-out", "/",
	}
	sharedRoutes    = []string{"GET /held", "GET /held/{id}"}
	approversRoutes = []string{"POST /held/{id}/challenge", "POST /held/{id}", "GET /decisions"}
)

func TestEveryRouteAsAStrangerAnApproverAndTheOwner(t *testing.T) {
	s := newScene(t, nil)
	call := s.recorder.Start(recorder.Request{Tool: "book_flight", Args: []byte(`{"passport":"X-777"}`)})
	testkit.NoError(t, call.Record(recorder.OutcomeOK, []byte(`{}`)).Wait())
	held := s.hold(`{"amount":500,"card":"4242-held"}`)
	ada := s.approver("Ada")
	bob := s.approver("Bob")
	unconfirmed := s.stranger()
	unconfirmed.enrol(s.invite("Cy"))
	removed := s.approver("Dee")
	s.change(removed, "remove")
	fill := strings.NewReplacer("{$}", "", "/held/{id}", held, "{key}", bob.keyID(), "{file}", "key.json",
		"{", "", "}", "")

	for _, pattern := range s.console.Patterns() {
		method, path, _ := strings.Cut(fill.Replace(pattern), " ")
		if pattern == "/" {
			method, path = http.MethodGet, "/nowhere"
		}
		if pattern == "POST /sign-out" {
			s.stranger().post(path, nil).is(http.StatusSeeOther)
			continue
		}
		try := func(v *visitor, mayUse bool, refusal int, unseen ...string) {
			t.Helper()
			r := v.send(method, path, nil)
			r.is(r.Code, unseen...)
			isRefused := r.Code == http.StatusUnauthorized ||
				strings.Contains(r.Body.String(), "This page is the owner") ||
				strings.Contains(r.Body.String(), "This is for approvers")
			if r.Code >= http.StatusInternalServerError || (mayUse && isRefused) || (!mayUse && r.Code != refusal) {
				t.Errorf("%s: status %d, for one who may use it: %v", pattern, r.Code, mayUse)
			}
			contains(t, r.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'")
			contains(t, r.Header().Get("Cache-Control"), "no-store")
		}
		isOpen := slices.Contains(openRoutes, pattern)
		isApprovers := slices.Contains(approversRoutes, pattern)
		toApprover := http.StatusForbidden
		if path == "/" {
			toApprover = http.StatusSeeOther
		}
		toUnconfirmed := http.StatusUnauthorized
		if method == http.MethodGet {
			toUnconfirmed = http.StatusSeeOther
		}
		secrets := []string{"!X-777", "!book_flight", "!4242-held", "!Ada", "!Bob"}
		try(s.stranger(), isOpen, http.StatusUnauthorized, secrets...)
		try(removed, isOpen, http.StatusUnauthorized, secrets...)
		try(unconfirmed, isOpen, toUnconfirmed, secrets...)
		try(ada, isOpen || isApprovers || slices.Contains(sharedRoutes, pattern), toApprover,
			"!X-777", "!book_flight", "!Bob")
		try(s.owner, !isApprovers, http.StatusForbidden)
	}
}

func TestOtherSitesGetNothing(t *testing.T) {
	s := newScene(t, nil)
	invite := func(headers ...string) reply {
		return s.owner.send(http.MethodPost, "/invitations", url.Values{"name": {"Eve"}}, headers...)
	}
	for _, other := range []string{"https://other.example", origin + ":8443", "http://console.example", "null", ""} {
		invite("Origin: " + other).is(http.StatusForbidden)
	}
	invite("Host: other.example").is(http.StatusMisdirectedRequest)
	s.owner.get("/approvers").is(http.StatusOK, "!Eve")

	fetch := func(site, mode, destination string) reply {
		return s.owner.send(http.MethodGet, "/held", nil,
			"Sec-Fetch-Site: "+site, "Sec-Fetch-Mode: "+mode, "Sec-Fetch-Dest: "+destination)
	}
	fetch("cross-site", "navigate", "document").is(http.StatusOK)
	fetch("cross-site", "navigate", "iframe").is(http.StatusForbidden)
	fetch("same-site", "no-cors", "script").is(http.StatusForbidden)

	cookie := s.owner.cookies["__Host-rlog-owner"]
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %s", cookie)
	}
	s.owner.post("/invitations", url.Values{"name": {strings.Repeat("x", 1<<20)}}).
		is(http.StatusBadRequest, "too large")
}

func TestBehindAProxyTheConsoleAnswersOnlyToItsNameOrLoopback(t *testing.T) {
	s := newScene(t, nil)
	for host, want := range map[string]int{
		"console.example": http.StatusOK, "console.example:443": http.StatusOK, "127.0.0.1:8095": http.StatusOK,
		"other.example": http.StatusMisdirectedRequest, "localhost.other.example": http.StatusMisdirectedRequest,
	} {
		out := httptest.NewRecorder()
		s.console.ServeHTTP(out, httptest.NewRequest(http.MethodGet, "http://"+host+"/sign-in", nil))
		reply{t, out}.is(want)
	}
}

func TestLinksAndSessionsEnd(t *testing.T) {
	s := newScene(t, nil)
	link := s.ownerLink
	second := s.stranger()
	second.get(link).is(http.StatusSeeOther)
	s.stranger().get(link).is(http.StatusForbidden, "works once")
	copied := s.stranger()
	copied.cookies = maps.Clone(second.cookies)
	second.post("/sign-out", nil)
	copied.get("/held").is(http.StatusUnauthorized)

	ada := s.approver("Ada")
	copied.cookies["__Host-rlog-owner"].Value = ada.cookies["__Host-rlog-approver"].Value
	copied.get("/approvers").is(http.StatusUnauthorized)
	signIn := ada.answered("/sign-in/challenge", url.Values{"next": {"//other.example"}})
	ada.post("/sign-in", signIn).leadsTo("/held")
	s.stranger().post("/sign-in", signIn).is(http.StatusConflict, "run out")
	s.stranger().signIn().is(http.StatusForbidden, "not known here")
	slow := ada.answered("/sign-in/challenge", nil)
	invitation := s.invite("Bob")

	s.ahead = time.Hour
	ada.get("/held").is(http.StatusUnauthorized)
	ada.post("/sign-in", slow).is(http.StatusConflict, "run out")
	s.owner.get("/held").is(http.StatusOK)
	s.ahead = 8 * time.Hour
	s.owner.get("/held").is(http.StatusUnauthorized)
	s.stranger().get(invitation).is(http.StatusOK, "Bob")
	s.ahead = 24 * time.Hour
	s.stranger().get(invitation).is(http.StatusNotFound, "run out")
}

func TestAnApproverSeesOnlyTheDirectoriesThatTheOwnerConfirmed(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	dir := t.TempDir()
	other := openRecorder(t, dir, nil)
	held := "/held/" + refund(other, `{"amount":777}`).Hold
	s.options.Dirs = []string{dir, s.dir}
	s.restart()
	ada.signIn().leadsTo("/held")
	ada.get("/held").is(http.StatusOK, "!777")
	ada.get(held).is(http.StatusNotFound)
	s.owner.get("/approvers").is(http.StatusOK, "only some")

	s.change(ada, "confirm").is(http.StatusSeeOther)
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	if refusal := refund(other, `{"amount":777}`); refusal != nil {
		t.Error(refusal)
	}
}

func TestARecorderTakesTheConsolesApproversOnlyIfToldTo(t *testing.T) {
	s := newScene(t, nil)
	ada := s.approver("Ada")
	untold := recorded.Open(t, recorded.WithPolicy(s.dir))
	held := "/held/" + refund(untold, `{"amount":500}`).Hold
	ada.post(held, ada.signed(held, "approve")).is(http.StatusSeeOther)
	contains(t, refund(untold, `{"amount":500}`).Reason, "not told to take the console's")
}
