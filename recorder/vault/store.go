package vault

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// Findings about stored values.
const (
	CodeNotKept findings.Code = "values-not-kept"
	codeDamaged findings.Code = "values-damaged"
)

// A Store finds a receipt's values in any number of files. The zero Store holds none.
type Store struct {
	files []*os.File
	// lines is keyed by the start of a root. Content checks the rest.
	lines map[[12]byte]span
	// disclosed holds what others have opened, by the hash of the receipt.
	disclosed map[receipts.Hash][]*committed.Disclosure
}

type span struct {
	offset int64
	size   uint32
	file   uint32
}

// Add takes a store, and notes where each of its lines is; or it takes a disclosure or proof file.
func (s *Store) Add(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	s.files = append(s.files, file)
	if s.lines == nil {
		s.lines = map[[12]byte]span{}
		s.disclosed = map[receipts.Hash][]*committed.Disclosure{}
	}
	reader := bufio.NewReaderSize(file, 256<<10)
	if start, _ := reader.Peek(len(formatPrefix)); !couldStart(formatPrefix, start) {
		return s.addDisclosures(
			proofs.Source{Name: path, Open: func() (io.ReadCloser, error) { return io.NopCloser(reader), nil }},
		)
	}
	at := span{file: uint32(len(s.files) - 1)}
	for number := 1; err == nil; number++ {
		var part []byte
		part, err = reader.ReadSlice('\n')
		root, found := rootOf(part)
		if isLaterFormat(part) {
			return laterFormat(path, number)
		}
		size := len(part)
		for errors.Is(err, bufio.ErrBufferFull) {
			part, err = reader.ReadSlice('\n')
			size += len(part)
		}
		at.size = uint32(size)
		if found {
			s.lines[[12]byte(root[:])] = at
		}
		at.offset += int64(size)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func isLaterFormat(line []byte) bool {
	isValues := bytes.HasPrefix(line, []byte(formatPrefix))
	return isValues && len(line) > len(linePrefix) && !hasLinePrefix(line)
}

func laterFormat(path string, number int) error {
	return fmt.Errorf("%s:%d: values in a format that this rlog does not read; a newer rlog may", path, number)
}

func (s *Store) addDisclosures(source proofs.Source) error {
	file, err := proofs.ReadOpenings(source)
	if err != nil {
		return fmt.Errorf("%s: %w", source.Name, err)
	}
	if file == nil {
		return fmt.Errorf("%s is neither a store of values, whose name ends in %s, nor a whole disclosure", source.Name,
			suffix)
	}
	for _, entry := range file.Entries {
		if d := entry.Disclosure; d != nil {
			s.disclosed[d.Parent] = append(s.disclosed[d.Parent], d)
		}
	}
	return nil
}

// Opened returns a verified receipt's values, from a store or else from the fullest disclosure, or
// nil if neither has them. Its errors are of type *findings.Finding.
func (s *Store) Opened(result *receipts.Result) (fullest *committed.Opened, _ error) {
	content, err := s.Content(result.Receipt.Signed)
	if content != nil {
		return content.Open(result.Receipt.Signed)
	}
	if err != nil || len(s.disclosed) == 0 {
		return nil, err
	}
	hash, _ := receipts.ContentHash(result.JSON) // No disclosure is for a receipt that has none.
	for _, disclosure := range s.disclosed[hash] {
		opened, err := committed.Opening{Disclosure: disclosure}.Verify(result)
		if err != nil {
			return nil, err
		}
		if fullest == nil || len(opened.Fields) > len(fullest.Fields) {
			fullest = opened
		}
	}
	return fullest, nil
}

func rootOf(line []byte) (root receipts.Hash, found bool) {
	if !hasLinePrefix(line) || len(line) < markOffset {
		return root, false
	}
	err := root.UnmarshalText(line[len(linePrefix):markOffset])
	return root, err == nil
}

// Content returns the values that a receipt's signed fields commit to, or nil if the store does
// not have them. Its errors are of type *findings.Finding.
func (s *Store) Content(signed rawjson.Object) (*committed.Content, error) {
	root, commits := committed.Root(signed)
	at, kept := s.lines[[12]byte(root[:])]
	if !commits || !kept {
		return nil, nil
	}
	file := s.files[at.file]
	line := make([]byte, at.size)
	if _, err := file.ReadAt(line, at.offset); err != nil {
		return nil, findings.From(err)
	}
	content, err := ParseLine(line)
	if err == nil && content.Root() != root {
		err = errors.New("the stored values are another receipt's")
	}
	if err != nil {
		return nil, findings.Newf(findings.Fails, codeDamaged, "%v (%s, from byte %d)", err, file.Name(), at.offset).
			WithHint("restore that file from a backup")
	}
	return content, nil
}

// Close closes the files.
func (s *Store) Close() {
	for _, file := range s.files {
		file.Close()
	}
}
