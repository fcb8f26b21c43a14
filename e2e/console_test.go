package e2e

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/browser"
	"rlog/internal/testkit/recorded"
	"rlog/receipts"
)

// lines starts rlog, kills it after the test, and returns a function that waits for its next line of output.
func (w *world) lines(args ...string) func() string {
	w.t.Helper()
	command := w.command("rlog", args...)
	output := bufio.NewScanner(testkit.Must(command.StdoutPipe()))
	testkit.NoError(w.t, command.Start())
	w.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return func() string {
		w.t.Helper()
		if !output.Scan() {
			w.t.Fatalf("rlog %s has ended", args[0])
		}
		return output.Text()
	}
}

var webAddress = regexp.MustCompile(`(http://[\w.:]+)\S*`)

// A consoleScene is a console on "state", with a browser that holds passkeys.
type consoleScene struct {
	*world
	tab       *browser.Tab
	origin    string
	ownerLink func() string
}

const refundPolicy = `permit (principal, action, resource);

@id("large refunds")
@hold("Refunds over 100 need a manager.")
forbid (principal, action, resource == Tool::"refund")
when { context.args.amount > 100 };
`

// openConsole starts a console on "state", after a first call there, and signs its owner in.
func (w *world) openConsole() *consoleScene {
	w.proxied(mcpCall(1, "search", `{}`))
	next := w.lines("console", "--state", "state", "--listen", "127.0.0.1:0")
	link := webAddress.FindStringSubmatch(next())
	s := &consoleScene{world: w, tab: browser.Start(w.t), origin: link[1]}
	s.ownerLink = func() string { return webAddress.FindString(next()) }
	s.tab.Allow(s.origin)
	s.tab.Expect("the server responded with a status of 4")
	s.tab.AddAuthenticator()
	s.tab.Open(link[0])
	return s
}

func (s *consoleScene) holdingFlags() []string {
	return []string{
		"--console", s.origin, "--agent", "travel-desk", "--clear", "booking_id",
		"--policy", s.write("refunds.cedar", []byte(refundPolicy)),
	}
}

// refund makes a call through the real proxy.
func (s *consoleScene) refund(args string) outcome {
	s.t.Helper()
	return s.proxied(mcpCall(1, "refund", args), s.holdingFlags()...)
}

// hold has a refund held, and returns the link that the agent is given.
func (s *consoleScene) hold(args string) string {
	s.t.Helper()
	return regexp.MustCompile(s.origin + `/held/[0-9a-f]+`).FindString(s.refund(args).prints("is held").Stdout)
}

// sees checks the page's text, and then its looks under a name, if one is given.
func (s *consoleScene) sees(look string, parts ...string) {
	s.t.Helper()
	text := s.tab.Text("body")
	for _, part := range parts {
		if unwanted, isNegated := strings.CutPrefix(part, "!"); strings.Contains(text, unwanted) == isNegated {
			s.t.Fatalf("%q is wrong about this page:\n%s", part, text)
		}
	}
	if look != "" {
		s.tab.Look("console-" + look)
	}
}

func (s *consoleScene) fillIn(selector, text string) {
	s.tab.Focus(selector)
	s.tab.Press(text)
}

// All is done by keyboard.
func TestARefundIsApprovedWithAPasskeyInChromium(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", recorded.Agent)
	w = w.withEnv("RLOG_LOG=log")
	s := w.openConsole()
	s.enrolAda()
	const refund = `{"amount":480,"booking_id":"BK-7","currency":"EUR","note":"Flight cancelled by <b>the airline</b>"}`
	s.approve(refund)
	s.reject(`{"amount":9000,"booking_id":"BK-8","payee":{"iban":"DE89 3704\u202e0044","name":"P\u0430ul Weber"},` +
		`"legs":["ZRH","LIS"],"seats":"2"}`)
	if ran := strings.Count(string(w.read("forwarded")), `"refund"`); ran != 1 {
		t.Errorf("%d refunds ran", ran)
	}
	s.removeAda()
	w.auditState(0, "--policy", "refunds.cedar").
		prints(`approver "Ada Lovelace" of contoso, with a passkey: 1 approval, 1 rejection`)
	w.rlog(0, "trust", "--out", "trust.json")
	w.write("verify.html", testkit.Must(builtPage()))
	s.readProof("BK-7", "approved", "Approved by Ada Lovelace")
	s.readProof("BK-8", "rejected", "Rejected by Ada Lovelace")
}

