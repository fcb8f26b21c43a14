package log_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/ledger"
	"rlog/internal/testkit/rig"
	"rlog/log"
	"rlog/storage"
	"rlog/witness"
)

// A trial is a log whose storage can fail, with a ledger of what it has promised.
type trial struct {
	*ledger.Ledger
	t         *testing.T
	dir       string
	options   log.Options
	injector  faults.Injector
	witnesses []*rig.Witness
	hosts     testkit.Hosts
	engine    *log.Log
}

// newTrial starts a log under all of its witnesses but the last, which is there to be added.
func newTrial(t *testing.T, witnesses int) *trial {
	x := &trial{t: t, dir: filepath.Join(t.TempDir(), "log"), witnesses: rig.NewWitnesses(t, witnesses)}
	vkey := testkit.Must(log.Create(t.Context(), x.dir, "log.example"))
	x.Ledger = ledger.New(vkey)
	x.options = log.Options{WrapBackend: x.injector.Wrap, Transport: x.Watch(&x.hosts)}
	x.Reach("http://localhost", &x.hosts)
	for _, w := range x.witnesses {
		testkit.NoError(t, witness.AddLog(w.Dir, vkey, ""))
		x.hosts.Serve(w.VKey().Name(), w.Handler())
	}
	testkit.NoError(t, x.start())
	t.Cleanup(func() { _ = x.stop() }) // A test that cares has stopped the log itself.
	owner := testkit.Must(x.engine.Connect())
	testkit.NoError(t, errors.Join(x.Enrol(t.Context(), owner.Log), owner.Close()))
	for _, w := range x.witnesses[:witnesses-1] {
		testkit.NoError(t, x.toggle(w))
	}
	return x
}

func (x *trial) start() (err error) {
	if x.engine, err = log.Open(context.Background(), x.dir, x.options); err == nil {
		x.hosts.Serve("localhost", x.engine.Handler())
	}
	return err
}

func (x *trial) stop() error {
	engine := x.engine
	x.engine = nil
	if engine == nil {
		return nil
	}
	return engine.Close()
}

func (x *trial) toggle(w *rig.Witness) error {
	return x.ToggleWitness(context.Background(), api.NewWitness{VKey: w.VKey(), URL: "http://" + w.VKey().Name()})
}

func (x *trial) add(count int, keep bool) error {
	return x.Add(context.Background(), count, client.AddOptions{Keep: keep, Wait: ledger.Timeout})
}

// work makes each kind of write, until one fails.
func (x *trial) work() error {
	ctx := x.t.Context()
	for _, step := range []func() error{
		func() error { return x.add(3, true) },
		func() error { return x.AddMember(ctx) },
		func() error { return x.toggle(x.witnesses[1]) },
		func() error { return x.ReplaceToken(ctx) },
		func() error { return x.Erase(ctx) },
		func() error { return x.Add(ctx, 3, client.AddOptions{Keep: true}) },
		func() error { // The start that follows has the index and those receipts to write again.
			x.injector.CutPower()
			_ = x.stop() // It cannot sign its last checkpoint.
			return x.start()
		},
		func() error { return x.add(1, false) },
	} {
		if err := errors.Join(step(), x.Look(ctx)); err != nil {
			return err
		}
	}
	return x.stop()
}

// workUntilStruck makes up for the writes that a run can have fewer of than its rehearsal: the number
// of rounds varies, and one that comes just before the power cut leaves recovery less to write.
func (x *trial) workUntilStruck() error {
	err := x.work()
	for extra := 0; err == nil && !x.injector.Struck() && extra < 20; extra++ {
		if err := x.start(); err != nil {
			return err
		}
		if err := x.add(1, true); err != nil {
			return err
		}
		err = x.stop()
	}
	return err
}

// settledTrial has no write under way, so that those of its work can be counted.
func settledTrial(t *testing.T, fault faults.Fault) *trial {
	x := newTrial(t, 2)
	testkit.NoError(t, x.add(1, false))
	x.injector.Arm(fault)
	return x
}

