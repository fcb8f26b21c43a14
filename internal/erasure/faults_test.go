package erasure_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/erasure"
	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/rig"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/recorder/vault"
)

// A trial is a booking of four receipts beside another, in two stores and in a log that can fail.
// Only its values name it, and only later ones than those with the guest's name.
type trial struct {
	t        *testing.T
	log      *rig.Log
	injector faults.Injector
	chain    [][]byte
	stores   []string
	// unsynced holds, for each write to a store since its last sync, what takes the write back.
	unsynced []undo
}

type undo struct {
	path   string
	offset int64
	old    []byte
}

func newTrial(t *testing.T) *trial {
	dir := t.TempDir()
	x := &trial{t: t, stores: []string{filepath.Join(dir, "a"), filepath.Join(dir, "b")}}
	signer := testkit.Signer("acme")
	lines := make([][]byte, 2)
	for i, call := range []string{
		`"call_id":"1","tool_args":{"guest":"Zoe!"},"result":null`,
		`"call_id":"1","tool_args":{"guest":"Zoe!"},"result":{"booking_id":"BK-1"}`,
		`"call_id":"2","tool_args":{"guest":"Bo!"},"result":{"booking_id":"BK-2"}`,
		`"call_id":"3","tool_args":{"card":"Zoe!"},"result":null`,
		`"call_id":"3","tool_args":{"card":"Zoe!"},"result":{"booking_id":"BK-1"}`,
	} {
		object := testkit.Must(receipts.ParseObject([]byte(`{"tool_name":"book",` + call + `}`)))
		receipt, content, err := committed.Sign(signer, object)
		testkit.NoError(t, err)
		x.chain = append(x.chain, receipt)
		lines[i%2] = vault.AppendLine(lines[i%2], content)
	}
	for i, path := range x.stores {
		testkit.NoError(t, os.WriteFile(path, lines[i], 0o600))
	}
	return x
}

func (x *trial) withLog() *trial {
	x.log = rig.NewLog(x.t, "log.example")
	x.log.Options.WrapBackend = x.injector.Wrap
	x.log.Restart()
	x.log.Member("acme")
	x.log.Keep(x.chain...)
	return x
}

var bookingOne = api.Where{{Field: "booking_id", Value: "BK-1"}}

func (x *trial) erase() (*erasure.Report, error) {
	options := erasure.Options{
		Where: bookingOne, Items: receipts.ReadBytes("", testkit.Lines(x.chain...)), Stores: x.stores,
		WrapStore: func(file vault.File) vault.File { return &failingStore{file, x} },
	}
	if x.log != nil {
		options.Log = x.log.Owner
		options.Kept = true
	}
	return erasure.Run(x.t.Context(), options)
}

type failingStore struct {
	vault.File
	trial *trial
}

func (f *failingStore) through(save func() error) error {
	return f.trial.injector.WrapFiles(func(string, []byte) error { return save() })("", nil)
}

func (f *failingStore) WriteAt(data []byte, offset int64) (int, error) {
	return len(data), f.through(func() error {
		old := make([]byte, len(data))
		testkit.Must(f.ReadAt(old, offset))
		f.trial.unsynced = append(f.trial.unsynced, undo{f.Name(), offset, old})
		_, err := f.File.WriteAt(data, offset)
		return err
	})
}

func (f *failingStore) Sync() error {
	return f.through(func() error {
		f.trial.unsynced = slices.DeleteFunc(f.trial.unsynced, func(u undo) bool { return u.path == f.Name() })
		return nil
	})
}

// loseUnsynced keeps only the newest of the writes that were not synced, since a disk may take them in any order.
func (x *trial) loseUnsynced() {
	for _, u := range slices.Backward(x.unsynced[:max(len(x.unsynced)-1, 0)]) {
		text := testkit.ReadFile(x.t, u.path)
		copy(text[u.offset:], u.old)
		testkit.NoError(x.t, os.WriteFile(u.path, text, 0o600))
	}
}

func (x *trial) values() []byte {
	return slices.Concat(testkit.ReadFile(x.t, x.stores[0]), testkit.ReadFile(x.t, x.stores[1]))
}

func (x *trial) kept() int {
	return testkit.Must(x.log.Owner.Export(x.t.Context(), new(bytes.Buffer), "acme", nil))
}

// recorded counts the erased copies and the erased values in the log's records.
func (x *trial) recorded() (copies, values int) {
	for stored, err := range x.log.Owner.Records(x.t.Context()) {
		testkit.NoError(x.t, err)
		receipt := testkit.Must(receipts.Checker{AdmitOwnKey: true}.CheckOne(stored.Receipt))
		record := testkit.Must(registry.ParseRecord(receipt))
		copies += len(record.Erased)
		if record.Type == registry.EraseValues {
			values += len(record.Leaves)
		}
	}
	return copies, values
}

