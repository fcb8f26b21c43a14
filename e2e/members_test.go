package e2e

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/receipts"
)

func publicHalf(w *world, privateFile string) string {
	return testkit.Must(receipts.ParsePrivateKey(w.read(privateFile))).Public().Public.String()
}

// joined invites a party to the log in the directory log, and returns a world whose profile is the directory of its name.
func (w *world) joined(address, name string, flags ...string) *world {
	w.t.Helper()
	w.rlog(0, append([]string{"member", "invite", "--log", "log", "--url", address, name}, flags...)...)
	party := w.withEnv("RLOG_PROFILE=" + w.path(name))
	joined := party.rlog(0, "join", name+".invitation")
	if len(flags) == 0 {
		joined.says("mv " + w.path(name+"/identity.key"))
	}
	return party
}

// book signs one more receipt with the profile's key.
func (w *world) book(file string, flags ...string) {
	w.t.Helper()
	call := []byte(`{"tool_name":"book","booking_id":"BK-1","tool_args":{},"result":"ok"}`)
	w.withStdin(call).rlog(0, append([]string{"sign", "--out", file, "-"}, flags...)...)
}

func servedLog(w *world) *procs.Server {
	w.initLog("log", w.witnesses(1)...)
	return w.serve("rlog", "--log", "log")
}

func TestAMemberRunsItself(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		server := servedLog(w)
		w.member("log", "other")
		member := w.joined(server.URL, "contoso")
		auditor := w.joined(server.URL, "audit", "--auditor")
		w.rlog(0, "backup", "--log", "log", "--out", "backup")
		for _, path := range testkit.Must(filepath.Glob(w.path("contoso/*"))) {
			if mode := testkit.Must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 {
				t.Errorf("%s has the mode %v", path, mode)
			}
		}
		testkit.NoError(t, os.Rename(w.path("contoso/identity.key"), w.path("offline.key")))
		for range 2 {
			member.book("receipts.jsonl")
			member.rlog(0, "add", "receipts.jsonl")
			member.rlog(2, "key", "rotate", "--wait", "0").says("moved out of the profile")
			member.rlog(0, "key", "rotate", "--wait", "0", "--identity", "offline.key", "--label", "desk")
			member.rlog(3, "verify", "--signatures-only", "receipts.jsonl").prints("retired key").omits("no-grant")
		}
		w.rlog(2, "key", "add", "--log", "log", "--member", "contoso", publicKey("planted")).says("has an identity key")
		stale := w.write("stale.token", w.read("contoso/recorder.token"))
		member.rlog(0, "token", "rotate").omits("rlog_")
		w.rlog(0, "member", "invite", "--log", "log", "--url", server.URL, "late")

		// The log comes back from its backup and an export, or in a cluster just restarts.
		w.rlog(0, "export", "--log", "log", "--all", "--out", "export")
		auditor.rlog(0, "audit", "--log", "export", "--trust", "audit/trust.json", "receipts.jsonl")
		const chain = "export/v1/members/contoso/identity"
		whole := w.read(chain)
		w.write(chain, bytes.Replace(whole, []byte(`"sequence": 1`), []byte(`"sequence": 7`), 1))
		w.rlog(1, "fsck", "--log", "export").prints("contoso/identity")
		w.write(chain, whole)
		server.Stop()
		dir := "log"
		if w.cluster == nil {
			dir = "backup"
			w.rlog(0, "restore", "--log", dir, "--from", "export")
		}
		w.serve("rlog", "--log", dir, "--listen", hostPort(server))

		member.book("receipts.jsonl")
		member.rlog(2, "add", "--token-file", stale, "receipts.jsonl").says("revoked")
		member.rlog(0, "add", "--token-file", "contoso/recorder.token", "receipts.jsonl")
		member.rlog(0, "key", "list").prints(publicHalf(w, "contoso/agent.key") + ` "desk"`)
		member.rlog(0, "prove", "--where", "booking_id=BK-1", "--out", "proof.json", "receipts.jsonl")
		member.rlog(0, "verify", "proof.json")
		link := member.rlog(0, "prove", "--complete", "--where", "booking_id=BK-1", "--link", "https://shop.example",
			"receipts.jsonl").only()
		member.rlog(2, "verify", link[:len(link)-1]).says("cut short")
		member.rlog(0, "trust", "--update").omits("other")
		member.rlog(0, "verify", "--complete", "--where", "booking_id=BK-1", link)
		member.rlog(0, "monitor", "--state", "monitor.json", "receipts.jsonl")
		member.rlog(0, "audit", "receipts.jsonl")
		auditor.rlog(0, "audit", "receipts.jsonl")
		w.withEnv("RLOG_PROFILE="+w.path("late")).rlog(0, "join", "late.invitation")
		w.withEnv("RLOG_PROFILE="+w.path("again")).rlog(2, "join", "contoso.invitation").says("has been used")

		// A thief of the recorder's machine logs a receipt, and the member finds it.
		thief := w.withEnv("RLOG_LOG=" + server.URL).
			withToken(strings.TrimSpace(string(w.read("contoso/recorder.token"))))
		thief.book("stolen.jsonl", "--key", "contoso/agent.key", "--agent", "thief")
		thief.rlog(0, "add", "stolen.jsonl")
		thief.rlog(2, "token", "add").says("scope admin")
		member.rlog(1, "monitor", "--state", "monitor.json", "receipts.jsonl")
		member.rlog(1, "audit", "receipts.jsonl")
		now := time.Now().UTC().Format(time.RFC3339)
		member.rlog(0, "key", "revoke", "--identity", "offline.key", "--since", now, "contoso/agent.key.pub")
		thief.book("stolen.jsonl", "--key", "contoso/agent.key", "--agent", "thief")
		thief.rlog(1, "add", "stolen.jsonl")
		member.rlog(0, "key", "rotate", "--identity", "offline.key")

		w.rlog(0, "member", "end", "--log", dir, "contoso")
		member.rlog(2, "key", "list").says("revoked")
		w.rlog(0, "member", "list", "--log", dir).prints("ended")
	})
}

