package e2e

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"

	"rlog/internal/fsck"
	"rlog/internal/testkit"
	"rlog/internal/testkit/keyring"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/services"
	"rlog/storage"
)

func TestKeysAndTokensChangeOnARunningLog(t *testing.T) {
	onBoth(t, testKeysAndTokensChangeOnARunningLog)
}

func testKeysAndTokensChangeOnARunningLog(t *testing.T, w *world) {
	c := w.newConsortium()
	operator := c.withToken(c.rlog(0, "member", "add", "--log", "log", "--operator", "ops").only())
	agency := c.members["agency"]
	c.file("old.jsonl", c.add("agency", testkit.Bookings(c.signers["agency"], "A", 2))...)
	agency.rlog(0, "prove", "--out", "old.proof", "old.jsonl")

	agency.rlog(2, "key", "rotate", "--member", "agency", publicKey("agency"), publicKey("next")).
		says("only the operator")
	operator.rlog(0, "key", "rotate", "--wait", "0", "--member", "agency", publicKey("agency"), publicKey("next"))
	agency.rlog(0, "key", "list", "--member", "agency").
		prints(publicKey("agency")+" (retired at index 14", "agency agent "+publicKey("next"))
	agency.rlog(1, "add", c.file("late.jsonl",
		testkit.Sign(c.signers["agency"], "late", `,"timestamp":"2020-01-01T00:00:00Z"`))).prints("key-ended")
	agency.rlog(0, "add", "old.jsonl", c.file("new.jsonl", testkit.Sign(testkit.Signer("next"), "N", "")))
	c.rlog(2, "trust", "--out", "trust").prints("+ member   agency agent "+publicKey("next"), "retired at index 14")
	c.rlog(0, "trust", "--out", "trust", "--update")
	c.rlog(0, "verify", "--trust", "trust", "old.proof")
	c.findings(0, []string{"--member", "agency", "old.jsonl", "new.jsonl"})
	operator.rlog(0, "key", "revoke", "--member", "agency", "--since", "2020-01-01", publicKey("agency"))
	c.rlog(0, "trust", "--out", "trust", "--update").prints("compromised from 2020-01-01")
	c.rlog(1, "verify", "--trust", "trust", "old.proof").prints("key-ended")

	first := strings.Fields(operator.rlog(0, "token", "list", "--member", "agency").only())[1]
	token := operator.rlog(0, "token", "add", "--member", "agency").only()
	second := c.withToken(token)
	agency.rlog(0, "add", "new.jsonl")
	operator.rlog(0, "token", "revoke", "--member", "agency", first)
	agency.rlog(2, "add", "new.jsonl").says("revoked")
	second.rlog(0, "add", "new.jsonl")

	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet,
		c.server.URL+"/v1/members/agency/jwks.json", nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testkit.NoError(t, err)
	defer response.Body.Close()
	c.write("agency.jwks", testkit.Must(io.ReadAll(response.Body)))
	c.rlog(0, "verify", "--key", "agency.jwks", "new.jsonl")
	c.rlog(1, "verify", "--key", "agency.jwks", "late.jsonl").prints("unknown-key")

	third := c.withToken(operator.rlog(0, "token", "rotate", "--member", "agency").only())
	c.server.Kill()
	c.serve("rlog", "--log", "log", "--listen", hostPort(c.server))
	second.rlog(2, "add", "new.jsonl").says("revoked")
	third.rlog(0, "add", "new.jsonl")
}

func TestKeysInAnSSHAgent(t *testing.T) {
	w := newWorld(t)
	logAgent := keyring.Start()
	issuerAgent := keyring.Start()
	defer issuerAgent.Close()
	w.rlog(2, "init", "--log", "log", "--origin", "log.example", "--ssh-agent", logAgent.Socket).
		says(logAgent.Fingerprint)
	w.rlog(0, "init", "--log", "log", "--origin", "log.example", "--ssh-agent", logAgent.Socket, "--ssh-key",
		logAgent.Fingerprint)
	w = w.withEnv("RLOG_LOG=log").withEnv("SSH_AUTH_SOCK=" + issuerAgent.Socket)
	w.rlog(0, "member", "add", "acme")
	w.rlog(0, "key", "add", "--member", "acme", fmt.Sprintf("%x", []byte(issuerAgent.Key[32:])))
	w.withStdin([]byte(`{"tool_name":"book","tool_args":{},"result":1}`)).
		rlog(0, "sign", "--key", "ssh-agent:"+issuerAgent.Fingerprint, "--out", "r.jsonl", "-")
	w.rlog(0, "add", "r.jsonl").prints("added 1")
	w.rlog(0, "backup", "--out", "copy")
	w.rlog(0, "fsck", "--log", "copy")
	if w.exists("log/log.key") {
		t.Error("the log has a key file")
	}
	testkit.NoError(t, logAgent.Close())
	w.rlog(2, "add", "r.jsonl").says("ssh-agent")
}

