package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/testkit"
)

// signBookings appends a call for each booking to own/r.jsonl, under the agency's key.
func (w *world) signBookings(bookings ...string) {
	w.t.Helper()
	var calls []byte
	for _, booking := range bookings {
		const call = `{"tool_name":"book","booking_id":%q,"tool_args":{"guest":"GUEST-OF-%[1]s"},"result":"ok"}` + "\n"
		calls = fmt.Appendf(calls, call, booking)
	}
	testkit.NoError(w.t, os.MkdirAll(w.path("own"), 0o700))
	key := w.write("agency.key", testkit.Key("agency").JWK())
	w.withStdin(calls).rlog(0, "sign", "--key", key, "--out", "own/r.jsonl", "-")
}

// records returns what a token is shown of the log's own records.
func (w *world) records(url, token string) string {
	w.t.Helper()
	request := testkit.Must(http.NewRequestWithContext(w.t.Context(), http.MethodGet, url+"/v1/records", nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testkit.NoError(w.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		w.t.Fatalf("the records: %s", response.Status)
	}
	return string(testkit.Must(io.ReadAll(response.Body)))
}

func TestAnErasedReceiptStaysErased(t *testing.T) { onBoth(t, testAnErasedReceiptStaysErased) }

func testAnErasedReceiptStaysErased(t *testing.T, w *world) {
	c := w.newConsortium()
	agency := c.members["agency"]
	agency.rlog(0, "member", "grant", "--member", "agency", "auditor")
	c.signBookings("BK-KEPT", "BK-STAYS")
	agency.rlog(0, "add", "--keep", "own")
	c.rlog(0, "backup", "--log", "log", "--out", "copy")
	c.signBookings("BK-LATE", "BK-LAST")
	agency.rlog(0, "erase", "--kept", "--where", "booking_id=BK-KEPT", "own").prints("1 kept receipt")
	agency.rlog(0, "erase", "--kept", "--where", "booking_id=BK-LATE", "own").prints("not logged", "0 kept receipts")
	resend := func(to *world) {
		t.Helper()
		to.rlog(0, "add", "--keep", "own")
		to.rlog(0, "export", "--member", "agency").prints("BK-STAYS", "BK-LAST").omits("BK-KEPT", "BK-LATE")
	}
	resend(agency)
	owner := c.withEnv("RLOG_LOG=log")
	resend(owner) // In a cluster, this is another front end.
	// The chain checks through both, also the one that the log never kept.
	if report := c.findings(0, []string{"--member", "agency", "--accept-erasures"}); report.Members[0].Erased != 2 {
		t.Errorf("got %+v", report.Members[0])
	}
	owner.rlog(0, "export", "--all", "--kept", "--out", "export")
	c.server.Kill()
	resend(owner)
	c.rlog(0, "restore", "--log", "copy", "--from", "export")
	resend(c.withEnv("RLOG_LOG=copy"))
}

func TestEraseSaysWhereTheValueStays(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", "agency")
	w = w.withEnv("RLOG_LOG=log")
	w.signBookings("BK-1")
	const more = `{"tool_name":"mail","tool_args":{"text":"About BK-1, Zoe"},"result":"sent"}
		{"tool_name":"note","subject":"re: BK-1","tool_args":{},"result":"ok"}`
	w.withStdin([]byte(more)).rlog(0, "sign", "--key", "agency.key", "--out", "own/r.jsonl", "-")
	w.rlog(0, "add", "--keep", "own")
	// A store whose receipts were rotated away.
	const old = `{"tool_name":"pay","tool_args":{"booking_id":"BK-1"},"result":"ok"}`
	w.withStdin([]byte(old)).rlog(0, "sign", "--key", "agency.key", "--out", "own/old.jsonl", "-")
	testkit.NoError(t, os.Remove(w.path("own/old.jsonl")))

	erase := func(flags ...string) []string {
		return append([]string{"erase", "--where", "booking_id=BK-1", "own"}, flags...)
	}
	w.rlog(0, erase("--dry-run")...).prints("would erase", "still-kept", "still-mentioned", "uncited-values")
	w.rlog(3, erase()...).prints("erased the values of 1", "still-kept", "in 2 receipts", "uncited-values").
		says("--kept", "--mentions", "--uncited")
	w.rlog(3, erase("--kept", "--uncited")...).prints("still-mentioned").omits("still-kept", "uncited-values")
	w.rlog(0, erase("--kept", "--mentions")...).prints("2 kept receipts")
	w.rlog(0, "export").omits("BK-1")
	if found := w.filesWith("own", "BK-1"); fmt.Sprint(found) != "[r.jsonl]" {
		t.Errorf("the value is in %q", found)
	}
}

func TestErasedValuesAreRecordedOnce(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	token := w.member("log", "agency")
	url := w.serve("rlog", "--log", "log").URL
	w.signBookings("BK-1", "BK-2", "BK-3")
	agency := w.withEnv("RLOG_LOG=" + url).withToken(token)
	expect := func(count int) {
		t.Helper()
		records := w.records(url, token)
		if strings.Count(records, `"tool_name":"rlog.values.erase"`) != count || strings.Contains(records, "GUEST-OF") {
			t.Fatalf("want %d records of erased values in %s", count, records)
		}
	}
	for range 2 {
		agency.rlog(0, "erase", "--where", "booking_id=BK-1", "own").prints("not logged", "has recorded")
		expect(1)
	}
	// Nothing is left to find these values by, and the log has not heard of it.
	w.rlog(0, "erase", "--no-log", "--where", "guest=GUEST-OF-BK-2", "own").omits("recorded")
	agency.rlog(1, "erase", "--where", "guest=GUEST-OF-BK-2", "own")
	w.rlog(0, "hold", "place", "--log", "log", "--member", "agency", "case")
	agency.rlog(1, "erase", "--missing", "own").prints("erasure-blocked")
	w.rlog(0, "hold", "release", "--log", "log", "--member", "agency", "case")
	agency.rlog(0, "erase", "--missing", "--dry-run", "own").prints("would record that the values of 2 receipts")
	expect(1)
	agency.rlog(0, "erase", "--missing", "own").prints("r.jsonl:2").omits("r.jsonl:3")
	expect(2)
	w.rlog(0, "reveal", "--where", "booking_id=BK-3", "--field", "guest", "own").prints("GUEST-OF-BK-3")
}

func TestValuesAreErasedWhileWitnessesAreDown(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(1)
	w.initLog("log", witnesses...)
	w.member("log", "agency")
	w.signBookings("BK-1")
	w.rlog(0, "add", "--log", "log", "own")
	witnesses[0].Kill()
	w.rlog(0, "erase", "--log", "log", "--where", "booking_id=BK-1", "own").
		prints("erased the values of 1", "has recorded")
}

func TestAMemberReadsNoOthersRecords(t *testing.T) {
	c := newConsortium(t)
	owner := c.withEnv("RLOG_LOG=log")
	agency := c.members["agency"]
	c.signBookings("BK-1")
	agency.rlog(0, "add", "--keep", "own")
	agency.rlog(0, "erase", "--kept", "--where", "booking_id=BK-1", "own")
	owner.rlog(0, "member", "add", "--auditor", "fraud-office")
	agency.rlog(0, "member", "grant", "--member", "agency", "fraud-office")
	owner.rlog(0, "hold", "place", "--member", "agency", "probe-17")
	owner.rlog(0, "retention", "--member", "agency", "183")
	agencyToken := owner.rlog(0, "token", "add", "--member", "agency").only()
	tokenID := strings.Fields(owner.rlog(0, "token", "list", "--member", "agency").Stdout)[1]
	secrets := []string{"fraud-office", "probe-17", "rlog.erase", "rlog.values.erase", "retention_days", tokenID}

	rivalToken := owner.rlog(0, "member", "add", "--monitor", "rival").only()
	rival := c.withToken(rivalToken)
	rival.rlog(0, "export", "--all", "--kept", "--out", "export")
	rival.rlog(0, "member", "list", "--json").omits(secrets...)
	own := c.records(c.server.URL, agencyToken)
	others := c.records(c.server.URL, rivalToken)
	for _, secret := range secrets {
		if !strings.Contains(own, secret) {
			t.Errorf("a member is not shown its own %s", secret)
		}
		if found := c.filesWith("export", secret); len(found) > 0 || strings.Contains(others, secret) {
			t.Errorf("a rival reads %s, in %q or in %s", secret, found, others)
		}
	}
	c.members["hotel"].rlog(0, "monitor", "--trust", "trust", "--member", "hotel", "--state", "state", c.file("none"))
}

func TestTokensGoToPrivateFiles(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	url := w.serve("rlog", "--log", "log").URL
	w.write("a.token", nil)
	for _, command := range []string{"member add agency", "token add --member agency", "token rotate --member agency"} {
		before := w.read("a.token")
		testkit.NoError(t, os.Chmod(w.path("a.token"), 0o644))
		w.rlog(0, append(strings.Fields(command), "--log", "log", "--out", "a.token")...).omits("rlog_")
		mode := testkit.Must(os.Stat(w.path("a.token"))).Mode().Perm()
		if mode != 0o600 || bytes.Equal(before, w.read("a.token")) {
			t.Errorf("%s: the mode is %o, or the token is the old one", command, mode)
		}
		w.rlog(0, "member", "list", "--log", url, "--token-file", "a.token")
	}
	// A slip costs neither a file nor a token.
	rotate := []string{"token", "rotate", "--log", "log", "--member", "agency", "--out"}
	w.rlog(2, append(rotate, w.write("agency.key", testkit.Key("agency").JWK()))...).says("is not a token")
	w.rlog(2, append(rotate, "nowhere/a.token")...).says("no directory")
	w.rlog(2, "member", "add", "--log", "log", "--out", "a.token", "agency").says("already")
	w.rlog(0, "member", "list", "--log", url, "--token-file", "a.token")
}

func TestOldValuesOpenWithoutHiddenNames(t *testing.T) {
	w := newWorld(t)
	testkit.NoError(t, os.CopyFS(w.dir, os.DirFS(filepath.Join(testkit.Root(), "testdata", "v1"))))
	const call = `{"tool_name":"seat","booking_id":"BK-4","tool_args":{"to":"AMS"},"result":{"bob@b.example":"1B"}}`
	w.withStdin([]byte(call)).rlog(0, "sign", "--key", "agent.key", "--out", "receipts.jsonl", "-")
	const caveat = "has no second value"
	for booking, isOld := range map[string]bool{"BK-3": true, "BK-4": false} {
		w.rlog(0, "reveal", "--where", "booking_id="+booking, "--field", "to", "--out", "to.json", "receipts.jsonl")
		for _, name := range []string{`"result"`, `"result.`, "bob@"} {
			if bytes.Contains(w.read("to.json"), []byte(name)) {
				t.Errorf("the disclosure of %s holds %s", booking, name)
			}
		}
		verified := w.rlog(0, "verify", "--key", "trust/members/contoso.jwks", "to.json")
		verified.prints("tool_args.to", "not opened")
		verified.check("stdout", verified.Stdout, isOld, []string{caveat})
	}
	w.rlog(0, "erase", "--no-log", "--where", "to=SYD", "receipts.jsonl").prints("erased the values of 1 receipt")
}

func TestErasureOnAFullDisk(t *testing.T) {
	w := newWorld(t)
	disk := w.smallDisk()
	dir := filepath.Join(disk.dir, "log")
	w.rlog(0, "init", "--log", dir, "--origin", "log.example")
	token := w.member(dir, "agency")
	w.signBookings("BK-1", "BK-2")
	server := w.serve("rlog", "--log", dir)
	agency := w.withToken(token)
	agency.rlog(0, "add", "--log", server.URL, "--keep", "own")
	erase := []string{"erase", "--kept", "--where", "booking_id=BK-1", "own", "--log"}
	free := disk.fill(0)
	agency.rlog(2, append(erase, server.URL)...).says("no values were erased", "run the same command again")
	server.Kill()
	free()
	if found := w.filesWith("own", "GUEST-OF-BK-1"); len(found) != 1 {
		t.Fatal("values were erased after all")
	}
	w.rlog(0, append(erase, dir)...).prints("erased the values of 1 receipt")
	w.rlog(0, "export", "--log", dir).prints("BK-2").omits("BK-1")
	w.rlog(0, "fsck", "--log", dir)
}

// A file system that copies on write needs room even to overwrite. A limit on the size of files fails such writes too.
func TestErasureWhenValuesCannotBeOverwritten(t *testing.T) {
	needPrlimit(t)
	w := newWorld(t)
	w.signBookings("BK-2", "BK-1", "BK-1")
	limit := fmt.Sprint("--fsize=", len(w.read("own/.r.jsonl.values"))-20)
	erase := []string{"erase", "--no-log", "--where", "guest=GUEST-OF-BK-1", "own"}
	w.run(2, "prlimit", append([]string{limit, filepath.Join(binDir, "rlog")}, erase...)...).says("only partly erased")
	w.rlog(0, erase...).prints("erased the values of 2 receipts")
	if left := bytes.TrimSpace(w.read("own/.r.jsonl.values")); bytes.Contains(left, []byte("\n")) {
		t.Errorf("the store holds %s", left)
	}
	w.rlog(0, "reveal", "--where", "booking_id=BK-2", "--field", "guest", "own").prints("GUEST-OF-BK-2")
}
