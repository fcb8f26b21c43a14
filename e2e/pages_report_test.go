package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"rlog/api"
	"rlog/api/registry"
	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/internal/testkit/browser"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
)

// A clockedWitness cosigns whatever it is sent, at a time that the test sets. It lets months pass in a second.
type clockedWitness struct {
	key  ed25519.PrivateKey
	vkey string
	now  atomic.Int64
}

func addClockedWitness(t *testing.T, l *rig.Log, now time.Time) *clockedWitness {
	w := &clockedWitness{key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	plain := testkit.Must(note.NewEd25519VerifierKey("clock.example", w.key.Public().(ed25519.PublicKey)))
	w.vkey = testkit.Must(fnote.VKeyToCosignatureV1(plain))
	w.now.Store(now.Unix())
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	testkit.Must(l.Owner.AddWitness(t.Context(), api.NewWitness{VKey: proofs.VKey(w.vkey), URL: server.URL}))
	return w
}

func (w *clockedWitness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	parts := strings.Split(string(body), "\n\n")
	if r.Method != http.MethodPost || len(parts) != 3 {
		http.NotFound(out, r)
		return
	}
	now := w.now.Load()
	signature := binary.BigEndian.AppendUint32(nil, testkit.Must(fnote.NewVerifierForCosignatureV1(w.vkey)).KeyHash())
	signature = binary.BigEndian.AppendUint64(signature, uint64(now))
	message := fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", now, parts[1])
	signature = append(signature, ed25519.Sign(w.key, message)...)
	fmt.Fprintf(out, "— clock.example %s\n", base64.StdEncoding.EncodeToString(signature))
}

// writeConsortium logs five months of 30 organisations' receipts. It returns the arguments of an audit to which
// 18 of them show only every other receipt, one a rewritten history, and one all but its last.
func writeConsortium(w *world) []string {
	const weeks = 22
	l := rig.NewLog(w.t, "travel.example/receipts")
	start := time.Now().AddDate(0, 0, -7*(weeks-1))
	witness := addClockedWitness(w.t, l, start)
	signers := make([]*receipts.Signer, 30)
	for i := range signers {
		l.Member(agency(i))
		signers[i] = testkit.Signer(agency(i))
	}
	chains := make([][][]byte, len(signers))
	for week := range weeks {
		now := start.AddDate(0, 0, 7*week)
		witness.now.Store(now.Unix())
		var batch [][]byte
		for i, signer := range signers {
			for range 5 + (week*7+i*3)%13 {
				receipt := testkit.Sign(signer, "BK", fmt.Sprintf(`,"timestamp":%q`, now.Format(time.RFC3339)))
				chains[i] = append(chains[i], receipt)
				batch = append(batch, receipt)
			}
		}
		l.Add(batch...)
	}
	for i, chain := range chains {
		w.write("shown/"+agency(i)+".jsonl", testkit.Lines(showOnly(i, chain, start)...))
	}
	w.write("trust.json", testkit.Must(l.Trust().File()))
	token := l.Token(api.NewMember{Name: "auditor", Kind: registry.KindAuditor})
	return []string{"audit", "--log", l.URL, "--token-file", w.write("token", []byte(token)), "--trust", "trust.json"}
}

func agency(i int) string { return fmt.Sprintf("travel-agency-%02d", i+1) }

func showOnly(agent int, chain [][]byte, start time.Time) (shown [][]byte) {
	switch {
	case agent == 0:
		forger := testkit.Signer(agency(0))
		for range 49 {
			shown = append(shown,
				testkit.Sign(forger, "BK-2", fmt.Sprintf(`,"timestamp":%q`, start.Format(time.RFC3339))))
		}
		return append(shown, chain[:len(chain)-50]...)
	case agent == 1:
		return chain[:len(chain)-1]
	case agent >= 20:
		return chain
	}
	for i := 0; i < len(chain); i += 2 {
		shown = append(shown, chain[i])
	}
	return shown
}

func TestReportsInChromium(t *testing.T) {
	w := newWorld(t)
	tab := browser.Start(t)
	w.checkLargeReport(tab)
	w.elsewhere().checkFork(tab)
}

func (w *world) checkLargeReport(tab *browser.Tab) {
	report := decode[audit.Report](
		w.rlog(1, append(writeConsortium(w), "--json", "--report", "audit.html", "shown")...),
	)
	if len(report.Findings) < 2000 {
		w.t.Fatalf("the audit has only %d findings", len(report.Findings))
	}
	tab.Open("file://" + w.path("audit.html"))
	w.sees(tab, "a large report", "Failed: 20 of 30 organisations", "10 others are verified",
		"travel-agency-01 replaced its history: 50 logged receipts are not shown, and 49 shown were never logged",
		"travel-agency-02 has not shown 1 receipt that it logged", "Each bar is 7 days")
	for _, first := range tab.FirstScreens() {
		if !strings.Contains(first, "20 of 30") || !strings.Contains(first, "What to do next") ||
			!strings.Contains(first, "replaced its history") || strings.Contains(first, "--") {
			w.t.Errorf("the first screen says %q", first)
		}
	}
	if tab.Count(".found a") != 20 || tab.Count(".tallies a") != 30 || tab.Count("details[open]") > 0 {
		w.t.Error("not every organisation is linked, or its detail is not folded")
	}
	const ownChart = `.part:has(> header h2):has(.chart .scale):has(.chart text.label):has(.chart .legend)`
	if count := tab.Count(ownChart); count != 30 {
		w.t.Errorf("%d organisations have a heading, axes and a legend of their own", count)
	}
	tab.Look("report-large")
	if pages := tab.Print("report-large"); pages > 40 {
		w.t.Errorf("the report is %d printed pages", pages)
	}
}

// checkFork follows a fork to the witness's page, its evidence, and the audit's report.
func (w *world) checkFork(tab *browser.Tab) {
	witness := w.witnesses(1)[0]
	w.initLog("log", witness)
	w.member("log", "contoso")
	w.rlog(0, "trust", "--log", "log", "--out", "trust.json")
	chain := testkit.Bookings(testkit.Signer("contoso"), "BK", 3)
	w.rlog(0, "add", "--log", "log", "--head-out", "head", w.write("contoso.jsonl", testkit.Lines(chain...)))
	lines := strings.Split(string(w.read("head")), "\n")
	text := fmt.Sprintf("%s\n%s\n%s\n", lines[0], lines[1], base64.StdEncoding.EncodeToString(make([]byte, 32)))
	signer := testkit.Must(note.NewSigner(strings.TrimSpace(string(w.read("log/log.key")))))
	forged := testkit.Must(note.Sign(&note.Note{Text: text}, signer))
	w.run(1, "rlog-witness", "submit", witness.URL, w.write("forged", forged))

	tab.Open(witness.URL + "/")
	w.sees(tab, "a witness with evidence", "has signed two histories", "✗ Two histories")
	tab.Look("witness-fork")
	response, err := http.Get(browser.Eval[string](tab, `document.querySelector("a[download]").href`))
	testkit.NoError(w.t, err)
	defer response.Body.Close()
	stranger := w.elsewhere()
	stranger.write("evidence.json", testkit.Must(io.ReadAll(response.Body)))
	command := strings.Fields(tab.Text(".notice pre"))
	stranger.rlog(1, command[1:]...).prints("log-forked")
	otherKey := stranger.rlog(0, "init", "--log", "other", "--origin", "log.example").only()
	stranger.rlog(3, "verify", "--log-key", otherKey, "evidence.json").prints("bad-evidence")

	w.rlog(1, "audit", "--log", "log", "--trust", "trust.json", "--report", "audit.html", "contoso.jsonl")
	tab.Open("file://" + w.path("audit.html"))
	w.sees(tab, "the report on a forked log", "Failed: the log has two histories", "Stop relying on the log",
		"No organisation is found at fault", "Nothing was found against this organisation")
	saved := browser.Eval[string](tab, `document.querySelector("a[download]").href.split(",")[1]`)
	stranger.write("evidence.json", testkit.Must(base64.StdEncoding.DecodeString(saved)))
	stranger.rlog(1, command[1:]...).prints("log-forked")
	tab.Look("report-fork")
	tab.Print("report-fork")
}
