// Package lineindex finds lines by key and by time in a file that only grows.
//
// The file is cut into segments. A full segment's index is saved in a file of its own, as a cache: it
// is made again if it is missing or does not fit, and stays in memory if it cannot be saved. It holds
// offsets, times, 32 bits of each key's hash and the caller's summary, and no text of any line.
package lineindex

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"os"
	"runtime"
	"slices"
	"sort"

	"rlog/internal/parallel"
)

// SegmentSize is the least that a full segment covers. Opening a file reads up to so much of it,
// and a lookup costs one read for each segment. Only tests change it.
var SegmentSize int64 = 16 << 20

// A Line is one line, without its end. Number counts from 1.
type Line struct {
	Text   []byte
	Offset int64
	Number int
}

// A Summary gathers what its owner wants to know of a segment. It is saved as JSON.
type Summary interface {
	// Note takes a line that is not blank, whose text does not last. Its Number is within the segment.
	// It appends the line's keys, and returns its time in microseconds, if it has one.
	Note(line Line, keys []Key) (_ []Key, micros int64, dated bool)
}

// Options say how a file is indexed.
type Options[S Summary] struct {
	// Prefix starts the path of each saved segment. If it is empty, none is saved.
	Prefix string
	// Public is how many of a line's first bytes may go into the hash that ties a segment to the file.
	Public int
	// MaxLine is how much of a line a Summary and a block's reader get.
	MaxLine int
	Summary func() S
}

// A File is an open file with its index. Refresh must not run beside its other methods.
type File[S Summary] struct {
	// Segments cover the file in order. The last is not full, and may be empty.
	Segments []*Segment[S]

	file    *os.File
	options Options[S]
}

// New takes a file over. It has no lines until Refresh.
func New[S Summary](file *os.File, options Options[S]) *File[S] {
	f := &File[S]{file: file, options: options}
	f.Segments = append(f.Segments, f.newSegment(0))
	return f
}

// Close closes the file and its saved segments.
func (f *File[S]) Close() {
	f.dropSegments()
	f.file.Close()
}

func (f *File[S]) dropSegments() {
	for _, s := range f.Segments {
		s.close()
	}
	f.Segments = []*Segment[S]{f.newSegment(0)}
}

// Stat describes the open file, which its path may no longer name.
func (f *File[S]) Stat() (os.FileInfo, error) { return f.file.Stat() }

func (f *File[S]) tail() *Segment[S] { return f.Segments[len(f.Segments)-1] }

// End is the offset after the last whole line.
func (f *File[S]) End() int64 { return f.tail().End }

// Refresh takes in the lines that have been added, and reports whether anything changed. It starts
// afresh if the file no longer ends as it did.
func (f *File[S]) Refresh() (changed bool, _ error) {
	info, err := f.file.Stat()
	if err != nil {
		return false, err
	}
	before := f.End()
	last := f.tail()
	if last.Start == last.End && len(f.Segments) > 1 {
		last = f.Segments[len(f.Segments)-2]
	}
	if last.End > 0 && last.Stamp != f.stamp(last, info) {
		f.dropSegments()
		changed = true
	}
	if err := f.addFullSegments(info); err != nil {
		return true, err
	}
	linked := len(f.tail().entries)
	err = f.extend(f.tail(), info.Size(), info)
	f.tail().link(linked)
	return changed || f.End() != before, err
}

type span struct{ start, end int64 }

func (f *File[S]) addFullSegments(info os.FileInfo) error {
	var spans []span
	for start := f.tail().Start; start+SegmentSize <= info.Size(); {
		end, err := f.lineEnd(start+SegmentSize-1, info.Size())
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		spans = append(spans, span{start, end})
		start = end
	}
	type built struct {
		segment *Segment[S]
		err     error
	}
	begun := f.tail()
	build := func(at span) built {
		start := begun // What a reader beside a writer has taken in need not be read again.
		if at.start != begun.Start || at.end < begun.End {
			start = f.newSegment(at.start)
		}
		segment, err := f.fullSegment(start, at.end, info)
		return built{segment, err}
	}
	if len(spans) == 0 {
		return nil
	}
	for next := range parallel.Map(slices.Values(spans), runtime.GOMAXPROCS(0), build) {
		if next.err != nil {
			return next.err
		}
		next.segment.linesBefore = f.tail().linesBefore
		tail := f.newSegment(next.segment.End)
		tail.linesBefore = next.segment.linesBefore + next.segment.Lines
		f.Segments = append(f.Segments[:len(f.Segments)-1], next.segment, tail)
	}
	return nil
}

