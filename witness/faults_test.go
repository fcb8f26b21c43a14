package witness

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
)

// A stateWrite is a request that the witness must store before it answers.
type stateWrite struct {
	name, request string
	status        int
	// size is what the witness holds afterwards.
	size uint64
}

func stateWrites(log *memlog.Log) []stateWrite {
	fork := log.GrowTo(9).Fork()
	large := log.Sign(log.Tree(12), strings.Repeat("x", sector)+"\n")
	return []stateWrite{
		{"the first checkpoint", log.Request(0, 5), http.StatusOK, 5},
		{"in place", log.Request(5, 9), http.StatusOK, 9},
		{"larger than a sector", memlog.Request(9, log.Proof(9, 12), large.Note), http.StatusOK, 12},
		{"small again", log.Request(12, 15), http.StatusOK, 15},
		{"evidence", fork.Request(15, 15), http.StatusUnprocessableEntity, 15},
	}
}

func TestEveryStateWriteFailsBothWays(t *testing.T) {
	log := memlog.New(origin)
	writes := stateWrites(log)
	twin, _ := lone(t)
	for at, failing := range writes {
		twin.add(failing.status, failing.request)
		for name, fault := range map[string]struct {
			away  string
			saved bool
		}{
			"lost":  {away: statesDir},
			"saved": {away: statesDir, saved: true},
			// A large state's own file is then written, but the table never points to it.
			"lost from the table": {away: filepath.Join(statesDir, tableFile)},
		} {
			t.Run(failing.name+", "+name, func(t *testing.T) {
				w, _ := lone(t)
				var held uint64
				for _, write := range writes[:at] {
					w.add(write.status, write.request)
					held = write.size
				}

				away := filepath.Join(w.dir, fault.away)
				testkit.NoError(t, os.Rename(away, away+".away"))
				w.add(http.StatusInternalServerError, failing.request)
				testkit.NoError(t, os.Rename(away+".away", away))
				// It cannot know what the disk holds, so it signs nothing more even once the disk is back.
				w.add(http.StatusInternalServerError, failing.request)
				w.get(http.StatusInternalServerError, checkpointPath)

				rest := writes[at:]
				if fault.saved {
					testkit.NoError(t,
						errors.Join(os.RemoveAll(away), os.CopyFS(away, os.DirFS(filepath.Join(twin.dir, statesDir)))))
					held = failing.size
					rest = rest[1:]
				}
				w.restart()
				if len(rest) > 0 {
					if got := w.add(http.StatusConflict, log.Request(1, 2)); got != fmt.Sprintln(held) {
						t.Fatalf("it holds %s entries, want %d", got, held)
					}
				}
				for _, write := range rest {
					w.add(write.status, write.request)
				}
				w.restart().expectFork(log, 15, 15)
			})
		}
	}
}
