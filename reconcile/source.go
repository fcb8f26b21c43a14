package reconcile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// maxExportSize bounds each export, which is read whole.
const maxExportSize = 1 << 30

// readSide reads the side whose names stand at the given index in the options' pairs.
func readSide(sources []proofs.Source, index int, options Options, report *Report) (*side, error) {
	s := newSide()
	on := options.On[index]
	for _, pair := range options.Compare {
		s.compared = append(s.compared, pair[index])
	}
	var signed, plain []proofs.Source
	for _, source := range sources {
		file, err := source.Open()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
		defer file.Close()
		again, isSigned, err := classify(source.Name, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
		s.name = cmp.Or(s.name, source.Name)
		if isSigned {
			signed = append(signed, again)
		} else {
			plain = append(plain, again)
		}
	}
	if len(signed) > 0 && len(plain) > 0 {
		return nil, fmt.Errorf("%s holds receipts and %s does not; one side is either receipts or an export",
			signed[0].Name, plain[0].Name)
	}
	for _, source := range plain {
		text, err := readWhole(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
		text = receipts.DecodeBytes(text)
		if options.Memory {
			on = memoryIDField(source.Name, text, on)
		}
		if err := s.readExport(source.Name, text, on, report); err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	if s.Signed = len(signed) > 0; s.Signed {
		s.readReceipts(signed, on, options, report)
		if len(s.records) == 0 && s.Skipped > 0 && s.unplaced == 0 {
			return nil, fmt.Errorf(
				"%s: none of its %d receipts has the signed field %q and meets the conditions, so %w",
				s.name, s.Skipped, on, ErrNoneSelected)
		}
	}
	s.Records = len(s.records)
	return s, nil
}

// classify looks at the start of a file, which may be a pipe, and returns a source for all of it.
// It closes a file that ends there, since a side may have thousands.
func classify(name string, file io.ReadCloser) (again proofs.Source, signed bool, _ error) {
	const smallFile = 64 << 10
	start, err := io.ReadAll(io.LimitReader(file, smallFile))
	if err != nil || len(start) < smallFile {
		file.Close()
		again = proofs.BytesSource(name, start)
		return again, holdsReceipts(again), err
	}
	seen := bytes.NewBuffer(slices.Clip(start))
	signed = holdsReceipts(readerSource(name, bytes.NewReader(start), io.TeeReader(file, seen)))
	return readerSource(name, seen, file), signed, nil
}

func readerSource(name string, parts ...io.Reader) proofs.Source {
	return proofs.Source{
		Name: name,
		Open: func() (io.ReadCloser, error) { return io.NopCloser(io.MultiReader(parts...)), nil },
	}
}

func readWhole(source proofs.Source) ([]byte, error) {
	file, err := source.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text bytes.Buffer
	if _, err = text.ReadFrom(io.LimitReader(file, maxExportSize+1)); err == nil && text.Len() > maxExportSize {
		err = fmt.Errorf("larger than the limit of %d GiB; reconcile a shorter period at a time", maxExportSize>>30)
	}
	return text.Bytes(), err
}

// holdsReceipts reports whether any of a file's first items is of a receipt's shape, well formed or
// not: a receipt that fails must not get by as a row of an export.
func holdsReceipts(source proofs.Source) (found bool) {
	const enough = 1000
	count := 0
	for item := range proofs.Items([]proofs.Source{source}, func(proofs.Document) { found = true }) {
		if item.Finding == nil && item.JSON[0] == '{' {
			if _, err := receipts.ParseObject(item.JSON); err == nil {
				_, err = receipts.UnverifiedFields(item.JSON)
				found = err == nil || !isOfNoFormat(findings.From(err))
			}
		}
		count++
		if found || count == enough {
			break
		}
	}
	return found
}

// isOfNoFormat tells an object that is no receipt from a receipt of a version that rlog does not know.
func isOfNoFormat(finding *findings.Finding) bool {
	return finding.Code == findings.CodeUnsupportedShape && finding.Verdict == findings.Fails
}
