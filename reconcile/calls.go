package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// A call is a receipt's values: its signed fields, and then the salted ones that are at hand.
type call struct {
	object
	shape  shapes.Shape
	signer receipts.Hash
	time   time.Time
	// recorded says that a proxy or recorder issued the receipt.
	recorded bool
	salted   bool
	opened   *committed.Opened
	sello    *notarised
}

func newCall(receipt *receipts.Receipt) *call {
	c := &call{
		object: object{fields: receipt.Signed},
		shape:  receipt.Shape,
		signer: receipt.KeyHash,
		time:   receipt.Time,
	}
	_, c.recorded = recorder.AsRecord(receipt.Signed)
	_, c.salted = committed.Root(receipt.Signed)
	return c
}

// open opens a receipt's salted values, unless nothing could ask for them.
func (c *call) open(result *receipts.Result, on string, compared []string, options Options) (err error) {
	if !c.salted || options.Values == nil {
		return nil
	}
	notInClear := func(field string) bool { return !c.inClear(field) }
	if c.recorded || keysAreSalted(on, options) || slices.ContainsFunc(compared, notInClear) {
		c.opened, err = options.Values.Opened(result)
	}
	return err
}

func keysAreSalted(on string, options Options) bool {
	return options.Memory || isSaltedPath(on) || on == SelloField
}

// isSaltedPath reports whether a field is named by its place among a call's values, as tool_args.to is.
func isSaltedPath(field string) bool { return vault.FullPath(field) == field }

func (c *call) record() recorder.Record { return recorder.Record{Object: c.fields} }

func (c *call) inClear(field string) bool { return lookUp(c.fields, field) != nil }

// whole returns an opened value, such as tool_args.to. A bare name is taken for an argument.
func (c *call) whole(field string) jsontext.Value {
	if c.opened == nil {
		return nil
	}
	return c.opened.Whole(vault.FullPath(field))
}

// hides reports whether the field may be among salted values that are not at hand.
func (c *call) hides(field string) bool {
	if !c.salted || c.inClear(field) {
		return c.isSealed()
	}
	if c.opened == nil || c.opened.Unlisted {
		return true
	}
	if field == sello.FieldOutputHash { // It is made from the whole result.
		field = committed.PartResult
	}
	part, _, _ := strings.Cut(vault.FullPath(field), ".")
	inPart := func(name string) bool { return strings.HasPrefix(name, part) }
	return slices.ContainsFunc(c.opened.Hidden, inPart) && c.whole(field) == nil
}

// awaits reports whether the field tells how the call ended, and the recorder never learnt that.
func (c *call) awaits(field string) bool {
	part, _, _ := strings.Cut(field, ".")
	return (field == "outcome" || field == sello.FieldOutputHash || part == committed.PartResult) && c.uncertain()
}

func (c *call) get(field string) (value, bool) {
	if v, found := c.object.get(field); found {
		return v, true
	}
	opened := c.whole(field)
	text, isText := rawjson.Unquote(opened)
	if !isText {
		text = string(opened)
	}
	text = tidy(text)
	return value{text: text, exact: opened.Kind() == '0'}, text != "" && opened.Kind() != 'n'
}

// A keyless record is of a call that lacks the field to join on.
const keyless = ""

// key returns the value that the call is joined by.
func (c *call) key(on string, memory bool) string {
	var key value
	switch {
	case memory:
		key, _ = c.memoryID(on)
	case c.recorded || isSaltedPath(on):
		key, _ = c.get(on)
	default:
		key, _ = c.object.get(on)
	}
	return key.text
}

// hadNoEffect reports whether a recorded call is known to have been refused or to have failed.
func (c *call) hadNoEffect() bool {
	if body := c.selloBody(); body != nil {
		return body.Status != sello.Success
	}
	if !c.recorded {
		return false
	}
	outcome := c.record().Outcome()
	return c.record().Phase() == recorder.PhaseRefusal || (outcome.Settles() && outcome != recorder.OutcomeOK)
}

// uncertain reports whether a call that is not known to have failed may yet have had no effect.
func (c *call) uncertain() bool { return c.recorded && c.record().Outcome() != recorder.OutcomeOK }

// knowledge ranks the receipts of one call by how much they say of its end.
func (c *call) knowledge() int {
	outcome := c.record().Outcome()
	if outcome.Settles() {
		return 2
	}
	return min(len(outcome), 1)
}