func TestEveryWriteFailsEachWay(t *testing.T) {
	t.Parallel()
	rehearsal := settledTrial(t, faults.Fault{})
	testkit.NoError(t, rehearsal.work())
	writes := rehearsal.injector.Writes()
	for _, kind := range []faults.Kind{faults.Tree, faults.Checkpoint, faults.Index, faults.Journal, faults.Kept, faults.Record, faults.Head, faults.Purge} {
		if !slices.Contains(writes, faults.Write{Kind: kind, Nth: 2}) {
			t.Fatalf("the work has no two writes of the kind %q: %v", kind, writes)
		}
	}
	for _, write := range writes {
		for _, way := range faults.Ways {
			fault := faults.Fault{Write: write, Way: way}
			t.Run(fault.String(), func(t *testing.T) {
				t.Parallel()
				x := settledTrial(t, fault)
				err := x.workUntilStruck()
				if !x.injector.Struck() {
					t.Fatalf("the fault never struck (%v); the writes were %v", err, x.injector.Writes())
				}
				// Rounds run beside the work, which may not notice their end.
				inRound := write.Kind == faults.Checkpoint || write.Kind == faults.Head
				if !inRound && err == nil {
					t.Fatal("the work went on after a failed write")
				}
				if x.engine != nil && !inRound && write.Kind != faults.Purge && x.add(1, false) == nil {
					t.Fatal("the log takes receipts after a failed write")
				}
				_ = x.stop() // It reports the fault again.
				x.injector.Arm(faults.Fault{})
				testkit.NoError(t, x.start())
				testkit.NoError(t, x.Check(t.Context()))
			})
		}
	}
}

// unsynced is storage that does not keep its word.
type unsynced struct{ storage.Backend }

func (b unsynced) Private() storage.Table { return unsyncedTable{b.Backend.Private()} }

type unsyncedTable struct{ storage.Table }

func (t unsyncedTable) Write(_ storage.Durability, fill func(storage.Batch)) error {
	return t.Table.Write(storage.Lazy, fill)
}

// The fault tests are worth only as much as their checks.
func TestTheLedgerNoticesBrokenPromises(t *testing.T) {
	t.Parallel()
	// rollBack puts a directory back as it was before some receipts were added.
	rollBack := func(x *trial, dirs ...string) {
		testkit.NoError(x.t, x.stop())
		saved := x.t.TempDir()
		for _, dir := range dirs {
			testkit.NoError(x.t, os.CopyFS(filepath.Join(saved, dir), os.DirFS(dir)))
		}
		testkit.NoError(x.t, errors.Join(x.start(), x.add(1, false), x.stop()))
		for _, dir := range dirs {
			testkit.NoError(x.t, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(filepath.Join(saved, dir)))))
		}
	}
	for name, c := range map[string]struct {
		witnesses int
		sabotage  func(*trial)
		want      []string
	}{
		"an old log with no witness": {1, func(x *trial) { rollBack(x, x.dir) }, []string{"has forked", "is not there", "the proof of"}},
		"an old witness": {2, func(x *trial) {
			w := x.witnesses[0]
			rollBack(x, w.Dir) // Its lock is then on a file that is gone.
			old := testkit.Must(witness.Open(w.Dir, witness.Options{}))
			x.t.Cleanup(func() { old.Close() })
			x.hosts.Serve(w.VKey().Name(), old.Handler())
		}, []string{"went back"}},
		"a store that does not sync": {1, func(x *trial) {
			x.options.WrapBackend = func(b storage.Backend) storage.Backend { return unsynced{x.injector.Wrap(b)} }
			testkit.NoError(x.t, errors.Join(x.stop(), x.start(), x.add(1, true)))
			x.injector.CutPower()
			testkit.NoError(x.t, x.stop())
		}, []string{"is not kept"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newTrial(t, c.witnesses)
			testkit.NoError(t, x.Check(t.Context()))
			c.sabotage(x)
			testkit.NoError(t, x.start())
			err := x.Check(t.Context())
			for _, want := range c.want {
				testkit.ErrorContains(t, err, want)
			}
		})
	}
}
