package reconcile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// read fills a side from its files.
func (s *side) read(sources []proofs.Source, options Options, report *Report) error {
	report.reading = s.hand
	defer func() { report.reading = neither }()
	var signed []proofs.Source
	plain := ""
	for _, source := range sources {
		file, err := source.Open()
		if err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
		defer file.Close()
		content, isSigned := classify(source.Name, file)
		s.name = cmp.Or(s.name, source.Name)
		if isSigned {
			signed = append(signed, readerSource(source.Name, content))
		} else {
			plain = source.Name
		}
		if len(signed) > 0 && plain != "" {
			return fmt.Errorf("%s holds receipts and %s does not; one side is either receipts or an export",
				signed[0].Name, plain)
		}
		if isSigned {
			continue
		}
		if err := s.readExport(source.Name, content, options, report); err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
		file.Close()
	}
	s.Signed = len(signed) > 0
	if s.Signed {
		return s.readReceipts(signed, options, report)
	}
	s.Records = s.rows.count
	return s.rows.Err()
}

func (s *side) readExport(name string, content io.Reader, options Options, report *Report) error {
	reader := newExportReader(s, options, report)
	if options.Memory && reader.on == MemoryField {
		var start []byte
		start, content = peek(content, maxExportSize+1)
		reader.on = memoryIDField(start, s.hand, options)
	}
	return reader.read(name, content)
}

// classify looks at the start of a file, which may be a pipe, and returns a reader of all of it.
// It closes a file that ends there, since a side may have thousands.
func classify(name string, file io.ReadCloser) (content io.Reader, signed bool) {
	const smallFile = 64 << 10
	start, content := peek(file, smallFile)
	if len(start) < smallFile {
		file.Close()
	}
	// The search for a receipt would hold all of a large export, so it is cut short where it can be.
	limits := []int64{smallFile}
	if startsAsJSON(start) {
		limits = []int64{4 * rawjson.MaxSize, math.MaxInt64}
	}
	for _, limit := range limits {
		seen := new(bytes.Buffer)
		var cut bool
		signed, cut = holdsReceipts(readerSource(name, io.TeeReader(io.LimitReader(content, limit), seen)))
		content = io.MultiReader(seen, content)
		if signed || !cut {
			break
		}
	}
	return content, signed
}

func startsAsJSON(start []byte) bool {
	content, err := decompress(bytes.NewReader(start))
	if err != nil {
		return false
	}
	first, _ := firstByte(receipts.DecodeText(content))
	return first == '{' || first == '['
}

func readerSource(name string, content io.Reader) proofs.Source {
	return proofs.Source{Name: name, Open: func() (io.ReadCloser, error) { return io.NopCloser(content), nil }}
}

// holdsReceipts reports whether any of a file's first items is of a receipt's shape, well formed or
// not: a receipt that fails must not get by as a row of an export. cut says that the very first item
// may be a bundle that goes on after the text.
func holdsReceipts(source proofs.Source) (found, cut bool) {
	const enough = 1000
	count := 0
	for item := range proofs.Items([]proofs.Source{source}, func(proofs.Document) { found = true }) {
		if item.Finding == nil {
			found = isReceipt(item.JSON)
		} else if count == 0 {
			cut = item.Finding.Code != findings.CodeTooLarge
		}
		count++
		if found || count == enough {
			break
		}
	}
	return found, cut
}

func isReceipt(text []byte) bool {
	if _, err := receipts.ParseObject(text); err != nil {
		return false
	}
	_, err := receipts.UnverifiedFields(text)
	return err == nil || !isOfNoFormat(findings.From(err))
}

// isOfNoFormat tells an object that is no receipt from a receipt of a version that rlog does not know.
func isOfNoFormat(finding *findings.Finding) bool {
	return finding.Code == findings.CodeUnsupportedShape && finding.Verdict == findings.Fails
}
