package lineindex

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"rlog/internal/disk"
)

// A saved segment is its table of entries in the order of their keys, the Segment as JSON, and a
// trailer: the JSON's length and CRC-32C, and this mark.
const (
	mark        = "rlog/line-index/v1\n"
	trailerSize = 8 + len(mark)
	fanoutSize  = 257
)

func (f *File[S]) savedPath(start int64) string { return fmt.Sprintf("%s-%d", f.options.Prefix, start) }

// seal returns a full segment as it is saved, and lets go of what it took to make it.
func (f *File[S]) seal(s *Segment[S], info os.FileInfo) (*Segment[S], error) {
	saved, err := s.encode()
	if err != nil {
		return nil, err
	}
	if f.save(s.Start, saved) == nil {
		if loaded := f.load(span{s.Start, s.End}, info); loaded != nil {
			return loaded, nil
		}
	}
	return f.decode(bytes.NewReader(saved), int64(len(saved)))
}

func (f *File[S]) save(start int64, saved []byte) error {
	if f.options.Prefix == "" {
		return errors.ErrUnsupported
	}
	err := os.Mkdir(filepath.Dir(f.options.Prefix), disk.PrivateDir)
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return disk.Replace(f.savedPath(start), saved, disk.PrivateFile)
}

func (s *Segment[S]) encode() ([]byte, error) {
	slices.SortFunc(s.entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	s.Fanout = make([]uint32, fanoutSize)
	saved := make([]byte, 0, len(s.entries)*entrySize)
	for _, e := range s.entries {
		s.Fanout[e.key>>24+1]++
		saved = binary.BigEndian.AppendUint32(saved, uint32(e.key))
		saved = binary.BigEndian.AppendUint32(saved, e.offset)
		saved = binary.BigEndian.AppendUint32(saved, e.linesBefore)
	}
	for i := 1; i < fanoutSize; i++ {
		s.Fanout[i] += s.Fanout[i-1]
	}
	text, err := json.Marshal(s)
	saved = append(saved, text...)
	saved = binary.BigEndian.AppendUint32(saved, uint32(len(text)))
	saved = binary.BigEndian.AppendUint32(saved, crc32.Checksum(text, castagnoli))
	return append(saved, mark...), err
}

// load returns the saved segment for a span, or nil if there is none that fits.
func (f *File[S]) load(at span, info os.FileInfo) *Segment[S] {
	if f.options.Prefix == "" {
		return nil
	}
	file, err := os.Open(f.savedPath(at.start))
	if err != nil {
		return nil
	}
	size, _ := file.Seek(0, io.SeekEnd) // Nothing can be decoded from a size of 0.
	s, err := f.decode(file, size)
	if err != nil || s.Start != at.start || s.End != at.end || s.Stamp != f.stamp(s, info) {
		file.Close()
		return nil
	}
	return s
}

var errDamaged = errors.New("the index is damaged")

func (f *File[S]) decode(saved io.ReaderAt, size int64) (*Segment[S], error) {
	var trailer [trailerSize]byte
	size -= int64(trailerSize)
	if _, err := saved.ReadAt(trailer[:], size); err != nil {
		return nil, err
	}
	tableSize := size - int64(binary.BigEndian.Uint32(trailer[:]))
	if string(trailer[8:]) != mark || tableSize < 0 {
		return nil, errDamaged
	}
	text := make([]byte, size-tableSize)
	if _, err := saved.ReadAt(text, tableSize); err != nil {
		return nil, err
	}
	s := f.newSegment(0)
	if crc32.Checksum(text, castagnoli) != binary.BigEndian.Uint32(trailer[4:]) || json.Unmarshal(text, s) != nil {
		return nil, errDamaged
	}
	if len(s.Fanout) != fanoutSize || !slices.IsSorted(s.Fanout) ||
		int64(s.Fanout[fanoutSize-1])*entrySize != tableSize {
		return nil, errDamaged
	}
	s.table = saved
	return s, nil
}
