package reconcile_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/reconcile"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// recordAndErase is recordCallsAs with booking_id in the clear. It drops the values that mention "erased".
func recordAndErase(t *testing.T, signer string, store *vault.Store, calls ...string) []proofs.Source {
	options := recorded.WithPolicy(t.TempDir())
	options.Key = testkit.Key(signer)
	options.Clear = []string{"booking_id"}
	r := recorded.Open(t, options)
	for _, call := range calls {
		parts := strings.Fields(call)
		started := r.Start(recorder.Request{Tool: parts[0], Args: []byte(parts[2])})
		started.Record(recorder.Outcome(parts[1]), []byte("{}"))
	}
	testkit.NoError(t, r.Close())
	path := filepath.Join(options.Dir, recorder.ChainFile)
	lines := slices.Collect(bytes.Lines(testkit.ReadFile(t, vault.Beside(path))))
	kept := slices.DeleteFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte("erased")) })
	testkit.NoError(t, os.WriteFile(vault.Beside(path), bytes.Join(kept, nil), 0o600))
	testkit.NoError(t, store.Add(vault.Beside(path)))
	t.Cleanup(store.Close)
	return []proofs.Source{proofs.BytesSource("receipts", testkit.ReadFile(t, path))}
}

func TestWhatIsUnknownOfOneCallHidesNothingOfAnother(t *testing.T) {
	book := func(id string, amount int) string {
		return fmt.Sprintf(`book ok {"booking_id":%q,"ref":%[1]q,"amount":%d}`, id, amount)
	}
	erased := func(call string) string { return strings.Replace(call, "}", `,"erased":1}`, 1) }
	unknown := func(call string) string { return strings.Replace(call, " ok ", " unknown ", 1) }
	a := book("A", 100)
	b := book("B", 5)
	type calls = []string
	for _, c := range []struct {
		left, right calls
		on, compare string
		want        string
	}{
		{calls{a, b}, calls{a, b}, "booking_id", "", "holds"},
		{calls{a, erased(b)}, calls{a, b}, "booking_id", "", "unproven, values-not-kept B"},
		{calls{erased(b)}, calls{erased(b)}, "booking_id", "", "unproven, values-not-kept B"},
		{calls{a, erased(b)}, calls{book("A", 9), b}, "booking_id", "", "fails, differs A tool_args, " +
			"values-not-kept B"},
		{calls{a, erased(b)}, calls{a, b}, "booking_id", "amount", "unproven, values-not-kept B"},
		{calls{a, erased(b)}, calls{a, b}, "booking_id", "tool_name", "holds"},
		// One booking's erased call does not excuse its other calls.
		{calls{a, erased(a)}, calls{book("A", 8), book("A", 9)}, "booking_id", "amount",
			"fails, differs A amount, values-not-kept A"},
		// One call whose key was erased may explain one missing booking, and not two.
		{calls{a, erased(b)}, calls{a, b}, "ref", "", "unproven, values-not-kept, only-right B"},
		{calls{a, erased(b)}, calls{a, b, book("C", 1)}, "ref", "",
			"fails, values-not-kept, only-right B, only-right C"},
		{calls{a, erased(book("A", 1))}, calls{a, book("A", 1)}, "ref", "amount",
			"unproven, values-not-kept, count-differs A, values-not-kept A"},
		// A call of unknown outcome may never have arrived.
		{calls{a, unknown(b)}, calls{a}, "booking_id", "", "unproven, only-left B"},
		{calls{a, unknown(book("A", 1))}, calls{a}, "booking_id", "amount",
			"unproven, count-differs A, outcome-unknown A amount"},
		{calls{unknown(a)}, calls{book("A", 9)}, "booking_id", "amount", "fails, differs A amount"},
	} {
		store := new(vault.Store)
		o := reconcile.Options{On: reconcile.Pair{c.on, c.on}, Values: store}
		o.Left = recordAndErase(t, recorded.Agent, store, c.left...)
		o.Right = recordAndErase(t, "airline", store, c.right...)
		if c.compare != "" {
			o.Compare = []reconcile.Pair{{c.compare, c.compare}}
		}
		if got := told(o); got != c.want {
			t.Errorf("%v against %v on %s, comparing %q:\n got %s\nwant %s",
				c.left, c.right, c.on, c.compare, got, c.want)
		}
	}
}

