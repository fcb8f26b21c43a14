package reconcile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"rlog/proofs"
	"rlog/receipts"
)

// maxExportSize bounds each export, which is read whole.
const maxExportSize = 1 << 30

func readSide(sources []proofs.Source, on string, options Options, report *Report) (*side, error) {
	s := &side{fields: map[string]string{}}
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
		if s.name = cmp.Or(s.name, source.Name); isSigned {
			signed = append(signed, again)
		} else {
			plain = append(plain, again)
		}
	}
	if len(signed) > 0 && len(plain) > 0 {
		return nil, fmt.Errorf("%s holds receipts and %s does not; one side is either receipts or an export", signed[0].Name, plain[0].Name)
	}
	for _, source := range plain {
		text, err := readWhole(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
		if text = receipts.DecodeBytes(text); options.Memory {
			on = memoryIDField(source.Name, text, on)
		}
		if err := s.readExport(source.Name, text, on, report); err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	if s.Signed = len(signed) > 0; s.Signed {
		s.readReceipts(signed, on, options, report)
		if len(s.records) == 0 && s.Skipped > 0 && s.unopened == 0 {
			return nil, fmt.Errorf("%s: none of its %d receipts has the signed field %q and meets the conditions; check --on and --where", s.name, s.Skipped, on)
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
	return proofs.Source{Name: name, Open: func() (io.ReadCloser, error) { return io.NopCloser(io.MultiReader(parts...)), nil }}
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
				found = err == nil || receipts.AsFinding(err).Code != receipts.CodeUnsupportedShape
			}
		}
		if count++; found || count == enough {
			break
		}
	}
	return found
}

func (s *side) readReceipts(sources []proofs.Source, on string, options Options, report *Report) {
	seen, signers := map[proofs.Hash]bool{}, map[string]bool{}
	unpinned, ended, compromised, trim := 0, 0, 0, newTrimmer(options)
	checker := receipts.Checker{Keys: options.Keys, AdmitOwnKey: options.Keys.Len() == 0, AdmitLegacy: options.AdmitLegacy}
	for result := range checker.Check(proofs.Items(sources, nil)) {
		receipt := result.Receipt
		if receipt == nil {
			report.find(result.Finding)
			continue
		} else if seen[receipt.Commitment] {
			continue
		}
		seen[receipt.Commitment] = true
		if !options.Where.Matches(receipt.Signed) {
			s.Skipped++
			continue
		}
		values, err := newCall(result, options)
		if err != nil {
			report.find(receipts.AsFinding(err).At(result.Place))
		}
		if !options.Memory {
			values.members = trim.keep(values.members)
		}
		key, found := values.get(on)
		if options.Memory {
			key, found = values.memoryID(on)
		}
		if !found {
			s.records = append(s.records, record{result.Place, keyless, values})
			continue
		}
		if !receipt.Pinned {
			unpinned++
		} else if slices.ContainsFunc(receipt.Key.Ends, func(end receipts.KeyEnd) bool { return !end.Compromised.IsZero() }) {
			compromised++
		} else if len(receipt.Key.Ends) > 0 {
			ended++
		}
		if signer := cmp.Or(receipt.Key.Member, receipt.Key.Public.String()); !signers[signer] {
			signers[signer], s.Signers = true, append(s.Signers, signer)
		}
		s.records = append(s.records, record{result.Place, key.text, values})
	}
	s.settleCalls(on, options, report)
	for name := range trim.dropped {
		s.noteField(name)
	}
	place := receipts.Place{File: s.name}
	if unpinned > 0 {
		report.find(receipts.Findingf(receipts.Unproven, receipts.CodeNoPinnedKey, "no key is pinned, so anyone could have signed these receipts").
			At(place).WithHint("give --trust PATH or --key KEY"))
	}
	if compromised > 0 {
		report.find(receipts.Findingf(receipts.Unproven, proofs.CodeKeyEnded, "%d of the receipts are under a compromised key", compromised).
			At(place).WithHint("rlog audit shows which of them were witnessed before the compromise"))
	}
	if ended > 0 {
		report.NotChecked = append(report.NotChecked, fmt.Sprintf("that %d receipts under retired keys came before those keys' end (rlog audit checks that)", ended))
	}
}
