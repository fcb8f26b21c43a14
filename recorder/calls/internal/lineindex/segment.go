package lineindex

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"

	"github.com/go-json-experiment/json/jsontext"
)

// A Key is a short hash, so a line that it finds may have another.
type Key uint32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// KeyOf returns the key of some text.
func KeyOf(text string) Key { return Key(crc32.Checksum([]byte(text), castagnoli)) }

// A Period holds the earliest and latest time of some lines. If none has a time, First is after Last.
type Period struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

var never = Period{math.MaxInt64, math.MinInt64}

func (p *Period) cover(micros int64) {
	p.First = min(p.First, micros)
	p.Last = max(p.Last, micros)
}

// Overlaps reports whether two periods share an instant.
func (p Period) Overlaps(other Period) bool {
	return max(p.First, other.First) <= min(p.Last, other.Last)
}

// A block is about what one page of a listing reads.
const (
	blockLines = 128
	blockBytes = 256 << 10
)

// A Block is a run of lines that are read together.
type Block struct {
	Period
	Offset int64 `json:"offset"`
	// LinesBefore counts from the segment's start.
	LinesBefore int `json:"lines_before"`
}

// A Segment indexes the lines from Start up to End.
type Segment[S Summary] struct {
	Period
	Start    int64   `json:"start"`
	End      int64   `json:"end"`
	Lines    int     `json:"lines"`
	LastLine int64   `json:"last_line"`
	Stamp    string  `json:"stamp"`
	Blocks   []Block `json:"blocks"`
	Summary  S       `json:"summary"`
	// Fanout has, for each first byte of a key, the number of entries before it. It ends with their count.
	Fanout []uint32 `json:"fanout"`

	linesBefore int
	// A segment that is not full has entries and newest, and a full one has the table.
	entries []entry
	newest  map[Key]int32
	table   io.ReaderAt
}

// An entry says where a line with a key is, from its segment's start.
type entry struct {
	key                 Key
	offset, linesBefore uint32
	// previous is the place, from 1, of the key's entry before this one.
	previous int32
}

const entrySize = 12

func (f *File[S]) newSegment(start int64) *Segment[S] {
	return &Segment[S]{Period: never, Start: start, End: start, Summary: f.options.Summary()}
}

func (s *Segment[S]) close() {
	if file, saved := s.table.(io.Closer); saved {
		file.Close()
	}
}

// BlockEnd returns the offset after a block.
func (s *Segment[S]) BlockEnd(block int) int64 {
	if block+1 < len(s.Blocks) {
		return s.Blocks[block+1].Offset
	}
	return s.End
}

// Number returns the number in the file of the segment's line that a Summary got as number n.
func (s *Segment[S]) Number(n int) int { return s.linesBefore + n }

// extend indexes the lines from a segment's end up to an offset.
func (f *File[S]) extend(s *Segment[S], end int64, info os.FileInfo) error {
	if end <= s.End {
		return nil
	}
	var keys []Key
	err := f.scan(span{s.End, end}, s.Lines+1, func(line rawLine) {
		if !line.ended && !jsontext.Value(line.Text).IsValid() { // It may still be being written.
			return
		}
		if len(line.Text) > 0 {
			keys = s.add(line.Line, keys[:0])
		}
		s.LastLine = line.Offset
		s.End = line.next
		if line.ended {
			s.Lines++
		}
	})
	s.Stamp = f.stamp(s, info)
	return err
}

func (s *Segment[S]) add(line Line, keys []Key) []Key {
	last := len(s.Blocks) - 1
	if last < 0 || s.Lines-s.Blocks[last].LinesBefore >= blockLines || line.Offset-s.Blocks[last].Offset >= blockBytes {
		s.Blocks = append(s.Blocks, Block{never, line.Offset, s.Lines})
		last++
	}
	keys, micros, dated := s.Summary.Note(line, keys)
	if dated {
		s.cover(micros)
		s.Blocks[last].cover(micros)
	}
	for _, key := range keys {
		s.entries = append(s.entries,
			entry{key: key, offset: uint32(line.Offset - s.Start), linesBefore: uint32(s.Lines)})
	}
	return keys
}

// link makes the newest entries of a segment that is not full ready to be found.
func (s *Segment[S]) link(from int) {
	if s.newest == nil {
		s.newest = make(map[Key]int32, len(s.entries))
	}
	for i := from; i < len(s.entries); i++ {
		e := &s.entries[i]
		e.previous = s.newest[e.key]
		s.newest[e.key] = int32(i + 1)
	}
}

func (s *Segment[S]) find(key Key) (found []entry, _ error) {
	if s.table == nil {
		for place := s.newest[key]; place > 0; place = s.entries[place-1].previous {
			found = append(found, s.entries[place-1])
		}
		return found, nil
	}
	from := int64(s.Fanout[key>>24])
	rows := make([]byte, (int64(s.Fanout[key>>24+1])-from)*entrySize)
	if _, err := s.table.ReadAt(rows, from*entrySize); err != nil && len(rows) > 0 {
		return nil, fmt.Errorf("cannot read the index: %w", err)
	}
	for ; len(rows) > 0; rows = rows[entrySize:] {
		if Key(binary.BigEndian.Uint32(rows)) == key {
			found = append(found, entry{
				key: key, offset: binary.BigEndian.Uint32(rows[4:]), linesBefore: binary.BigEndian.Uint32(rows[8:]),
			})
		}
	}
	return found, nil
}

// stamp ties a segment to this very file, so that an index that came with a copy is not believed,
// and to its first and last lines.
func (f *File[S]) stamp(s *Segment[S], info os.FileInfo) string {
	hash := sha256.New()
	fmt.Fprintln(hash, fileID(info), min(s.End, info.Size()))
	for _, offset := range []int64{s.Start, s.LastLine} {
		public := io.NewSectionReader(f.file, offset, min(int64(f.options.Public), s.End-offset))
		text, _ := io.ReadAll(public) // What cannot be read does not match.
		hash.Write(text)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
