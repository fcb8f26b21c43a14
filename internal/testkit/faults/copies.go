package faults

import (
	"os"
	"path/filepath"
	"testing"

	"rlog/internal/disk"
	"rlog/internal/testkit"
)

// A Copier makes a copy of a log in dir, and writes each file through what wrap makes of its own function.
type Copier func(dir string, wrap func(disk.WriteFunc) disk.WriteFunc) error

// FailEveryFile fails each write of a copy in each way. The copy must then report the given text
// and leave nothing, or after a power cut nothing that check passes. The next try must pass check.
func FailEveryFile(t *testing.T, makeCopy Copier, says string, check func(dir string) error) {
	var rehearsal Injector
	testkit.NoError(t, makeCopy(t.TempDir(), rehearsal.WrapFiles))
	if len(rehearsal.Writes()) == 0 {
		t.Fatal("the copy writes no file")
	}
	for _, write := range rehearsal.Writes() {
		for _, way := range Ways {
			fault := Fault{write, way}
			t.Run(fault.String(), func(t *testing.T) {
				dir := failOneFile(t, makeCopy, fault, says)
				if check(dir) == nil {
					t.Fatal("an unfinished copy passes for a whole one")
				}
				testkit.NoError(t, makeCopy(dir, new(Injector).WrapFiles))
				testkit.NoError(t, check(dir))
			})
		}
	}
}

// failOneFile returns the directory as the fault leaves it.
func failOneFile(t *testing.T, makeCopy Copier, fault Fault, says string) string {
	dir := t.TempDir()
	atPowerCut := filepath.Join(t.TempDir(), "copy")
	var injector Injector
	injector.Arm(fault)
	written := 0
	err := makeCopy(dir, func(write disk.WriteFunc) disk.WriteFunc {
		return injector.WrapFiles(func(path string, data []byte) error {
			err := write(path, data)
			written++
			if written == fault.Nth && fault.Way == PowerCut { // Nothing is cleaned up then.
				return os.CopyFS(atPowerCut, os.DirFS(dir))
			}
			return err
		})
	})
	if !injector.Struck() {
		t.Fatalf("the fault never struck (%v)", err)
	}
	testkit.ErrorContains(t, err, says)
	if left := testkit.Must(os.ReadDir(dir)); len(left) > 0 {
		t.Fatalf("a failed copy has left %v", left)
	}
	if fault.Way == PowerCut {
		return atPowerCut
	}
	return dir
}