// dropSuperseded leaves, of each recorded call's receipts, the one that knows most.
func (s *side) dropSuperseded() {
	type callKey struct {
		signer receipts.Hash
		id     string
	}
	keyOf := func(c *call) callKey { return callKey{c.signer, c.record().CallID()} }
	latest := map[callKey]*call{}
	for _, r := range s.records {
		c := r.values.(*call)
		if !c.recorded {
			continue
		}
		key := keyOf(c)
		if latest[key] == nil || c.knowledge() >= latest[key].knowledge() {
			latest[key] = c
		}
	}
	s.records = slices.DeleteFunc(s.records, func(r record) bool {
		c := r.values.(*call)
		return c.recorded && latest[keyOf(c)] != c
	})
}

// settleCalls leaves one record for each call that has the field and may have had an effect.
func (s *side) settleCalls(on string, options Options, report *Report) {
	s.dropSuperseded()
	var unopened []findings.Place
	needsValues := keysAreSalted(on, options)
	names := map[string]bool{}
	s.records = slices.DeleteFunc(s.records, func(r record) bool {
		c := r.values.(*call)
		effect := unknownEffect
		if options.Memory {
			effect = options.MemoryTools.effectOf(c)
		}
		if c.hadNoEffect() && c.sello != nil && c.selloBody() == nil {
			s.failed = append(s.failed, c)
		}
		switch {
		case c.hadNoEffect() || effect == reads:
		case r.key != keyless:
			needsValues = needsValues || !c.inClear(on)
			s.recorded = s.recorded || c.recorded
			s.noteCall(c, names)
			return false
		case !c.isSealed() && !options.Period.widened().overlaps(span{c.time, c.time}):
		case c.hides(on), options.Memory && c.hides(committed.PartResult+"."+on):
			needsValues = needsValues || c.isSealed()
			unopened = append(unopened, r.place)
		case effect != unknownEffect:
			s.unplaced++
			report.find(findings.Newf(findings.Unproven, codeNoKey,
				"this call of %q names no %s, so it may have changed any memory", c.tool(), on).At(r.place))
		}
		s.Skipped++
		return true
	})
	if len(unopened) > 0 && needsValues {
		s.unplaced += len(unopened)
		report.find(notOpened(unopened[0], len(unopened), "so its "+on+" is not known"))
	}
}

func (s *side) noteCall(c *call, names map[string]bool) {
	fields := c.fields
	if c.recorded {
		isOwn := func(m rawjson.Field) bool { return recorder.IsOwnField(string(m.Name)) }
		fields = slices.DeleteFunc(slices.Clone(fields), isOwn)
	}
	s.noteFields(fields, names)
}

// fieldNames lists a side's fields, and then the salted ones that are at hand, for a message.
func (s *side) fieldNames() string {
	const most = 100
	salted := map[string]bool{}
	for _, r := range s.records {
		c, signed := r.values.(*call)
		if !signed || c.opened == nil || len(salted) >= most {
			continue
		}
		for _, field := range c.opened.Fields {
			salted[field.Name] = true
		}
	}
	return strings.Join(slices.Concat(slices.Sorted(maps.Values(s.fields)), slices.Sorted(maps.Keys(salted))), ", ")
}

func notOpened(first findings.Place, count int, consequence string) *findings.Finding {
	return findings.Newf(findings.Unproven, vault.CodeNotKept,
		"the values of this call%s are not at hand, %s", andMore(count), consequence).At(first).
		WithHint("give --values the signer's store, or a disclosure; rlog sello open decrypts Sello receipts")
}

// andMore follows the mention of the first of count things.
func andMore(count int) string {
	if count == 1 {
		return ""
	}
	return " and " + words.Number(count-1) + " more"
}

// inOrder sorts calls as they were made. Within one file of one format, that is as they stand.
func inOrder(calls []record) {
	elsewhere := func(r record) bool {
		return r.place.File != calls[0].place.File || r.values.(*call).shape != calls[0].values.(*call).shape
	}
	if !slices.ContainsFunc(calls, elsewhere) {
		return
	}
	sequence := func(c *call) string {
		number := cmp.Or(string(c.fields.Get("sequence")), string(c.fields.Get("seq")))
		return strings.Repeat("0", max(20-len(number), 0)) + number
	}
	slices.SortStableFunc(calls, func(a, b record) int {
		first := a.values.(*call)
		second := b.values.(*call)
		return cmp.Or(first.time.Compare(second.time), cmp.Compare(sequence(first), sequence(second)))
	})
}
