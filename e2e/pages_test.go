package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/browser"
	"rlog/internal/testkit/device"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

var builtPage = sync.OnceValues(func() ([]byte, error) {
	path := filepath.Join(binDir, "verify.html")
	output, err := exec.Command("go", "-C", testkit.Root(), "run", "./page", "--out", path).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	return os.ReadFile(path)
})

func TestPagesInChromium(t *testing.T) {
	s := newPageScene(t)
	tab := browser.Start(t)
	s.writeProofs()
	s.write("verify.html", testkit.Must(builtPage()))
	if size := len(s.read("verify.html")); size >= 3_000_000 {
		t.Errorf("the page has %d bytes", size)
	}
	s.checkVerdicts(tab)
	s.checkHandling(tab)
	s.checkKeyboard(tab)
	s.checkView(tab)
	s.checkReport(tab)
	s.checkPasskeys(tab)
	s.checkRecords(tab)
	s.checkServersPages(tab)
	s.checkSealed(tab)
}

// unfold opens all that is folded on a page.
const unfold = `document.querySelectorAll("main details").forEach(d => d.open = true), true`

// verdictOn waits for the static page, and returns the verdict that it shows, if any.
func verdictOn(tab *browser.Tab) findings.Verdict {
	tab.Wait(`#result[aria-busy="false"]`)
	return browser.Eval[findings.Verdict](tab, `document.querySelector(".verdict")?.dataset.verdict ?? ""`)
}

// A pageCase is files on which the page must agree with rlog verify. look, if set, names its pictures.
type pageCase struct {
	trust, files string
	code         int
	look         string
	parts        []string
}

func (s *pageScene) checkVerdicts(tab *browser.Tab) {
	s.checkCases(tab, []pageCase{
		{"trust.json", "booking.proof.json", 0, "holds", []string{
			"Verified, but there may be more", "book_flight Recorded", "Signed by contoso", "Price eur 133", "Zürich",
			"Ada L", "!X-777", "Any other arguments are sealed", "The result is sealed", "What this does not prove",
			"all the receipts",
		}},
		{"trust.json", "windows.json", 0, "", []string{"Verified"}},
		{"trust.json", "booking.proof.json windows.json " +
			"receipt.json", 0, "", []string{"Verified", "The evidence: 1 receipt", "!2. book"}},
		{"trust.json", "markup.json", 0, "markup", []string{s.markup, `Eve\u202e0001 \u001b`}},
		{"trust.json", "unsigned.json", 0, "", []string{"Verified", "!the-unsigned-director"}},
		{"trust.json", "refund.proof.json", 0, "approved", []string{
			"1 call: 1 done", "refund Done", "Approved by boss", "approver’s key of contoso", "!--policy",
		}},
		{"trust.json", "action.json", 3, "", []string{"approval is missing", "!boss"}},
		{"trust.json", "refund.jsonl", 3, "", []string{"Signed, but not shown to be logged", "Approved by boss"}},
		{"trust.json", "many.json", 0, "", []string{"only the first 50 calls. All 300 receipts"}},
		{
			"trust.json",
			"blind.proof",
			0,
			"blind",
			[]string{"its content is not shown", "A sealed entry", "!Verified", "!book_flight"},
		},
		{"trust.json", "receipt.json blind.proof", 0, "", []string{"Verified", "BK-1", "!A sealed entry"}},
		{
			"trust.json",
			"receipt.json",
			3,
			"unlogged",
			[]string{"Signed, but not shown to be logged", "Not proved to be in a log", "!Existed by"},
		},
		{"trust.json", "booking.proof.json refund.jsonl", 3, "", []string{"Signed, but not shown to be logged"}},
		{"trust.json", "head", 3, "", []string{"but no receipt", "A snapshot of log.example"}},
		{"trust.json", "edited.json", 1, "fails", []string{"Failed", "changed after it was signed", "!BK-1"}},
		{"trust.json", "moved.json", 1, "", []string{"not where the proof says", "!BK-1"}},
		{"trust.json", "value.json", 1, "", []string{"not the one that was signed", "!Genève"}},
		{"trust.json", "half-bad.json", 1, "", []string{"Failed", "!Approved by"}},
		{"trust.json", "unwitnessed.json", 3, "", []string{"Too few of the witnesses", "!BK-1"}},
		{"trust.json", "cut.json", 2, "unreadable", []string{"Could not be checked", "damaged"}},
		{"trust.json", "empty", 2, "", []string{"damaged"}},
		{"trust.json", "<b>junk.pdf", 2, "", []string{"is not a proof"}},
		{"trust.json", "typed.json", 1, "", []string{"is not a proof"}},
		{"trust.json", "fork.json", 3, "", []string{"shows no fault in the log"}},
		{"forked.trust.json", "fork.json", 1, "fork", []string{"this log cannot be trusted"}},
		{"forked.trust.json", "booking.proof.json", 1, "", []string{"The log is not the one", "!BK-1"}},
		{"fabrikam.trust.json", "booking.proof.json", 1, "", []string{"The signer is not in your trust file"}},
		{
			"none.trust.json",
			"booking.proof.json",
			3,
			"",
			[]string{"but not witnessed", "no witness confirms when", "!Verified"},
		},
		{"<b>junk.pdf", "booking.proof.json", 2, "", []string{"The trust file cannot be used", "!BK-1"}},
	})
}

