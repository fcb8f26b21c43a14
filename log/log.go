// Package log is the log's engine and its HTTP face.
//
// [Create] makes a log and [Open] opens one; neither does the other's job, so a mistyped path never
// starts a second history. Everything else goes through the HTTP interface, in process or not:
// [Dial] returns a client for a directory.
//
// log.go opens a log, admit.go adds to it, records.go makes its own changes, prove.go proves, and
// routes.go lists the routes. Below internal, admin decides changes, cosigner talks to witnesses,
// httpapi reads, limits and answers requests, health reports, and storecheck looks for damage.
package log

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"rlog/api"
	"rlog/internal/disk"
	"rlog/internal/tiles"
	"rlog/log/internal/admin"
	"rlog/log/internal/cosigner"
	"rlog/log/internal/health"
	"rlog/log/internal/httpapi"
	"rlog/proofs"
	"rlog/storage"
)

// Options configure an open log. The zero value is safe.
type Options struct {
	// PublicEntries lets anyone read the entry bundles and the log's own records.
	PublicEntries bool
	// ProofPage, if set, is the HTML that is served at /verify.
	ProofPage []byte
	// Inspect opens even a damaged log, which then signs nothing and takes no writes.
	Inspect bool
	Limits  Limits
	// Logger may be nil.
	Logger *slog.Logger
	// DiskLogger, if set, hears from an embedded log's storage in place of Logger.
	DiskLogger *slog.Logger
	// Transport, if set, replaces the network between the log and its witnesses.
	Transport http.RoundTripper
	// Refresh is how often an idle log has its head cosigned afresh. It is a minute if 0.
	Refresh time.Duration
	// WrapBackend, if set, stands between the log and its storage, to watch or to disturb it.
	WrapBackend func(storage.Backend) storage.Backend

	// wrapFiles is WrapBackend for the files that a backup or a restore writes.
	wrapFiles func(disk.WriteFunc) disk.WriteFunc
	// restoring opens a copy whose restore is not finished.
	restoring bool
}

// A Log is an open log. It is safe for concurrent use.
//
// Locks are taken in this order: erasing, admission, the store's write transaction. The mutexes of the
// cosigner and the gate come last: nothing that takes one of those three is called under them.
type Log struct {
	dir      string
	config   *config
	keys     keys
	options  Options
	lock     io.Closer
	store    *storage.Store
	prover   *tiles.Prover
	cosigner *cosigner.Cosigner
	gate     *httpapi.Gate
	checks   checkPool
	metrics  *health.Metrics
	// restored says that this is a copy made by a backup, which has not been written to yet.
	restored atomic.Bool
	// erasing lets one erasure or backup run at a time, so that no backup keeps erased bytes on the disk.
	erasing sync.Mutex

	// admission is held for writing by the log's own changes. It is held for reading from the check of a
	// leaf's key until that leaf is in the tree, so that each change has an exact place among the leaves,
	// and while a head is stored, so that none is stored under a policy that has ended.
	admission sync.RWMutex
	records   admin.Chain
	// cosignedPolicy is the policy that the cosigner was given last.
	cosignedPolicy *proofs.Policy

	// state is written with admission held, and read without.
	state    atomic.Pointer[admin.State]
	writable atomic.Bool
	// cutOff says that the last sync with a shared storage failed.
	cutOff atomic.Bool

	// stopped ends with the reason why the log must not go on.
	stopped context.Context
	stop    context.CancelCauseFunc
}

// Open opens the log in dir, and keeps other processes out of it. It checks that the key, the
// tree, its newest tiles and the private store agree before it signs anything.
func Open(ctx context.Context, dir string, options Options) (*Log, error) {
	c, err := readConfig(dir)
	if err != nil {
		return nil, err
	}
	if options.Logger == nil {
		options.Logger = quiet
	}
	if options.Refresh == 0 {
		options.Refresh = time.Minute
	}
	options.Limits = options.Limits.withDefaults()
	l := &Log{dir: dir, config: c, options: options, gate: options.Limits.newGate()}
	l.metrics = health.NewMetrics(l.view)
	l.restored.Store(isBackup(dir))
	l.stopped, l.stop = context.WithCancelCause(context.Background())
	if l.keys, err = readKeys(dir, c); err != nil {
		return nil, err
	}
	if l.lock, err = disk.LockDir(dir); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if err := l.load(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), l.release())
	}
	return l, nil
}

