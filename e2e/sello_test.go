package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/sello"
)

// A selloWorld has a witnessed log, in which the service "airline" is a member.
type selloWorld struct {
	*world
	address, token string
}

const agentToken = "eyJhbGciOiJFZERTQSJ9.e30.c2lnbmF0dXJl"

func newSelloWorld(t *testing.T) *selloWorld {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	s := &selloWorld{world: w, address: w.serve("rlog", "--log", "log").URL}
	s.register(time.Time{})
	s.token = w.rlog(0, "member", "add", "--log", "log", "airline").only()
	keys := w.rlog(0, "sello", "keys", "--root", publicKey("root"), "--service", "airline.example", "registry.json")
	w.rlog(0, "key", "add", "--log", "log", "--member", "airline", w.write("airline.jwks", []byte(keys.Stdout)))
	w.member("log", "agency")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.write("owner.key", hex.AppendEncode(nil, samples.SelloOwnerKey("owner").Bytes()))
	w.write("tokens.txt", []byte(agentToken+"\n"))
	return s
}

func (s *selloWorld) register(revoked time.Time) {
	registry, signature := samples.SelloRegistry(map[string]time.Time{"airline": revoked, "hotel": {}})
	s.write("registry.json", registry)
	s.write("registry.json.sig", signature)
}

func (s *selloWorld) logURL() string {
	return strings.Replace(s.address, "http:", "https:", 1) + "/api"
}

// booked is the receipt that Sello's SDK makes for a tool of MCP.
func (s *selloWorld) booked(id, output string) samples.SelloCall {
	return samples.SelloCall{
		Service: "airline", Token: agentToken, LogURL: s.logURL(), Action: "mcp.tools/call.book", Time: time.Now(),
		Input: `{"method":"tools/call","params":{"arguments":{"id":"` + id + `"},"name":"book"}}`, Output: output,
	}
}

