package log_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/fsck"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/log"
)

// snapshot copies a stopped log, and returns a function that puts parts of that copy back.
func snapshot(t *testing.T, l *rig.Log) func(parts ...string) {
	t.Helper()
	testkit.NoError(t, l.Stop())
	saved := t.TempDir()
	testkit.NoError(t, os.CopyFS(saved, os.DirFS(l.Dir)))
	testkit.NoError(t, l.Start())
	return func(parts ...string) {
		for _, part := range parts {
			testkit.NoError(t, os.RemoveAll(filepath.Join(l.Dir, part)))
			testkit.NoError(t, os.CopyFS(filepath.Join(l.Dir, part), os.DirFS(filepath.Join(saved, part))))
		}
	}
}

func flipByte(t *testing.T, path string, offset int) {
	content := testkit.ReadFile(t, path)
	content[offset] ^= 1
	testkit.NoError(t, os.WriteFile(path, content, 0o600))
}

func TestDamageStopsTheStart(t *testing.T) {
	t.Parallel()
	other := filepath.Join(t.TempDir(), "other")
	testkit.Must(log.Create(t.Context(), other, "log.example"))
	type damage func(t *testing.T, dir string, restore func(...string))
	remove := func(name string) damage {
		return func(t *testing.T, dir string, _ func(...string)) {
			testkit.NoError(t, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	flip := func(name string) damage {
		return func(t *testing.T, dir string, _ func(...string)) { flipByte(t, filepath.Join(dir, name), 20) }
	}
	swap := func(name string) damage {
		return func(t *testing.T, dir string, _ func(...string)) {
			testkit.NoError(t,
				os.WriteFile(filepath.Join(dir, name), testkit.ReadFile(t, filepath.Join(other, name)), 0o600))
		}
	}
	old := func(parts ...string) damage {
		return func(_ *testing.T, _ string, restore func(...string)) { restore(parts...) }
	}
	for name, c := range map[string]struct {
		damage
		want string
	}{
		"no state":           {remove("tree/.state"), "would fork the log"},
		"no checkpoint":      {remove("tree/checkpoint"), "checkpoint is missing"},
		"no private store":   {remove("private"), "private store is missing"},
		"no newest bundle":   {remove("tree/tile/entries/001.p"), "missing from the log's entry bundles"},
		"bad newest tile":    {flip("tree/tile/0/001.p/48"), "do not match the signed root"},
		"bad newest bundle":  {flip("tree/tile/entries/001.p/48"), "entry 256: the content does not match"},
		"another log's key":  {swap("log.key"), "is not the key of the log"},
		"another admin key":  {swap("admin.key"), "is not the key of the log"},
		"another checkpoint": {swap("tree/checkpoint"), "another log's"},
		"old tree":           {old("tree"), "an older copy of the tree"},
		"old private store":  {old("private"), "an older copy of the private store"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, _, _ := witnessedLog(t, 1)
			restore := snapshot(t, l)
			l.Token(api.NewMember{Name: "later"})
			l.Add(testkit.Bookings(testkit.Signer("acme"), "BK", 300)...)
			testkit.NoError(t, l.Stop())
			c.damage(t, l.Dir, restore)
			before, _ := os.ReadFile(filepath.Join(l.Dir, "tree/checkpoint"))
			testkit.ErrorContains(t, l.Start(), c.want)
			if after, _ := os.ReadFile(filepath.Join(l.Dir, "tree/checkpoint")); string(after) != string(before) {
				t.Errorf("the log signed %s", after)
			}
		})
	}
}

func tryAdd(t *testing.T, l *rig.Log, token, booking string) error {
	_, err := l.Client(token).
		Add(t.Context(), testkit.Items(testkit.Sign(testkit.Signer("acme"), booking, "")), client.AddOptions{})
	return err
}

func TestARestoredBackupStopsAndDoesNotFork(t *testing.T) {
	t.Parallel()
	withoutMonitoring := func(w *rig.Witness) {
		w.Answer(func(out http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				http.NotFound(out, r)
			} else {
				w.Handler().ServeHTTP(out, r)
			}
		})
	}
	for want, prepare := range map[string]func(*rig.Witness){
		"holds this log's own signature": func(*rig.Witness) {},
		"a quorum of witnesses holds":    withoutMonitoring,
	} {
		l, witnesses, _ := witnessedLog(t, 4)
		restore := snapshot(t, l)
		l.Add(testkit.Bookings(testkit.Signer("acme"), "BK", 3)...)
		testkit.NoError(t, l.Stop())
		restore(".")
		for _, w := range witnesses {
			prepare(w)
		}
		before := testkit.ReadFile(t, filepath.Join(l.Dir, "tree/.state/treeState"))
		testkit.NoError(t, l.Start())
		_, err := l.Owner.Add(t.Context(), testkit.Items(testkit.Sign(testkit.Signer("acme"), "fork", "")),
			client.AddOptions{})
		testkit.ErrorContains(t, err, "old copy")
		testkit.ErrorContains(t, l.Stop(), want)
		after := testkit.ReadFile(t, filepath.Join(l.Dir, "tree/.state/treeState"))
		if string(after) != string(before) {
			t.Errorf("the restored copy grew to %s", after)
		}
	}
}

func TestOneUnsignedClaimCannotBlockAStart(t *testing.T) {
	t.Parallel()
	for _, count := range []int{2, 4} {
		l, witnesses, token := witnessedLog(t, count)
		witnesses[0].Answer(func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Type", "text/x.tlog.size")
			out.WriteHeader(http.StatusConflict)
			io.WriteString(out, "999999\n")
		})
		l.Restart()
		testkit.NoError(t, tryAdd(t, l, token, "BK-1"))
	}
}

func TestWritesAreHeldUntilWitnessesAnswerOrAreReplaced(t *testing.T) {
	t.Parallel()
	l, witnesses, token := witnessedLog(t, 4)
	first := testkit.Sign(testkit.Signer("acme"), "BK-0", "")
	l.Add(first)
	for _, w := range witnesses[1:] {
		w.Answer(rig.Down)
	}
	l.Restart()
	if err := tryAdd(t, l, token, "BK-1"); !api.HasCode(err, api.CodeWritesHeld) {
		t.Fatalf("got %v with one witness of four", err)
	}
	proofOf(t, l, l.Trust(), first) // Reading goes on.

	// New witnesses know nothing, so they cannot vouch for the log while the old ones still count.
	l.AddWitness(rig.NewWitness(t, "new1.example"))
	l.AddWitness(rig.NewWitness(t, "new2.example"))
	if err := tryAdd(t, l, token, "BK-1"); !api.HasCode(err, api.CodeWritesHeld) {
		t.Fatalf("got %v with three witnesses of six", err)
	}
	for _, w := range witnesses[1:] {
		testkit.Must(l.Owner.RemoveWitness(t.Context(), w.VKey().Name()))
	}
	l.Add(testkit.Sign(testkit.Signer("acme"), "BK-1", ""))
	proofOf(t, l, l.Trust(), first)
	if report := testkit.Must(fsck.Run(t.Context(), l.Owner, nil)); len(report.Findings) > 0 {
		t.Error(report.Findings)
	}
}
