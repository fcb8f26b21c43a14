package reconcile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"rlog/proofs"
	"rlog/receipts"
)

// A side is one account of the actions.
type side struct {
	SideReport
	name    string
	records []record
	// fields lists the field names that any record has, as first written, by their folded form.
	fields map[string]string
	// unopened counts the calls that may have a value to join on among their salted ones.
	unopened int
}

// A record is one receipt, or one row or object of an export.
type record struct {
	place  receipts.Place
	key    string
	values values
}

// values is what a record says.
type values interface {
	// get returns a field's value, and whether it has one.
	get(field string) (value, bool)
}

// A value is a field's content. An empty cell and null are no value.
type value struct {
	text string
	// exact says that the text is a JSON number, and so follows no local convention.
	exact bool
}

// tidy makes texts that look alike equal: systems differ in how they pad them and compose accents.
func tidy(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

// fold makes "Booking ID", "bookingId" and "booking_id" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, tidy(name))
}

// An object is a JSON object's values. A receipt's members go by their exact names, since one that
// differs by letter case is a different member.
type object struct {
	members receipts.Object
	loose   bool
}

// nameOf returns what the object calls a field.
func (o object) nameOf(field string) string {
	if o.loose && o.members.Get(field) == nil {
		if i := slices.IndexFunc(o.members, func(m receipts.Member) bool { return fold(string(m.Name)) == fold(field) }); i >= 0 {
			return string(o.members[i].Name)
		}
	}
	return field
}

func (o object) get(field string) (value, bool) {
	field = o.nameOf(field)
	text, found := o.members.Field(field)
	kind := o.members.Get(field).Kind()
	if text = tidy(text); !found || text == "" || kind == 'n' {
		return value{}, false
	}
	return value{text, kind == '0'}, true
}

func (s *side) noteField(name string) {
	if folded := fold(name); s.fields[folded] == "" {
		s.fields[folded] = name
	}
}

func (s *side) noteFields(members receipts.Object, seen map[string]bool) {
	for _, member := range members {
		if !seen[string(member.Name)] {
			seen[string(member.Name)] = true
			s.noteField(string(member.Name))
		}
	}
}

// MaxFileSize bounds each export, which is read whole.
const MaxFileSize = 1 << 30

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
	if _, err = text.ReadFrom(io.LimitReader(file, MaxFileSize+1)); err == nil && text.Len() > MaxFileSize {
		err = fmt.Errorf("larger than the limit of %d GiB; reconcile a shorter period at a time", MaxFileSize>>30)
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
			At(place).WithHint("give --trust DIR or --key KEY"))
	}
	if compromised > 0 {
		report.find(receipts.Findingf(receipts.Unproven, proofs.CodeKeyEnded, "%d of the receipts are under a compromised key", compromised).
			At(place).WithHint("rlog audit shows which of them were witnessed before the compromise"))
	}
	if ended > 0 {
		report.NotChecked = append(report.NotChecked, fmt.Sprintf("that %d receipts under retired keys came before those keys' end (rlog audit checks that)", ended))
	}
}