func (s *selloWorld) request(status int, method, query, token, body string) []byte {
	s.t.Helper()
	request := testkit.Must(
		http.NewRequestWithContext(s.t.Context(), method, s.address+"/api/entries"+query, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	testkit.NoError(s.t, err)
	defer response.Body.Close()
	answer := testkit.Must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		s.t.Fatalf("%s %s: got %d, want %d: %s", method, query, response.StatusCode, status, answer)
	}
	return answer
}

// publish posts as Sello's SDK does, with a time of the sender's own that is long past.
func (s *selloWorld) publish(status int, call samples.SelloCall) []byte {
	s.t.Helper()
	return s.request(status, http.MethodPost, "", s.token,
		fmt.Sprintf(`{"logUrl":%q,"envelope":%q,"integratedTime":"2020-01-01T00:00:00Z"}`,
			call.LogURL, base64.RawURLEncoding.EncodeToString(call.Envelope())))
}

// open runs the owner's command, which has no token of the log's.
func (s *selloWorld) open(code int, more ...string) outcome {
	s.t.Helper()
	command := "sello open --trust trust --registry registry.json --owner-key owner.key --agent-tokens tokens.txt"
	flags := []string{"--log", s.address, "--root", publicKey("root")}
	return s.rlog(code, slices.Concat(strings.Fields(command), flags, more)...)
}

func TestSelloFromTheServiceToTheOwner(t *testing.T) {
	s := newSelloWorld(t)
	started := time.Now().Truncate(time.Second)
	s.open(3).prints("no receipt was found")
	first := s.booked("A1", `"ok"`)
	var entry api.SelloEntry
	testkit.NoError(t, json.Unmarshal(s.publish(http.StatusOK, first), &entry))
	if entry.IntegratedTime.Before(started) || entry.LogURL != s.logURL() {
		t.Errorf("the reply is dated %v, in %s", entry.IntegratedTime, entry.LogURL)
	}
	denied := s.booked("A9", "")
	denied.Status = "denied"
	anothers := s.booked("B1", `"ok"`)
	anothers.Token = "another agent's"
	for _, call := range []samples.SelloCall{first, s.booked("A2", `"ok"`), denied, anothers} {
		s.publish(http.StatusOK, call)
	}
	stranger := first
	stranger.Service = "hotel"
	s.publish(http.StatusUnprocessableEntity, stranger)

	// A receipt of another format stays private, though it names the token.
	ref := sello.TokenRef(agentToken).String()
	private := testkit.Sign(testkit.Signer("agency"), "A1", `,"sello_token_ref":"`+ref+`"`)
	s.rlog(0, "add", "--log", "log", "--keep", s.write("private.json", private))
	answer := s.request(http.StatusOK, http.MethodGet, "?sello_token_ref="+ref, "", "")
	if strings.Count(string(answer), `"envelope"`) != 4 || !strings.Contains(string(answer), "discovery-only") {
		t.Errorf("the lookup gave %s", answer)
	}
	s.request(http.StatusBadRequest, http.MethodGet, "", "", "")
	s.rlog(0, "verify", "--key", "airline.jwks", s.write("answer.json", answer))

	s.open(0, "--out", "sello.json").prints("airline.example  mcp.tools/call.book  denied", "a duplicate",
		"4 receipts decrypted, each with a witnessed proof", "not shown to be complete")
	s.open(3, "--complete").prints("no-statement")
	s.open(1, "--log-url", samples.SelloLog).prints("wrong-log")
	s.rlog(0, "verify", "--trust", "trust", "sello.json")
	s.rlog(0, "calls", "--trust", "trust", "--json", "--tool", "book", "sello.json").
		prints(`"outcome":"denied"`, `"outcome":"ok"`, `"verified":true`, `"service":"airline.example"`)
	s.rlog(0, "fsck", "--log", "log")

	s.write("agency.key", testkit.Key("agency").JWK())
	for i, c := range []struct {
		calls string
		code  int
		want  string
	}{
		{"A1=ok A2=ok", 0, "2 values of action-input-hash agree, comparing action-output-hash"},
		{"A1=ok", 1, "only-right"},
		{"A1=ok A2=full", 1, "differs"},
		{"A1=ok A2=ok A3=ok", 3, "only-left"},
		{"a1=ok a2=ok", 3, "may hash by another rule"},
	} {
		calls := ""
		for call := range strings.FieldsSeq(c.calls) {
			id, result, _ := strings.Cut(call, "=")
			calls += fmt.Sprintf(`{"tool_name":"book","tool_args":{"id":%q},"result":%q}`+"\n", id, result)
		}
		own := fmt.Sprint("own", i, ".jsonl")
		s.withStdin([]byte(calls)).rlog(0, "sign", "--key", "agency.key", "--out", own, "-")
		s.rlog(c.code, "reconcile", "--trust", "trust", "--on", "action-input-hash", own, "sello.json").prints(c.want)
	}

	s.rlog(2, "reconcile", "--trust", "trust", "own0.jsonl", "sello.json").says("--on action-input-hash")

	s.register(started)
	s.open(1).prints("key-ended", "0 receipts decrypted")
	revoked := s.rlog(0, "sello", "keys", "--root", publicKey("root"), "registry.json").says("has revoked the key")
	s.rlog(3, "verify", "--key", s.write("revoked.jwks", []byte(revoked.Stdout)), "answer.json").prints("key-ended")
	s.register(time.Now().Add(time.Hour))
	s.open(0)
	s.write("owner.key", hex.AppendEncode(nil, samples.SelloOwnerKey("thief").Bytes()))
	s.open(3).prints("not-decrypted")
}

func TestSelloFilesInALog(t *testing.T) {
	s := newSelloWorld(t)
	files := []string{
		s.write("receipts/1.cbor", s.booked("A1", "1").Envelope()),
		s.write("receipts/2.json", samples.SelloEntry(s.booked("A2", "2").Envelope())),
	}
	s.rlog(0, "add", "--log", "log", "--keep", "receipts").prints("added 2 receipts")
	s.rlog(0, "prove", "--log", "log", "--out", "proof.json", files[0])
	s.rlog(0, "verify", "--trust", "trust", "proof.json").prints("signed by airline", "sello_token_ref")
	audit := []string{"audit", "--log", "log", "--trust", "trust"}
	s.rlog(0, slices.Concat(audit, files)...).prints("when they were made", "each that shows a timestamp")
	s.rlog(1, append(audit, files[0])...).prints("not-shown")
	s.open(0, "proof.json").prints("1 receipt decrypted", "not shown to be complete")

	s.write("airline.key", testkit.Key("airline").JWK())
	s.rlog(0, "prove", "--log", "log", "--complete", "--sign", "airline.key", "--out", "all.json",
		"--where", "sello_token_ref="+sello.TokenRef(agentToken).String())
	s.open(0, "--complete", "--out", "opened.json", "all.json").
		prints("2 receipts decrypted", "complete: airline has promised")
	s.rlog(0, "verify", "--trust", "trust", "--complete", "opened.json",
		"--where", "sello_token_ref="+sello.TokenRef(agentToken).String())
	s.write("tokens.txt", []byte(agentToken+"\nanother"))
	s.open(3, "--complete", "all.json").prints("not shown to be complete")

	s.rlog(0, "erase", "--log", "log", "--kept", "--where", "sello_token_ref="+sello.TokenRef(agentToken).String())
	s.open(3).prints("no receipt was found")
	s.rlog(0, "fsck", "--log", "log")
}

func TestAnotherMemberCannotDeclareAServicesReceiptsComplete(t *testing.T) {
	s := newSelloWorld(t)
	s.write("hotel.key", testkit.Key("hotel").JWK())
	s.member("log", "hotel")
	s.rlog(0, "trust", "--log", "log", "--out", "trust", "--update")
	own := s.booked("H1", "1")
	own.Service = "hotel"
	s.write("receipts/hotel.cbor", own.Envelope())
	s.write("receipts/airline.cbor", s.booked("A1", "1").Envelope())
	s.rlog(0, "add", "--log", "log", "--keep", "receipts")
	s.rlog(0, "prove", "--log", "log", "--complete", "--sign", "hotel.key", "--out", "hotel.json",
		"--where", "sello_token_ref="+sello.TokenRef(agentToken).String(), "receipts/hotel.cbor")
	s.open(0, "--complete", "hotel.json")

	// The hotel signs its statement again, with one of the airline's receipts attached.
	file := testkit.Must(proofs.ParseFile(testkit.ReadFile(t, s.path("hotel.json"))))
	var statement *proofs.Statement
	checker := receipts.Checker{Keys: testkit.Keyring("hotel", "airline")}
	for result := range checker.Check(file.Items("hotel.json")) {
		if result.Receipt.Shape.IsDeclaration() {
			statement = testkit.Must(proofs.ParseStatement(result.Receipt))
		}
	}
	for result := range checker.Check(receipts.ReadBytes("", testkit.ReadFile(t, s.path("receipts/airline.cbor")))) {
		statement.Attached = append(statement.Attached, result.Receipt.Commitment)
	}
	s.write("receipts/statement.json", testkit.Must(statement.Sign(testkit.Key("hotel"))))
	s.rlog(0, "add", "--log", "log", "receipts/statement.json")
	s.rlog(0, "prove", "--log", "log", "--out", "both.json", "receipts")
	s.open(3, "--complete", "both.json")
	s.open(0, "both.json").prints("2 receipts decrypted", "not shown to be complete")
}
