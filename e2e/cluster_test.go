package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/services"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
	"rlog/receipts"
)

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// relay returns the address of a proxy to target, which asks pass about each request.
func (w *world) relay(target string, pass func(*http.Request) bool) string {
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(httpclient.ParseURL(target)))
	proxy.ErrorHandler = func(out http.ResponseWriter, _ *http.Request,
		_ error) {
		out.WriteHeader(http.StatusBadGateway)
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if pass(r) {
			proxy.ServeHTTP(out, r)
		} else {
			out.WriteHeader(http.StatusForbidden)
		}
	}))
	w.t.Cleanup(server.Close)
	return server.URL
}

// A pair is two front ends of the log in "log", and its operator.
type pair struct {
	*world
	fronts [2]*procs.Server
}

func (w *world) newPair(witnesses ...*witnessProcess) *pair {
	w.initLog("log", witnesses...)
	p := &pair{
		fronts: [2]*procs.Server{w.serve("rlog", "--log", "log"), w.serve("rlog", "--log", w.anotherFrontEnd("log"))},
	}
	p.world = w.withToken(w.rlog(0, "member", "add", "--log", "log", "--operator", "ops").only())
	return p
}

// client returns one that does not try again.
func (p *pair) client(front int, token string) *client.Log {
	remote := testkit.Must(client.New(p.fronts[front%2].URL, client.Options{Token: token, RetryTimeout: -1}))
	p.t.Cleanup(remote.Close)
	return remote
}

func TestWhatOneFrontEndDoesHoldsOnTheOtherAtOnce(t *testing.T) {
	w := newClusterWorld(t)
	p := w.newPair(w.witnesses(2)...)
	ctx := t.Context()
	operator := w.rlog(0, "token", "add", "--log", "log", "--member", "ops").only()
	trust := testkit.Must(p.client(0, operator).ClaimedTrust(ctx))
	for i := range 4 {
		name := fmt.Sprint("member", i)
		here := i
		there := i + 1
		token := testkit.Must(p.client(here, operator).AddMember(ctx, api.NewMember{Name: name})).Token
		testkit.Must(p.client(there, operator).AddKeys(ctx, name, []receipts.Key{testkit.Key(name).Public()}))
		receipt := testkit.Sign(testkit.Signer(name), "BK", "")
		added := testkit.Must(p.client(here, token).Add(ctx, testkit.Items(receipt), client.AddOptions{Keep: true}))
		leaf := proofs.NewLeaf(testkit.Must(receipts.Checker{Keys: testkit.Keyring(name)}.CheckOne(receipt)))
		proof, _, err := p.client(there, "").Proof(ctx, trust, leaf.Hash(), rig.Timeout)
		if err != nil || proof.Index != added.Indexes[0].First {
			t.Fatalf("got %v and the index %d, for %v", err, proof.Index, added.Indexes)
		} else if _, _, err := p.client(here, "").Proof(ctx, trust, leaf.Hash(), 0); err != nil {
			t.Fatalf("the other front end lacks the head: %v", err)
		}
		testkit.Must(p.client(here, operator).ChangeTokens(ctx, name, api.TokenChange{Revoke: api.AllTokens}))
		if _, err := p.client(there, token).Keys(ctx); !api.HasCode(err, api.CodeUnauthorized) {
			t.Fatalf("a revoked token gets %v", err)
		}
	}
	p.rlog(0, "witness", "budget", "--log", p.fronts[0].URL, "w1.example", "86400")
	p.rlog(0, "witness", "list", "--log", p.fronts[1].URL).prints("86,400")
}

