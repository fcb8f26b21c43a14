package reconcile

import (
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"strings"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/reconcile/internal/spool"
)

// Records are dealt into buckets by their key, so that the join needs only a few buckets in memory.
const buckets = 1024

// maxBucket bounds a bucket's rows. Only a key that very many rows share comes near it.
const maxBucket = 1_000_000

var bucketSeed = maphash.MakeSeed()

// bucketOf keeps together the keys that differ only in leading zeros.
func bucketOf(key string) int { return int(maphash.String(bucketSeed, withoutZeros(key)) % buckets) }

// A table is one file or sheet of an export.
type table struct {
	name   string
	number int
	// columns holds each column by its name, folded. The join column is there as it was asked for too. It is nil for JSON.
	columns map[string]int
	// width counts the header's cells.
	width int
}

// ambiguousColumn stands for a name that several columns share.
const ambiguousColumn = -1

// A row is a record of CSV or of a sheet.
type row struct {
	*table
	cells []string
}

// columnOf returns where a field stands in the rows, or a negative number.
func (t *table) columnOf(field string) int {
	column, found := t.columns[field]
	if !found {
		column, found = t.columns[fold(field)]
	}
	if !found {
		return -1
	}
	return column
}

func (r *row) get(field string) (value, bool) { return r.at(r.columnOf(field)) }

func (r *row) at(column int) (value, bool) {
	if column < 0 || column >= len(r.cells) {
		return value{}, false
	}
	text := tidy(r.cells[column])
	// Exports write ="007" so that a spreadsheet keeps the zeros.
	if len(text) >= 3 && strings.HasPrefix(text, `="`) && strings.HasSuffix(text, `"`) {
		text = text[2 : len(text)-1]
	}
	return value{text: text}, text != ""
}

// mayBeNote is true of a line below a table, such as "End of report", which fills only the first cell.
func (r *row) mayBeNote() bool {
	return r.width > 1 && isBlank(r.cells[1:])
}

// A rowStore holds the records of an export, which may be larger than memory.
type rowStore struct {
	*spool.Spool
	tables []*table
	count  int
	item   []byte
}

func newRowStore() *rowStore { return &rowStore{Spool: spool.New(buckets)} }

func (s *rowStore) newTable(name string) *table {
	t := &table{name: name, number: len(s.tables)}
	s.tables = append(s.tables, t)
	return t
}

// add stores a record. An object of JSON has its text as its one cell.
func (s *rowStore) add(t *table, place findings.Place, key string, cells ...string) error {
	item := s.item[:0]
	for _, number := range [...]int{s.count, t.number, place.Line, place.Item} {
		item = spool.AppendNumber(item, number)
	}
	item = spool.AppendText(item, key)
	for _, cell := range cells {
		item = spool.AppendText(item, cell)
	}
	s.item = item
	s.count++
	bucket := bucketOf(key)
	s.Append(bucket, item)
	if s.Count(bucket) > maxBucket {
		return fmt.Errorf("about a million rows have the value %s, which tells no actions apart, so %w",
			findings.Clip(key), ErrNoJoinField)
	}
	return nil
}

// read returns a stored record. A row's cells are appended to those that the given row has.
func (s *rowStore) read(item spool.Item, into *row) record {
	r := record{order: item.Number()}
	t := s.tables[item.Number()]
	r.place.File = t.name
	r.place.Line = item.Number()
	r.place.Item = item.Number()
	r.key = item.Text()
	if t.columns == nil {
		r.values = object{rawjson.Sorted([]byte(item.Text())), true}
		return r
	}
	into.table = t
	for item != "" {
		into.cells = append(into.cells, item.Text())
	}
	r.values = into
	return r
}

// bucket returns one bucket's records in order.
func (s *rowStore) bucket(number int) []record {
	rows := make([]row, s.Count(number))
	records := make([]record, 0, len(rows))
	var spare []string
	width := 0
	for item := range s.Items(number) {
		if cap(spare) < width {
			spare = make([]string, 0, width*min(len(rows)-len(records), 256))
		}
		next := &rows[len(records)]
		next.cells = spare
		records = append(records, s.read(item, next))
		width = len(next.cells)
		spare = next.cells[width:]
		next.cells = slices.Clip(next.cells)
	}
	return records
}

// all returns all records in order, for a caller that needs them in memory.
func (s *rowStore) all() (records []record) {
	for number := range buckets {
		records = append(records, s.bucket(number)...)
	}
	slices.SortFunc(records, func(a, b record) int { return a.order - b.order })
	return records
}

// scan yields all records in no order. Each lasts until the next.
func (s *rowStore) scan() iter.Seq[record] {
	return func(yield func(record) bool) {
		var reused row
		for number := range buckets {
			for item := range s.Items(number) {
				reused.cells = reused.cells[:0]
				if !yield(s.read(item, &reused)) {
					return
				}
			}
		}
	}
}