func TestASealedLogHandsOverToItsSuccessor(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(2)
	w.initLog("old", witnesses...)
	successor := w.initLog("new", witnesses...)
	w.member("old", "acme")
	w.member("new", "acme")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 4)
	w.rlog(0, "add", "--log", "old", w.write("before.jsonl", testkit.Lines(chain[:2]...)))
	w.rlog(2, "seal", "--log", "old", "new.example").says(`--log is "old.example"`)
	w.rlog(0, "seal", "--log", "old", "--successor", successor, "old.example")
	w.rlog(1, "add", "--log", "old", "before.jsonl", w.write("after.jsonl", testkit.Lines(chain[2:]...))).
		prints("log-sealed", "found 2 in the log already").says("new.example")
	w.rlog(0, "add", "--log", "new", "after.jsonl")
	w.rlog(0, "trust", "--log", "old", "--out", "trust")
	w.rlog(0, "trust", "--log", "new", "--out", "trust", "--update").prints("+ log      new.example")

	// A sealed log needs no server, and never goes stale.
	w.rlog(0, "export", "--log", "old", "--all", "--out", "archive")
	testkit.NoError(t, os.RemoveAll(w.path("old")))
	audit := []string{"audit", "--trust", "trust", "--log", "archive", "--log", "new", "before.jsonl", "after.jsonl"}
	w.rlog(0, audit...).prints("acme: 4 logged, 4 shown", "1 new chain")
	// The log itself could be cosigned afresh after the audit has read its clock.
	w.rlog(0, "export", "--log", "new", "--all", "--out", "new-copy")
	w.rlog(3, "audit", "--trust", "trust", "--log", "archive", "--log", "new-copy", "--max-age", "1ns", "before.jsonl",
		"after.jsonl").
		prints("stale-head", "hidden [new.example]").omits("hidden [old.example]")
	w.rlog(1, audit[:len(audit)-1]...).prints("not-shown")
}

