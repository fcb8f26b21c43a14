package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
)

// newCopiedLog leaves a served log, a backup of it from before acme's key, and a later export.
func newCopiedLog(w *world, kept int) {
	w.initLog("log", w.witnesses(1)...)
	w.serve("rlog", "--log", "log")
	w.member("log", "other")
	w.rlog(0, "backup", "--log", "log", "--out", "backup")
	w.member("log", "acme")
	w.rlog(0, "add", "--keep", "--log", "log",
		w.write("r.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("acme"), "BK", kept)...)))
	w.rlog(0, "export", "--log", "log", "--all", "--kept", "--out", "export")
}

func (w *world) copyDir(from, to string) {
	testkit.NoError(w.t, os.RemoveAll(to))
	testkit.NoError(w.t, os.CopyFS(to, os.DirFS(w.path(from))))
}

func TestFsckAndRestoreRefuseTheSameExports(t *testing.T) {
	w := newWorld(t)
	newCopiedLog(w, 3)
	w.rlog(0, "fsck", "--log", "export").prints("3 kept receipts")
	replace := func(old, new string) func([]byte) []byte {
		return func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(old), []byte(new)) }
	}
	with := func(text string) func([]byte) []byte { return func([]byte) []byte { return []byte(text) } }
	for _, c := range []struct {
		path   string
		change func([]byte) []byte // nil removes the file
		want   string
		// salvaged is how many receipts can be had all the same, or -1 if the log cannot.
		salvaged int
	}{
		{"v1/records/0", nil, "v1/records is missing", -1},
		{"v1/records/0", with(`{"receipts":[]}`), "a revoked token could come back", -1},
		{"v1/records/0", replace("rlog.key.add", "rlog.key.adx"), "a revoked token could come back", -1},
		{"v1/log", with("junk"), "v1/log is missing or damaged", -1},
		{"tile/entries/000.p/8", with(""), "missing from the log's entry bundles", -1},
		{"v1/log", replace("http://127", "http://128"), "the policy in v1/log", 3},
		{"checkpoint", with("junk\n"), "checkpoint is missing or damaged", 3},
		{"v1/heads/0", with(`{"heads":[]}`), "lost their dates", 3},
		{"v1/heads/0", replace(`\n8\n`, `\n7\n`), "a head in the history", 3},
		{"v1/keys", with("{}"), "v1/keys lacks a key", 0},
		{"v1/receipts/acme/0", replace("BK-1", "BK-9"), "at index 6 does not verify", 2},
		{"v1/receipts/acme/0", replace(`"index":5`, `"index":4`), "not the one that was logged there", 2},
		{"v1/receipts/acme/0", nil, "v1/receipts/acme is missing", 0},
	} {
		w.copyDir("export", w.path("damaged"))
		w.copyDir("backup", w.path("copy"))
		path := filepath.Join("damaged", c.path)
		if c.change == nil {
			testkit.NoError(t, os.Remove(w.path(path)))
		} else {
			w.write(path, c.change(w.read(path)))
		}
		w.rlog(1, "fsck", "--log", "damaged").prints(c.want)
		restore := []string{"restore", "--log", "copy", "--from", "damaged"}
		refusal := w.rlog(2, restore...).says("nothing was restored", c.want)
		if c.salvaged < 0 {
			refusal.omits("--salvage")
			w.rlog(2, append(restore, "--salvage")...).says("nothing was restored")
			continue
		}
		refusal.says("--salvage")
		w.rlog(0, append(restore, "--salvage")...).prints(c.want, "from 3 to 8")
		w.rlog(0, "fsck", "--log", "copy").prints("8 entries", fmt.Sprint(c.salvaged, " kept"))
	}
}

