package e2e

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/receipts"
)

// A consortium is three organisations on one served log with three witnesses.
type consortium struct {
	*world  // the auditor's
	server  *procs.Server
	members map[string]*world
	signers map[string]*receipts.Signer
}

var organisations = []string{"agency", "airline", "hotel"}

// The consortium's first free index.
const firstEntry = 10

func newConsortium(t *testing.T) *consortium { return newWorld(t).newConsortium() }

// In a cluster, the members use one front end, and everyone else another.
func (w *world) newConsortium() *consortium {
	w.initLog("log", w.witnesses(3)...)
	c := &consortium{
		server:  w.serve("rlog", "--log", "log"),
		members: map[string]*world{},
		signers: map[string]*receipts.Signer{},
	}
	w = w.withEnv("RLOG_LOG=" + c.server.URL)
	members := w
	if w.cluster != nil {
		members = w.withEnv("RLOG_LOG=" + w.serve("rlog", "--log", w.anotherFrontEnd("log")).URL)
	}
	for _, name := range organisations {
		c.members[name] = members.withToken(w.member("log", name))
		c.signers[name] = testkit.Signer(name)
	}
	c.world = w.withToken(w.rlog(0, "member", "add", "--log", "log", "--auditor", "auditor").only())
	c.rlog(0, "trust", "--out", "trust")
	return c
}

func (c *consortium) add(member string, chain [][]byte, flags ...string) [][]byte {
	c.t.Helper()
	c.members[member].withStdin(testkit.Lines(chain...)).rlog(0, append([]string{"add", "-"}, flags...)...)
	return chain
}

func (c *consortium) file(name string, chain ...[]byte) string {
	return c.write(name, testkit.Lines(chain...))
}

