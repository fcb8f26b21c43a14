// Package cluster is the back end that several front ends share: Tessera's AWS driver for the tree,
// with its tiles in S3 and its sequencing in MySQL, and two more tables in the same database.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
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
	settings       *Settings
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
	BatchAge  = 3 * time.Millisecond
	BatchSize = 8192
	// Each run removes the partial tiles of up to 25,600 entries. It must not come just as MySQL
	// closes the connection of the run before.
	CleanUpInterval = 7 * time.Second
)

// connect checks that both services are fit for a log.
func connect(ctx context.Context, settings *Settings, vkey proofs.VKey, logger *slog.Logger) (_ *Backend, err error) {
	driver.LogTo(logger)
	b := &Backend{settings: settings, vkey: vkey, stop: func() {}}
	if b.verifier, err = vkey.LogVerifier(); err != nil {
		return nil, err
	} else if err = settings.check(); err != nil {
		return nil, err
	} else if b.aws, err = settings.awsConfig(ctx); err != nil {
		return nil, err
	} else if b.db, err = openDatabase(settings); err != nil {
		return nil, err
	}
	b.bucket = settings.bucket(b.aws)
	b.index, b.private = &table{b.db, "rlog_index"}, &table{b.db, "rlog_private"}
	if err := b.db.checkServer(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("MySQL at %s: %w", settings.MySQL.Address, err), b.Close())
	} else if err := b.probe(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("the bucket %q: %w", b.name, err), b.Close())
	}
	return b, nil
}

// Open joins the cluster that holds the log of the given key. It never starts a new tree.
func Open(ctx context.Context, settings *Settings, vkey proofs.VKey, signer note.Signer, logger *slog.Logger) (*Backend, error) {
	b, err := connect(ctx, settings, vkey, logger)
	if err != nil {
		return nil, err
	} else if err := b.start(ctx, signer); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backend) start(ctx context.Context, signer note.Signer) error {
	// All this comes first, since Tessera would take a database without its tables for a new log.
	if err := b.readOwner(ctx); err != nil {
		return err
	} else if !b.launched {
		return errors.New("the log's move into this cluster is unfinished; run rlog migrate again")
	} else if _, err := b.checkAccord(ctx); err != nil {
		return err
	} else if err := b.checkNothingBeyond(ctx); err != nil {
		return err
	}
	// The Store bounds the entries that lack tiles. Tessera would refuse a part of a group.
	options := driver.Options(driver.Mute{Signer: signer}).WithBatching(BatchSize, BatchAge).WithPushback(math.MaxInt32).WithGarbageCollectionInterval(CleanUpInterval)
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	store, err := b.settings.driver(ctx, b.aws, b.bucket, b.db.config(b.settings))
	if err != nil {
		return err
	}
	appender, _, err := store.Appender(ctx, options)
	if err != nil {
		return err
	}
	b.add = appender.Add
	b.running.Go(func() { b.watchAccord(ctx) })
	return nil
}

// Driver returns Tessera's driver, connected as a front end connects it.
func (s *Settings) Driver(ctx context.Context) (*tesseraaws.Storage, error) {
	config, err := s.awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	return s.driver(ctx, config, s.bucket(config), s.mysqlConfig())
}

func (s *Settings) driver(
	ctx context.Context, config aws.Config, plain *bucket, database *mysql.Config,
) (*tesseraaws.Storage, error) {
	made, err := tesseraaws.New(ctx, tesseraaws.Config{
		SDKConfig: &config,
		S3Options: func(o *s3.Options) {
			s.s3Options(o)
			o.APIOptions = append(o.APIOptions, mendTessera(plain))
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
	switch err := b.db.pool.QueryRowContext(ctx, "SELECT format, vkey, cluster, launched FROM rlog_log").Scan(&format, &owner, &b.id, &b.launched); {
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

// Look implements storage.Sharing. It reads Tessera's tables, version 1, for what its API does not
// give at one instant.
func (b *Backend) Look(ctx context.Context, index, private [][]byte) (sight storage.Sight, err error) {
	if discord := b.discord.Load(); discord != nil {
		return sight, *discord
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var root []byte
	var readOnly bool
	sight.Index, sight.Private = make([][]byte, len(index)), make([][]byte, len(private))
	columns := []any{&readOnly, &sight.Appended, &sight.Tiled.Size, &root, &sight.Checkpoint}
	for _, values := range [][][]byte{sight.Index, sight.Private} {
		for i := range values {
			columns = append(columns, &values[i])
		}
	}
	query := "SELECT " + isReadOnly + ", s.next, i.seq, i.rootHash, l.checkpoint" +
		strings.Repeat(", (SELECT v FROM rlog_index WHERE k = ?)", len(index)) + strings.Repeat(", (SELECT v FROM rlog_private WHERE k = ?)", len(private)) +
		" FROM SeqCoord s, IntCoord i, rlog_log l WHERE s.id = 0 AND i.id = 0 AND l.cluster = ?"
	err = b.db.pool.QueryRowContext(ctx, query, append(append(arguments(index), arguments(private)...), b.id)...).Scan(columns...)
	if err == nil && readOnly { // What it says may be out of date: a revoked token would still work.
		b.db.sockets.drop()
		return storage.Sight{}, fromMySQL(errReadOnly)
	}
	copy(sight.Tiled.Root[:], root)
	return sight, fromMySQL(err)
}

// Tree implements storage.Backend.
func (b *Backend) Tree(ctx context.Context) (proofs.Tree, error) {
	sight, err := b.Look(ctx, nil, nil)
	return sight.Tiled, err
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