func TestAMembersExportIsNotPassedAsOneToRestoreFrom(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	w.member("log", "other")
	w.rlog(0, "backup", "--log", "log", "--out", "backup")
	member := w.withToken(w.member("log", "acme"))
	member.rlog(0, "export", "--log", w.serve("rlog", "--log", "log").URL, "--all", "--kept", "--out", "export")
	w.rlog(3, "fsck", "--log", "export").prints("records-withheld")
	w.rlog(2, "restore", "--log", "backup", "--from", "export", "--salvage").
		says("nothing was restored", "taken by a member")
}

func TestCopiesOnAFullDisk(t *testing.T) {
	w := newWorld(t)
	disk := w.smallDisk()
	newCopiedLog(w, 2000)
	out := filepath.Join(disk.dir, "out")
	for _, c := range []struct {
		command []string
		says    string
	}{
		{[]string{"backup", "--log", "log", "--out", out}, "no backup was made"},
		{[]string{"export", "--log", "log", "--all", "--kept", "--out", out}, "no export was made"},
		{[]string{"restore", "--log", out, "--from", "export"}, "restored"},
	} {
		testkit.NoError(t, os.RemoveAll(out))
		if c.command[0] == "restore" {
			w.copyDir("backup", out)
		}
		for _, room := range []int64{0, 64 << 10, 256 << 10} {
			free := disk.fill(room)
			w.rlog(2, c.command...).says(c.says, "no space left on device").omits("goroutine ", "damaged")
			free()
		}
		w.rlog(0, c.command...)
		w.rlog(0, "fsck", "--log", out).prints("2,005 entries", "2,000 kept receipts")
	}
	if !w.exists("log/run/socket") {
		t.Error("the server has ended")
	}
	w.rlog(0, "status", "--log", "log")
}

// killOnceThereIs kills rlog as soon as it has made the file. It reports false if rlog had finished by then.
func (w *world) killOnceThereIs(name string, args ...string) bool {
	command := w.command("rlog", args...)
	testkit.NoError(w.t, command.Start())
	for giveUp := time.Now().Add(rig.Timeout); !w.exists(name); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(giveUp) {
			w.t.Fatalf("rlog %v made no %s", args, name)
		}
	}
	testkit.NoError(w.t, command.Process.Kill())
	return command.Wait() != nil
}

func TestKilledCopiesPassForNothingAndCanBeRunAgain(t *testing.T) {
	w := newWorld(t)
	newCopiedLog(w, 2000)
	w.rlog(0, "backup", "--log", "log", "--out", "unserved")
	for _, c := range []struct {
		command    []string
		file, mark string
		code       int
	}{
		{[]string{"backup", "--log", "unserved", "--out", "out"}, "out/private", "out/.rlog-unfinished", 2},
		{[]string{"backup", "--log", "unserved", "--out", "out"}, "out/tree", "out/.rlog-unfinished", 2},
		{[]string{"export", "--log", "log", "--all", "--kept", "--out", "out"}, "out/tile", "out/.rlog-unfinished", 2},
		{[]string{"restore", "--log", "out", "--from", "export"}, "out/tree/tile/0/000", "out/restoring", 1},
		{[]string{"restore", "--log", "out", "--from", "export"}, "out/tree/tile/1/000.p", "out/restoring", 1},
	} {
		struck := false
		for tries := 0; !struck && tries < 10; tries++ { // On a busy machine the kill can come too late.
			testkit.NoError(t, os.RemoveAll(w.path("out")))
			if c.command[0] == "restore" {
				w.copyDir("backup", w.path("out"))
			}
			struck = w.killOnceThereIs(c.file, c.command...) && w.exists(c.mark)
		}
		if !struck {
			t.Fatalf("%v was never killed at its work", c.command)
		}
		w.rlog(c.code, "fsck", "--log", "out")
		w.rlog(2, "serve", "--log", "out", "--listen", "127.0.0.1:0").says("cut short")
		w.rlog(0, c.command...)
		w.rlog(0, "fsck", "--log", "out").prints("2,005 entries", "2,000 kept receipts")
	}
}
