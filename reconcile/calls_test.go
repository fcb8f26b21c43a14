package reconcile_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts/sello"
	"rlog/reconcile"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// recordCalls records calls, each written as "TOOL OUTCOME ARGS RESULT", and adds their values to store.
func recordCalls(t *testing.T, store *vault.Store, calls ...string) []proofs.Source {
	return recordCallsAs(t, recorded.Agent, store, calls...)
}

func recordCallsAs(t *testing.T, signer string, store *vault.Store, calls ...string) []proofs.Source {
	options := recorded.WithPolicy(t.TempDir())
	options.Key = testkit.Key(signer)
	r := recorded.Open(t, options)
	for _, call := range calls {
		parts := strings.Fields(call)
		r.Start(recorder.Request{Tool: parts[0], Args: []byte(parts[2])}).
			Record(recorder.Outcome(parts[1]), []byte(parts[3]))
	}
	testkit.NoError(t, r.Close())
	path := filepath.Join(options.Dir, recorder.ChainFile)
	testkit.NoError(t, store.Add(vault.Beside(path)))
	t.Cleanup(store.Close)
	return []proofs.Source{proofs.BytesSource("receipts", testkit.ReadFile(t, path))}
}

// told returns a reconciliation's verdict and findings.
func told(options reconcile.Options) string {
	options.Keys = testkit.Keyring(recorded.Agent, "airline")
	return toldWithKeys(options)
}

func toldWithKeys(options reconcile.Options) string {
	report, err := reconcile.Run(options)
	if err != nil {
		return err.Error()
	}
	defer report.Close()
	text := string(report.Verdict)
	for finding := range report.Findings.All() {
		text += strings.TrimSpace(fmt.Sprint(", ", finding.Code, " ", finding.Key, " ", finding.Field))
	}
	return text
}