func TestARestoredBackupCatchesUpAndForgetsNothing(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(4)
	w.initLog("log", witnesses...)
	leaked := w.withToken(w.member("log", "acme"))
	server := w.serve("rlog", "--log", "log")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 12_000)
	leaked.rlog(0, "add", "--keep", "--log", server.URL, w.write("early.jsonl", testkit.Lines(chain[:300]...)))
	leaked.rlog(0, "prove", "--log", server.URL, "--where", "booking_id=BK-7", "--out", "early.proof")

	// The backup is taken under load.
	adding := leaked.command("rlog", "add", "--keep", "--log", server.URL,
		w.write("all.jsonl", testkit.Lines(chain[:11_990]...)))
	testkit.NoError(t, adding.Start())
	rig.Eventually(t, "the log is being written to", func() bool { return w.exists("log/tree/tile/entries/002") })
	w.rlog(0, "backup", "--log", "log", "--out", "copy").prints("copied")
	testkit.NoError(t, adding.Wait())
	w.rlog(0, "fsck", "--log", "copy")
	w.rlog(2, "backup", "--log", "log", "--out", "log/inside").says("outside the log's own")

	member := w.withToken(w.rlog(0, "token", "rotate", "--log", "log", "--member", "acme").only())
	member.rlog(0, "erase", "--log", server.URL, "--kept", "--where", "booking_id=BK-8")
	w.rlog(0, "witness", "remove", "--log", "log", "w4.example")
	member.rlog(0, "add", "--keep", "--log", server.URL, w.write("late.jsonl", testkit.Lines(chain[11_990:]...)))
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.rlog(0, "export", "--log", "log", "--all", "--kept", "--out", "export")
	server.Stop()
	testkit.NoError(t, os.RemoveAll(w.path("log")))

	// The export stands on its own.
	audit := []string{"audit", "--trust", "trust", "--accept-erasures", "--log"}
	w.rlog(0, append(audit, "export")...).prints("12,000 logged, 11,999 shown, 1 erased")
	w.rlog(0, "fsck", "--log", "export")

	if stale := w.serve("rlog", "--log", "copy"); stale.Wait() != 2 || !strings.Contains(stale.Output(), "old copy") {
		t.Fatalf("the old copy said: %s", stale.Output())
	}
	testkit.NoError(t, os.CopyFS(w.path("censored"), os.DirFS(w.path("export"))))
	w.write("censored/v1/records/0", []byte(`{"receipts":[]}`))
	w.rlog(2, "restore", "--log", "copy", "--from", "censored").says("a revoked token could come back")
	w.rlog(2, "restore", "--log", "copy", "--vouch").says("only they can vouch")
	w.rlog(0, "restore", "--log", "copy", "--from", "export").prints("3 records")
	w.rlog(0, "restore", "--log", "copy", "--from", "export").prints("0 records")

	// It serves nothing until every witness has answered.
	witnesses[2].Stop()
	server = w.serve("rlog", "--log", "copy")
	for _, path := range []string{"/checkpoint", "/v1/keys", "/readyz"} {
		status, body := httpGet(t, server.URL+path)
		if status != http.StatusServiceUnavailable || !strings.Contains(body, "restored backup") {
			t.Errorf("%s: got %d %s", path, status, body)
		}
	}
	w.serve("rlog-witness", "--dir", "w3", "--listen", hostPort(witnesses[2].Server))
	member.rlog(0, "add", "--log", server.URL, w.write("next.jsonl", testkit.Sign(testkit.Signer("acme"), "next", "")))
	leaked.rlog(2, "add", "--log", server.URL, "next.jsonl").says("revoked")
	member.rlog(1, "prove", "--log", server.URL, "--where", "booking_id=BK-8", "--out", "erased.proof").
		prints("no-match")
	member.rlog(0, "prove", "--log", server.URL, "--where", "booking_id=BK-11999", "--out", "late.proof")
	w.rlog(0, "verify", "--trust", "trust", "early.proof", "late.proof")
	if report := decode[fsck.Report](w.rlog(0, "fsck", "--log", "copy", "--json")); report.Kept != 11_999 {
		t.Errorf("%d receipts are kept", report.Kept)
	}
	w.rlog(0, append(audit, "copy", "--kept", "next.jsonl")...)
	w.rlog(3, append(audit, "export")...).prints("head-withheld").says("newer one")
}

func TestABackupOfALogWithNoWitnessNeedsItsOperatorsWord(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	w.member("log", "acme")
	w.rlog(0, "backup", "--log", "log", "--out", "copy")
	w.rlog(2, "add", "--log", "copy", w.write("r.json", []byte(receiptOf("acme")))).says("--vouch")
	w.rlog(0, "restore", "--log", "copy", "--vouch")
	w.rlog(0, "add", "--log", "copy", "r.json")
}

// filesWith lists the files below dir that hold text, looking inside Pebble's compressed tables too.
func (w *world) filesWith(dir, text string) (found []string) {
	testkit.NoError(w.t, filepath.WalkDir(w.path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content := testkit.ReadFile(w.t, path)
		if strings.HasSuffix(path, ".sst") {
			content = unpackTable(w.t, content)
		}
		if bytes.Contains(content, []byte(text)) {
			found = append(found, filepath.Base(path))
		}
		return nil
	}))
	return found
}

// rowsWith lists the keys of a cluster's private rows that hold text.
func rowsWith(t *testing.T, settings *storage.Settings, text string) []string {
	db := services.Database(settings)
	defer db.Close()
	var keys sql.NullString
	testkit.NoError(t,
		db.QueryRow("SELECT GROUP_CONCAT(HEX(k) SEPARATOR ' ') FROM rlog_private WHERE INSTR(v, ?)", text).Scan(&keys))
	return strings.Fields(keys.String)
}