func (s *consoleScene) enrolAda() {
	s.tab.Activate(`nav [href="/held"]`)
	s.sees("nothing-held", "Nothing is waiting")
	s.tab.Activate(`nav [href="/approvers"]`)
	s.fillIn("#name", "Ada Lovelace")
	s.tab.Activate("#invite button")
	s.sees("invited", "Ada Lovelace", "works once")
	invitation := s.tab.Text(".secret")
	s.tab.Activate(".who button")

	s.tab.Open(invitation)
	s.sees("enrol", "as Ada Lovelace")
	s.tab.Activate("main button")
	s.sees("trial", "Try your passkey")
	s.tab.Activate("main button")
	s.sees("enrolled", "Tell the owner this code")
	code := s.tab.Text(".code")
	s.tab.Activate(".door a")
	s.sees("", "not confirmed yet", code)
	s.rlog(0, "key", "list").omits("webauthn")

	s.tab.Open(s.ownerLink())
	s.tab.Activate(`nav [href="/approvers"]`)
	s.sees("to-confirm", "Waiting for you to confirm", code)
	s.tab.Activate("#waiting .main")
	s.tab.Activate(`nav [href="/approvers"]`)
	s.sees("confirmed", "Can approve", "Registered with the log")
	s.rlog(0, "key", "list").prints("contoso approver webauthn-es256:")
	s.tab.Activate(".who button")
}

func (s *consoleScene) approve(refund string) {
	s.tab.Open(s.hold(refund))
	s.sees("sign-in", "Sign in", "!BK-7")
	s.tab.Activate("main button")
	s.sees("call", "refund", "480", "<b>the airline</b>", "Refunds over 100 need a manager.")
	s.fillIn("summary", "\r")
	s.sees("", "large refunds", "context.args.amount > 100")
	s.tab.Activate(`[value=approve]`)
	s.sees("approved", "You approved this call")
	s.refund(refund).prints(`"result":{}`)
	s.hold(refund)
}

func (s *consoleScene) reject(refund string) {
	link := s.hold(refund)
	s.tab.Activate(`nav [href="/held"]`)
	s.sees("list", "2 calls waiting", "BK-8")
	s.tab.Open(link)
	s.tab.Activate(`[value=approve]`)
	s.sees("doubtful", "1 hidden character", "U+202E", "U+0430", "tick the box", `"2"`)
	s.tab.Open(link)
	s.fillIn("#reason", "The account is not the customer's")
	s.tab.Activate(`[value=reject]`)
	s.sees("rejected", "You rejected this call")
	s.refund(refund).prints("Ada Lovelace rejected it: The account is not the customer's")
	s.tab.Activate(`nav [href="/decisions"]`)
	s.sees("decisions", "Approved", "BK-7", "Rejected", "BK-8", "!Not used")
}

func (s *consoleScene) removeAda() {
	s.tab.Open(s.ownerLink())
	s.tab.Activate(`nav [href="/approvers"]`)
	s.fillIn("#confirmed summary", "\r")
	s.sees("removing", "Earlier decisions stay valid")
	s.tab.Activate("#confirmed .stop")
	s.sees("removed", "Retired in the log", "!Your decisions")
}

// readProof opens a booking's proof as its customer would.
func (s *consoleScene) readProof(booking, look string, parts ...string) {
	s.rlog(0, "prove", "--where", "booking_id="+booking, "--out", booking+".json", "state")
	s.rlog(0, "verify", "--trust", "trust", booking+".json").prints("Ada Lovelace")
	s.tab.Open("file://" + s.path("verify.html"))
	s.tab.Choose("#trust", s.path("trust.json"))
	verdictOn(s.tab)
	s.tab.Choose("#proof", s.path(booking+".json"))
	if verdict := verdictOn(s.tab); verdict != receipts.Holds {
		s.t.Errorf("the customer's page says %q", verdict)
	}
	s.sees("customer-"+look, parts...)
}

