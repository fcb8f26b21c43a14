package reconcile

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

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