func (s *pageScene) checkCases(tab *browser.Tab, cases []pageCase) {
	codes := map[findings.Verdict]int{receipts.Holds: 0, findings.Fails: 1, findings.CannotRun: 2, findings.Unproven: 3}
	tab.Open("file://" + s.path("verify.html"))
	for _, c := range cases {
		what := c.files + " under " + c.trust
		s.rlog(c.code, append([]string{"verify", "--trust", c.trust}, strings.Fields(c.files)...)...)
		browser.Eval[bool](tab, `document.getElementById("proof-remove").click(), true`)
		tab.Choose("#trust", s.path(c.trust))
		tab.Choose("#proof", s.paths(strings.Fields(c.files)...)...)
		if verdict := verdictOn(tab); verdict == "" || codes[verdict] != c.code {
			s.t.Errorf("%s: the page says %q, and rlog verify exits with %d", what, verdict, c.code)
		}
		onlyUnlogged := strings.Contains(tab.Text("#result"), "No proof from a log") || c.trust == "none.trust.json"
		if c.code != 0 &&
			(tab.Count(".verdict:is(.holds, .partly)") > 0 || (tab.Count(".evidence") > 0 && !onlyUnlogged)) {
			s.t.Errorf("%s: part of the page looks good", what)
		}
		s.sees(tab, what, c.parts...)
		if c.look != "" {
			tab.Look(c.look)
		}
	}
}