func TestNoLeafGetsPastARetirementOrIsLoggedTwice(t *testing.T) {
	w := newClusterWorld(t)
	p := w.newPair(w.witnesses(1)...)
	ctx := t.Context()
	token := w.member("log", "acme")
	var mu sync.Mutex
	var senders sync.WaitGroup
	var taken atomic.Int64
	logged := map[string]uint64{}
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 20_000)
	for front := range 4 { // All send the same receipts, until the key is refused.
		remote := p.client(front, token)
		senders.Go(func() {
			for _, receipt := range chain {
				report, err := remote.Add(ctx, testkit.Items(receipt), client.AddOptions{Keep: front%2 == 0})
				if err != nil || len(report.Indexes) == 0 {
					if err != nil || testkit.Codes(report.Findings) != "key-ended" {
						t.Errorf("got %v and %v", err, report.Findings)
					}
					return
				}
				taken.Add(int64(report.Added))
				mu.Lock()
				if index, known := logged[string(receipt)]; known && index != report.Indexes[0].First {
					t.Errorf("one receipt is at %d and %v", index, report.Indexes)
				}
				logged[string(receipt)] = report.Indexes[0].First
				mu.Unlock()
			}
			t.Error("the key was never refused")
		})
	}
	rig.Eventually(t, "receipts are coming in", func() bool { return taken.Load() > 30 })
	p.rlog(0, "key", "retire", "--log", p.fronts[1].URL, "--member", "acme", publicKey("acme"))
	senders.Wait()
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.rlog(0, "audit", "--log", "log", "--trust", "trust", w.write("all.jsonl", testkit.Lines(chain[:len(logged)]...)))
	if int(taken.Load()) != len(logged) {
		t.Errorf("%d were called new, of %d", taken.Load(), len(logged))
	}
}

func TestFrontEndsShareTheAskingOfWitnesses(t *testing.T) {
	w := newClusterWorld(t)
	var requests atomic.Int64
	witness := w.witnesses(1)[0]
	witness.URL = w.relay(witness.URL, func(*http.Request) bool { requests.Add(1); return true })
	p := w.newPair(witness)
	member := w.withToken(w.member("log", "acme"))
	signer := testkit.Signer("acme")
	add := func(front int) {
		member.withStdin(testkit.Sign(signer, "BK", "")).rlog(0, "add", "--log", p.fronts[front%2].URL, "-")
	}
	add(0)
	add(1)
	const rounds = 6
	before := requests.Load()
	for i := range rounds {
		add(i)
	}
	// Each on its own would ask once a round, and one of them be corrected: three requests.
	if got := requests.Load() - before; got < rounds || got >= 2*rounds {
		t.Errorf("the witness got %d requests for %d heads", got, rounds)
	}
}

func TestEveryFrontEndGetsTheCosignatureOfASlowWitness(t *testing.T) {
	w := newClusterWorld(t)
	witnesses := w.witnesses(4)
	witnesses[3].URL = w.relay(witnesses[3].URL,
		func(*http.Request) bool { time.Sleep(300 * time.Millisecond); return true })
	p := w.newPair(witnesses...)
	member := w.withToken(w.member("log", "acme"))
	signer := testkit.Signer("acme")
	for _, front := range p.fronts {
		member.withStdin(testkit.Sign(signer, "BK", "")).rlog(0, "add", "--log", front.URL, "-")
		for _, asked := range p.fronts {
			rig.Eventually(t, "the head has the slow witness's line", func() bool {
				_, head := httpGet(t, asked.URL+"/checkpoint")
				return strings.Contains(head, "— w4.example")
			})
		}
	}
}