// finish runs the erasure again, which must leave just the other booking.
func (x *trial) finish() {
	x.t.Helper()
	x.injector.Arm(faults.Fault{})
	report := testkit.Must(x.erase())
	if !report.Done && testkit.Codes(report.Findings) != string(client.CodeNoMatch) {
		x.t.Fatalf("the second run gave %+v", report)
	}
	if left := bytes.TrimSpace(x.values()); bytes.Contains(left, []byte("\n")) || !bytes.Contains(left, []byte("Bo!")) {
		x.t.Fatalf("the stores hold %s", left)
	}
}

func TestEveryWriteOfAnErasureFailsEachWay(t *testing.T) {
	t.Parallel()
	rehearsal := newTrial(t).withLog()
	rehearsal.injector.Arm(faults.Fault{})
	testkit.Must(rehearsal.erase())
	// Checkpoints and heads are written beside an erasure, not by it.
	writes := slices.DeleteFunc(rehearsal.injector.Writes(), func(w faults.Write) bool {
		return w.Kind == faults.Checkpoint || w.Kind == faults.Head
	})
	for _, kind := range []faults.Kind{faults.Record, faults.Tree, faults.Index, faults.Purge, faults.File} {
		if !slices.Contains(writes, faults.Write{Kind: kind, Nth: 2}) {
			t.Fatalf("the erasure has no two writes of the kind %q: %v", kind, writes)
		}
	}
	for _, write := range writes {
		for _, way := range faults.Ways {
			fault := faults.Fault{Write: write, Way: way}
			t.Run(fault.String(), func(t *testing.T) {
				t.Parallel()
				newTrial(t).withLog().failOnce(fault)
			})
		}
	}
}

func (x *trial) failOnce(fault faults.Fault) {
	t := x.t
	before := x.values()
	x.injector.Arm(fault)
	_, err := x.erase()
	if !x.injector.Struck() {
		t.Fatalf("the fault never struck (%v)", err)
	}
	testkit.ErrorContains(t, err, "run the same command again")
	if fault.Way == faults.PowerCut {
		x.loseUnsynced()
	}
	_ = x.log.Stop() // It may report the fault again.
	x.injector.Arm(faults.Fault{})
	testkit.NoError(t, x.log.Start())
	testkit.Must(x.log.Owner.Status(t.Context(), rig.Timeout))

	untouched := bytes.Equal(x.values(), before)
	if _, recorded := x.recorded(); !untouched && recorded != 4 {
		t.Fatal("values are gone, and the log has no record of it")
	}
	if !untouched && !strings.Contains(err.Error(), "only partly erased") {
		t.Fatalf("values are gone, and it said: %v", err)
	}
	if strings.Contains(err.Error(), "has erased 4 kept") && x.kept() != 1 {
		t.Fatalf("the log keeps %d receipts, and it said: %v", x.kept(), err)
	}
	x.finish()
	x.log.Keep(x.chain...)
	if copies, values := x.recorded(); copies != 4 || values != 4 || x.kept() != 1 {
		t.Fatalf("the records have %d copies and %d values, and the log keeps %d", copies, values, x.kept())
	}
}

// killedStore ends its process before a write.
type killedStore struct {
	vault.File
	writesLeft *int
}

func (k killedStore) WriteAt(data []byte, offset int64) (int, error) {
	if *k.writesLeft == 0 {
		_ = testkit.Must(os.FindProcess(os.Getpid())).Kill() // The parent checks that it died.
		select {}
	}
	*k.writesLeft--
	return k.File.WriteAt(data, offset)
}

func TestAnErasureIsKilledBeforeEachWrite(t *testing.T) {
	const setting = "RLOG_TEST_KILLED_ERASURE"
	if words := strings.Split(os.Getenv(setting), "\n"); len(words) > 1 {
		writes := testkit.Must(strconv.Atoi(words[0]))
		testkit.Must(erasure.Run(t.Context(), erasure.Options{
			Where: bookingOne, Items: receipts.Read("", os.Stdin), Stores: words[1:],
			WrapStore: func(file vault.File) vault.File { return killedStore{file, &writes} },
		}))
		return
	}
	t.Parallel()
	for writes := range 4 * 3 { // Each line is written three times.
		x := newTrial(t)
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), fmt.Sprintf("%s=%d\n%s", setting, writes, strings.Join(x.stores, "\n")))
		child.Stdin = bytes.NewReader(testkit.Lines(x.chain...))
		if output, err := child.CombinedOutput(); err == nil || len(output) > 0 {
			t.Fatalf("the kill after %d writes never struck: %v\n%s", writes, err, output)
		}
		x.finish()
	}
}
