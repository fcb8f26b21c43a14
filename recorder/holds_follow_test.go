package recorder

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/receipts"
)

func TestAFollowerReadsOnAndNoticesWhatWasTakenBack(t *testing.T) {
	dir := t.TempDir()
	line := func(phase Phase, root byte) string {
		return fmt.Sprintf(
			`{"approval_ref":"a","call_id":"%d","committed_fields_root":%q,"decision":"hold","phase":%q}`+"\n", root,
			receipts.Hash{root}, phase)
	}
	followed := followedChains{}
	expect := func(chain string, want ...byte) {
		t.Helper()
		testkit.NoError(t, os.WriteFile(filepath.Join(dir, ChainFile), []byte(chain), 0o600))
		got := testkit.Must(followed.waitingRoots(dir))
		for _, root := range want {
			if !got[receipts.Hash{root}] {
				t.Fatalf("call %d does not wait after\n%s", root, chain)
			}
		}
		if len(got) != len(want) {
			t.Fatalf("%d calls wait after\n%s", len(got), chain)
		}
	}
	held := line(PhaseRefusal, 1) + line(PhaseRefusal, 2)
	expect(held, 1, 2)
	first := followed[firstChain]
	expect(held+line(PhaseIntent, 1), 2)
	if followed[firstChain] != first {
		t.Error("a chain that grew was read anew")
	}
	expect(held+line(PhaseIntent, 2), 1)
	expect(held, 1, 2)
	expect(held+strings.TrimSuffix(line(PhaseIntent, 1), "}\n"), 1, 2)
	expect(held+line(PhaseIntent, 1), 2)
}