func unpackTable(t *testing.T, file []byte) (values []byte) {
	var object objstorage.MemObj
	testkit.NoError(t, object.Write(file))
	schema := colblk.DefaultKeySchema(pebble.DefaultComparer, 16)
	table := testkit.Must(sstable.NewReader(t.Context(), &object,
		sstable.ReaderOptions{KeySchemas: sstable.MakeKeySchemas(&schema)}))
	defer table.Close()
	pairs := testkit.Must(table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles))
	defer pairs.Close()
	for pair := pairs.First(); pair != nil; pair = pairs.Next() {
		value, _, err := pair.Value(nil)
		testkit.NoError(t, err)
		values = append(values, value...)
	}
	return values
}

func TestErasure(t *testing.T) { onBoth(t, testErasure) }

func testErasure(t *testing.T, w *world) {
	c := w.newConsortium()
	agency := c.members["agency"]
	var calls []byte
	for i := range 5 {
		calls = fmt.Appendf(calls,
			`{"tool_name":"book","booking_id":"BOOKING-%d","tool_args":{"guest":"GUEST-%[1]d"},"result":"ok"}`+"\n", i)
	}
	testkit.NoError(t, os.Mkdir(c.path("own"), 0o700))
	c.withStdin(calls).
		rlog(0, "sign", "--key", c.write("agency.key", testkit.Key("agency").JWK()), "--out", "own/r.jsonl", "-")
	agency.rlog(0, "add", "--keep", "own")
	agency.rlog(0, "member", "grant", "--member", "agency", "auditor")
	owner := c.withEnv("RLOG_LOG=log")
	audit := []string{"--member", "agency"}
	expect := func(dir, text string, present bool) {
		t.Helper()
		found := c.filesWith(dir, text)
		if dir == "log" && w.cluster != nil {
			found = rowsWith(t, w.cluster, text)
		}
		if (len(found) > 0) != present {
			t.Fatalf("%s is in %q", text, found)
		}
	}

	erase := []string{"erase", "--where", "booking_id=BOOKING-1", "own"}
	agency.rlog(0, append(erase, "--dry-run")...).
		prints("own/r.jsonl:2: entry 11", "would erase the values of 1 receipt, and 0 kept")
	owner.rlog(0, "retention", "--member", "agency", "183")
	agency.rlog(1, erase...).prints("erasure-blocked: it must be retained until", "nothing was erased")
	owner.rlog(0, "retention", "--member", "agency", "0")
	owner.rlog(0, "hold", "place", "--member", "agency", "--entry", "11", "case-17")
	owner.rlog(0, "member", "list").prints("agency: member, 1 key, audited by auditor, hold case-17")
	agency.rlog(1, append(erase, "--kept")...).prints(`legal hold "case-17"`)
	expect("own", "GUEST-1", true)
	agency.rlog(0, "erase", "--where", "guest=GUEST-4", "own").prints("erased the values of 1 receipt")
	owner.rlog(0, "hold", "release", "--member", "agency", "case-17")
	c.members["hotel"].rlog(2, erase...).says("one member, who asks for it")
	agency.rlog(3, erase...).prints("erased the values of 1 receipt", "still-kept").says("--kept")
	for guest, present := range []bool{true, false, true, true, false} {
		expect("own", fmt.Sprint("GUEST-", guest), present)
	}
	c.rlog(0, "reveal", "--where", "booking_id=BOOKING-2", "--field", "guest", "--out", "-", "own").prints("GUEST-2")
	c.findings(0, append(audit, "own"))
	c.findings(0, audit)

	// The first is still in the write-ahead log. By the second, the rest are in a table.
	for _, booking := range []string{"BOOKING-1", "BOOKING-2"} {
		expect("log", booking, true)
		agency.rlog(0, "erase", "--kept", "--where", "booking_id="+booking).prints("1 kept receipt")
		expect("log", booking, false)
	}
	expect("log", "BOOKING-3", true)
	c.findings(3, audit, "erased agency 11 to 12")
	report := c.findings(0, append(audit, "--accept-erasures"))
	if report.Members[0].Erased != 2 || len(report.Accepted) != 1 {
		t.Errorf("got %+v", report.Members[0])
	}
	c.findings(0, append(audit, "own"))
	owner.rlog(0, "fsck").prints("3 kept receipts")
}
