package driver

import (
	"path/filepath"
	"testing"

	"golang.org/x/mod/modfile"

	"rlog/internal/testkit"
)

// Tessera promises nothing about its private state, which each back end reads and writes in its tessera.go.
func TestTesseraIsTheVersionWhosePrivateStateIsKnown(t *testing.T) {
	const module, known = "github.com/transparency-dev/tessera", "v1.0.4"
	name := filepath.Join(testkit.Root(), "go.mod")
	file := testkit.Must(modfile.Parse(name, testkit.ReadFile(t, name), nil))
	var used string
	for _, required := range file.Require {
		if required.Mod.Path == module {
			used = required.Mod.Version
		}
	}
	for _, replaced := range file.Replace {
		if replaced.Old.Path == module {
			used = replaced.New.String()
		}
	}
	if used != known {
		t.Errorf("Tessera is now %q, not %s: check storage/internal/*/tessera.go and cluster/repair.go "+
			"against its source, and then update this test", used, known)
	}
}
