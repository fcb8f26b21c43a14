package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/browser"
	"rlog/internal/testkit/recorded"
	"rlog/internal/web/prooflink"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A linkScene is a booking that was made through the proxy, and a log that hosts the page with a trust file
// from before any of the booking's keys existed.
type linkScene struct {
	*world
	page, link string
}

// failingServer is answeringServer, but for an error in answer to a call that names the seat 13A.
var failingServer = []string{"--", "sh", "-c", `while read -r line; do
	case $line in *13A*) result='"isError":true';; *) result='"content":[{"type":"text","text":"Confirmed"}]';; esac
	echo "${line%%,*},\"result\":{$result}}"; done`}

func newLinkScene(t *testing.T) *linkScene {
	w := newWorld(t)
	w.initLog("log", w.witnesses(4)...)
	w = w.withEnv("RLOG_LOG=log")
	w.rlog(0, "member", "add", "contoso")
	for _, name := range []string{"identity", "first", "second", "third"} {
		w.rlog(0, "keygen", "--out", name+".key")
	}
	w.write("ada.key", testkit.Key(recorded.Approver).JWK())
	asContoso := func(verb string, args ...string) {
		w.rlog(0, slices.Concat([]string{"key", verb, "--member", "contoso", "--identity", "identity.key"}, args)...)
	}
	w.rlog(0, "key", "add", "--member", "contoso", "--role", "identity", "identity.key.pub")
	w.rlog(0, "trust", "--out", "trust.json")
	w.rlog(0, "page", "--trust", "trust.json", "--out", "shop.html", w.write("verify.html", testkit.Must(builtPage())))
	l := &linkScene{world: w, page: w.serve("rlog", "--page", "shop.html").URL + "/verify"}

	asContoso("add", "--role", "approver", "ada.key")
	asContoso("add", "first.key")
	l.call("first", "book_flight", `"travellers":["Ada","Grace"],"note":"Window seats\nThanks 👩\u200d👩\u200d👧"`)
	l.call("first", "choose_seat", `"seat":"13A"`)
	asContoso("rotate", "--wait", "0s", "first.key.pub", "second.key")
	l.call("second", "refund", `"amount":500`).prints("is held as")
	id, _, _ := strings.Cut(w.rlog(0, "approve", "--state", "state").only(), " ")
	w.withStdin([]byte("yes\n")).
		rlog(0, "approve", "--state", "state", "--key", "ada.key", "--approver", "Ada Byron", id)
	l.call("second", "refund", `"amount":500`).prints("Confirmed")
	asContoso("rotate", "--wait", "0s", "second.key.pub", "third.key")
	l.call("third", "wipe", `"why":"tidy"`).prints("was denied")
	l.link = l.prove(0, "--reveal", "travellers", "--reveal", "note", "--reveal", "amount", "--out", "proof.json").
		only()
	return l
}

func (l *linkScene) call(key, tool, args string) outcome {
	return l.withStdin(mcpCall(1, tool, `{"booking_id":"BK-7",`+args+"}")).rlog(0, slices.Concat([]string{
		"proxy", "--key", key + ".key", "--state", "state", "--log", "log", "--clear", "booking_id",
		"--policy", l.write("rules.cedar", []byte(recorded.Policy)), "--approver-key", publicKey(recorded.Approver),
	}, failingServer)...)
}

func (l *linkScene) prove(code int, flags ...string) outcome {
	return l.rlog(code, slices.Concat([]string{
		"prove", "--complete", "--sign", "third.key", "--where", "booking_id=BK-7", "--link", l.page,
	}, flags, []string{"state"})...)
}

// open loads a link afresh, as a click in a message does.
func (l *linkScene) open(tab *browser.Tab, link string) findings.Verdict {
	tab.Open("about:blank")
	tab.Open(link)
	return verdictOn(tab)
}

func TestALinkInChromium(t *testing.T) {
	l := newLinkScene(t)
	tab := browser.Start(t)
	t.Logf("the link has %d characters, and the page %d bytes", len(l.link), len(l.read("verify.html")))
	if len(l.link) > 16_000 {
		t.Errorf("four calls make a link of %d characters", len(l.link))
	}
	if verdict := l.open(tab, l.link); verdict != receipts.Holds || tab.Count(".verdict.holds") != 1 {
		t.Fatalf("the link alone gives %q: %s", verdict, tab.Text("main"))
	}
	l.sees(tab, "a link", "4 calls: 2 done, 1 failed and 1 refused", "all its receipts with booking_id BK-7",
		"The result is sealed", "recorded on its way to the tool", "!13A", "!tidy")
	l.checkCards(tab)
	tab.Look("link")
	tab.Print("link")
	browser.Eval[bool](tab, `document.querySelector(".verdict a").click(), true`)
	if browser.Eval[string](tab, "location.href") != l.link || tab.Count("#save:not([hidden])") != 1 {
		t.Error("the page has lost its link, or does not offer the proof as a file")
	}
	l.checkBadLinks(tab)
	l.checkPartlyComplete(tab)
	l.checkModule(tab)
	l.checkRejection(tab)
	l.checkLongLink(tab)
}

