// Package backends chooses, makes and opens the back end of a log. No other package names one.
package backends

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"path/filepath"

	"github.com/transparency-dev/tessera"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/disk"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/internal/cluster"
	"rlog/storage/internal/local"
)

// settingsFile, in a front end's directory, says where the log is.
const settingsFile = "cluster.json"

var quiet = slog.New(slog.DiscardHandler)

// Config says which log to open.
type Config struct {
	Dir string
	// Remote says that Dir holds only the settings of the log's storage.
	Remote bool
	Log    proofs.VKey
	Signer note.Signer
	Logger *slog.Logger
	// DiskLogger, if set, hears from an embedded back end in place of Logger.
	DiskLogger *slog.Logger
	// OnFailure, if set, is called if the back end fails for good while nobody is using it.
	OnFailure func(error)
}

// Open opens a log's back end. It never starts a new tree.
func Open(ctx context.Context, c Config) (storage.Backend, error) {
	if c.Remote {
		settings, err := ReadSettings(c.Dir)
		if err != nil {
			return nil, err
		}
		return cluster.Open(ctx, settings, c.Log, c.Signer, c.Logger)
	}
	backend, err := local.Open(ctx, c.Dir, c.Signer, cmp.Or(c.DiskLogger, c.Logger))
	if err != nil {
		return nil, err
	}
	if c.OnFailure != nil {
		backend.OnFailure(c.OnFailure)
	}
	return backend, nil
}

// Create makes an empty log's storage where settings say or, if they are nil, in dir. It calls
// writeKeys only once the settings have proved good, so that a mistake in them leaves dir empty.
func Create(
	ctx context.Context, dir string, settings *storage.Settings, identity storage.Identity,
	writeKeys func() (note.Signer, error),
) error {
	if settings == nil {
		signer, err := writeKeys()
		if err != nil {
			return err
		}
		backend, err := local.Create(ctx, dir, signer, quiet)
		if err != nil {
			return err
		}
		return errors.Join(storage.Initialise(backend, identity), backend.Close())
	}
	target, err := Claim(ctx, settings, identity.Log)
	if err != nil {
		return err
	}
	defer target.Close()
	signer, err := writeKeys()
	if err != nil {
		return err
	}
	if err := WriteSettings(dir, settings); err != nil {
		return err
	}
	empty, err := proofs.SignCheckpoint(proofs.EmptyTree(), signer)
	if err != nil {
		return err
	}
	if err := target.ImportTree(ctx, target, empty, func(uint64) {}); err != nil {
		return err
	}
	if err := storage.Initialise(target, identity); err != nil {
		return err
	}
	return target.Launch(ctx)
}

// ReadSettings returns the settings in a front end's directory.
func ReadSettings(dir string) (*storage.Settings, error) {
	return storage.ReadSettings(filepath.Join(dir, settingsFile))
}

// WriteSettings puts settings in a front end's directory.
func WriteSettings(dir string, settings *storage.Settings) error {
	return disk.WriteJSON(filepath.Join(dir, settingsFile), settings)
}

// A Target is remote storage that is being filled with a log. It cannot append.
type Target interface {
	storage.Backend
	// ID tells it from any other that was made for the same log.
	ID() string
	// ImportTree copies the tree of a checkpoint, going on from where it was last interrupted.
	ImportTree(ctx context.Context, source tiles.Source, signed proofs.Checkpoint, progress func(done uint64)) error
	// ImportPrivate makes the private table hold just the given pairs, which ascend.
	ImportPrivate(ctx context.Context, pairs iter.Seq2[storage.Pair, error]) error
	// Launch lets front ends open the log, and Launched reports whether they could when it was claimed.
	Launch(ctx context.Context) error
	Launched() bool
}

// Claim takes empty remote storage for a log, or returns to what it took before.
func Claim(ctx context.Context, settings *storage.Settings, log proofs.VKey) (Target, error) {
	target, err := cluster.Claim(ctx, settings, log, quiet)
	if err != nil {
		return nil, err
	}
	return target, nil
}

// BareAppender returns Tessera's appender on remote storage, to measure a Store against.
func BareAppender(
	ctx context.Context, settings *storage.Settings, options *tessera.AppendOptions,
) (*tessera.Appender, tessera.LogReader, error) {
	return cluster.BareAppender(ctx, settings, options)
}
