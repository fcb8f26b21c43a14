package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"rlog/internal/disk"
	"rlog/internal/disk/linefile"
)

// A Chain is one of a state directory's chains, counted from 1. Each has one writer at a time.
type Chain int

const firstChain Chain = 1

// suffix tells a chain's files from the others'.
func (c Chain) suffix() string {
	if c <= firstChain {
		return ""
	}
	return "-" + strconv.Itoa(int(c))
}

// File names the chain's file in its directory.
func (c Chain) File() string { return "receipts" + c.suffix() + ".jsonl" }

// ApprovalsFile names the file of the approvals and rejections that the chain's writers met.
func (c Chain) ApprovalsFile() string { return "receipts" + c.suffix() + "-approvals.jsonl" }

func (c Chain) progressFile() string { return ".progress" + c.suffix() }

func (c Chain) sentFile() string { return ".sent" + c.suffix() }

// Chains lists the chains of a state directory in order, and fails for any other directory.
func Chains(dir string) ([]Chain, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%s is not a proxy's state directory: %w", dir, err)
	}
	var chains []Chain
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "receipts-"), ".jsonl")
		number, _ := strconv.Atoi(digits) // The name is compared below.
		chain := max(Chain(number), firstChain)
		if chain.File() == entry.Name() {
			chains = append(chains, chain)
		}
	}
	if len(chains) == 0 {
		return nil, fmt.Errorf("%s is not a proxy's state directory: it has no %s", dir, ChainFile)
	}
	slices.Sort(chains)
	return chains, nil
}

// A writer has one chain, and sends it to the log.
type writer struct {
	journal *journal
	shipper *shipper
}

// openWriter fails with linefile.ErrBusy if the chain has a writer.
func openWriter(options Options, dir stateDir, chain Chain) (*writer, error) {
	shipper, err := newShipper(options, dir, chain)
	if err != nil {
		return nil, err
	}
	journal, err := openJournal(options, dir, chain, shipper.sent.Chain, shipper.wake)
	if err != nil {
		return nil, err
	}
	return &writer{journal, shipper}, nil
}

// sweepTimeout is how long a start waits for a sweep to give a chain back, before it takes another.
const sweepTimeout = time.Second

// openFreeWriter takes the first chain that has no writer, or starts one.
func openFreeWriter(options Options, dir stateDir) (*writer, error) {
	lock, err := lockFile(filepath.Join(dir.path, chainsLock), sweepTimeout)
	if err == nil {
		defer lock.Close()
	}
	for chain := firstChain; ; chain++ {
		w, err := openWriter(options, dir, chain)
		if !errors.Is(err, linefile.ErrBusy) {
			return w, err
		}
	}
}

func (w *writer) start() {
	w.journal.start()
	w.shipper.start(w.journal)
}

// lockFile keeps all others from a lock, in this process too, until it is closed.
func lockFile(path string, timeout time.Duration) (io.Closer, error) {
	lock := flock.New(path, flock.SetPermissions(disk.PrivateFile))
	return lock, awaitLock(path, timeout, lock.TryLockContext)
}

func awaitLock(path string, timeout time.Duration, try func(context.Context, time.Duration) (bool, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := try(ctx, time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s: %w", path, disk.ErrLocked)
	}
	return err
}
