package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/services"
	"rlog/internal/web/httpclient"
)

func TestDemoAndTheCommandsItSuggests(t *testing.T) {
	w := newWorld(t)
	demo := w.rlog(0, "demo", "--dir", "a demo", "--bookings", "300").
		prints("quorum 3 of 4", "added 300 receipts", "HOLDS", "bad-signature", "not-shown", "not-logged-yet",
			"DOES NOT HOLD")
	_, suggestions, _ := strings.Cut(demo.Stdout, "None needs a server.\n")
	w.run(0, "sh", "-ec", suggestions).prints("300 receipts in 1 chain", `booking_id: "BK-000007"`)
	if !w.exists("a demo/audit.html") {
		t.Error("the demo left no report")
	}
	w.rlog(2, "demo", "--dir", "a demo").says("is not empty")
}

func TestCurlGetsAnIndexAndAProof(t *testing.T) { onBoth(t, testCurlGetsAnIndexAndAProof) }

func testCurlGetsAnIndexAndAProof(t *testing.T, w *world) {
	if _, err := exec.LookPath("curl"); err != nil {
		testkit.Missing(t, "curl")
	}
	w.initLog("log", w.witnesses(2)...)
	w.write("header", []byte("Authorization: Bearer "+w.member("log", "acme")))
	server := w.serve("rlog", "--log", "log")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 2)
	post := func(file, query string) api.Result {
		return decode[api.Results](w.run(0, "curl", "-sS", "--noproxy", "*", "--fail-with-body", "-H", "@header",
			"--data-binary", "@"+file, server.URL+"/v1/receipts"+query)).Results[0]
	}
	if result := post(w.write("first.json", chain[0]), ""); *result.Index != 4 || result.Proof != nil {
		t.Errorf("got %+v", result)
	}
	w.write("reply.tlog-proof", testkit.Must(post(w.write("second.json", chain[1]), "?proof=true").Proof.MarshalText()))
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.rlog(0, "verify", "--trust", "trust", "second.json", "reply.tlog-proof").
		prints("entry 5", "witnessed by w1.example, w2.example", "signed by acme")
	w.rlog(3, "verify", "--trust", "trust", "reply.tlog-proof", "first.json").prints("not-opened").omits("existed by")
}

func TestContentStaysPrivate(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	token := w.member("log", "acme")
	server := w.serve("rlog", "--log", "log")
	var wire bytes.Buffer
	var mu sync.Mutex
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(httpclient.ParseURL(server.URL)))
	tap := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		mu.Lock()
		wire.Write(testkit.Must(httputil.DumpRequest(r, true)))
		mu.Unlock()
		proxy.ServeHTTP(out, r)
	}))
	defer tap.Close()
	chain := testkit.Bookings(testkit.Signer("acme"), "SECRET", 3)
	signature := regexp.MustCompile(`"sig":"(.*?)"`).FindSubmatch(chain[1])[1]
	secrets := []string{
		"SECRET",
		"book_flight",
		"acme-bot",
		string(signature),
		string(testkit.Must(base64.RawURLEncoding.DecodeString(string(signature)))),
	}
	// leaks looks while the server runs, when nothing has been compressed yet.
	leaks := func(secrets ...string) (found []string) {
		mu.Lock()
		defer mu.Unlock()
		places := map[string][]byte{"the wire": wire.Bytes(), "the server's output": []byte(server.Output())}
		testkit.NoError(t, filepath.WalkDir(w.path("log"), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				places[path], _ = os.ReadFile(path)
			}
			return nil
		}))
		for place, content := range places {
			for _, secret := range secrets {
				if bytes.Contains(content, []byte(secret)) {
					found = append(found, place)
				}
			}
		}
		return found
	}

	member := w.withToken(token).withEnv("RLOG_LOG=" + tap.URL)
	member.rlog(0, "add", w.write("receipts.jsonl", testkit.Lines(chain...)))
	member.rlog(0, "prove", "--where", "booking_id=SECRET-1", "--out", "one.json", "receipts.jsonl")
	member.rlog(0, "prove", "--where", "booking_id=SECRET-1", "--blind", "--out", "blind.tlog-proof", "receipts.jsonl")
	if found := leaks(secrets...); found != nil {
		t.Errorf("receipt content is in %q", found)
	}
	if found := leaks(token); !reflect.DeepEqual(found, []string{"the wire"}) {
		t.Errorf("the token is in %q", found)
	}
	proof := string(w.read("one.json"))
	if strings.Count(proof, "SECRET") != 1 || !strings.Contains(proof, "SECRET-1") {
		t.Errorf("the proof holds another booking: %s", proof)
	}
	member.rlog(0, "trust", "--out", "trust")
	w.rlog(0, "verify", "--trust", "trust", "blind.tlog-proof").
		prints("commitment", "existed by", "not checked: who signed").omits("acme", "SECRET")

	// The same search does find what the log is asked to keep.
	member.rlog(1, "prove", "--where", "booking_id=SECRET-1", "--out", "kept.json").prints("no-match").says("--keep")
	member.rlog(0, "add", "--keep", "receipts.jsonl").prints("found 3 in the log already")
	member.rlog(0, "prove", "--where", "booking_id=SECRET-1", "--out", "kept.json")
	if found := leaks("SECRET"); len(found) < 2 || !bytes.Equal(w.read("kept.json"), w.read("one.json")) {
		t.Errorf("kept receipts were found in %q, and prove as %s", found, w.read("kept.json"))
	}
	member.rlog(0, "export").prints(string(testkit.Lines(chain...)))

	w.rlog(0, "keygen", "--out", "agent.key")
	for _, pattern := range []string{"agent.key", "log", "log/*.key", "log/private", "log/private/*", "log/run/*", "w1/witness.key"} {
		paths := testkit.Must(filepath.Glob(w.path(pattern)))
		for _, path := range paths {
			if mode := testkit.Must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 {
				t.Errorf("%s has the mode %v", path, mode)
			}
		}
		if len(paths) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
	}
}

