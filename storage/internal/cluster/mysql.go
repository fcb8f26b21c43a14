package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"rlog/storage"
)

const (
	// silence is how long MySQL waits for a front end before it ends the session, and so frees its locks.
	silence = 10 * time.Second
	// lockWait outlasts a holder of the lock that has vanished.
	lockWait         = silence + 3*time.Second
	statementTimeout = 30 * time.Second
	connectTimeout   = 3 * time.Second
	poolSize         = 16
)

// The driver would print to stderr each time that it finds a connection closed.
var silenceDriver = sync.OnceFunc(func() { _ = mysql.SetLogger(&mysql.NopLogger{}) })

func seconds(d time.Duration) string { return fmt.Sprint(int(d.Seconds())) }

// mysqlConfig suits Tessera's connections too. At MySQL's default level of isolation, its integration
// would lock out all sequencing for as long as it talks to the bucket.
func mysqlConfig(s *storage.Settings) *mysql.Config {
	silenceDriver()
	given := url.URL{Host: s.MySQL.Address}
	host := given.Hostname()
	address := net.JoinHostPort(host, cmp.Or(given.Port(), "3306"))
	c := mysql.NewConfig()
	c.Net = "tcp"
	c.Addr = address
	c.DBName = s.MySQL.Database
	c.User = s.MySQL.User
	c.Passwd = s.MySQL.Password
	c.Timeout = connectTimeout
	c.ReadTimeout = statementTimeout
	c.WriteTimeout = statementTimeout
	c.InterpolateParams = true
	c.RejectReadOnly = true
	c.Params = map[string]string{
		"transaction_isolation": "'READ-COMMITTED'", "autocommit": "1", "innodb_lock_wait_timeout": seconds(lockWait),
		"wait_timeout": seconds(silence), "net_read_timeout": seconds(silence), "net_write_timeout": seconds(silence),
	}
	if s.NeedsTLS(host) {
		c.TLSConfig = "true"
	}
	return c
}

// A database is the connections of one front end.
type database struct {
	pool *sql.DB
	// snapshots serves scans, whose callers may use pool meanwhile.
	snapshots *sql.DB
	sockets   *sockets

	// id names a lock that is taken with the log's, and so tells who holds that. A session's number
	// would not, after a restart of the server.
	id string

	mu sync.Mutex
	// locked is the connection that holds the log's lock, or nil. Writes go through it, so that none
	// can land once the lock is lost.
	locked *sql.Conn
}

func openDatabase(s *storage.Settings) (*database, error) {
	d := &database{sockets: newSockets(), id: "rlog " + rand.Text()}
	forScans := d.config(s)
	forScans.Params["transaction_isolation"] = "'REPEATABLE-READ'"
	forScans.Params["wait_timeout"] = seconds(10 * time.Minute)
	var pools [2]*sql.DB
	for i, config := range []*mysql.Config{d.config(s), forScans} {
		connector, err := mysql.NewConnector(config)
		if err != nil {
			d.sockets.close()
			return nil, err
		}
		pools[i] = sql.OpenDB(connector)
		pools[i].SetMaxOpenConns(poolSize)
		pools[i].SetMaxIdleConns(poolSize)
		pools[i].SetConnMaxIdleTime(silence / 2)
	}
	d.pool = pools[0]
	d.snapshots = pools[1]
	return d, nil
}

// config is mysqlConfig for connections among the database's sockets.
func (d *database) config(s *storage.Settings) *mysql.Config {
	config := mysqlConfig(s)
	config.Net = d.sockets.network
	return config
}

func (d *database) close() error {
	defer d.sockets.close()
	return errors.Join(d.pool.Close(), d.snapshots.Close())
}

// isReadOnly is true on a replica, and on a primary that has been replaced. Aurora sets the second.
const isReadOnly = "(@@global.read_only OR @@global.innodb_read_only)"

var errReadOnly = errors.New("the server is read-only; its address must lead to the primary")

// serverSettings are those of MySQL's that a log depends on.
type serverSettings struct {
	flushLog, syncBinlog, maxPacket int
	binlog                          bool
}

func (d *database) checkServer(ctx context.Context) error {
	var s serverSettings
	var readOnly bool
	const query = "SELECT @@innodb_flush_log_at_trx_commit, @@sync_binlog, @@max_allowed_packet, @@log_bin, " +
		isReadOnly
	err := d.pool.QueryRowContext(ctx, query).Scan(&s.flushLog, &s.syncBinlog, &s.maxPacket, &s.binlog, &readOnly)
	if err != nil {
		return err
	}
	if readOnly {
		return errReadOnly
	}
	return s.check()
}

