package e2e

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"rlog/internal/testkit"
)

// layers holds the row of each package in the architecture's table.
type layers map[string]int

func readLayers(t *testing.T) layers {
	_, section, _ := strings.Cut(string(testkit.ReadFile(t, filepath.Join(testkit.Root(), "docs", "architecture.md"))),
		"\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := layers{}
	for row, firstCell := range regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(section, -1) {
		for _, name := range regexp.MustCompile("`([a-z/-]+)`").FindAllStringSubmatch(firstCell, -1) {
			// Packages at every height have their helpers in internal.
			if !strings.HasPrefix(name[1], "internal") {
				rows[path.Join("rlog", name[1])] = row
			}
		}
	}
	return rows
}

// of returns the row of a package, or of the nearest one that it lies in.
func (l layers) of(name string) (row int, listed bool) {
	for ; !listed && name != "."; name = path.Dir(name) {
		row, listed = l[name]
	}
	return row, listed
}

func loadPackages(t *testing.T, patterns ...string) []*packages.Package {
	all := testkit.Must(
		packages.Load(
			&packages.Config{Dir: testkit.Root(), Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps},
			patterns...),
	)
	if len(all) < len(patterns) || packages.PrintErrors(all) > 0 {
		t.Fatalf("cannot load %s", patterns)
	}
	return all
}

func TestImportsRunDownTheArchitecturesTable(t *testing.T) {
	t.Parallel()
	rows := readLayers(t)
	for _, p := range loadPackages(t, "./...") {
		own, listed := rows.of(p.PkgPath)
		if !listed && p.Name != "main" && p.Name != "e2e" && !strings.HasPrefix(p.PkgPath, "rlog/internal/") {
			t.Errorf("docs/architecture.md does not list %s", p.PkgPath)
		}
		// What comes in by way of internal counts too.
		for used := range packages.Postorder([]*packages.Package{p}) {
			if row, inTable := rows.of(used.PkgPath); listed && inTable && row < own {
				t.Errorf("%s depends on %s, which stands above it", p.PkgPath, used.PkgPath)
			}
		}
	}
}

func TestAVerifierImportsNeitherDiskNorNetwork(t *testing.T) {
	t.Parallel()
	for p := range packages.Postorder(loadPackages(t, "./proofs", "./receipts")) {
		for _, name := range slices.Sorted(maps.Keys(p.Imports)) {
			if strings.HasPrefix(p.PkgPath, "rlog/") &&
				slices.Contains([]string{"os", "os/exec", "syscall", "net", "net/http", "golang.org/x/crypto/ssh"},
					name) {
				t.Errorf("%s imports %s", p.PkgPath, name)
			}
		}
	}
}