func TestAnOperatorThatReplacesAnIdentityKeyFailsTheAudit(t *testing.T) {
	w := newWorld(t)
	server := servedLog(w)
	member := w.joined(server.URL, "contoso")
	auditor := w.joined(server.URL, "audit", "--auditor")
	member.book("receipts.jsonl")
	member.rlog(0, "add", "receipts.jsonl")
	w.rlog(0, "member", "invite", "--log", "log", "--url", server.URL, "--new-identity", "contoso")
	w.rlog(0, "join", "--profile", "usurper", "contoso.invitation").says("Check that each one")
	auditor.rlog(1, "audit", "receipts.jsonl").prints(publicHalf(w, "usurper/identity.key"))
	auditor.rlog(2, "trust", "--update").says("pinning anew")
	auditor.rlog(0, "trust", "--out", "anew")
	auditor.rlog(0, "audit", "--trust", "anew", "receipts.jsonl")
	// What a member has logged still holds once it has left.
	w.rlog(0, "member", "end", "--log", "log", "contoso")
	auditor.rlog(0, "trust", "--out", "anew", "--update")
	auditor.rlog(0, "audit", "--trust", "anew", "receipts.jsonl")
	w.rlog(0, "prove", "--log", "log", "--out", "proof.json", "receipts.jsonl")
	w.rlog(0, "verify", "--trust", "anew", "proof.json")
}

func TestAProfileServesOnlyItsOwnLogAndYieldsToFlags(t *testing.T) {
	w := newWorld(t)
	server := servedLog(w)
	other := w.member("log", "other")
	member := w.joined(server.URL, "contoso")
	var gotToken atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		gotToken.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		http.NotFound(out, r)
	}))
	defer elsewhere.Close()
	member.book("receipts.jsonl")
	member.rlog(2, "key", "list", "--log", elsewhere.URL)
	member.withEnv("RLOG_LOG="+elsewhere.URL).rlog(2, "audit", "--trust", "contoso/trust.json", "receipts.jsonl")
	if gotToken.Load() {
		t.Error("another log was sent the profile's token")
	}
	member.withToken(other).rlog(0, "token", "list").prints("other ").omits("contoso")
	member.rlog(2, "token", "list", "--profile", "none").says("--log is required")
	member.rlog(0, "verify", "--key", "contoso/agent.key.pub", "receipts.jsonl")
	member.rlog(3, "verify", "receipts.jsonl")
	member.rlog(0, "trust", "--update").omits("other", "+ ")
	member.rlog(0, "trust", "--update", "--member", "contoso", "--member", "other").prints("other")
	member.rlog(0, "trust", "--update")
	member.rlog(0, "add", "receipts.jsonl")
	member.rlog(0, "audit", "receipts.jsonl")
	w.rlog(0, "member", "invite", "--log", "log", "--url", server.URL, "second")
	member.rlog(2, "join", "second.invitation").says("holds a profile already")
}

