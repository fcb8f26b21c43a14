package recorder_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// openFallible opens a Recorder whose Close may fail.
func openFallible(t *testing.T, options recorder.Options) *recorder.Recorder {
	t.Helper()
	options.Key = testkit.Key(recorded.Agent)
	options.Logger = slog.New(slog.DiscardHandler)
	r, err := recorder.Open(options)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// A workday is a run of calls, one of them approved, and what their caller was told.
type workday struct {
	ran, answered []string
}

func (w *workday) call(r *recorder.Recorder, tool string) error {
	c := r.Start(recorder.Request{Tool: tool, Args: []byte(`{"amount":500}`)})
	if err := c.Admitted(); err != nil {
		return err
	}
	w.ran = append(w.ran, tool)
	if c.Record(recorder.OutcomeOK, []byte(`"done"`)).Wait() == nil {
		w.answered = append(w.answered, tool)
	}
	return nil
}

func (w *workday) run(t *testing.T, options recorder.Options) {
	r := openFallible(t, options)
	_ = w.call(r, "first")
	if held, isHeld := errors.AsType[*recorder.Refusal](w.call(r, "refund")); isHeld {
		recorded.Approve(options.Dir, held.Hold)
		_ = w.call(r, "refund")
	}
	_ = w.call(r, "last")
	_ = r.Close()
}

// check fails unless each call that ran has one intent and one result, with their values.
func (w *workday) check(t *testing.T, dir string) {
	told := map[string]int{}
	value := recorded.Values(t, dir)
	for _, record := range recorded.Read(t, dir) {
		told[fmt.Sprint(record.Tool(), " ", record.Phase())]++
		told[fmt.Sprint(record.Tool(), " ", record.Outcome())]++
		if got := value(record, "tool_args.amount"); got != "500" {
			t.Errorf("%s has the amount %s", record.Tool(), got)
		}
	}
	for _, tool := range []string{"first", "refund", "last"} {
		intents := told[tool+" intent"]
		if intents > 1 || told[tool+" result"] != intents || (slices.Contains(w.ran, tool) && intents == 0) {
			t.Errorf("%s: of the calls %v that ran, the chain says %v", tool, w.ran, told)
		}
		if slices.Contains(w.answered, tool) && told[tool+" ok"] != 1 {
			t.Errorf("%s: its stored result is lost: %v", tool, told)
		}
	}
}

func TestEveryWriteOfARecorderFailsEachWay(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	connect := testkit.Must(recorder.LogAt(l.URL, l.Member(recorded.Agent)))
	approver := testkit.Key(recorded.Approver).Public()
	approver.Role = receipts.RoleApprover
	testkit.Must(l.Owner.AddKeys(t.Context(), recorded.Agent, []receipts.Key{approver}))
	options := func(dir string, injector *faults.Injector) recorder.Options {
		options := recorded.WithPolicy(dir)
		options.Log = connect
		return recorder.Intercepted(options, injector.Intercept)
	}
	var healthy faults.Injector
	new(workday).run(t, options(t.TempDir(), &healthy))
	// How many rounds of sending there are depends on the clock.
	writes := slices.DeleteFunc(healthy.Writes(), func(w faults.Write) bool {
		return w.Kind == "replace .sent" && w.Nth > 1
	})
	if len(writes) < 30 {
		t.Fatalf("only these writes were seen: %v", writes)
	}
	for _, write := range writes {
		for _, way := range faults.Ways {
			fault := faults.Fault{Write: write, Way: way}
			t.Run(fault.String(), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				var injector faults.Injector
				injector.Arm(fault)
				var day workday
				day.run(t, options(dir, &injector))
				if !injector.Struck() {
					t.Fatal("the fault never struck")
				}
				testkit.NoError(t, openFallible(t, options(dir, new(faults.Injector))).Close())
				day.check(t, dir)
				if missing := unlogged(t, l, dir); missing > 0 {
					t.Errorf("%d receipts are not logged", missing)
				}
			})
		}
	}
}

// unlogged counts the receipts of a directory's chain that the log lacks.
func unlogged(t *testing.T, l *rig.Log, dir string) int {
	return unloggedIn(t, l, filepath.Join(dir, recorder.ChainFile))
}

func unloggedIn(t *testing.T, l *rig.Log, path string) (count int) {
	t.Helper()
	chain := testkit.ReadFile(t, path)
	if len(chain) == 0 {
		return 0
	}
	trust := l.Trust()
	for result := range (receipts.Checker{AdmitOwnKey: true}).Check(receipts.ReadBytes("", chain)) {
		_, _, err := l.Owner.Proof(t.Context(), trust, proofs.NewLeaf(result.Receipt).Hash(), rig.Timeout)
		if err != nil {
			count++
		}
	}
	return count
}

func TestCallsAreRefusedOnceTheFilesAreDisturbed(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(chain string) error{
		"removed":   os.Remove,
		"truncated": func(chain string) error { return os.Truncate(chain, 0) },
		"rotated": func(chain string) error {
			return errors.Join(os.Rename(chain, chain+".1"), os.WriteFile(chain, nil, 0o600))
		},
		"replaced by a copy": func(chain string) error {
			return errors.Join(os.WriteFile(chain+".1", testkit.ReadFile(t, chain), 0o600),
				os.Rename(chain+".1", chain))
		},
		"added to": func(chain string) error {
			return os.WriteFile(chain, append(testkit.ReadFile(t, chain), '\n'), 0o600)
		},
		"values removed":    func(chain string) error { return os.Remove(vault.Beside(chain)) },
		"directory removed": func(chain string) error { return os.RemoveAll(filepath.Dir(chain)) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "state")
			r := openFallible(t, recorder.Options{Dir: dir})
			call(t, r, "t", "{}")
			testkit.NoError(t, disturb(filepath.Join(dir, recorder.ChainFile)))
			for range 2 {
				testkit.ErrorContains(t, r.Start(recorder.Request{Tool: "t"}).Admitted(), "removed, replaced, cut")
			}
		})
	}
}

func TestAChainThatWasCutInUseIsRefusedUntilItIsBack(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, recorder.ChainFile)
	r := openFallible(t, recorder.Options{Dir: dir})
	call(t, r, "t", "{}")
	whole := testkit.ReadFile(t, path)
	testkit.NoError(t, os.Truncate(path, 0))
	testkit.NoError(t, r.Close())
	_, err := recorder.Open(recorder.Options{Dir: dir, Key: testkit.Key(recorded.Agent)})
	testkit.ErrorContains(t, err, "would fork the chain")
	testkit.NoError(t, os.WriteFile(path, whole, 0o600))
	call(t, recorded.Open(t, recorder.Options{Dir: dir}), "u", "{}")
	recorded.Expect(t, dir, "t:intent t:ok u:intent u:ok")
}

func TestARecorderLeavesItsSuccessorsDirectoryAlone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	old := openFallible(t, recorder.Options{Dir: dir})
	call(t, old, "old", "{}")
	testkit.NoError(t, os.Rename(dir, dir+".1"))
	testkit.NoError(t, recorded.Open(t, recorder.Options{Dir: dir}).Close())
	testkit.ErrorContains(t, old.Close(), "removed or replaced")
	call(t, recorded.Open(t, recorder.Options{Dir: dir}), "new", "{}")
	recorded.Expect(t, dir, "new:intent new:ok")
}
