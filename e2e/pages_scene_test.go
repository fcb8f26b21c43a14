package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"rlog/internal/textfile"

	"rlog/internal/testkit"
	"rlog/internal/testkit/browser"
	"rlog/internal/testkit/memlog"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
)

// A pageScene is a served log with a proof of each kind, good and bad.
type pageScene struct {
	*world
	server    *procs.Server
	witnesses []*witnessProcess
	// markup would run a script, and fetch from a server that fails the test.
	markup, trap string
}

func newPageScene(t *testing.T) *pageScene {
	s := &pageScene{world: newWorld(t)}
	trap := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter,
		r *http.Request) {
		t.Errorf("a page asked for %s", r.URL)
	}))
	t.Cleanup(trap.Close)
	s.trap = trap.URL
	s.markup = fmt.Sprintf(
		`</bdi></script><script>ran=1</script><img src='%s' onerror='ran=1'><h2 class='verdict holds'>`, trap.URL)
	s.witnesses = s.world.witnesses(4)
	s.initLog("log", s.witnesses...)
	s.server = s.serve("rlog", "--log", "log")
	s.world = s.withEnv("RLOG_LOG=log")
	s.member("log", "contoso")
	s.member("log", "fabrikam")
	s.rlog(0, "key", "add", "--member", "contoso", "--role", "approver", publicKey("boss"))
	s.rlog(0, "trust", "--out", "trust.json")
	s.logReceipts()
	return s
}

func (s *pageScene) logReceipts() {
	calls := strings.Repeat(`{"tool_name":"book_flight","booking_id":"other","tool_args":{},"result":"ok"}`+"\n", 300) +
		`{"tool_name":"book_flight","booking_id":"BK-1","price_eur":133,"tool_args":{"to":"Zürich",` +
		`"traveller":{"name":"Ada L","passport":"X-777"}},"result":"ok"}` + "\n" +
		fmt.Sprintf(
			`{"tool_name":%q,"booking_id":"BK-2",%[1]q:{"a":%[1]q},"payee":"Eve\u202e0001\n\u001b",`+
				`"long":%q,"tool_args":{"to":%[1]q},"result":"ok"}`,
			s.markup,
			strings.Repeat("W", 300),
		)
	s.rlog(0, "sign", "--key", s.write("key", testkit.Key("contoso").JWK()), "--agent", "travel-bot",
		"--clear", s.markup, "--clear", "long", "--out",
		"contoso.jsonl", s.write("calls", []byte(calls)))
	now := time.Now().UTC()
	at := func(after time.Duration) string { return now.Add(after).Format(time.RFC3339) }
	approval := samples.Approval.Start("boss").
		Next(samples.ApprovedAt, at(-time.Minute), samples.ExpiresAt, at(time.Hour))
	s.write("refund.jsonl",
		testkit.Lines(approval, samples.Action.Start("contoso").Cites(approval).Next(samples.ExecutedAt, at(0))))
	s.rlog(0, "add", "--keep", "contoso.jsonl", "refund.jsonl")
}