func TestMigration(t *testing.T) {
	w := newClusterWorld(t)
	settings := *w.cluster
	w.cluster = nil
	w.initLog("log", w.witnesses(2)...)
	member := w.withToken(w.member("log", "acme"))
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 1100)
	w.rlog(0, "add", "--keep", "--log", "log", w.write("early.jsonl", testkit.Lines(chain[:600]...)))
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	rig.NextSecond()
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-7", "--out", "before.proof")

	// The store fails while tiles are written, and then while they are read back.
	var failing atomic.Pointer[string]
	var rewritten atomic.Int64
	settings.S3.Endpoint = w.relay(settings.S3.Endpoint, func(r *http.Request) bool {
		call := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/rlog/"+settings.S3.Prefix)
		if call == "PUT /tile/entries/000" {
			rewritten.Add(1)
		}
		return call != *failing.Load()
	})
	migrate := []string{"migrate", "--log", "log", "--cluster", w.settingsFile(&settings), "--out", "front"}
	for _, call := range []string{"PUT /tile/0/001", "GET /tile/entries/001"} {
		failing.Store(&call)
		w.rlog(2, migrate...).says("cannot reach its storage").omits(settings.S3.SecretKey, settings.MySQL.Password)
	}
	failing.Store(new(""))
	rewritten.Store(0)

	// The log is still usable, and what changes meanwhile is taken along.
	server := w.serve("rlog", "--log", "log")
	member.rlog(0, "add", "--keep", "--log", server.URL, w.write("later.jsonl", testkit.Lines(chain[600:1000]...)))
	member.rlog(0, "erase", "--log", server.URL, "--kept", "--where", "booking_id=BK-8")
	w.rlog(2, migrate...).says("stop the log first")
	server.Stop()
	testkit.NoError(t, os.CopyFS(w.path("copy"), os.DirFS(w.path("log"))))
	for range 2 {
		w.rlog(0, migrate...).prints("moved 1,005 entries")
	}
	if rewritten.Load() > 0 {
		t.Error("the migration started from the beginning")
	}
	for _, dir := range []string{"log", "front"} {
		w.rlog(0, "export", "--log", dir, "--all", "--out", dir+".export")
		w.rlog(0, "fsck", "--log", dir).prints("999 kept receipts")
	}
	old := w.read("log.export/v1/heads/0")
	moved := w.read("front.export/v1/heads/0")
	if len(old) < 500 || !bytes.HasPrefix(moved, old[:bytes.LastIndex(old, []byte(`,"log.example`))]) {
		t.Errorf("the head history was\n%s\nand is\n%s", old, moved)
	}

	// Nothing writes to the old directory, and no copy of it gets into the cluster.
	w.write("last.jsonl", testkit.Lines(chain[1000:]...))
	for _, command := range [][]string{{"add", "last.jsonl"}, {"member", "add", "x"}, {"serve", "--listen", "127.0.0.1:0"}} {
		w.rlog(2, append(command, "--log", "log")...).says("has moved into a cluster")
	}
	w.rlog(2, "migrate", "--log", "copy", "--cluster", "cluster.json", "--out", "other").says("old copy")
	w.rlog(2, "migrate", "--log", "log", "--cluster", w.settingsFile(services.Settings(t)), "--out", "other").
		says("another cluster")

	// The same token, trust directory and witnesses carry on.
	member = member.withEnv("RLOG_LOG=" + w.serve("rlog", "--log", "front").URL)
	report := decode[client.AddReport](member.rlog(0, "add", "--json", "--trust", "trust", "early.jsonl", "last.jsonl"))
	if !reflect.DeepEqual(report.Indexes, []client.Run{{First: 4, Count: 600}, {First: 1005, Count: 100}}) {
		t.Errorf("the receipts are at %v", report.Indexes)
	}
	member.rlog(0, "prove", "--where", "booking_id=BK-7", "--out", "after.proof")
	w.rlog(0, "verify", "--trust", "trust", "before.proof")
	if !bytes.Equal(w.read("before.proof"), w.read("after.proof")) {
		t.Errorf("the proof has become %s", w.read("after.proof"))
	}
	member.rlog(1, "prove", "--where", "booking_id=BK-8", "--out", "erased.proof").prints("no-match")
	w.rlog(0, "audit", "--log", "front", "--trust", "trust", "early.jsonl", "later.jsonl", "last.jsonl").
		prints("1,100 logged, 1,100 shown")
}