// check refuses a server that could lose a commit, or that would refuse a statement.
func (s serverSettings) check() error {
	switch {
	case s.flushLog != 1:
		return errors.New("it could lose acknowledged receipts in a crash; set innodb_flush_log_at_trx_commit to 1")
	case s.binlog && s.syncBinlog != 1: // Recovery rolls back what the binary log lacks.
		return errors.New("it could lose acknowledged receipts in a crash; set sync_binlog to 1")
	case s.maxPacket < 16<<20:
		return errors.New("it would refuse large batches; set max_allowed_packet to 16M or more")
	}
	return nil
}

var errNoLog = errors.New("the database holds no log: it is the wrong one, or it was wiped; " + advice)

const advice = "going on would fork the log, so check the cluster's settings, or see docs/cluster.md on restoring"

// fromMySQL sorts an error: most are transient, but a table or row that is gone is not.
func fromMySQL(err error) error {
	const unknownDatabase, duplicateKey, noSuchTable = 1049, 1062, 1146
	refusal, refused := errors.AsType[*mysql.MySQLError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sql.ErrNoRows), refused && (refusal.Number == unknownDatabase || refusal.Number == noSuchTable):
		return errNoLog
	case refused && refusal.Number == duplicateKey:
		return storage.ErrTaken
	}
	return fmt.Errorf("%w: MySQL: %w", storage.ErrUnavailable, err)
}

// discard ends a connection's session, and with it any lock or transaction.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return sqldriver.ErrBadConn })
	_ = conn.Close()
}

func (d *database) lock(ctx context.Context, name string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait+connectTimeout)
	defer cancel()
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, fromMySQL(err)
	}
	var granted sql.NullBool
	err = conn.QueryRowContext(ctx, "SELECT GET_LOCK(?, ?) AND GET_LOCK(?, 1)", name, lockWait.Seconds(), d.id).
		Scan(&granted)
	if err == nil && !granted.Bool {
		err = fmt.Errorf("another front end has held the log's lock for %v", lockWait)
	}
	if err == nil {
		err = awaitSequencer(ctx, conn)
	}
	if err != nil {
		discard(conn)
		return nil, fromMySQL(err)
	}
	d.setLocked(conn)
	released := make(chan struct{})
	go keepAlive(conn, released)
	return func() {
		close(released)
		d.setLocked(nil)
		_, err := conn.ExecContext(context.Background(), "DO RELEASE_LOCK(?), RELEASE_LOCK(?)", d.id, name)
		if err != nil {
			discard(conn)
		}
		_ = conn.Close()
	}, nil
}

// keepAlive keeps a session from falling silent while its front end waits for other connections.
func keepAlive(conn *sql.Conn, until <-chan struct{}) {
	for {
		select {
		case <-time.After(silence / 4):
			_ = conn.PingContext(context.Background()) // The next write finds out.
		case <-until:
			return
		}
	}
}

func (d *database) setLocked(conn *sql.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.locked = conn
}

// confirmLock fails unless this process holds the lock. It does not wait for a write that is under way.
func (d *database) confirmLock(ctx context.Context, name string) error {
	var held sql.NullBool
	err := d.pool.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) = IS_USED_LOCK(?)", name, d.id).Scan(&held)
	if err == nil && !held.Bool {
		err = errors.New("the log's lock has been lost")
	}
	return fromMySQL(err)
}

// A statement is SQL with its arguments.
type statement struct {
	text string
	args []any
}

// A session is a pool or one connection.
type session interface {
	execer
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// An execer is a session or a transaction.
type execer interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

func run(ctx context.Context, on execer, statements []statement) error {
	for _, s := range statements {
		if _, err := on.ExecContext(ctx, s.text, s.args...); err != nil {
			return fromMySQL(err)
		}
	}
	return nil
}

func (d *database) write(use func(session) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.locked == nil {
		return use(d.pool)
	}
	return use(d.locked)
}

// commit runs the statements as a whole.
func (d *database) commit(ctx context.Context, statements ...statement) error {
	if len(statements) <= 1 {
		return d.write(func(on session) error { return run(ctx, on, statements) })
	}
	return d.transact(ctx, func(tx execer) error { return run(ctx, tx, statements) })
}

func (d *database) transact(ctx context.Context, work func(execer) error) error {
	return d.write(func(on session) error {
		tx, err := on.BeginTx(ctx, nil)
		if err != nil {
			return fromMySQL(err)
		}
		if err := work(tx); err != nil {
			_ = tx.Rollback() // It fails only with the session, which undoes it too.
			return err
		}
		return fromMySQL(tx.Commit())
	})
}
