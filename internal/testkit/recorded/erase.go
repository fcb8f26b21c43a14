package recorded

import (
	"os"
	"path/filepath"
	"testing"

	"rlog/internal/testkit"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// EraseAll erases the values of every call in a state directory's first chain.
func EraseAll(t testing.TB, dir string) {
	t.Helper()
	file := testkit.Must(os.OpenFile(vault.Beside(filepath.Join(dir, recorder.ChainFile)), os.O_RDWR, 0))
	defer file.Close()
	var lines []vault.Line
	testkit.NoError(t, vault.Scan(file, func(line vault.Line, _ []byte) { lines = append(lines, line) }))
	testkit.NoError(t, vault.Erase(lines))
}