func TestSendingAgainGivesTheSameIndexes(t *testing.T) {
	onBoth(t, testSendingAgainGivesTheSameIndexes)
}

func testSendingAgainGivesTheSameIndexes(t *testing.T, w *world) {
	w.initLog("log", w.witnesses(2)...)
	member := w.withToken(w.member("log", "acme"))
	server := w.serve("rlog", "--log", "log")
	const count = 9000
	w.write("receipts.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("acme"), "BK", count)...))
	restart := func() { server = w.serve("rlog", "--log", "log", "--listen", hostPort(server)) }

	// The server dies in the middle of a write, and the client carries on when it is back.
	adding := member.command("rlog", "add", "--keep", "--log", server.URL, "receipts.jsonl")
	testkit.NoError(t, adding.Start())
	writing := func() bool { return w.exists("log/tree/tile/entries/003") }
	if w.cluster != nil {
		db := services.Database(w.cluster)
		defer db.Close()
		writing = func() (begun bool) { return db.QueryRow("SELECT next > 4 FROM SeqCoord").Scan(&begun) == nil && begun }
	}
	for deadline := time.Now().Add(rig.Timeout); !writing() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
	}
	server.Kill()
	restart()
	testkit.NoError(t, adding.Wait())

	for _, interruption := range []func(){func() {}, func() { server.Stop(); restart() }, func() { server.Kill(); restart() }} {
		interruption()
		report := decode[client.AddReport](member.rlog(0, "add", "--json", "--log", server.URL, "receipts.jsonl"))
		if report.Added != 0 || !reflect.DeepEqual(report.Indexes, []client.Run{{First: 4, Count: count}}) ||
			report.Head.Size != 4+count {
			t.Fatalf("added %d more, at %v", report.Added, report.Indexes)
		}
	}
	w.rlog(0, "fsck", "--log", "log").prints("9,004 entries", "9,000 kept receipts")
}

func TestADirectoryNeedsNoServerOrToken(t *testing.T) {
	w := newWorld(t)
	dir := strings.Repeat("long-name-", 12) // Too long for a socket's path.
	witnesses := w.witnesses(1)
	w.initLog(dir, witnesses...)
	w = w.withEnv("RLOG_LOG=" + dir)
	w.rlog(0, "keygen", "--out", "agent.key")
	w.rlog(0, "member", "add", "acme")
	w.rlog(0, "key", "add", "agent.key.pub", "--member", "acme")
	for i := range 2 {
		call := fmt.Appendf(nil, `{"tool_name":"book","booking_id":"BK-%d","tool_args":{},"result":null}`, i)
		w.withStdin(call).rlog(0, "sign", "--key", "agent.key", "--out", "receipts.jsonl", "-")
		w.rlog(0, "add", "receipts.jsonl").prints("added 1 receipt", "witnessed by w1.example")
		if i == 0 {
			w.serve("rlog")
		}
	}
	w.rlog(2, "serve", "--listen", "127.0.0.1:0").says("another process")
	w.rlog(0, "verify", "--key", "agent.key.pub", "receipts.jsonl").prints("2 receipts in 1 chain")

	witnesses[0].Stop()
	w.withStdin([]byte(`{"tool_name":"book","tool_args":{},"result":null}`)).
		rlog(0, "sign", "--key", "agent.key", "--out", "receipts.jsonl", "-")
	w.rlog(3, "add", "--wait", "300ms", "receipts.jsonl").prints("not yet witnessed", "added 1")
	w.rlog(0, "add", "--no-wait", "receipts.jsonl").prints("not checked: that they are witnessed")
	w.rlog(3, "prove", "--wait", "0s", "--out", "proof.json", "receipts.jsonl").
		prints("receipts.jsonl:3: not-witnessed")
	if w.exists("proof.json") {
		t.Error("a part of the receipts was proved")
	}
}

