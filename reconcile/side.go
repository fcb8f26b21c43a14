package reconcile

import (
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// A side is one account of the actions.
type side struct {
	SideReport
	hand hand
	// records holds receipts, and dealt the same by bucket. An export's records are in rows.
	records []record
	dealt   [][]record
	rows    *rowStore
	// calendar is nil unless there is a period.
	calendar *calendar
	// fields lists the field names that any record has, as first written, by their folded form.
	fields map[string]string
	// repeated holds the folded names that several columns share.
	repeated map[string]bool
	// compared lists the fields that the caller asked to compare.
	compared []string
	// recorded says that some of the records are a recorder's calls.
	recorded bool
	// unplaced counts the records that could belong with any value of the join field.
	unplaced int
	// failed holds the agent's failed calls, where they are held against Sello receipts.
	failed []*call
	// cutShort says that a file of receipts could not be read to its end.
	cutShort bool
}

func newSide(h hand, options Options) *side {
	s := &side{hand: h, rows: newRowStore(), fields: map[string]string{}, repeated: map[string]bool{}}
	for _, pair := range options.Compare {
		s.compared = append(s.compared, pair.of(h))
	}
	return s
}

// deal puts the receipts into buckets, once their keys are settled.
func (s *side) deal() {
	s.dealt = make([][]record, buckets)
	for _, r := range s.records {
		number := bucketOf(r.key)
		s.dealt[number] = append(s.dealt[number], r)
	}
}

func (s *side) count(bucket int) int { return len(s.dealt[bucket]) + s.rows.Count(bucket) }

// bucket returns one bucket's records in order.
func (s *side) bucket(number int) []record {
	if s.Signed {
		return s.dealt[number]
	}
	return s.rows.bucket(number)
}

// scan yields all records in no order. Each lasts until the next.
func (s *side) scan() iter.Seq[record] {
	if s.Signed {
		return slices.Values(s.records)
	}
	return s.rows.scan()
}

// mayLack returns how many calls the side may have that it does not show under their key.
func (s *side) mayLack() int {
	if s.Excerpt || s.cutShort {
		return math.MaxInt
	}
	return s.unplaced
}

func (s *side) lostRows() bool { return !s.Signed && s.unplaced > 0 }

// A record is one receipt, or one row or object of an export.
type record struct {
	place  findings.Place
	key    string
	values values
	// order is the record's place in its side.
	order int
}

func (r record) isRecorded() bool {
	c, signed := r.values.(*call)
	return signed && c.recorded
}

func (r record) uncertain() bool {
	c, signed := r.values.(*call)
	return signed && c.uncertain()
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
	// meanings, if set, are those that its column has found.
	meanings []string
}

// tidy makes texts that look alike equal: systems differ in how they pad them and compose accents.
func tidy(text string) string {
	for i := range len(text) {
		if text[i] <= ' ' || text[i] >= utf8.RuneSelf { // Most cells have neither.
			return norm.NFC.String(strings.TrimSpace(text))
		}
	}
	return text
}

// fold makes "Booking ID", "bookingId" and "booking_id" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, tidy(name))
}

// An object is a JSON object's values. A receipt's fields go by their exact names, since one that
// differs by letter case is a different field.
type object struct {
	fields rawjson.Object
	loose  bool
}

// nameOf returns what the object calls a field.
func (o object) nameOf(field string) string {
	if o.loose && o.fields.Get(field) == nil {
		i := slices.IndexFunc(o.fields, func(m rawjson.Field) bool { return fold(string(m.Name)) == fold(field) })
		if i >= 0 {
			return string(o.fields[i].Name)
		}
	}
	return field
}

func (o object) get(field string) (value, bool) {
	field = o.nameOf(field)
	written := lookUp(o.fields, field)
	text, canonical := o.fields.Field(field)
	if !canonical { // It holds a number that no float does.
		text = string(written)
	}
	text = tidy(text)
	if text == "" || written.Kind() == 'n' {
		return value{}, false
	}
	return value{text: text, exact: written.Kind() == '0'}, true
}

// lookUp returns the value that Object.Field gives the text of, or nil.
func lookUp(fields rawjson.Object, field string) jsontext.Value {
	if found := fields.Get(field); found != nil {
		return found
	}
	outer, rest, nested := strings.Cut(field, ".")
	if !nested || fields.Get(outer).Kind() != '{' {
		return nil
	}
	inner, _ := receipts.ParseObject(fields.Get(outer)) // It is part of an object that was parsed.
	return lookUp(inner, rest)
}

func (s *side) noteField(name string) {
	if folded := fold(name); s.fields[folded] == "" {
		s.fields[folded] = name
	}
}

func (s *side) noteFields(fields rawjson.Object, seen map[string]bool) {
	for _, field := range fields {
		if !seen[string(field.Name)] {
			seen[string(field.Name)] = true
			s.noteField(string(field.Name))
		}
	}
}