// The owner enrols in their own browser. The customer's trust is older than the passkey.
func TestAPasskeyThatAnIdentityKeyGrantsApprovesACallThatIsKeptOpen(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	w.write("identity.key", testkit.Key("identity").JWK())
	w.withToken("").rlog(0, "key", "add", "--log", "log", "--member", "contoso", "--role", "identity",
		publicKey("identity"))
	w.rlog(0, "trust", "--member", "contoso", "--out", "trust.json")
	w.rlog(0, "trust", "--from", "trust.json", "--out", "trust")
	s := w.openConsole()
	s.tab.Activate(`nav [href="/approvers"]`)
	s.fillIn("#name", "Ada Lovelace")
	for _, next := range []string{"#invite button", "#invited a.link", "main button", "main button"} {
		s.tab.Activate(next)
	}
	s.sees("own-passkey", "Confirm your passkey")
	s.tab.Activate("main button")
	s.runSuggested("to-grant")
	s.sees("", "Nothing is waiting", "Your decisions")

	links := make(chan string, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		links <- webAddress.FindString(strings.ReplaceAll(string(testkit.Must(io.ReadAll(r.Body))), `"`, " "))
	}))
	defer hook.Close()
	flags := slices.Concat(s.holdingFlags(), []string{"--hold-for", "1m", "--webhook", hook.URL}, answeringServer)
	proxy := w.command("rlog", w.proxyArgs(flags...)...)
	proxy.Stdin = nil
	agent := testkit.Must(proxy.StdinPipe())
	answers := bufio.NewReader(testkit.Must(proxy.StdoutPipe()))
	testkit.NoError(t, proxy.Start())
	defer func() { _ = proxy.Process.Kill() }()
	testkit.Must(agent.Write(mcpCall(1, "refund", `{"amount":480,"booking_id":"BK-7"}`)))
	select {
	case link := <-links:
		s.tab.Open(link)
	case <-time.After(time.Minute):
		t.Fatal("the webhook was not told")
	}
	s.tab.Activate(`[value=approve]`)
	if answer := testkit.Must(answers.ReadString('\n')); !strings.Contains(answer, `"result":{}`) {
		t.Fatalf("the agent is told %s", answer)
	}
	testkit.NoError(t, errors.Join(agent.Close(), proxy.Wait()))
	s.tab.Activate(`nav [href="/decisions"]`)
	s.tab.Activate(".whole")
	s.sees("used", "The agent has used the approval", "480")

	s.tab.Activate(`nav [href="/approvers"]`)
	s.fillIn("#confirmed summary", "\r")
	s.tab.Activate("#confirmed .stop")
	s.runSuggested("")
	s.sees("", "Retired in the log")
	w.rlog(0, "audit", "--trust", "trust.json", "--policy", "refunds.cedar", "state").
		prints(`approver "Ada Lovelace" of contoso, with a passkey: 1 approval`)
	w.write("verify.html", testkit.Must(builtPage()))
	s.readProof("BK-7", "granted", "Approved by Ada Lovelace")
	w.agree("trust.json", receipts.Holds, "BK-7.json")
}

// runSuggested saves the file and runs the command that the page gives, and tries again.
func (s *consoleScene) runSuggested(look string) {
	s.sees(look, "One step is left", "identity key")
	command := strings.Fields(s.tab.Text("pre"))
	file := browser.Eval[[]string](s.tab, `fetch(document.querySelector("ol a").href)
		.then(async r => [r.headers.get("Content-Disposition").split('"')[1], await r.text()])`)
	s.write(file[0], []byte(file[1]))
	s.rlog(0, command[1:]...)
	s.tab.Activate("main button")
}

func TestApproveAsksForANameAndCanReject(t *testing.T) {
	w := newWorld(t)
	flags := []string{
		"--policy", w.write("p.cedar", []byte(refundPolicy)), "--approver-key", publicKey(recorded.Approver),
	}
	call := mcpCall(1, "refund", `{"amount":500,"to":"P\u0430ul\u3164"}`)
	approve := []string{"approve", "--state", "state", "--key", w.write("a.key", testkit.Key(recorded.Approver).JWK())}
	hold := func() string {
		w.proxied(call, flags...).prints("is held")
		return strings.Fields(w.rlog(0, "approve", "--state", "state").Stdout)[0]
	}
	answer := func(code int, typed string, more ...string) outcome {
		return w.withStdin([]byte(typed)).rlog(code, slices.Concat(approve, more)...)
	}

	id := hold()
	answer(1, "Ada Lovelace\nno\n", id).says("not approved", "P<U+0430>ul<U+3164>")
	answer(2, "", "--reject", " ", id).says("needs a reason")
	answer(0, "Ada Lovelace\nyes\n", "--reject", "over the limit", id).says("Type yes to reject it")
	w.rlog(0, "approve", "--state", "state").prints("rejected")
	answer(2, "yes\n", id).says("decided already")
	w.proxied(call, flags...).prints("Ada Lovelace rejected it: over the limit")

	answer(0, "yes\n", hold())
	w.proxied(call, flags...).prints(`"result":{}`)
	w.run(0, "grep", "-F", `"approver_id":"`+publicKey(recorded.Approver), "state/receipts-approvals.jsonl")
	w.rlog(0, "verify", "--key", publicKey(recorded.Agent), "--approver-key", publicKey(recorded.Approver), "state").
		prints(`approver "Ada Lovelace": 0 approvals, 1 rejection`)
}

func TestTheConsoleStaysOnLoopbackWithoutTLS(t *testing.T) {
	w := newWorld(t)
	w.proxied(mcpCall(1, "search", `{}`))
	start := func(more ...string) outcome {
		return w.rlog(2, append([]string{"console", "--state", "state", "--listen", "127.0.0.1:0"}, more...)...)
	}
	start("--url", "http://console.example").says("https:// and a host's name")
	start("--url", "https://console.example").says("--behind-tls-proxy")
	start("--behind-tls-proxy").says("--url")
	start("--state", "state").says("named twice")
	start("--state", ".").says("not a proxy's state directory")
}
