package cluster

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"

	"rlog/internal/parallel"
	"rlog/storage"
)

// table implements storage.Table on a table of MySQL's.
type table struct {
	db   *database
	name string
}

const (
	rowsPerStatement = storage.MaxReserved
	// With many more keys in a list, MySQL's planner would give up on the index.
	keysPerQuery      = 2048
	queriesAtOnce     = 8
	bytesPerStatement = 1 << 20
	// Most scans want one pair, so pages start small.
	firstPage, largestPage = 4, 1024
	pageBytes              = 8 << 20
)

func (t *table) schema() string {
	return "CREATE TABLE IF NOT EXISTS " + t.name +
		" (k VARBINARY(128) NOT NULL PRIMARY KEY, v MEDIUMBLOB NOT NULL) ENGINE=InnoDB"
}

func list(item string, count int) string { return strings.Repeat(item+",", count-1) + item }

func arguments(keys [][]byte) []any {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = key
	}
	return args
}

// A querier is a pool or a transaction.
type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// readPairs runs a query for keys and values. It stops short once the values have maxBytes together.
func readPairs(on querier, maxBytes int, query string, args ...any) (pairs []storage.Pair, short bool, err error) {
	rows, err := on.QueryContext(context.Background(), query, args...)
	if err != nil {
		return nil, false, fromMySQL(err)
	}
	defer rows.Close()
	for maxBytes > 0 && rows.Next() {
		var pair storage.Pair
		if err := rows.Scan(&pair.Key, &pair.Value); err != nil {
			return nil, false, fromMySQL(err)
		}
		pairs = append(pairs, pair)
		maxBytes -= len(pair.Value)
	}
	return pairs, maxBytes <= 0, fromMySQL(rows.Err())
}

func (t *table) Get(key []byte) (value []byte, err error) {
	err = t.GetMany([][]byte{key}, func(_ int, found []byte) { value = append([]byte{}, found...) })
	return value, err
}

// GetMany asks on several connections at once, since the log's lock is held meanwhile.
func (t *table) GetMany(keys [][]byte, found func(int, []byte)) error {
	type answer struct {
		pairs []storage.Pair
		err   error
	}
	for a := range parallel.Map(slices.Chunk(keys, keysPerQuery), queriesAtOnce, func(chunk [][]byte) (a answer) {
		query := "SELECT k, v FROM " + t.name + " FORCE INDEX (PRIMARY) WHERE k IN (" + list("?", len(chunk)) + ")"
		a.pairs, _, a.err = readPairs(t.db.pool, math.MaxInt, query, arguments(chunk)...)
		return a
	}) {
		if a.err != nil {
			return a.err
		}
		for _, pair := range a.pairs {
			for i, _ := slices.BinarySearchFunc(keys, pair.Key, bytes.Compare); i < len(keys) &&
				bytes.Equal(keys[i], pair.Key); i++ {
				found(i, pair.Value)
			}
		}
	}
	return nil
}

func (t *table) Scan(from, to []byte, order storage.Order) iter.Seq2[storage.Pair, error] {
	query := "SELECT k, v FROM " + t.name + " WHERE k >= ? AND k < ? ORDER BY k LIMIT ?"
	if order == storage.Descending {
		query = strings.Replace(query, "LIMIT", "DESC LIMIT", 1)
	}
	return func(yield func(storage.Pair, error) bool) {
		tx, err := t.db.snapshots.Begin()
		if err != nil {
			yield(storage.Pair{}, fromMySQL(err))
			return
		}
		defer func() { _ = tx.Rollback() }() // It has only read.
		for from, to, limit := from, to, firstPage; ; {
			page, short, err := readPairs(tx, pageBytes, query, from, to, limit)
			if err != nil {
				yield(storage.Pair{}, err)
				return
			}
			for _, pair := range page {
				if !yield(pair, nil) {
					return
				}
			}
			if short {
				limit = len(page)
			} else if len(page) < limit {
				return
			} else {
				limit = min(4*limit, largestPage)
			}
			last := page[len(page)-1].Key
			if order == storage.Descending {
				to = last
			} else {
				from = successor(last)
			}
		}
	}
}

// successor returns the first key that comes after key.
func successor(key []byte) []byte { return append(slices.Clip(key), 0) }

// Write is always durable.
func (t *table) Write(_ storage.Durability, fill func(storage.Batch)) error {
	b := &batch{table: t.name, verb: "REPLACE"}
	fill(b)
	return t.db.commit(context.Background(), b.end()...)
}

// Reserve implements storage.Sharing. A statement that fails is undone alone.
func (b *Backend) Reserve(ctx context.Context, work func(func(func(storage.Batch)) error, storage.Batch) error) error {
	return b.db.transact(ctx, func(tx execer) error {
		final := &batch{table: b.index.name, verb: "REPLACE"}
		if err := work(func(fill func(storage.Batch)) error {
			fresh := &batch{table: b.index.name, verb: "INSERT"}
			fill(fresh)
			if len(fresh.end()) > 1 {
				return errors.New("too many keys are reserved at once")
			}
			return run(ctx, tx, fresh.statements)
		}, final); err != nil {
			return err
		}
		return run(ctx, tx, final.end())
	})
}

// Purge does nothing: what MySQL keeps of deleted rows is out of a client's reach.
func (*table) Purge(context.Context, []storage.Span) error { return nil }

// A batch makes one statement of each run of sets, or of deletes.
type batch struct {
	table      string
	verb       string // for sets
	statements []statement

	deleting    bool
	args        []any
	rows, bytes int
}

func (b *batch) Set(key, value []byte) { b.add(false, key, value) }

func (b *batch) Delete(key []byte) { b.add(true, key) }

func (b *batch) add(deleting bool, columns ...[]byte) {
	if deleting != b.deleting || b.rows >= rowsPerStatement || b.bytes >= bytesPerStatement {
		b.endRun()
	}
	for _, column := range columns {
		b.args = append(b.args, append([]byte{}, column...)) // nil would be NULL.
		b.bytes += len(column)
	}
	b.deleting = deleting
	b.rows++
}

func (b *batch) end() []statement {
	b.endRun()
	return b.statements
}

func (b *batch) endRun() {
	switch {
	case b.rows == 0:
	case b.deleting:
		b.statements = append(b.statements,
			statement{"DELETE FROM " + b.table + " WHERE k IN (" + list("?", b.rows) + ")", b.args})
	default:
		b.statements = append(b.statements,
			statement{b.verb + " INTO " + b.table + " VALUES " + list("(?,?)", b.rows), b.args})
	}
	b.args = nil
	b.rows = 0
	b.bytes = 0
}