func (s *pageScene) checkHandling(tab *browser.Tab) {
	expect := func(what string, verdict findings.Verdict, proof, trust string) {
		s.t.Helper()
		got := fmt.Sprintf("%s, %s, %s", verdictOn(tab), tab.Text("#proof-name"), tab.Text("#trust-name"))
		want := fmt.Sprintf("%s, %s, %s", verdict, proof, trust)
		if got != want {
			s.t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	proof := "booking.proof.json"
	trust := "trust.json"
	tab.Open("file://" + s.path("verify.html"))
	tab.Drop("#proof-slot", s.path(trust))
	expect("the trust first, in the wrong slot", "", "", trust)
	tab.Drop("#trust-slot", s.path(proof))
	expect("swapped", receipts.Holds, proof, trust)
	fingerprint := regexp.MustCompile(`fingerprint of it all: (.+)`).
		FindStringSubmatch(s.rlog(0, "trust", "--out", "trust").Stdout)[1]
	s.sees(tab, "the fingerprint", fingerprint)
	hashes := browser.Eval[[]string](tab,
		`[...document.querySelectorAll(".route .hash")].slice(-2).map(e => e.textContent)`)
	if len(hashes) != 2 || hashes[0] != hashes[1] {
		s.t.Errorf("the path in the picture ends at another hash than the root: %v", hashes)
	}

	tab.Drop("#proof-slot", s.paths("none.trust.json", "unwitnessed.json")...)
	expect("a proof that brings its own trust", findings.CannotRun, "none.trust.json, unwitnessed.json", trust)

	tab.Choose("#proof", s.path(proof))
	expect("a good proof again", receipts.Holds, proof, trust)
	if left := browser.Eval[string](tab, `{
		const data = new DataTransfer();
		data.items.add(new File(["{}"], "next\u202e.json"));
		document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: data, bubbles: true}));
		document.getElementById("result").textContent + document.title
	}`); left != "Check a proof" {
		s.t.Errorf("a result is left beside a new file: %s", left)
	}
	expect("the next file", findings.Fails, "next\ufffd.json", trust)

	tab.Choose("#proof", s.path("many.json"))
	tab.Choose("#proof", s.path("edited.json"))
	expect("a bad proof that overtakes a slow good one", findings.Fails, "edited.json", trust)

	testkit.NoError(s.t, os.Truncate(s.path(s.write("huge", nil)), 100*proofs.MaxFileSize))
	tab.Choose("#proof", s.path("huge"))
	expect("a huge file", findings.CannotRun, "huge", trust)
	s.sees(tab, "a huge file", "too large")

	tab.Choose("#proof", s.path("blind.proof"))
	tab.Choose("#proof", s.path("receipt.json"))
	expect("a blind proof, then its receipt", receipts.Holds, "blind.proof, receipt.json", trust)
	tab.Choose("#proof", s.path("receipt.json"))
	tab.Choose("#proof", s.path("blind.proof"))
	expect("a receipt, then its blind proof", receipts.Holds, "receipt.json, blind.proof", trust)
	s.sees(tab, "both halves", "BK-1")

	tab.Open("file://" + s.path("verify.html"))
	tab.Choose("#proof", s.path(proof))
	expect("the proof first", "", proof, "")
	s.sees(tab, "the proof first", "Now choose the trust file", "!Not proved")
	tab.Look("next-step")

	tab.Open("file://" + s.path("verify.html"))
	tab.Drop("h1", s.paths(proof, trust)...)
	expect("both at once", receipts.Holds, proof, trust)
	browser.Eval[bool](tab, unfold)
	s.sees(tab, "the evidence", "As entry 309 of log.example", "Witnessed by w", "256 earlier entries")
	tab.Look("evidence")

	s.write("broken.html", samples.Edit(s.read("verify.html"), `data-size="`, `data-size="1" data-was="`))
	tab.Open("file://" + s.path("broken.html"))
	tab.Drop("h1", s.paths(proof, trust)...)
	expect("a verifier that cannot start", findings.CannotRun, "", "")
}

// checkSealed shows that neither the page nor its worker could send a proof away.
func (s *pageScene) checkSealed(tab *browser.Tab) {
	tab.Open("file://" + s.path("verify.html"))
	tab.Expect(s.trap)
	send := fmt.Sprintf(`fetch(%q, {mode: "no-cors"}).then(() => "sent", () => "refused")`, s.trap)
	inWorker := fmt.Sprintf(
		`new Promise(done => new Worker(URL.createObjectURL(new Blob([%q]))).onmessage = e => done(e.data))`,
		send+".then(postMessage)")
	for _, attempt := range []string{send, inWorker} {
		if got := browser.Eval[string](tab, attempt); got != "refused" {
			s.t.Errorf("%s: %s", attempt, got)
		}
	}
}

func (s *pageScene) checkKeyboard(tab *browser.Tab) {
	focused := func(want string) {
		s.t.Helper()
		if !browser.Eval[bool](tab, fmt.Sprintf(`document.activeElement.matches(%q)`, want)) {
			s.t.Errorf("the focus is not on %s, but on %.200s", want,
				browser.Eval[string](tab, "document.activeElement.outerHTML"))
		}
	}
	tab.Open("file://" + s.path("verify.html"))
	for i, slot := range [][2]string{{"#proof", "booking.proof.json"}, {"#trust", "trust.json"}} {
		tab.Press(strings.Repeat("\t", i+1)) // The second time, past the proof's Remove button.
		focused(slot[0])
		tab.Press("\r")
		rig.Eventually(s.t, "the file dialog opens", func() bool { return tab.Choosers() == i+1 })
		tab.Choose(slot[0], s.path(slot[1]))
		verdictOn(tab)
	}
	focused(".verdict")
	tab.Press("\t\r")
	focused("h2#fingerprint")
	browser.Eval[bool](tab, unfold)
	spoken := tab.Spoken()
	for _, want := range []string{"button: Change the proof", "button: Remove the trust file", "heading: Verified", "image: Entry 309 is joined"} {
		if !slices.ContainsFunc(spoken, func(name string) bool { return strings.HasPrefix(name, want) }) {
			s.t.Errorf("a screen reader does not hear %q in %q", want, spoken)
		}
	}
	browser.Eval[bool](tab, `document.getElementById("trust").focus(), true`)
	tab.Press("\t\r")
	verdict := verdictOn(tab)
	if verdict != "" || !strings.Contains(tab.Text("#status"), "Now choose the trust file") {
		s.t.Errorf("with the trust file removed, the page says %q and announces %q", verdict, tab.Text("#status"))
	}
}

func (s *pageScene) checkView(tab *browser.Tab) {
	// This stands in for the desktop's way to start a browser.
	for _, opener := range []string{"bin/xdg-open", "bin/open"} {
		testkit.NoError(s.t, os.Chmod(s.path(s.write(opener, []byte("#!/bin/sh\necho \"$1\" >opened\n"))), 0o700))
	}
	w := s.withEnv("PATH=" + s.path("bin"))
	w.rlog(2, "view", "--trust", "trust", "mistyped.json").prints("cannot be opened").omits("http://")
	for file, want := range map[string]struct {
		code int
		part string
	}{"markup.json": {0, s.markup}, "edited.json": {1, "did not pass the check"}} {
		s.write("opened", nil)
		command := w.command("rlog", "view", "--trust", "trust", file)
		lines := bufio.NewScanner(testkit.Must(command.StdoutPipe()))
		testkit.NoError(s.t, command.Start())
		s.t.Cleanup(func() { _ = command.Process.Kill() }) // It has usually ended.
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "http://127.0.0.1:") {
			continue
		}
		url := lines.Text()
		rig.Eventually(s.t, "view starts a browser", func() bool { return len(s.read("opened")) > 0 })
		doorway := strings.TrimSpace(string(s.read("opened")))
		path, isFile := strings.CutPrefix(doorway, "file://")
		if !isFile || testkit.Must(os.Stat(path)).Mode().Perm() != 0o600 {
			s.t.Errorf("other users can learn the address from %s", doorway)
		}
		s.checkPrivate(url)
		tab.Open(doorway, url)
		tab.Wait(".verdict")
		s.sees(tab, "rlog view "+file, want.part, file)
		tab.Look("view-" + file)
		testkit.NoError(s.t, command.Process.Signal(os.Interrupt))
		err := command.Wait()
		if command.ProcessState.ExitCode() != want.code {
			s.t.Errorf("rlog view %s ended with %v, want the code %d", file, err, want.code)
		}
		if _, err := os.Stat(filepath.Dir(path)); err == nil {
			s.t.Error("rlog view left its file behind")
		}
	}
}

// checkPrivate asks for a view as another local user would, and as a website whose name leads to loopback.
func (s *pageScene) checkPrivate(url string) {
	root := url[:strings.LastIndex(url, "/")+1]
	for _, c := range []struct {
		url, host string
		shown     bool
	}{{url, "", true}, {root, "", false}, {url[:len(url)-1], "", false}, {url, "rebound.example:80", false}} {
		request := testkit.Must(http.NewRequest(http.MethodGet, c.url, nil))
		request.Host = c.host
		response, err := http.DefaultClient.Do(request)
		testkit.NoError(s.t, err)
		if body := testkit.Must(io.ReadAll(response.Body)); strings.Contains(string(body), "data-verdict") != c.shown {
			s.t.Errorf("%+v: got %.100s", c, body)
		}
		response.Body.Close()
	}
}

func (s *pageScene) checkReport(tab *browser.Tab) {
	s.rlog(0, "audit", "--trust", "trust.json", "--report", "good.html", "contoso.jsonl", "refund.jsonl")
	tab.Open("file://" + s.path("good.html"))
	s.sees(tab, "a good audit", "Verified: 2 of 2 organisations", "within 24 hours", "!Failed")
	tab.Look("report-holds")
	s.rlog(1, "audit", "--trust", "trust.json", "--report", "bad.html", "--accept", "10="+s.markup+"\u202e",
		"receipt.json", "typed.json", "<b>junk.pdf")
	tab.Open("file://" + s.path("bad.html"))
	s.sees(tab, "a bad audit", "Failed: 1 of 2 organisations", s.markup)
	browser.Eval[bool](tab, unfold)
	s.sees(tab, "a bad audit's details", "<b>junk.pdf")
	if tab.Count(".found .strip rect.missing") == 0 {
		s.t.Error("the report's chart does not show what is missing")
	}
	tab.Look("report-fails")
}

func (s *pageScene) checkPasskeys(tab *browser.Tab) {
	trust := testkit.Must(proofs.ReadTrustFile(bytes.NewReader(s.read("trust.json"))))
	approval := receipts.Approval{
		ApproverID: "Grace", Action: testkit.Must(receipts.ParseObject([]byte(`{"action_type":"refund"}`))),
		PolicyVersion: "v1", From: time.Now(), Until: time.Now().Add(time.Hour),
	}
	var passkey device.Device
	var approvals [][]byte
	for _, passkey = range device.OfEachKind("https://console.example") {
		key := passkey.Key()
		key.Member = "contoso"
		trust.Members["contoso"] = append(trust.Members["contoso"], key)
		approvals = append(approvals, passkey.Sign(approval))
	}
	s.write("passkey.trust.json", testkit.Must(trust.File()))
	s.write("passkey.json", testkit.Lines(approvals...))
	passkey.Site.Origin = "https://other.console.example"
	s.write("other-site.json", passkey.Sign(approval))
	s.checkCases(tab, []pageCase{
		{"passkey.trust.json", "passkey.json", 3, "", []string{"Approved by Grace", "approver’s passkey of contoso"}},
		{"passkey.trust.json", "other-site.json", 1, "", []string{"on another site", "!Grace"}},
	})
}

func (s *pageScene) checkRecords(tab *browser.Tab) {
	s.rlog(0, "keygen", "--out", "auditor.key")
	s.rlog(0, "trust", "--from", "trust.json", "--auditor", "northwind=auditor.key.pub", "--out", "auditor.trust.json")
	audit := []string{"audit", "--trust", "trust.json", "--sign", "auditor.key", "contoso.jsonl", "--record"}
	s.rlog(0, append(audit, "passed.json", "refund.jsonl")...)
	s.rlog(1, append(audit, "failed.json")...)
	s.write("improved.json", bytes.ReplaceAll(s.read("failed.json"), []byte(`"fails"`), []byte(`"holds"`)))
	s.checkCases(tab, []pageCase{
		{
			"auditor.trust.json",
			"passed.json",
			0,
			"record",
			[]string{"the audit was passed", "northwind", "contoso Verified 304"},
		},
		{
			"auditor.trust.json",
			"failed.json",
			1,
			"record-fails",
			[]string{"the audit found faults", "contoso Failed 304 2"},
		},
		{"auditor.trust.json", "improved.json", 1, "", []string{"changed after it was signed", "!contoso Verified"}},
		{"trust.json", "passed.json", 3, "", []string{"The auditor is not in your trust file", "!was passed"}},
	})
}

func (s *pageScene) checkServersPages(tab *browser.Tab) {
	s.witnesses[3].Kill()
	s.withStdin(testkit.Sign(testkit.Signer("fabrikam"), "F-1", "")).rlog(0, "add", "-")
	tab.Open(s.server.URL + "/")
	s.sees(tab, "the front page", "log.example", "Receipts and statements 305 Records of changes 9",
		"314 entries, all witnessed", "by 3 of 4 witnesses", "How to verify", "!contoso", "!BK-1", "!127.0.0.1",
		"!not being witnessed")
	rows := strings.Split(tab.Text("tbody tr"), "\n")
	if len(rows) != 4 || !strings.Contains(rows[0], "314\t✓ signed") ||
		!strings.Contains(rows[3], "313\t✗ not signed") {
		s.t.Errorf("the witnesses are shown as %q", rows)
	}
	if tab.Count(".chart rect.present") == 0 || tab.Count("a") > 0 {
		s.t.Error("the front page shows no growth, or leads to an answer that is meant for programs")
	}
	tab.Look("front")

	const origin = "<b><script>ran=1</script>.example"
	vkey := s.rlog(0, "init", "--log", "odd", "--origin", origin).only()
	tab.Open(s.serve("rlog", "--log", "odd").URL + "/")
	s.sees(tab, "the front page of a new log", origin, "requires no witnesses")
	tab.Look("front-new")

	s.run(0, "rlog-witness", "add-log", "--dir", "w1", vkey)
	tab.Open(s.witnesses[0].URL + "/")
	s.sees(tab, "the witness's page", "w1.example", origin, "314")
	tab.Look("witness")
}