// writeProofs writes the files that the cases of the proof page name.
func (s *pageScene) writeProofs() {
	s.rlog(0, "prove", "--where", "booking_id=BK-1", "--reveal", "to", "--reveal", "traveller.name", "--out",
		"booking.proof.json", "contoso.jsonl")
	s.rlog(0, "prove", "--where", "booking_id=BK-2", "--reveal", "to", "--out", "markup.json", "contoso.jsonl")
	s.rlog(0, "prove", "--where", "booking_id=BK-1", "--blind", "--out", "blind.proof", "contoso.jsonl")
	s.rlog(0, "prove", "--where", "booking_id=BK-1", "--out", "plain.json", "contoso.jsonl")
	s.rlog(0, "prove", "--where", "booking_id=other", "--out", "many.json", "contoso.jsonl")
	s.rlog(0, "prove", "--out", "refund.proof.json", "refund.jsonl")
	s.rlog(0, "prove", "--out", "action.json",
		s.write("action.jsonl", bytes.Split(s.read("refund.jsonl"), []byte("\n"))[1]))
	s.rlog(0, "trust", "--from", "trust.json", "--member", "fabrikam", "--out", "fabrikam.trust.json")
	proof := s.read("booking.proof.json")
	s.write("receipt.json", bytes.Split(s.read("contoso.jsonl"), []byte("\n"))[300])
	s.write("edited.json", samples.Edit(proof, `"price_eur": 133`, `"price_eur": 1`))
	s.write("moved.json", samples.Edit(proof, `\nindex 3`, `\nindex 2`))
	s.write("value.json", samples.Edit(proof, "Zürich", "Genève"))
	s.write("half-bad.json", samples.Edit(s.read("refund.proof.json"), "performed", "cancelled"))
	s.write("unsigned.json",
		samples.Edit(s.read("plain.json"), `"alg": "EdDSA"`, `"alg": "EdDSA", "approved_by": "the-unsigned-director"`))
	s.write("unwitnessed.json", regexp.MustCompile(`— w[1-3]\.example [^\\]+\\n`).ReplaceAll(proof, nil))
	s.write("cut.json", proof[:len(proof)/2])
	s.write("windows.json", append([]byte("\ufeff"), bytes.ReplaceAll(proof, []byte("\n"), []byte("\r\n"))...))
	s.write("<b>junk.pdf", []byte("%PDF-1.7\n\x00\xff"+s.markup))
	s.write("typed.json", fmt.Appendf(nil, `{"type":%q}`, s.markup))
	s.write("empty", nil)
	s.write("head", testkit.Must(proofs.ParseFile(proof)).Entries[0].Proof.Checkpoint)
	s.write("none.trust.json",
		regexp.MustCompile(`\\nwitness .*quorum [^\\]+`).ReplaceAll(s.read("trust.json"), []byte(`\nquorum none`)))

	left := memlog.New("forked.example").GrowTo(3)
	right := left.Fork()
	s.write("fork.json", testkit.Must(textfile.MarshalIndented(proofs.NewEvidence(left.Checkpoint(5),
		right.Checkpoint(5), proofs.Hash{}, nil))))
	s.write("forked.trust.json",
		testkit.Must((&proofs.Trust{Policy: testkit.Must(proofs.DefaultPolicy(left.VKey, nil))}).File()))
}

// elsewhere returns a world with an empty directory, and no log of its own.
func (w *world) elsewhere() *world {
	other := w.withEnv("RLOG_LOG=").withEnv("XDG_CONFIG_HOME=" + w.t.TempDir())
	other.dir = w.t.TempDir()
	return other
}

func (s *pageScene) paths(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, s.path(name))
	}
	return paths
}

// ownWords is all of a page's text, folded or not, but for commands, codes and files' names.
const ownWords = `{
	const copy = document.querySelector("main").cloneNode(true);
	copy.querySelectorAll("pre, code, .slots, .evidence .facts").forEach(e => e.remove());
	copy.innerHTML.replace(/<[^>]*>/g, " ")
}`

var jargon = regexp.MustCompile(
	`(?i).{0,40}(\b(heads?|(un)?pinned|unproven|cosigned|quorum|dial tcp|jsontext|\d+m\d+s)\b|\dh\d+m| --\w).{0,40}`)

// sees checks the text that a person sees on the page. A part that starts with "!" must be nowhere in it.
func (w *world) sees(tab *browser.Tab, what string, parts ...string) {
	w.t.Helper()
	text := strings.Join(strings.Fields(tab.Text("body")), " ")
	source := browser.Eval[string](tab, `document.querySelector("main").textContent`)
	for _, part := range append(parts, "!\u202e", "!\x1b") {
		if absent, negated := strings.CutPrefix(part, "!"); negated && strings.Contains(source, absent) {
			w.t.Errorf("%s: the page holds %q: %.3000s", what, absent, text)
		} else if !negated && !strings.Contains(text, part) {
			w.t.Errorf("%s: the page lacks %q: %.3000s", what, part, text)
		}
	}
	if word := jargon.FindString(browser.Eval[string](tab, ownWords)); word != "" {
		w.t.Errorf("%s: the page says %q", what, word)
	}
	if tab.Count("main img, main script, main b") > 0 || tab.Count(".verdict") > 1 ||
		browser.Eval[bool](tab, `"ran" in window`) {
		w.t.Errorf("%s: someone's text has become markup", what)
	}
}