func TestBadInvitationsAreRefusedAndLeaveNothing(t *testing.T) {
	w := newWorld(t)
	server := servedLog(w)
	invite := func(name string, flags ...string) []byte {
		w.rlog(0, append([]string{"member", "invite", "--log", "log", "--url", server.URL, name}, flags...)...)
		return w.read(name + ".invitation")
	}
	expired := invite("brief", "--expires", "1s")
	good := invite("contoso")
	withdrawn := invite("gone")
	w.rlog(0, "member", "invite", "--log", "log", "--withdraw", "gone")
	w.rlog(0, "witness", "invite", "--log", "log", "--url", server.URL, "--optional", "w9.example", server.URL+"/w9")
	w.rlog(0, "member", "list", "--log", "log").prints("contoso: not joined yet").omits("gone")
	w.run(2, "rlog-witness", "join", "--dir", "w9", "contoso.invitation").says("use it with rlog join")
	w.run(2, "rlog-witness", "join", "--dir", "w1", "w9.example.invitation").says(`is for "w9.example"`)
	time.Sleep(time.Until(testkit.Must(api.ParseInvitation(expired)).Expires))
	for reason, text := range map[string][]byte{
		"expired at":        expired,
		"withdrawn":         withdrawn,
		"was altered after": bytes.Replace(good, []byte(`"member"`), []byte(`"operator"`), 1),
		"cut short":         good[:len(good)/2],
		"rlog-witness join": w.read("w9.example.invitation"),
	} {
		w.withStdin(text).rlog(2, "join", "--profile", "profile", "-").says(reason)
	}

	// With no confirmation a witness takes no peers.
	w.run(0, "rlog-witness", "join", "--dir", "w9", "w9.example.invitation").says("--confirm-peers")
	w.run(0, "rlog-witness", "status", "--dir", "w9").omits("w1.example")
	w.run(0, "rlog-witness", "join", "--dir", "w9", "--confirm-peers", "w9.example.invitation")
	w.run(0, "rlog-witness", "status", "--dir", "w9").prints("w1.example")
	w.run(2, "rlog-witness", "join", "--dir", "impostor", "w9.example.invitation").says("has been used")
	w.rlog(2, "join", "--profile", "profile", "contoso.invitation").says("not those that the invitation pins")
	if w.exists("profile") || w.exists("impostor") {
		t.Error("a refused invitation has left a directory")
	}
}

func TestAJoinWhoseReplyIsLostCanBeFinished(t *testing.T) {
	w := newWorld(t)
	front := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(servedLog(w).URL)))
	var lost atomic.Bool
	front.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && !lost.Swap(true) {
			r.StatusCode = http.StatusBadGateway
		}
		return nil
	}
	proxy := httptest.NewServer(front)
	defer proxy.Close()
	w.rlog(0, "member", "invite", "--log", "log", "--url", proxy.URL, "contoso")
	w.rlog(2, "join", "contoso.invitation")
	w.rlog(2, "key", "list").says("run rlog join again")
	w.rlog(0, "join", "contoso.invitation")
	w.book("receipts.jsonl")
	w.rlog(0, "add", "receipts.jsonl")
}

func TestAMemberWithPinnedKeysRunsThemWithAnAdminToken(t *testing.T) {
	w := newWorld(t)
	server := servedLog(w)
	w.member("log", "other")
	remote := w.withEnv("RLOG_LOG=" + server.URL)
	plain := remote.withToken(w.rlog(0, "member", "add", "--log", "log", "contoso").only())
	admin := remote.withToken(
		w.rlog(0, "token", "add", "--log", "log", "--member", "contoso", "--scope", "admin").only(),
	)
	w.rlog(0, "keygen", "--out", "agent.key")
	plain.rlog(2, "key", "add", "agent.key.pub").says("scope admin")
	admin.rlog(2, "key", "add", "--member", "other", "agent.key.pub").says("scope admin")
	admin.rlog(0, "key", "add", "agent.key.pub")
	w.book("receipts.jsonl", "--key", "agent.key")
	plain.rlog(0, "add", "receipts.jsonl")
	plain.rlog(0, "trust", "--member", "contoso", "--out", "trust")
	plain.rlog(0, "monitor", "--trust", "trust", "--state", "monitor.json", "receipts.jsonl")
	// A record that the log withholds could give it another key.
	plain.rlog(3, "audit", "--trust", "trust", "receipts.jsonl").says("identity key")
	w.rlog(0, "member", "rights", "--log", "log", "--allow", "audit", "contoso")
	plain.rlog(0, "audit", "--trust", "trust", "receipts.jsonl")
	admin.rlog(0, "key", "revoke", "--since", "2020-01-01", "agent.key.pub")
	plain.rlog(3, "audit", "--trust", "trust", "receipts.jsonl").prints("disowned")
}