// findings audits, and checks the findings: each as its code, member, place and indexes.
func (c *consortium) findings(code int, args []string, want ...string) *audit.Report {
	c.t.Helper()
	o := c.rlog(code, append([]string{"audit", "--trust", "trust", "--json"}, args...)...)
	report := decode[audit.Report](o)
	var got []string
	for _, f := range report.Findings {
		got = append(got,
			strings.Join(strings.Fields(fmt.Sprint(f.Code, " ", f.Member, " ", f.Place, " ", f.Indexes)), " "))
		if f.Member != "" && len(f.Indexes) > 0 && f.Witnessed.IsZero() {
			c.t.Errorf("%s has no witnessed time", f.Code)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.t.Fatalf("%s:\n got %q\nwant %q", o.line, got, want)
	}
	return &report
}

func TestAnHonestLogShowsNoFinding(t *testing.T) { onBoth(t, testAnHonestLogShowsNoFinding) }

func testAnHonestLogShowsNoFinding(t *testing.T, w *world) {
	c := w.newConsortium()
	secondChain := testkit.Signer("agency")
	var agency [][]byte
	for i := range 150 {
		agency = append(agency, testkit.Sign(c.signers["agency"], fmt.Sprint("A", i), ""),
			testkit.Sign(secondChain, fmt.Sprint("B", i), ""))
	}
	c.add("agency", agency[:200])
	airline := c.add("airline", testkit.Bookings(c.signers["airline"], "A", 5), "--keep")
	c.server.Kill()
	c.server = c.serve("rlog", "--log", "log", "--listen", hostPort(c.server))
	c.add("agency", agency[100:], "--head-out", "agency.head")
	hotel := testkit.Bookings(c.signers["hotel"], "H", 4)
	c.add("hotel", [][]byte{hotel[3], hotel[1], hotel[0], hotel[2], hotel[1]}, "--keep")

	files := []string{c.file("late.jsonl", agency[120:]...), c.file("early.jsonl", agency[:180]...), "agency.head"}
	report := c.findings(0, append(files, c.file("airline.jsonl", airline...), c.file("hotel.jsonl", hotel...)))
	if m := report.Members[0]; len(report.Members) != 3 || m.Shown != 300 || len(m.Chains) != 2 {
		t.Errorf("got %d members, the first with %d shown in %d chains", len(report.Members), m.Shown, len(m.Chains))
	}

	// Kept receipts count only once their member has named the auditor.
	c.members["hotel"].rlog(0, "member", "grant", "--member", "hotel", "auditor")
	c.findings(1, append(files, "--kept"), "not-shown airline 210 to 214")
	c.members["hotel"].rlog(2, "member", "grant", "--member", "airline", "auditor").says("only a member itself")
	c.members["airline"].rlog(0, "member", "grant", "--member", "airline", "auditor")
	c.findings(0, append(files, "--kept"))
	c.findings(0, []string{"--member", "hotel", "--member", "airline"})
	c.findings(1, nil, "not-shown agency 10 to 209, 215 to 314")
	c.members["hotel"].rlog(0, "member", "grant", "--revoke", "--member", "hotel", "auditor")
	c.findings(1, []string{"--member", "hotel"}, "not-shown hotel 315 to 318")
	c.rlog(2, "add", "hotel.jsonl").says("no member")

	// A directory is audited like a URL, and has its head cosigned afresh for that.
	c.server.Stop()
	c.rlog(2, "audit", "--trust", "trust").says("cannot reach the log")
	c.findings(0, append(files, "--kept", "--log", "log"))
}

func TestTheAuditFindsWhatWasDoneToReceipts(t *testing.T) {
	onBoth(t, testTheAuditFindsWhatWasDoneToReceipts)
}

func testTheAuditFindsWhatWasDoneToReceipts(t *testing.T, w *world) {
	c := w.newConsortium()
	agency := c.add("agency", testkit.Bookings(c.signers["agency"], "A", 5))
	airline := c.add("airline", testkit.Bookings(c.signers["airline"], "A", 3))
	only := func(member string, chain ...[]byte) []string {
		return []string{"--member", member, c.file("f", chain...)}
	}

	c.findings(1, only("agency", agency[:3]...), "not-shown agency 13 to 14")
	gap := c.findings(1, only("agency", agency[0], agency[1], agency[3], agency[4]), "not-shown agency 12")
	if got := gap.Findings[0].ConsequenceList(); got != "broken-link at f:3, sequence-gap at f:3" {
		t.Errorf("the gap has the consequences %q", got)
	}
	c.findings(1, only("airline", airline[0], airline[1], bytes.Replace(airline[2], []byte("A-2"), []byte("A-9"), 1)),
		"bad-signature airline f:3", "not-shown airline 17")
	c.findings(1, only("airline", append(airline, testkit.Sign(testkit.Signer("stranger"), "X", ""))...),
		"unknown-key f:4")
	rewritten := testkit.Bookings(testkit.Signer("airline"), "nicer", 3)
	c.rlog(0, "verify", "--key", publicKey("airline"), c.file("f", rewritten...))
	report := c.findings(1, only("airline", rewritten...), "not-logged-yet airline f:1", "not-shown airline 15 to 17")
	if m := report.Members[0]; m.Pending != 3 || m.NeverLogged != 0 {
		t.Errorf("%d are not logged yet and %d never were, want 3 and 0", m.Pending, m.NeverLogged)
	}

	// The log takes a fork, and the audit judges it.
	first := testkit.Sign(c.signers["hotel"], "H-0", "")
	branch := *c.signers["hotel"]
	forked := c.add("hotel",
		[][]byte{first, testkit.Sign(c.signers["hotel"], "H-1", ""), testkit.Sign(&branch, "H-1b", "")})
	c.findings(1, only("hotel", forked...), "fork hotel f:3 20")
	report = c.findings(0, append(only("hotel", forked[:2]...), "--accept", "20=a test, signed by mistake"))
	if len(report.Accepted) != 1 || report.Accepted[0].Reason != "a test, signed by mistake" {
		t.Errorf("accepted: %v", report.Accepted)
	}
}

func TestTheAuditFindsWhatIsWrongWithTimesKeysAndFiles(t *testing.T) {
	c := newConsortium(t)
	dated := func(member string, offsets ...time.Duration) (chain [][]byte) {
		for _, offset := range offsets {
			chain = append(chain, testkit.Sign(c.signers[member],
				"BK", fmt.Sprintf(`,"timestamp":%q`, time.Now().Add(offset).Format(time.RFC3339))))
		}
		return c.add(member, chain)
	}
	agency := []string{
		"--member",
		"agency",
		c.file(
			"agency",
			dated("agency", -90*time.Hour, -25*time.Hour, -23*time.Hour, 4*time.Minute, 10*time.Minute)...),
	}
	c.findings(1, agency, "witnessed-late agency agency:1 10 to 11", "future-dated agency agency:5 14")
	c.findings(1, append(agency, "--accept-before", time.Now().Add(time.Hour).Format(time.RFC3339)),
		"future-dated agency agency:5 14")
	// A timestamp before the date is no import: only the witnessed time counts.
	c.findings(1, append(agency, "--accept-before", time.Now().Add(-time.Hour).Format(time.RFC3339)),
		"witnessed-late agency agency:1 10 to 11", "future-dated agency agency:5 14")

	// A retired key stays in the audit. A compromised one counts only up to its time, whatever a receipt claims.
	airline := []string{"--member", "airline", c.file("airline", dated("airline", -2*time.Hour)...)}
	c.rlog(0, "key", "retire", "--log", "log", "--member", "airline", publicKey("airline"))
	c.findings(0, airline)
	c.findings(1, airline[:2], "not-shown airline 15")
	c.rlog(0, "key", "revoke", "--log", "log", "--member", "airline", "--since",
		time.Now().Add(-time.Hour).Format(time.RFC3339), publicKey("airline"))
	c.findings(1, airline, "key-ended airline airline:1 15")

	hotel := []string{
		"--member",
		"hotel",
		c.file("hotel", c.add("hotel", testkit.Bookings(c.signers["hotel"], "H", 800))...),
	}
	c.rlog(0, "key", "add", "--log", "log", "--member", "hotel", publicKey("side door"))
	c.findings(1, hotel, "unpinned-key hotel")
	c.rlog(0, "trust", "--out", "trust", "--update")
	c.findings(0, hotel)

	testkit.NoError(t, os.Remove(c.path("log/tree/tile/entries/001")))
	tile := c.read("log/tree/tile/0/002")
	tile[0] ^= 1
	c.write("log/tree/tile/0/002", tile)
	c.findings(1, hotel, "missing-entries 256 to 511", "bad-tile 512 to 767", "never-logged hotel hotel:239")
}

func TestReceiptsTextStaysText(t *testing.T) {
	c := newConsortium(t)
	c.add("agency", testkit.Bookings(c.signers["agency"], "A", 2))
	const markup = `<script>alert(1)</script><img src=x onerror=alert(2)>`
	name := c.file("=cmd<b>.jsonl", fmt.Appendf(nil, `{"type":%q}`, markup), []byte(`{"type":"\u001b[2J\u202e"}`))
	args := []string{
		"audit", "--trust", "trust", "--report", "r.html", "--csv", "r.csv", "--accept",
		fmt.Sprint(firstEntry, "=", markup, "\x1b"), name,
	}
	c.rlog(1, args...).prints("unsupported-shape", "not-shown").omits("\x1b", "\u202e")
	page := string(c.read("r.html"))
	sheet := string(c.read("r.csv"))
	for _, part := range []string{"<script", "<img", "<b>", "\x1b", "\u202e"} {
		if strings.Contains(page, part) {
			t.Errorf("the report holds %q", part)
		}
	}
	if !strings.Contains(page, "&lt;script&gt;") || !strings.Contains(page, "Failed") ||
		!strings.Contains(page, "rlog audit --trust trust") {
		t.Errorf("the report lacks the text, the verdict or the command: %s", page)
	}
	if strings.Contains(sheet, ",=cmd") || !strings.Contains(sheet, ",'=cmd") {
		t.Errorf("the CSV holds a formula: %s", sheet)
	}
	c.rlog(1, args...) // A report may replace a report, but nothing else.
	c.rlog(2, "audit", "--trust", "trust", "--report", name).says("left as it is")
}

func TestMonitorAndReconcile(t *testing.T) {
	c := newConsortium(t)
	watcher := c.members["agency"]
	book := func(member, id string, price int) []byte {
		return testkit.Sign(c.signers[member], id, fmt.Sprint(`,"price":`, price))
	}
	c.file("agency.jsonl", c.add("agency", [][]byte{book("agency", "A1", 100), book("agency", "A2", 200)})...)
	monitor := []string{"monitor", "--trust", "trust", "--member", "agency", "--state", "state.json", "agency.jsonl"}
	c.withToken("").rlog(3, monitor...).prints("log-unreadable").omits("accounted for")
	watcher.rlog(0, monitor...).prints("2 new entries accounted for", "not checked: that log.example has given")
	watcher.rlog(0, monitor...).prints("0 new entries accounted for")

	following := watcher.command("rlog", append(monitor, "--follow", "--every", "50ms")...)
	testkit.NoError(t, following.Start())
	c.add("agency", [][]byte{testkit.Sign(testkit.Signer("agency"), "stolen", "")})
	err := following.Wait()
	if following.ProcessState.ExitCode() != 1 {
		t.Errorf("the following monitor ended with %v", err)
	}
	watcher.rlog(1, monitor...).prints("not-issued", "index 12 of log.example").says("stolen")

	c.file("airline.jsonl", book("airline", "A1", 100), book("airline", "A2", 250), book("airline", "A3", 300))
	c.rlog(1, "reconcile", "--trust", "trust", "agency.jsonl", "airline.jsonl").
		prints(`agency.jsonl:2: differs: booking_id "A2": price is "200" here and "250"`, `airline.jsonl:3: only-right`,
			"signed by airline")
	c.write("export.csv", []byte("\ufeffRef;Amount\r\nA1;100,00\r\nA2;200,00\r\n"))
	c.rlog(0, "reconcile", "--trust", "trust", "--on", "booking_id=Ref", "--compare", "price=Amount", "agency.jsonl",
		"export.csv").prints("2 values", "unsigned export")
	c.rlog(3, "reconcile", "--on", "booking_id=Ref", "agency.jsonl", "export.csv").prints("no-pinned-key")
}