// This is the way that docs/cluster.md gives.
func TestALostClusterIsRebuiltFromABackupAndAnExport(t *testing.T) {
	w := newClusterWorld(t)
	w.initLog("log", w.witnesses(1)...)
	member := w.withToken(w.member("log", "acme"))
	server := w.serve("rlog", "--log", "log")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 601)
	member.rlog(0, "add", "--keep", "--no-wait", "--log", server.URL,
		w.write("early.jsonl", testkit.Lines(chain[:300]...)))
	w.rlog(0, "backup", "--log", "log", "--out", "copy").prints("303 entries")
	member.rlog(0, "add", "--keep", "--log", server.URL, w.write("later.jsonl", testkit.Lines(chain[300:600]...)))
	w.rlog(0, "export", "--log", "log", "--all", "--kept", "--out", "export")

	testkit.NoError(t, services.Exec(w.cluster, "DROP DATABASE "+w.cluster.MySQL.Database))
	stopping := time.AfterFunc(rig.Timeout, server.Kill)
	if server.Wait() != 2 || !stopping.Stop() || !strings.Contains(server.Output(), "the database holds no log") {
		t.Fatalf("the front end said: %s", server.Output())
	}
	w.rlog(2, "restore", "--log", "log", "--from", "export").says("a cluster's front end")
	fresh := services.Settings(t)
	migrate := []string{"migrate", "--log", "copy", "--cluster", w.settingsFile(fresh), "--out", "front"}
	w.rlog(2, migrate...).says("old copy")
	w.rlog(0, "restore", "--log", "copy", "--from", "export")
	w.rlog(2, "migrate", "--log", "copy", "--cluster", w.write("copy/cluster.json", w.read("cluster.json")), "--out",
		"copy").says("is not empty")
	w.rlog(0, migrate...)
	// As if it had died after the seal, with the front end's directory half made.
	testkit.NoError(t,
		errors.Join(services.Exec(fresh, "UPDATE rlog_log SET launched = FALSE"), os.Remove(w.path("front/log.json"))))
	w.rlog(0, migrate...)
	w.rlog(0, "add", "--keep", "--log", "front", w.write("last.json", chain[600]))
	w.rlog(0, "trust", "--log", "front", "--out", "trust")
	w.rlog(0, "audit", "--log", "front", "--trust", "trust", "--kept").prints("601 logged, 601 shown")
}

func TestMistakesInAClustersSettings(t *testing.T) {
	w := newClusterWorld(t)
	w.initLog("log")
	taken := *w.cluster
	free := *services.Settings(t)
	for want, mistake := range map[string]func(){
		"the database holds another log": func() { w.cluster.MySQL = taken.MySQL },
		"holds a log already":            func() { w.cluster.S3 = taken.S3 },
		"Access denied":                  func() { w.cluster.MySQL.Password += "x" },
		"Unknown database":               func() { w.cluster.MySQL.Database += "x" },
		"SignatureDoesNotMatch":          func() { w.cluster.S3.SecretKey += "x" },
		"needs s3.access_key": func() {
			w.cluster.S3.AccessKey = ""
			w.cluster.S3.SecretKey = ""
		},
	} {
		w.cluster = new(free)
		mistake()
		w.rlog(2, "init", "--log", "new", "--origin", "new.example", "--cluster", w.settingsFile(w.cluster)).says(want).
			omits(taken.MySQL.Password, taken.S3.SecretKey)
	}
	w.rlog(0, "init", "--log", "new", "--origin", "new.example", "--cluster", w.settingsFile(&free))
	if mode := testkit.Must(os.Stat(w.path("new/cluster.json"))).Mode(); mode.Perm()&0o077 != 0 {
		t.Errorf("the settings have the mode %v", mode)
	}
	w.write("new/cluster.json", w.read("log/cluster.json"))
	w.rlog(2, "status", "--log", "new").says("the database holds another log")
}

func TestTheClusterScript(t *testing.T) {
	services.Need(t)
	w := newWorld(t)
	testkit.NoError(t, os.Mkdir(w.path("tmp"), 0o700))
	w.write("r.json", testkit.Sign(testkit.Signer("acme"), "BK", ""))
	script := w.withEnv("TMPDIR="+w.path("tmp")).
		run(7, filepath.Join(testkit.Root(), "scripts", "cluster.sh"), "sh", "-ec", `
		token=$(rlog member add acme)
		rlog key add --log "$RLOG_LOG2" --member acme `+publicKey("acme")+`
		RLOG_TOKEN=$token rlog add --no-wait r.json
		rlog trust --out trust
		rlog audit --log "$RLOG_LOG2" --trust trust r.json
		cat "$(dirname "$RLOG_CLUSTER")"/*.pid >pids
		exit 7`).
		prints("quorum 3 of 4", "1 logged, 1 shown")
	pids := strings.Fields(string(w.read("pids")))
	if left := testkit.Must(os.ReadDir(w.path("tmp"))); len(left) > 0 || len(pids) != 8 {
		script.fatalf("it started %d servers, and left %v", len(pids), left)
	}
	for _, pid := range pids {
		w.run(1, "sh", "-c", "kill -0 "+pid)
	}
}