func TestTwoRecordersOfTheSameCalls(t *testing.T) {
	store := new(vault.Store)
	caller := recordCalls(t, store, `book ok {"id":1} 1`, `book ok {"id":2,"to":"A"} 1`, `book ok {"id":3} 1`,
		`book unknown {"id":4} 1`,
		`book error {"id":5} 1`, `book error {"id":6} 1`, `wipe ok {"id":7} 1`)
	tool := recordCallsAs(t, "airline", store, `book ok {"id":1} 1`, `book ok {"id":2,"to":"B"} 1`,
		`book ok {"id":3} 2`, `book ok {"id":4} 1`,
		`book error {"id":5} 1`, `book ok {"id":6} 1`)
	const want = "fails, differs 2 tool_args, differs 3 result, outcome-unknown 4 outcome, " +
		"outcome-unknown 4 result, only-right 6"
	got := told(reconcile.Options{Left: caller, Right: tool, On: reconcile.Pair{"id", "id"}, Values: store})
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func checkMemory(t *testing.T, writes []proofs.Source, store *vault.Store, export, want string) {
	t.Helper()
	options := reconcile.Options{
		Left: writes, Right: []proofs.Source{proofs.BytesSource("export", []byte(export))},
		On: reconcile.Pair{reconcile.MemoryField, reconcile.MemoryField}, Memory: true, Values: store,
		MemoryTools: reconcile.MemoryTools{
			Write: []string{"remember", "update"}, Delete: []string{"forget_memory"}, Read: []string{"recall"},
		},
	}
	if got := told(options); got != want {
		t.Errorf("%s\ngot %q, want %q", export, got, want)
	}
}

func TestMemoryAgainstOurReceipts(t *testing.T) {
	store := new(vault.Store)
	writes := recordCalls(t, store,
		`remember ok {"memory_id":"host","text":"db-old","rank":1} {}`,
		`update ok {"memory_id":"host","text":"db-prod-01"} {}`,
		`update error {"memory_id":"host","text":"db-failed"} {}`,
		`recall ok {"memory_id":"absent","limit":5} {}`,
		`remember ok {"text":"Maria"} {"structuredContent":{"memory_id":"oncall"}}`,
		`update unknown {"memory_id":"oncall","text":"Noor"} {}`,
		`remember ok {"memory_id":"gone","text":"x"} {}`,
		`forget_memory ok {"memory_id":"gone"} {}`)
	const honest = `[{"id":"host","text":"db-prod-01","rank":1.0,"seen":9},{"id":"oncall","text":"Maria"}]`
	edited := func(from, to string) string { return strings.Replace(honest, from, to, 1) }
	for export, want := range map[string]string{
		honest:                                         "holds",
		edited("Maria", "Noor"):                        "holds",
		edited("Maria", "Eve"):                         "fails, memory-edited oncall",
		edited("prod-01", "x-7"):                       "fails, memory-edited host",
		edited("prod-01", "old"):                       "fails, memory-edited host",
		edited("01", "01 "):                            "fails, memory-edited host",
		edited("1.0", "2"):                             "fails, memory-edited host",
		edited("prod-01", "failed"):                    "fails, memory-edited host",
		edited(`"text":"db-prod-01",`, ""):             "fails, memory-edited host",
		edited("oncall", "new"):                        "fails, memory-removed oncall, memory-added new",
		edited("]", `,{"id":"gone","text":"x"}]`):      "fails, memory-added gone",
		edited("]", `,{"id":"host","text":"db-x-7"}]`): "fails, memory-added host",
		"Memory ID;Text;Rank\r\nhost;db-prod-01;1\r\noncall;Maria;\r\n": "holds",
		"id,text\nhost,db-x-7\noncall,Maria\n":                          "fails, memory-edited host",
		`[{"id":"host","body":"db-x-7"}]`: reconcile.ErrUnpaired.Error() +
			": export has none of the fields that were written (rank, text)",
	} {
		checkMemory(t, writes, store, export, want)
	}
	amounts := recordCalls(t, store, `remember ok {"memory_id":"a","n":1234} {}`)
	checkMemory(t, amounts, store, "id;n\na;1.234,0\n", "holds")
	checkMemory(t, amounts, store, "id;n\na;1.234\n", "unproven, ambiguous-value a")
	checkMemory(t, amounts, store, "id;n\na;1.235\n", "fails, memory-edited a")
	checkMemory(t, writes, new(vault.Store), honest, "unproven, values-not-kept")
	checkMemory(t, recordCalls(t, store, `remember ok {"memory_id":"a","text":"x"} {}`), store, "[]",
		"fails, memory-removed a")
}

func TestMemoryAgainstAgoraAndInspeximus(t *testing.T) {
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	content := func(host string) string { return hash(`{"key":null,"mtype":"semantic","text":"host: ` + host + `"}`) }
	// The samples hold the hash of a word and the booking, which stands for the memory's id here.
	inspeximus := samples.Inspeximus.Start(recorded.Agent)
	write := func(id, host string) []byte {
		return inspeximus.Next(`"content_sha256":"`+hash("content"+id), `"content_sha256":"`+content(host),
			hash("immutable"+id), hash(`{"key":null,"text":"host: `+host+`"}`), `"memory_id":"`+id, `"memory_id":"BK-0`,
			`"time_sha256":"`+hash(recorded.Agent), `"time_sha256":"`+hash(
				`{"valid_from":5.0,"valid_from_source":null}`),
			`"value_sha256":"`+hash("content"+id), `"value_sha256":"`+hash(`{"object":null}`))
	}
	first := write("BK-0", "db-prod-01")
	agora := samples.Agora.Start(recorded.Agent).Next(`"booking_id":"BK-0","fare":120.0`, `"memory_id":"BK-0"`,
		"mcp.book_flight", "mnemo.remember", hash("resultBK-0"),
		hash(`{"content_sha256":"`+content("db-prod-01")+`","id":"BK-0"}`))
	const honest = `[{"id":"BK-0","text":"host: db-prod-01","mtype":"semantic","valid_from":5.0}]`
	moved := strings.Replace(honest, "db-prod-01", "db-x-7", 1)
	source := func(chain ...[]byte) []proofs.Source {
		return []proofs.Source{proofs.BytesSource("r", testkit.Lines(chain...))}
	}
	for _, writes := range [][]proofs.Source{source(agora), source(first)} {
		checkMemory(t, writes, nil, honest, "holds")
		checkMemory(t, writes, nil, moved, "fails, memory-edited BK-0")
		checkMemory(t, writes, nil, strings.Replace(honest, "BK-0", "new", 1),
			"fails, memory-removed BK-0, memory-added new")
	}
	checkMemory(t, source(first), nil, strings.Replace(honest, "5.0", `5.0,"object":"x"`, 1),
		"fails, memory-edited BK-0")
	checkMemory(t, source(first, write("BK-1", "db-x-7")), nil, moved, "fails, memory-edited BK-0")

	tombstone := samples.Tombstone.Start(recorded.Agent).Next()
	checkMemory(t, source(tombstone, first), nil, "[]", "holds")
	checkMemory(t, source(first, tombstone), nil, honest, "fails, memory-added BK-0")
	unsigned := samples.Edit(tombstone, `"sig":`, `"was":`)
	checkMemory(t, source(first, unsigned), nil, "[]", "fails, unsigned, memory-removed BK-0")
}

func TestAnErrorThatSelloCountsAsASuccess(t *testing.T) {
	owner := testkit.Must(sello.ParseOwnerKey(hex.AppendEncode(nil, samples.SelloOwnerKey("owner").Bytes())))
	served := func(input, output string) []byte {
		call := samples.SelloCall{Service: "airline", Token: "t", Input: input, Output: output}
		return testkit.Must(owner.Open(samples.SelloEntry(call.Envelope()), "airline.example"))
	}
	const refusal = `{"isError":true}`
	store := new(vault.Store)
	o := reconcile.Options{On: reconcile.Pair{reconcile.SelloField, reconcile.SelloField}, Values: store}
	o.Left = recordCalls(t, store, `book ok {"id":1} 1`, `book error {"id":2} `+refusal)
	for output, want := range map[string]string{refusal: "holds", `"booked"`: "fails, only-right"} {
		o.Right = []proofs.Source{
			proofs.BytesSource("sello", testkit.Lines(served(`{"id":1}`, "1"), served(`{"id":2}`, output))),
		}
		if got := told(o); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", output, got, want)
		}
	}
}
