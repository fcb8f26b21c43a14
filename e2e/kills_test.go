package e2e

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"rlog/internal/testkit/ledger"
)

var (
	kills     = flag.Int("kills", 12, "how often TestKills kills")
	killsSeed = flag.Uint64("kills.seed", 1, "the seed of TestKills' first log")
)

// Each check reads the whole log, so many small logs are quicker than one large one.
const killsPerLog = 20

// A killTally is what TestKills has done.
type killTally struct {
	sync.Mutex
	ledger.Tally
	kills, ofLogs, ofWitnesses int
}

func TestKills(t *testing.T) {
	t.Parallel()
	var tally killTally
	t.Cleanup(func() {
		t.Logf("%d kills, of %d log and %d witness processes: %d receipts, %d tokens and %d signed checkpoints held",
			tally.kills, tally.ofLogs, tally.ofWitnesses, tally.Receipts, tally.Tokens, tally.Checkpoints)
	})
	for done, seed := 0, *killsSeed; done < *kills; done, seed = done+killsPerLog, seed+1 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := newWorld(t)
			o := w.newOrdeal(seed, w.dir, w.dir)
			var struck []*node
			count := min(killsPerLog, *kills-done)
			for i := range count {
				struck = append(struck, o.killUnderLoad(i)...)
			}
			o.finish()
			tally.add(count, struck, o)
		})
	}
}

// killUnderLoad kills the log, a witness or all of them, starts them again, and checks the ledger.
func (o *ordeal) killUnderLoad(turn int) (victims []*node) {
	switch turn % 4 {
	case 1:
		victims = []*node{o.witnesses[o.random.IntN(len(o.witnesses))]}
	case 3:
		victims = append(slices.Clone(o.witnesses), o.log)
	default:
		victims = []*node{o.log}
	}
	when := fmt.Sprint("kill ", turn+1)
	load := o.startBusyLoad()
	load.stopping.Store(true)
	for _, n := range victims {
		n.server.Load().Signal(syscall.SIGKILL)
	}
	for _, n := range victims {
		if code := n.server.Load().Wait(); code != -1 {
			o.must(when, fmt.Errorf("%s had ended by itself, with exit code %d", n.program, code))
		} else if n != o.log {
			o.start(n)
		}
	}
	err := load.stop()
	if !slices.Contains(victims, o.log) {
		o.must("while a witness was away", err)
	} else {
		if turn%8 == 2 {
			o.killWhileStarting()
		}
		o.start(o.log)
	}
	o.must("after "+when, o.Check(o.t.Context()))
	return victims
}

// killWhileStarting interrupts the log's recovery, or comes just before or after it.
func (o *ordeal) killWhileStarting() {
	command := o.command("rlog", "serve", "--log", o.logDir, "--listen", "127.0.0.1:0")
	o.must("starting", command.Start())
	o.pause(40 * time.Millisecond)
	o.must("killing", command.Process.Kill())
	err := command.Wait()
	if command.ProcessState.Exited() {
		o.must("starting", fmt.Errorf("the log ended by itself: %w", err))
	}
}

func (k *killTally) add(count int, struck []*node, o *ordeal) {
	k.Lock()
	defer k.Unlock()
	for _, n := range struck {
		if n == o.log {
			k.ofLogs++
		} else {
			k.ofWitnesses++
		}
	}
	held := o.Tally()
	k.kills += count
	k.Receipts += held.Receipts
	k.Tokens += held.Tokens
	k.Checkpoints += held.Checkpoints
}