func TestAReceiptOfAnotherKindDoesNotStopCallsBeingCompared(t *testing.T) {
	store := new(vault.Store)
	o := reconcile.Options{On: reconcile.Pair{"booking_id", "booking_id"}, Values: store}
	o.Left = recordAndErase(t, recorded.Agent, store, `book ok {"booking_id":"A","amount":1}`)
	o.Right = recordAndErase(t, "airline", store, `book ok {"booking_id":"A","amount":2}`)
	o.Left = append(o.Left, proofs.BytesSource("more", signed(recorded.Agent, "B")))
	o.Right = append(o.Right, proofs.BytesSource("more", signed("airline", "B")))
	got := told(o)
	want := "fails, differs A tool_args, nothing-compared B"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestChainsAreJudged(t *testing.T) {
	signer := samples.Lesson.Start("agency")
	chain := [][]byte{signer.Next()}
	forked := *signer
	chain = append(chain, signer.Next(), signer.Next())
	for _, c := range []struct {
		chain      [][]byte
		rows, want string
	}{
		{chain, "BK-0 BK-1 BK-2", "holds 3/1"},
		{[][]byte{chain[0], chain[2]}, "BK-0 BK-2", "unproven 2/1; broken-link left:2"},
		{chain[1:], "BK-1 BK-2", "unproven 2/1; broken-link left:1"},
		{[][]byte{chain[1], chain[0]}, "BK-0 BK-1", "fails 2/1; out-of-order left:1"},
		{append(chain[:2:2], forked.Next("BK-1", "BK-9")), "BK-0 BK-1 BK-9", "fails 3/1; fork left:3"},
	} {
		o := options(testkit.Lines(c.chain...), []byte("booking_id\n"+strings.ReplaceAll(c.rows, " ", "\n")))
		o.Compare = []reconcile.Pair{o.On}
		if got := summary(t, o); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestANewerReceiptIsNotTakenForARow(t *testing.T) {
	newer := samples.Lesson.Start("airline").Next("tool_call.v1", "tool_call.v2")
	o := options(samples.Lesson.Start("agency").Next(), newer)
	o.Compare = []reconcile.Pair{o.On}
	if got := summary(t, o); !strings.Contains(got, "unsupported-shape right:1") {
		t.Error(got)
	}
}

func TestNoToolIsJudgedByItsName(t *testing.T) {
	const one, two = `{"id":"m1","text":"one"}`, `{"id":"m2","text":"two"}`
	edited := strings.NewReplacer(`"one"`, `"evil"`, `"two"`, `"evil"`).Replace
	for _, c := range []struct{ call, export, want string }{
		{`undelete_memory ok {"memory_id":"m1"}`, two, "unproven, unknown-tool m1"},
		{`delete_memory ok {"memory_id":"m1"}`, edited(two), "fails, unknown-tool m1, memory-edited m2"},
		{`forget_memory ok {"memory_id":"m1","reason":"asked"}`, two, "holds"},
		{`similarity ok {"memory_id":"m1","text":"evil"}`, edited(one) + two, "unproven, unknown-tool m1"},
		{`recall ok {"memory_id":"m1","text":"evil"}`, edited(one) + two, "fails, memory-edited m1"},
		{`remember ok {"memory_id":"m3"}`, one + two + `{"id":"m3","text":"evil"}`, "unproven, nothing-compared m3"},
		{`forget_memory ok {"matching":"one"}`, two, "unproven, no-join-value, memory-removed m1"},
		{`update ok {"memory_id":"m1","text":"erased"}`, edited(one) + two,
			"unproven, values-not-kept, memory-edited m1"},
		{`update ok {"memory_id":"m1","text":"erased"}`, edited(one + two),
			"fails, values-not-kept, memory-edited m1, memory-edited m2"},
		{`recall ok {"memory_id":"m1","text":"erased"}`, one + two, "holds"},
	} {
		store := new(vault.Store)
		writes := recordAndErase(t, recorded.Agent, store,
			`remember ok {"memory_id":"m1","text":"one"}`, `remember ok {"memory_id":"m2","text":"two"}`, c.call)
		checkMemory(t, writes, store, c.export, c.want)
	}
}