func TestBadInputIsNamedAndLosesNothing(t *testing.T) { onBoth(t, testBadInputIsNamedAndLosesNothing) }

func testBadInputIsNamedAndLosesNothing(t *testing.T, w *world) {
	w.initLog("log")
	w.member("log", "acme")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 5)
	w.write("mixed.jsonl", testkit.Lines(
		chain[0], chain[1][:100], bytes.Replace(chain[2], []byte("BK"), []byte("XX"), 1), chain[3],
		testkit.Sign(testkit.Signer("stranger"), "BK", ""), []byte(`{"type":"\u001b[2J"}`), chain[4],
	))
	w.rlog(1, "add", "--log", "log", "mixed.jsonl", "absent.jsonl").omits("\x1b").prints(
		"mixed.jsonl:2: bad-json", "mixed.jsonl:3: bad-signature", "mixed.jsonl:5: unknown-key",
		"mixed.jsonl:6: unsupported-shape",
		"absent.jsonl: unreadable", "added 3 receipts: indexes 2 to 4")
	w.rlog(2, "add", "--log", "log", w.write("empty.jsonl", nil)).prints("holds no receipts")
	w.rlog(2, "verify", "--key", publicKey("acme"), w.write("notes.txt", []byte("hello\n"))).
		prints("notes.txt:1: bad-json")

	for _, command := range [][]string{{"add", "mixed.jsonl"}, {"serve"}, {"member", "add", "x"}, {"fsck"}, {"trust", "--out", "t"}} {
		w.rlog(2, append(command, "--log", "lgo")...).says("lgo holds no log")
		if w.exists("lgo") {
			t.Fatalf("%s started a new log", command[0])
		}
	}
	w.rlog(2, "init", "--log", "log", "--origin", "again.example").says("holds a log already")
	w.rlog(2, "init", "--log", "new", "--origin", "has space").says("cannot be a name")
	w.rlog(2, "member", "add", "--log", "log", "../escape").says("cannot be a member's name")
	w.rlog(2, "key", "add", "--log", "log", "--member", "acme", "--role", "approver", publicKey("acme")).
		says("one member and one role")
	w.rlog(2, "key", "add", "--log", "log", "--member", "acme", "01"+strings.Repeat("0", 62)).says("small order")
	w.rlog(2, "prove", "--log", "log", "--out", "mixed.jsonl", w.write("one.json", chain[0])).says("left as it is")
	w.rlog(1, "prove", "--log", "log", "--out", "p.json", w.write("two.json", chain[1])).prints("not-logged")
	w.rlog(2, "keygen", "--out", "one.json").says("never overwritten")
	w.rlog(2, "verfy").says(`no command "verfy"`)
	w.rlog(2, "verify", "--nonsense", "one.json").says("rlog verify --help")
	w.withToken("rlog_X").rlog(2, "add", "--log", "http://log.invalid", "one.json").says("in the clear")

	closed := httptest.NewServer(nil)
	closed.Close()
	w.rlog(2, "add", "--log", closed.URL, "one.json").says("cannot reach the log")
}

func TestTrustIsNeverOverwrittenSilently(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	w.member("log", "acme")
	w.rlog(0, "trust", "--log", "log", "--out", "trust").prints(publicKey("acme"), "nothing stops a fork").
		says("another channel")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.member("log", "beta")
	w.rlog(2, "trust", "--log", "log", "--out", "trust").prints("+ member   beta").says("--update")
	if w.exists("trust/members/beta.jwks") {
		t.Error("the directory was changed")
	}
	w.rlog(0, "trust", "--log", "log", "--out", "trust", "--update")
	w.rlog(0, "verify", "--trust", "trust", "--signatures-only",
		w.write("r.json", testkit.Sign(testkit.Signer("beta"), "BK", "")))

	w.rlog(0, "init", "--log", "impostor", "--origin", "log.example")
	w.rlog(2, "trust", "--log", "impostor", "--out", "trust", "--update").says("another log under the same name")
}

func TestFsckNamesEveryDamagedRange(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	w.member("log", "acme")
	w.rlog(0, "add", "--log", "log",
		w.write("r.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("acme"), "BK", 800)...)))
	w.rlog(0, "fsck", "--log", "log").prints("802 entries", "HOLDS")
	testkit.NoError(t, os.Remove(w.path("log/tree/tile/0/001")))
	for _, bundle := range []string{"000", "003.p/34"} {
		content := w.read("log/tree/tile/entries/" + bundle)
		content[5*67+40] ^= 1
		w.write("log/tree/tile/entries/"+bundle, content)
	}
	w.rlog(1, "fsck", "--log", "log").
		prints("bad-entries: entry 5:", "missing-tile: entries 256 to 511", "bad-entries: entry 773:", "cannot-start")
	w.rlog(2, "serve", "--log", "log", "--listen", "127.0.0.1:0").says("cannot start", "entry 773")
}
