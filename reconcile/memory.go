package reconcile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// MemoryField names the memory that a tool call is about.
const MemoryField = "memory_id"

// Findings about a memory store.
const (
	codeMemoryEdited  findings.Code = "memory-edited"
	codeMemoryAdded   findings.Code = "memory-added"
	codeMemoryRemoved findings.Code = "memory-removed"
	codeUnknownTool   findings.Code = "unknown-tool"
)

// memoryID returns the memory that a call is about. A store often picks the id, and returns it.
func (c *call) memoryID(on string) (value, bool) {
	for _, prefix := range []string{"", "meta.", "result.", "result.structuredContent."} {
		if id, found := c.get(prefix + on); found {
			return id, true
		}
	}
	return value{}, false
}

// memoryIDField returns what an export calls a memory's id: stores call it plain "id".
func memoryIDField(export []byte, h hand, options Options) string {
	trial := newSide(h, options)
	defer trial.rows.Close()
	report := newReport(options)
	defer report.Close()
	if errors.Is(newExportReader(trial, options, report).read("", bytes.NewReader(export)), ErrNoJoinField) {
		return "id"
	}
	return MemoryField
}

// A history is what the receipts say of one memory.
type history interface {
	// mustExist and mayExist differ where a call's outcome is unknown.
	mustExist() bool
	mayExist() bool
	// differs returns what is not as written in a stored record, or "", and whether that is sure.
	// It notes the fields that it compared.
	differs(stored record, compared map[Pair]bool) (_ string, sure bool)
}

// A memoryCheck holds an export of a memory store against the receipts of its writes.
type memoryCheck struct {
	export *side
	tools  MemoryTools
	fields *writtenFields
	report *Report

	compared map[Pair]bool
	// lastFailed is the latest memory with a failure. One call could explain all of one memory's.
	lastFailed           string
	unopened, uncompared tally
}

func compareMemory(signed, export *side, options Options, report *Report) error {
	if export.Signed {
		return errors.New("to reconcile memory, name the receipts first and the store's export second")
	}
	fields, err := newWrittenFields(signed, export, options)
	if err != nil {
		return err
	}
	m := &memoryCheck{export: export, tools: options.MemoryTools, fields: fields, report: report}
	m.compared = map[Pair]bool{}
	m.tools.reportUnnamed(signed.records, report)
	memories := groupsOf(signed.records, export.rows.all())
	// With no call placed, and enough to explain every memory, a list of them all would say nothing.
	if len(signed.records) == 0 && len(memories) <= signed.unplaced {
		memories = nil
	}
	for _, memory := range memories {
		if len(memory.left) > 0 {
			m.check(memory.left, memory.right)
		} else {
			m.fail(codeMemoryAdded, memory.right[0], "is in the store, and no receipt wrote it")
		}
	}
	m.finish()
	return nil
}

func (m *memoryCheck) fail(code findings.Code, at record, format string, args ...any) {
	finding := m.report.add(findings.Newf(findings.Fails, code,
		"memory %q %s", at.key, fmt.Sprintf(format, args...)))
	finding.Place = at.place
	finding.Key = at.key
	finding.lacking = leftHand
	if code == codeMemoryRemoved && m.export.lostRows() {
		finding.lacking = rightHand
	}
	if at.key != m.lastFailed {
		finding.missingCalls = 1
	}
	m.lastFailed = at.key
}

// history returns what calls made of a memory, or nil if the effect of one that matters is not known.
func (m *memoryCheck) history(calls []record) history {
	for i, r := range slices.Backward(calls) {
		c := r.values.(*call)
		effect := m.tools.effectOf(c)
		if effect == unknownEffect {
			return nil
		}
		if effect == deletes && !c.uncertain() {
			calls = calls[i+1:]
			break
		}
	}
	if len(calls) > 0 && calls[len(calls)-1].values.(*call).isHashed() {
		return hashedWrites(calls)
	}
	return m.fields.history(calls)
}

// check judges one memory.
func (m *memoryCheck) check(calls, stored []record) {
	inOrder(calls)
	last := calls[len(calls)-1]
	h := m.history(calls)
	switch {
	case h == nil:
		return
	case len(stored) == 0:
		if h.mustExist() {
			m.fail(codeMemoryRemoved, last, "is not in %s, and no receipt deletes it", m.export.name)
		}
		return
	case h.mayExist():
		m.checkContent(h, last, stored[0])
	default:
		m.fail(codeMemoryAdded, stored[0],
			"is in the store, though its receipts, of which the last is %s, leave it deleted or unwritten", last.place)
	}
	for _, r := range stored[1:] {
		m.fail(codeMemoryAdded, r, "is in the store more than once")
	}
}

func (m *memoryCheck) checkContent(h history, last, stored record) {
	compared := map[Pair]bool{}
	what, sure := h.differs(stored, compared)
	maps.Copy(m.compared, compared)
	switch {
	case what != "" && sure:
		m.fail(codeMemoryEdited, stored, "was edited after its receipt at %s: %s", last.place, what)
	case what != "":
		m.report.add(findings.Newf(findings.Unproven, codeAmbiguous,
			"memory %q: %s, which agree under only one way of writing numbers", stored.key, what).At(stored.place).
			WithHint("say which the export uses: --convention decimal-point or decimal-comma"),
		).Key = stored.key
	case !sure:
		m.unopened.add(last)
	case len(compared) == 0:
		m.uncompared.add(last)
	default:
		m.report.Matched++
	}
}

func (m *memoryCheck) finish() {
	if m.unopened.count > 0 {
		m.report.find(notOpened(m.unopened.first.place, m.unopened.count, "so what it wrote could not be compared"))
	}
	first := m.uncompared.first
	if m.uncompared.count > 0 {
		m.report.add(findings.Newf(findings.Unproven, codeNothingCompared,
			"memory %q%s: the export has no field for anything that was written",
			first.key, andMore(m.uncompared.count)).
			At(first.place).WithHint("pair them with --compare ARGUMENT=FIELD"),
		).Key = first.key
	}
	if len(m.fields.unexported) > 0 {
		m.report.notChecked("these arguments of the calls, which the export has no field for: %s",
			strings.Join(m.fields.unexported, ", "))
	}
	m.report.Compared = slices.SortedFunc(maps.Keys(m.compared), func(a, b Pair) int {
		return strings.Compare(a.String(), b.String())
	})
}

// storedValue returns a record's field as JSON, untrimmed, or nil. A cell of a table is a string.
func storedValue(r record, field string) jsontext.Value {
	if o, isObject := r.values.(object); isObject {
		if stored := o.fields.Get(o.nameOf(field)); stored != nil {
			return stored
		}
	}
	if v, found := r.values.get(field); found {
		return rawjson.Quote(v.text)
	}
	return nil
}

func isRow(r record) bool {
	_, inTable := r.values.(*row)
	return inTable
}
