package reconcile

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
	"rlog/recorder"
)

// writtenFields says how the arguments of a memory write appear in the export.
type writtenFields struct {
	on    string
	tools MemoryTools
	// exported holds the export's field for each argument that it has. It is nil for an empty export.
	exported   map[string]*column
	unexported []string
}

func newWrittenFields(signed, export *side, options Options) (*writtenFields, error) {
	f := &writtenFields{on: options.On[0], tools: options.MemoryTools}
	if export.Records == 0 {
		return f, nil
	}
	f.exported = map[string]*column{}
	written := map[string]bool{}
	for _, r := range signed.records {
		if c := r.values.(*call); c.shape == shapes.Lesson18 && f.tools.effectOf(c) == writes {
			for _, field := range f.arguments(c) {
				written[string(field.Name)] = true
			}
		}
	}
	for name := range written {
		if field := export.fields[fold(name)]; field != "" && len(options.Compare) == 0 {
			f.exported[name] = newColumn(export, field, options.Conventions)
		}
	}
	for _, pair := range options.Compare {
		if (len(written) > 0 && !written[pair[0]]) || export.fields[fold(pair[1])] == "" {
			return nil, fmt.Errorf("%w: %s needs an argument of the writes on its left, and a field of %s on its right",
				ErrUnpaired, pair, export.name)
		}
		f.exported[pair[0]] = newColumn(export, pair[1], options.Conventions)
	}
	for _, column := range f.exported {
		if err := export.needField(column.field); err != nil {
			return nil, err
		}
	}
	f.unexported = slices.DeleteFunc(slices.Sorted(maps.Keys(written)),
		func(name string) bool { return f.exported[name] != nil })
	if len(f.exported) == 0 && len(written) > 0 {
		return nil, fmt.Errorf("%w: %s has none of the fields that were written (%s)",
			ErrUnpaired, export.name, strings.Join(f.unexported, ", "))
	}
	return f, nil
}

// arguments returns what a call says beside the memory's id, in the clear or opened.
func (f *writtenFields) arguments(c *call) (all rawjson.Object) {
	for _, field := range c.fields {
		if name := string(field.Name); !recorder.IsOwnField(name) && name != f.on {
			all = append(all, field)
		}
	}
	if args := c.whole(committed.PartArgs); args.Kind() == '{' {
		for field, err := range rawjson.Fields(args) {
			if err == nil && string(field.Name) != f.on {
				all = append(all, field)
			}
		}
	}
	return all
}

// fieldWrites is the history of a memory that tool calls wrote, perhaps a field at a time.
type fieldWrites struct {
	fields    *writtenFields
	must, may bool
	// values holds what each argument's field may be. nil among them is a field that may never have been written.
	values map[string][]jsontext.Value
	// blind says that a call whose arguments are not at hand may have changed anything.
	blind bool
}

// history takes calls that write, and deletions whose outcome is unknown.
func (f *writtenFields) history(calls []record) history {
	w := &fieldWrites{fields: f, values: map[string][]jsontext.Value{}}
	for _, r := range calls {
		c := r.values.(*call)
		if f.tools.effectOf(c) == deletes {
			w.must = false
			continue
		}
		existed := w.may
		for _, argument := range f.arguments(c) {
			if f.exported[string(argument.Name)] != nil {
				w.write(string(argument.Name), argument.Value, c.uncertain(), existed)
			}
		}
		w.may = true
		w.must = w.must || !c.uncertain()
		w.blind = w.blind || c.whole(committed.PartArgs) == nil
	}
	return w
}

func (w *fieldWrites) write(field string, value jsontext.Value, uncertain, existed bool) {
	switch {
	case !uncertain:
		w.values[field] = nil
	case w.values[field] == nil && existed:
		w.values[field] = []jsontext.Value{nil}
	}
	w.values[field] = append(w.values[field], value)
}

func (w *fieldWrites) mustExist() bool { return w.must }

func (w *fieldWrites) mayExist() bool { return w.may }

func (w *fieldWrites) differs(stored record, compared map[Pair]bool) (_ string, sure bool) {
	if w.blind {
		return "", false
	}
	var differences []string
	for _, argument := range slices.Sorted(maps.Keys(w.values)) {
		field := w.fields.exported[argument]
		possible := w.values[argument]
		compared[Pair{argument, field.field}] = true
		verdicts := make([]findings.Verdict, len(possible))
		for i, want := range possible {
			verdicts[i] = field.holds(want, stored)
		}
		if !slices.Contains(verdicts, receipts.Holds) {
			sure = sure || !slices.Contains(verdicts, findings.Unproven)
			differences = append(differences, fmt.Sprintf("%s is %.200s, and was written as %.200s",
				field.field, orNull(storedValue(stored, field.field)), []byte(possible[len(possible)-1])))
		}
	}
	return strings.Join(differences, "; "), sure || len(differences) == 0
}

func orNull(value jsontext.Value) []byte {
	if value == nil {
		return []byte("null")
	}
	return value
}

// holds says whether a stored record has a value in the column. Anything will do for nil.
func (c *column) holds(want jsontext.Value, stored record) findings.Verdict {
	have := storedValue(stored, c.field)
	cell, _ := rawjson.Unquote(have)
	if isRow(stored) && want.Kind() == '0' {
		return c.cover([]value{{text: cell}}, c.readings([]value{{text: string(want), exact: true}}))
	}
	if want == nil || sameValue(want, have, isRow(stored)) {
		return receipts.Holds
	}
	return findings.Fails
}

func sameValue(want, have jsontext.Value, inTable bool) bool {
	if inTable { // A table has only text, and keeps neither padding nor the spelling of line ends.
		cell, _ := rawjson.Unquote(have)
		if text, isText := rawjson.Unquote(want); isText || want.Kind() == 'n' {
			return cell == strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
		}
		if kind := want.Kind(); kind == 't' || kind == 'f' {
			return strings.EqualFold(cell, string(want))
		}
		have = jsontext.Value(cell)
	}
	first, firstErr := receipts.Canonical(want)
	second, secondErr := receipts.Canonical(orNull(have))
	return bytes.Equal(want, have) || (firstErr == nil && secondErr == nil && bytes.Equal(first, second))
}
