package recorder

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"rlog/internal/disk/linefile"
)

const (
	sweepEvery = 30 * time.Second
	// sweepPause lets a process that is starting take its chain between two that are swept.
	sweepPause = 5 * time.Millisecond
)

// sweep finishes what the writers of other chains left undone when they ended: it gives their open
// calls an outcome, and sends their receipts. Nobody else might ever write to those chains again.
// Unless all is set, it passes over a chain that was sent whole to some log.
func (r *Recorder) sweep(all bool) {
	options := r.options
	chains, _ := Chains(options.Dir) // The journal reports a directory that has gone.
	for _, chain := range chains {
		mustSend := options.Log != nil && (all || !r.dir.isSent(chain))
		if chain == r.journal.number || (!mustSend && r.dir.isSettled(chain)) {
			continue
		}
		sent, err := r.sweepChain(options, chain)
		if err != nil && !errors.Is(err, linefile.ErrBusy) {
			options.Logger.Warn("a chain that has no writer cannot be finished", "file", chain.File(), "error", err)
		}
		if !sent { // Each chain would wait for the log in turn.
			options.Log = nil
		}
		time.Sleep(sweepPause)
	}
}

// sweepChain reports false if the log did not take the chain's receipts.
func (r *Recorder) sweepChain(options Options, chain Chain) (logWorks bool, _ error) {
	key := r.journal.key.Load()
	if key.ended != nil {
		return true, nil
	}
	options.Key = key.key
	lock, err := lockFile(filepath.Join(options.Dir, chainsLock), sweepTimeout)
	if err != nil { // Another process is sweeping.
		return true, nil
	}
	defer lock.Close()
	w, err := openWriter(options, r.dir, chain)
	if err != nil {
		return true, err
	}
	// Only its owner may pass a chain to a key that is not known to be the same member's.
	if former, changed := w.journal.chain.FormerKey(); changed && key.member.Find(former) == nil {
		return true, w.journal.close()
	}
	w.start()
	err = w.journal.finish()
	w.shipper.finish()
	return w.shipper.problem == "", errors.Join(err, w.journal.close())
}

// isSettled reports whether a chain is known to have no open call.
func (d stateDir) isSettled(chain Chain) bool {
	l, err := loadLedger(d.path, chain)
	return err == nil && len(l.Open) == 0 && l.Size == d.size(chain.File())
}

func (d stateDir) isSent(chain Chain) bool {
	var s sent
	err := loadState(filepath.Join(d.path, chain.sentFile()), sentFormat, &s)
	return err == nil && s.Chain == d.size(chain.File()) && s.Approvals >= d.size(chain.ApprovalsFile())
}

// Unsent reports whether a state directory has receipts that no log has acknowledged to a Recorder.
func Unsent(dir string) (bool, error) {
	chains, err := Chains(dir)
	return slices.ContainsFunc(chains, func(chain Chain) bool { return !stateDir{path: dir}.isSent(chain) }), err
}

func (d stateDir) size(name string) int64 {
	info, err := os.Stat(filepath.Join(d.path, name))
	if err != nil {
		return 0
	}
	return info.Size()
}

// keepHouse sweeps now, and then from time to time until the Recorder is closed.
func (r *Recorder) keepHouse() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for first := true; ; first = false {
		r.sweep(first)
		select {
		case <-ticker.C:
		case <-r.closing:
			return
		}
	}
}