// fullSegment returns a segment as it is once it reaches an offset.
func (f *File[S]) fullSegment(s *Segment[S], end int64, info os.FileInfo) (*Segment[S], error) {
	if saved := f.load(span{s.Start, end}, info); saved != nil {
		return saved, nil
	}
	if err := f.extend(s, end, info); err != nil {
		return nil, err
	}
	return f.seal(s, info)
}

// lineEnd returns the offset after the first line end from an offset on, or io.EOF.
func (f *File[S]) lineEnd(from, size int64) (int64, error) {
	reader := bufio.NewReader(io.NewSectionReader(f.file, from, size-from))
	for {
		part, err := reader.ReadSlice('\n')
		from += int64(len(part))
		if !errors.Is(err, bufio.ErrBufferFull) {
			return from, err
		}
	}
}

// A rawLine is a Line whose text lasts only until the next is read.
type rawLine struct {
	Line
	next  int64
	ended bool
}

// scan visits the lines of a span, blank ones too, and numbers them from first.
func (f *File[S]) scan(at span, first int, visit func(rawLine)) error {
	if at.start >= at.end {
		return nil
	}
	size := int(min(at.end-at.start+1, int64(max(f.options.MaxLine, 256<<10))))
	reader := bufio.NewReaderSize(io.NewSectionReader(f.file, at.start, at.end-at.start), size)
	for offset := at.start; offset < at.end; first++ {
		text, err := reader.ReadSlice('\n')
		next := offset + int64(len(text))
		if errors.Is(err, bufio.ErrBufferFull) {
			text = bytes.Clone(text)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			var more []byte
			more, err = reader.ReadSlice('\n')
			next += int64(len(more))
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if next == offset { // The file has just been cut short.
			return nil
		}
		visit(rawLine{Line{trim(text), offset, first}, next, err == nil})
		offset = next
	}
	return nil
}

func trim(text []byte) []byte { return bytes.Trim(text, " \t\r\n\x00") }

// Read returns the lines of one of a segment's blocks that are not blank.
func (f *File[S]) Read(s *Segment[S], block int) (lines []Line, err error) {
	at := span{s.Blocks[block].Offset, s.BlockEnd(block)}
	err = f.scan(at, s.linesBefore+s.Blocks[block].LinesBefore+1, func(line rawLine) {
		if len(line.Text) > 0 {
			line.Text = bytes.Clone(line.Text)
			lines = append(lines, line.Line)
		}
	})
	return lines, err
}

// Find returns the lines of a segment that may have the key. Each is read whole.
func (f *File[S]) Find(s *Segment[S], key Key) (lines []Line, _ error) {
	entries, err := s.find(key)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		line := Line{Offset: s.Start + int64(e.offset), Number: s.linesBefore + int(e.linesBefore) + 1}
		line.Text, err = f.lineAt(line.Offset)
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func (f *File[S]) lineAt(offset int64) ([]byte, error) {
	for size := 2 << 10; ; size *= 4 {
		text := make([]byte, size)
		n, err := f.file.ReadAt(text, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		line, _, ended := bytes.Cut(text[:n], []byte("\n"))
		if ended || n < size {
			return trim(line), nil
		}
	}
}

// Around yields the segments, from the one that holds an offset outwards.
func (f *File[S]) Around(offset int64) iter.Seq[*Segment[S]] {
	return func(yield func(*Segment[S]) bool) {
		count := len(f.Segments)
		middle := sort.Search(count-1, func(i int) bool { return offset < f.Segments[i].End })
		for distance := range count {
			if middle+distance < count && !yield(f.Segments[middle+distance]) {
				return
			}
			if middle-distance > 0 && !yield(f.Segments[middle-distance-1]) {
				return
			}
		}
	}
}