func (l *linkScene) checkCards(tab *browser.Tab) {
	got := browser.Eval[[]string](tab, `[...document.querySelectorAll(".card")].map(card =>
		[...card.querySelectorAll("h2 .value, .story li > strong")].map(e => e.innerText).join(", "))`)
	want := []string{
		"book_flight, Asked, Done", "choose_seat, Asked, Failed",
		"refund, Asked, Held for approval, Approved by Ada Byron, Done", "wipe, Asked, Refused",
	}
	if !slices.Equal(got, want) {
		l.t.Errorf("the cards tell %q", got)
	}
	if text := tab.Text(".card"); !strings.Contains(text, "Window seats\nThanks 👩\u200d👩\u200d👧") ||
		tab.Text(".card > .fields .items li") != "Ada\nGrace" {
		l.t.Errorf("disclosed text has lost its form: %s", text)
	}
}

// without returns a link to the proof less the entries that hold any of the texts.
func (l *linkScene) without(texts ...string) string {
	file := testkit.Must(proofs.ParseFile(l.read("proof.json")))
	file.Entries = slices.DeleteFunc(file.Entries, func(entry proofs.FileEntry) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(entry.Receipt, []byte(text)) })
	})
	return testkit.Must(prooflink.Make(l.page, testkit.Must(json.Marshal(file))))
}

func (l *linkScene) checkBadLinks(tab *browser.Tab) {
	linkTo := func(file []byte) string { return testkit.Must(prooflink.Make(l.page, file)) }
	proof := l.read("proof.json")
	trust := l.read("trust.json")
	for _, c := range []struct{ what, link, says string }{
		{"a link that was cut", l.link[:len(l.link)-40], "incomplete or has been changed"},
		{"a changed value", linkTo(bytes.ReplaceAll(proof, []byte("Grace"), []byte("Eve"))), "not the one that was signed"},
		{"a changed receipt", linkTo(bytes.ReplaceAll(proof, []byte(`"deny"`), []byte(`"allow"`))), "changed after it was signed"},
		{"a trust file after the proof", l.link + "&trust=" + strings.SplitN(linkTo(trust), "#", 2)[1], "has been changed"},
		{"a trust file for a proof", linkTo(trust), "holds a trust file"},
		{"a trust file in the proof", linkTo(fmt.Appendf(nil, `{"trust":%s,%s`, trust, proof[1:])), "is not a proof"},
		{"a receipt removed", l.without(`"wipe"`), "taken out of this proof"},
		{"a receipt and the statement removed", l.without(`"wipe"`, `"commitments"`), "there may be more"},
	} {
		tab.Follow(c.link)
		verdictOn(tab)
		l.sees(tab, c.what, c.says, "!declared complete", "!all its receipts")
		if tab.Count(".holds") > 0 {
			l.t.Errorf("%s: the page looks good", c.what)
		}
	}
	l.rlog(0, "page", "--trust", "trust.json", "--complete", "--out", "strict.html", "shop.html")
	_, cut, _ := strings.Cut(l.without(`"wipe"`, `"commitments"`), "#")
	if verdict := l.open(tab, "file://"+l.path("strict.html")+"#"+cut); verdict != findings.Unproven {
		l.t.Errorf("a page that asks for whole bookings says %q of a part", verdict)
	}
	tab.Look("link-unproven")
}

// checkPartlyComplete shows that one booking's statement does not vouch for another's proof beside it.
func (l *linkScene) checkPartlyComplete(tab *browser.Tab) {
	l.rlog(0, "sign", "--key", "third.key", "--agent", "bot", "--out", "other.jsonl",
		l.write("calls", []byte(`{"tool_name":"book_flight","booking_id":"BK-9","tool_args":{},"result":"ok"}`)))
	l.rlog(0, "add", "other.jsonl")
	l.rlog(0, "prove", "--out", "other.json", "other.jsonl")
	l.open(tab, l.page)
	tab.Choose("#proof", l.path("proof.json"), l.path("other.json"))
	verdictOn(tab)
	l.sees(tab, "two bookings", "there may be more", "BK-9")
}