func (l *Log) load(ctx context.Context) error {
	backend, err := l.openBackend(ctx)
	if err != nil {
		return err
	}
	if l.options.WrapBackend != nil {
		backend = l.options.WrapBackend(backend)
	}
	if l.store, err = storage.Open(ctx, backend, l.config.identity()); err != nil {
		return errors.Join(err, backend.Close())
	}
	l.prover = tiles.NewProver(l.store)
	signed, err := l.lastCheckpoint(ctx)
	if err != nil {
		return err
	}
	newest, err := l.store.NewestHead()
	if err != nil {
		return err
	}
	damage := errors.Join(l.checkRestoreFinished(), l.recover(ctx, signed, newest))
	l.records, err = admin.NewChain(l.config.VKey, l.keys.admin)
	if err != nil {
		return errors.Join(damage, err)
	}
	if l.cosigner, err = l.newCosigner(signed); err != nil {
		return errors.Join(damage, err)
	}
	if err := l.store.Update(ctx, l.loadRecords); err != nil {
		return errors.Join(damage, err)
	}
	if err := l.announcePolicy(false); err != nil {
		return errors.Join(damage, err)
	}
	switch {
	case l.config.MovedTo != "":
		l.stop(errMoved)
		return nil
	case damage == nil:
		if err := l.cosigner.SignTree(ctx); err != nil && !errors.Is(err, storage.ErrStale) {
			return err
		}
		l.store.Follow(l.learn, l.noteStorage)
		return nil
	case l.options.Inspect:
		l.stop(damage)
		return nil
	}
	return fmt.Errorf("the log cannot start: %w", damage)
}

func (l *Log) lastCheckpoint(ctx context.Context) (checkpoint proofs.Checkpoint, err error) {
	signed, err := l.store.ReadCheckpoint(ctx)
	if errors.Is(err, storage.ErrUnavailable) {
		return checkpoint, err
	}
	if err == nil {
		checkpoint, err = proofs.OpenCheckpoint(signed, l.keys.verifier)
	}
	if err != nil {
		err = fmt.Errorf(
			"the tree's checkpoint is missing, damaged or another log's (%w); restore the log from a backup", err)
	}
	return checkpoint, err
}

func (l *Log) recover(ctx context.Context, signed proofs.Checkpoint, newest *storage.StoredHead) error {
	known := []proofs.Tree{signed.Tree}
	if newest != nil {
		head, err := proofs.OpenCheckpoint(newest.Note, l.keys.verifier)
		if err != nil {
			return fmt.Errorf("the newest head in the private store: %w", err)
		}
		known = append(known, head.Tree)
	}
	return l.store.Recover(ctx, known...)
}

// Close lets the witnesses catch up briefly, signs the tree as it stands, and releases the directory.
func (l *Log) Close() error {
	if l.writable.Load() {
		_ = l.store.AwaitTiles(l.stopped, l.store.Size()) // Else the next front end to run writes them.
	}
	l.cosigner.Close()
	var err error
	if l.stopped.Err() == nil {
		if err = l.cosigner.SignTree(context.Background()); storage.IsTransient(err) {
			err = nil
		}
	}
	l.stop(storage.ErrClosed)
	return errors.Join(err, l.release())
}

func (l *Log) release() error {
	var err error
	if l.store != nil {
		err = l.store.Close()
	}
	return errors.Join(err, l.lock.Close())
}

// Policy returns the policy in force.
func (l *Log) Policy() *proofs.Policy { return l.state.Load().Policy }

func (l *Log) origin() string { return l.config.VKey.Name() }

func (l *Log) info() *api.Info {
	state := l.state.Load()
	return &api.Info{
		Origin:        l.origin(),
		VKey:          l.config.VKey,
		AdminKey:      l.config.AdminKey,
		Policy:        state.Policy,
		Past:          state.Past,
		Signed:        l.signed().Note,
		IndexedFields: l.config.IndexedFields,
		Sealed:        state.Sealed,
		Successor:     state.Successor,
	}
}

func (l *Log) view() health.View {
	return health.View{
		Info:         l.info(),
		CustomPolicy: l.state.Load().Custom,
		Store:        l.store,
		Cosigner:     l.cosigner,
		Writable:     l.writable.Load(),
		Restored:     l.restored.Load(),
		Stopped:      l.stopped.Err() != nil,
		Refresh:      l.options.Refresh,
		HasProofPage: l.options.ProofPage != nil,
	}
}

// An appender is the store, or a write transaction.
type appender interface {
	Append(context.Context, []storage.Entry) ([]storage.Placed, error)
}

// append puts entries in the tree. The caller holds admission.
func (l *Log) append(ctx context.Context, to appender, entries []storage.Entry) ([]storage.Placed, error) {
	if err := context.Cause(l.stopped); err != nil {
		return nil, err
	}
	if err := l.unmark(); err != nil {
		return nil, err
	}
	placed, err := to.Append(ctx, entries)
	if errors.Is(err, storage.ErrWriteFailed) {
		l.stop(fmt.Errorf("%w; nothing acknowledged is lost, so fix the cause and start the log again", err))
	}
	l.cosigner.Notify()
	return placed, err
}
