package log

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"rlog/api"
	"rlog/internal/disk"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/backends"
)

var errMoved = refusal.Errorf(api.CodeForbidden,
	"this log has moved into a cluster, and its old directory can only be read; use one of the front ends")

// A Migration moves an embedded log into a cluster.
type Migration struct {
	// From is the log's directory, and FrontEnd is the one to make for the cluster's front ends.
	From, FrontEnd string
	To             *storage.Settings
	// Progress is told how many of the entries have been copied.
	Progress func(done, total uint64)
}

// Run returns the tree that the cluster starts with. It may be run again after any failure, and until
// the very end the log stays usable where it is.
func (m Migration) Run(ctx context.Context) (tree proofs.Tree, err error) {
	err = withOpenLog(ctx, m.From, func(l *Log) error {
		// The cluster will not know that it came from a backup, so the stricter guard is passed here.
		if l.restored.Load() && l.config.MovedTo == "" {
			if err := l.awaitWritable(ctx); err != nil {
				return err
			}
			l.cosigner.Close()
		}
		// Waiting records may just have been logged.
		if err := l.cosigner.SignTree(ctx); err != nil {
			return err
		}
		if err := m.makeFrontEndDir(l.config.VKey); err != nil {
			return err
		}
		tree = l.signed().Tree
		return m.move(ctx, l)
	})
	if errors.Is(err, disk.ErrLocked) {
		err = fmt.Errorf("%w; stop the log first", err)
	}
	return tree, err
}

// makeFrontEndDir accepts what an earlier run has made of the directory: the settings, and any of the files after them.
func (m Migration) makeFrontEndDir(vkey proofs.VKey) error {
	settings, err := backends.ReadSettings(m.FrontEnd)
	ours := err == nil && *settings == *m.To
	if _, err := os.Stat(filepath.Join(m.FrontEnd, configFile)); err == nil {
		c, err := readConfig(m.FrontEnd)
		ours = ours && err == nil && c.Cluster && c.VKey == vkey
	}
	for _, name := range []string{adminKeyFile, logKeyFile} {
		if there, err := os.ReadFile(filepath.Join(m.FrontEnd, name)); err == nil {
			own, _ := os.ReadFile(filepath.Join(m.From, name))
			ours = ours && bytes.Equal(there, own)
		}
	}
	if ours {
		return nil
	}
	return disk.NewDir(m.FrontEnd, disk.PrivateDir)
}

func (m Migration) move(ctx context.Context, l *Log) error {
	target, err := backends.Claim(ctx, m.To, l.config.VKey)
	if err != nil {
		return err
	}
	defer target.Close()
	switch {
	case l.config.MovedTo == target.ID(): // Only the last steps are left.
	case l.config.MovedTo != "":
		return errors.New("this log has moved into another cluster already")
	case target.Launched():
		return errors.New("the cluster holds this log already, from another directory; this one is an old copy")
	default:
		if err := m.copy(ctx, l, target); err != nil {
			return err
		}
	}
	frontEnd := *l.config
	frontEnd.Cluster = true
	frontEnd.MovedTo = ""
	moved := *l.config
	moved.MovedTo = target.ID()
	if err := backends.WriteSettings(m.FrontEnd, m.To); err != nil {
		return err
	}
	if err := l.copyIdentity(m.FrontEnd, &frontEnd); err != nil {
		return err
	}
	// This is the commit point. It comes before the launch, so that the two never both take writes.
	if err := moved.write(l.dir); err != nil {
		return err
	}
	return target.Launch(ctx)
}

// borrowed is a back end that its Store must not close.
type borrowed struct{ storage.Backend }

func (borrowed) Close() error { return nil }

func (m Migration) copy(ctx context.Context, l *Log, target backends.Target) error {
	signed := *l.signed()
	if err := target.ImportTree(ctx, l.store, signed, func(done uint64) { m.Progress(done, signed.Size) }); err != nil {
		return err
	}
	if err := target.ImportPrivate(ctx, l.store.Private()); err != nil {
		return err
	}
	store, err := storage.Open(ctx, borrowed{target}, l.config.identity())
	if err != nil {
		return err
	}
	// Building the index reads every entry back from the bucket, and checks it against the signed root.
	return errors.Join(store.Recover(ctx, signed.Tree), store.Close())
}