func (l *linkScene) checkRejection(tab *browser.Tab) {
	l.call("third", "refund", `"amount":900`).prints("is held as")
	id, _, _ := strings.Cut(l.rlog(0, "approve", "--state", "state").only(), " ")
	testkit.NoError(l.t, recorded.Reject(l.path("state"), id, "Paid already"))
	l.call("third", "refund", `"amount":900`).prints("Paid already")
	l.open(tab, l.prove(0).only())
	l.sees(tab, "a rejection", "5 calls", "1 rejected", "5. refund Rejected", "Rejected by ada", "Paid already")
}

func (l *linkScene) checkLongLink(tab *browser.Tab) {
	noise := make([]byte, prooflink.MaxLength)
	testkit.Must(rand.NewChaCha8([32]byte{}).Read(noise))
	l.call("third", "attach", fmt.Sprintf(`"scan":"%x"`, noise))
	refused := l.prove(2, "--reveal", "scan").says("too long for a link")
	file := regexp.MustCompile(`\w+\.proof\.json`).FindString(refused.Stderr)
	l.open(tab, l.page)
	tab.Choose("#proof", l.path(file))
	if verdict := verdictOn(tab); verdict != receipts.Holds || refused.Stdout != "" {
		l.t.Errorf("the file in place of a link gives %q, and prove printed %q", verdict, refused.Stdout)
	}
}

// shopScript uses the module as a shop would. It ends in a line for each check.
const shopScript = `
const said = [];
const note = (r) => said.push([r.verdict, r.verified, ...r.calls.map(c => c.outcome), ...r.problems.map(p => p.code)].join(" "));
note(await verify({ trust, link, complete: { field: "booking_id", value: "BK-7" } }));
note(await verify({ trust, proof: new TextEncoder().encode(proof) }));
note(await verify({ trust, proof, complete: { field: "booking_id", value: "BK-8" } }));
note(await verify({ trust, proof: proof.replace("Grace", "Eve") }));
note(await verify({ trust: proof, proof }));
for (const wrong of [{ proof }, { trust, proof: JSON.parse(proof) }, { trust, proof, whole: true }])
	said.push(await verify(wrong).then(() => "passed", (error) => error.name));
said.push(["Go", "fs", "rlog"].filter(name => name in globalThis).length);
`

const shopAnswers = `holds true ok error ok denied
holds true ok error ok denied
unproven false no-statement
fails false bad-opening
cannot-run false bad-trust
TypeError
TypeError
TypeError
0`

func (l *linkScene) checkModule(tab *browser.Tab) {
	l.run(0, "go", "-C", testkit.Root(), "run", "./page", "--module", l.path("node_modules/rlog-verify"))
	inputs := fmt.Sprintf("const [trust, proof, link] = %s;",
		testkit.Must(json.Marshal([]string{string(l.read("trust.json")), string(l.read("proof.json")), l.link})))
	l.write("shop.mjs",
		[]byte(`import { verify } from "rlog-verify";`+inputs+shopScript+`console.log(said.join("\n"))`))
	if got := strings.TrimSpace(l.run(0, "node", "shop.mjs").Stdout); got != shopAnswers {
		l.t.Errorf("in Node, the module says:\n%s", got)
	}

	l.write("index.html", []byte(`<!doctype html><link rel="icon" href="data:,">`))
	shop := httptest.NewServer(http.FileServerFS(os.DirFS(l.dir)))
	defer shop.Close()
	module := shop.URL + "/node_modules/rlog-verify/"
	checkpoint := strings.TrimSuffix(l.page, "verify") + "checkpoint"
	tab.Open(shop.URL+"/", module+"index.js", module+"go.js", module+"verifier.wasm", checkpoint)
	script := fmt.Sprintf(`import(%q).then(async ({ verify }) => { %s%s return said.join("\n") })`,
		module+"index.js", inputs, shopScript)
	if got := browser.Eval[string](tab, script); got != shopAnswers {
		l.t.Errorf("in a browser, the module says:\n%s", got)
	}
	if got := browser.Eval[string](
		tab,
		fmt.Sprintf(`fetch(%q).then(r => r.text())`, checkpoint),
	); !strings.HasPrefix(
		got,
		"log.example\n",
	) {
		l.t.Errorf("another origin reads the checkpoint as %q", got)
	}
}
