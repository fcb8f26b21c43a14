package otlp

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"rlog/internal/disk"
)

// A gate lets only one of a directory's Receivers have spans on their way to the disk, since the
// others could not know of those. That one may have any number.
type gate struct {
	// queue is held while waiting for inside, so that a busy Receiver stops adding spans and lets go.
	queue, inside *flock.Flock
	// entering lines up this Receiver's own requests.
	entering sync.Mutex

	mu      sync.Mutex
	entered int
}

const gatePoll = time.Millisecond

func newGate(dir string) *gate {
	lock := func(name string) *flock.Flock {
		return flock.New(filepath.Join(dir, name), flock.SetPermissions(disk.PrivateFile))
	}
	return &gate{queue: lock(".spans-queue.lock"), inside: lock(".spans.lock")}
}

// enter must be followed by leave, unless it fails.
func (g *gate) enter(ctx context.Context) error {
	g.entering.Lock()
	defer g.entering.Unlock()
	if err := await(ctx, g.queue); err != nil {
		return err
	}
	defer g.queue.Close()
	g.mu.Lock()
	defer g.mu.Unlock()
	// If any has entered, the lock is held and this returns at once. So leave never waits long.
	if err := await(ctx, g.inside); err != nil {
		return err
	}
	g.entered++
	return nil
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.entered--
	if g.entered == 0 {
		g.inside.Close()
	}
}

// await tries once even if ctx has ended, so that a recorder which is stopping finishes its requests.
func await(ctx context.Context, lock *flock.Flock) error {
	locked, err := lock.TryLock()
	if locked || err != nil {
		return err
	}
	if _, err := lock.TryLockContext(ctx, gatePoll); err != nil {
		return fmt.Errorf("another recorder is storing spans: %w", err)
	}
	return nil
}
