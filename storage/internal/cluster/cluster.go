// Package cluster is the back end that several front ends share: Tessera's AWS driver for the tree,
// with its tiles in S3 and its sequencing in MySQL, and two more tables in the same database.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-sql-driver/mysql"
	"github.com/transparency-dev/tessera"
	tesseraaws "github.com/transparency-dev/tessera/storage/aws"
	"golang.org/x/mod/sumdb/note"

	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/internal/driver"
)

// Backend implements storage.Backend.
type Backend struct {
	*bucket
	db             *database
	index, private *table
	settings       *storage.Settings
	aws            aws.Config
	vkey           proofs.VKey
	verifier       note.Verifier
	// id tells this cluster from any other that was ever made for the same log.
	id       string
	launched bool

	add     tessera.AddFn
	stop    context.CancelFunc
	running sync.WaitGroup
}

// How Tessera's driver is run.
const (
	// The Store hands over whole groups, so a batch need only stay open while one is being queued.
	batchAge  = 3 * time.Millisecond
	batchSize = 8192
	// Each run removes the partial tiles of up to 25,600 entries. It must not come just as MySQL
	// closes the connection of the run before.
	cleanUpInterval = 7 * time.Second
)

// connect checks that both services are fit for a log.
func connect(ctx context.Context, settings *storage.Settings, vkey proofs.VKey, logger *slog.Logger) (*Backend, error) {
	driver.LogTo(logger)
	verifier, err := vkey.LogVerifier()
	if err != nil {
		return nil, err
	}
	if err := settings.Check(); err != nil {
		return nil, err
	}
	config, err := awsConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(settings)
	if err != nil {
		return nil, err
	}
	b := &Backend{
		bucket:   newBucket(settings, config),
		db:       db,
		index:    &table{db, "rlog_index"},
		private:  &table{db, "rlog_private"},
		settings: settings,
		aws:      config,
		vkey:     vkey,
		verifier: verifier,
		stop:     func() {},
	}
	if err := db.checkServer(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("MySQL at %s: %w", settings.MySQL.Address, err), b.Close())
	}
	if err := b.probe(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("the bucket %q: %w", b.name, err), b.Close())
	}
	return b, nil
}

// Open joins the cluster that holds the log of the given key. It never starts a new tree.
func Open(
	ctx context.Context, settings *storage.Settings, vkey proofs.VKey, signer note.Signer, logger *slog.Logger,
) (*Backend, error) {
	b, err := connect(ctx, settings, vkey, logger)
	if err != nil {
		return nil, err
	}
	if err := b.start(ctx, signer); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backend) start(ctx context.Context, signer note.Signer) error {
	// All this comes first, since Tessera would take a database without its tables for a new log.
	if err := b.readOwner(ctx); err != nil {
		return err
	}
	if !b.launched {
		return errors.New("the log's move into this cluster is unfinished; run rlog migrate again")
	}
	if _, err := b.checkAgreement(ctx); err != nil {
		return err
	}
	if err := b.checkNothingBeyond(ctx); err != nil {
		return err
	}
	options := tuned(driver.Options(driver.Mute{Signer: signer}))
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	store, err := newDriver(ctx, b.settings, b.aws, b.bucket, b.db.config(b.settings))
	if err != nil {
		return err
	}
	appender, _, err := store.Appender(ctx, options)
	if err != nil {
		return err
	}
	b.add = appender.Add
	b.running.Go(func() { b.watchAgreement(ctx) })
	return nil
}

// BareAppender returns Tessera's appender with no Store above it, connected and batching as a front end's is.
func BareAppender(
	ctx context.Context, s *storage.Settings, options *tessera.AppendOptions,
) (*tessera.Appender, tessera.LogReader, error) {
	config, err := awsConfig(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	store, err := newDriver(ctx, s, config, newBucket(s, config), mysqlConfig(s))
	if err != nil {
		return nil, nil, err
	}
	return store.Appender(ctx, tuned(options))
}

// tuned never pushes back. The Store bounds the entries that lack tiles, and Tessera would refuse a part of a group.
func tuned(options *tessera.AppendOptions) *tessera.AppendOptions {
	return options.WithBatching(batchSize, batchAge).
		WithPushback(math.MaxInt32).
		WithGarbageCollectionInterval(cleanUpInterval)
}

func newDriver(
	ctx context.Context, s *storage.Settings, config aws.Config, plain *bucket, database *mysql.Config,
) (*tesseraaws.Storage, error) {
	made, err := tesseraaws.New(ctx, tesseraaws.Config{
		SDKConfig: &config,
		S3Options: func(o *s3.Options) {
			setEndpoint(s, o)
			o.APIOptions = append(o.APIOptions, repairTessera(plain))
		},
		Bucket: s.S3.Bucket, DSN: database.FormatDSN(), MaxIdleConns: 3,
	})
	store, _ := made.(*tesseraaws.Storage)
	return store, err
}

const clusterFormat = "rlog/cluster/v1"

// readOwner checks whose the database is.
func (b *Backend) readOwner(ctx context.Context) error {
	var format string
	var owner proofs.VKey
	switch err := b.db.pool.QueryRowContext(ctx, "SELECT format, vkey, cluster, launched FROM rlog_log").
		Scan(&format, &owner, &b.id, &b.launched); {
	case err != nil:
		return fromMySQL(err)
	case format != clusterFormat:
		return fmt.Errorf("the database is marked %q, not %q; use the rlog that wrote it", format, clusterFormat)
	case owner != b.vkey:
		return fmt.Errorf("the database holds another log, %s; each log needs a database of its own", owner)
	}
	return nil
}

// Index implements storage.Backend.
func (b *Backend) Index() storage.Table { return b.index }

// ClearIndex implements storage.Backend. MySQL never reports such damage, and other front ends are
// using the index.
func (*Backend) ClearIndex(error) error { return errors.ErrUnsupported }

// Private implements storage.Backend.
func (b *Backend) Private() storage.Table { return b.private }

// Sharing implements storage.Backend.
func (b *Backend) Sharing() storage.Sharing { return b }

// Lock implements storage.Sharing.
func (b *Backend) Lock(ctx context.Context) (func(), error) { return b.db.lock(ctx, b.lockName()) }

// The names of MySQL's locks are common to all of its databases.
func (b *Backend) lockName() string { return "rlog " + b.id }

// Tree implements storage.Backend.
func (b *Backend) Tree(ctx context.Context) (proofs.Tree, error) {
	snapshot, err := b.Snapshot(ctx, nil, nil)
	return snapshot.Tiled, err
}

// Append implements storage.Backend. The leaves are then in MySQL, and some front end writes their
// tiles within a second.
func (b *Backend) Append(ctx context.Context, leaves []proofs.Leaf) ([]uint64, error) {
	if err := b.db.confirmLock(ctx, b.lockName()); err != nil {
		return nil, err
	}
	indexes, err := driver.Append(ctx, b.add, leaves)
	if err = fromMySQL(err); errors.Is(err, storage.ErrTaken) {
		err = errors.New("the database's tables contradict each other; " + advice)
	}
	return indexes, err
}

// Close implements storage.Backend.
func (b *Backend) Close() error {
	b.stop()
	b.running.Wait()
	return b.db.close()
}
