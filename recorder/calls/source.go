package calls

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"time"

	"rlog/internal/disk"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/recorder/calls/internal/lineindex"
	"rlog/recorder/vault"
)

// A source is a file with one receipt on each line.
type source struct {
	number int
	// path is empty in the spool, which has the places that its lines came from instead.
	path   string
	places []findings.Place
	lines  *lineindex.File[*summary]
	store  *store
}

type segment = lineindex.Segment[*summary]

// indexPrefix starts the paths of one kind of index for a file of receipts.
func indexPrefix(path, kind string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".index", kind)
}

func indexReceipts(file *os.File, prefix string) *lineindex.File[*summary] {
	return lineindex.New(file, lineindex.Options[*summary]{
		Prefix: prefix, Public: 4 << 10, MaxLine: rawjson.MaxSize + len("\r\n"),
		Summary: func() *summary { return new(summary) },
	})
}

// openSource returns nil for a file that must be read whole, or whose reader should say what is wrong with it.
func openSource(listed disk.ListedFile, number int) (*source, error) {
	const large = 1 << 20
	hasStore := exists(vault.Beside(listed.Path))
	if !hasStore && filepath.Ext(listed.Path) != ".jsonl" && listed.Size < large {
		return nil, nil
	}
	if info, err := os.Stat(listed.Path); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := listed.Open()
	if err != nil {
		return nil, err
	}
	start, _ := io.ReadAll(io.LimitReader(file, 256<<10)) // The other reader meets any error again.
	if !holdsLines(start, hasStore) {
		return nil, file.Close()
	}
	lines := indexReceipts(file, indexPrefix(listed.Path, "receipts"))
	return &source{number: number, path: listed.Path, lines: lines}, nil
}

// holdsLines judges a file by its start. One that rlog wrote may have damaged lines, or none yet.
func holdsLines(start []byte, isOurs bool) bool {
	for line := range bytes.Lines(start) {
		if len(bytes.TrimSpace(line)) == 0 || (!bytes.HasSuffix(line, []byte("\n")) && len(line) < len(start)) {
			continue
		}
		_, err := receipts.ParseUnverified(line)
		if isOurs || err != nil {
			return err == nil || (isOurs && bytes.HasPrefix(line, []byte(`{"`)))
		}
	}
	return true
}

// refresh follows the path to another file, if one has taken its place.
func (s *source) refresh() (changed bool, _ error) {
	file := replacement(s.path, s.lines.Stat)
	if file != nil {
		s.lines.Close()
		s.lines = indexReceipts(file, indexPrefix(s.path, "receipts"))
	}
	changed, err := s.lines.Refresh()
	return changed || file != nil, err
}

// replacement opens the file at a path, if that is another than the one that is open.
func replacement(path string, statOpen func() (os.FileInfo, error)) *os.File {
	now, err := os.Stat(path)
	if err != nil {
		return nil
	}
	if open, err := statOpen(); err != nil || os.SameFile(open, now) {
		return nil
	}
	file, _ := os.Open(path) // The old one serves until the new one can be read.
	return file
}

func (s *source) place(line int) findings.Place {
	if s.path == "" {
		return s.places[line-1]
	}
	return findings.Place{File: s.path, Line: line}
}

func (s *source) unreadable() (found []*findings.Finding) {
	for _, part := range s.lines.Segments {
		if part.Summary.Bad == 0 {
			continue
		}
		finding := findings.Failf(part.Summary.BadCode, "this line is no receipt")
		if more := part.Summary.Bad - 1; more > 0 {
			finding.Message += ", and nor are " + words.Number(more) + " after it"
		}
		found = append(found, finding.At(s.place(part.Number(part.Summary.BadLine))).WithHint("rlog verify says why"))
	}
	// A line that is being written is whole in a moment.
	info, err := s.lines.Stat()
	if err == nil && info.Size() > s.lines.End() && time.Since(info.ModTime()) > time.Second {
		last := s.lines.Segments[len(s.lines.Segments)-1]
		found = append(found, findings.Failf(findings.CodeSyntax, "the last line is cut short").
			At(s.place(last.Number(last.Lines+1))))
	}
	return found
}
