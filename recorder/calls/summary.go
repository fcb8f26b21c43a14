package calls

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
	"rlog/receipts/toolcall"
	"rlog/recorder"
	"rlog/recorder/calls/internal/lineindex"
)

// A summary is what the index knows of a segment of receipts.
type summary struct {
	// Counts are of the calls that lie whole in the segment.
	Counts []Count `json:"counts"`
	// Loose has a link of each other receipt, if the segment is full. See loose.
	Loose []string `json:"loose"`
	// Fields are the names of the owner's own that are in the clear.
	Fields []string `json:"fields"`
	Tools  []string `json:"tools"`
	// Bad counts the lines that are no receipts. BadLine and BadCode are the first one's.
	Bad     int           `json:"bad,omitzero"`
	BadLine int           `json:"bad_line,omitzero"`
	BadCode findings.Code `json:"bad_code,omitzero"`

	gatherer toolcall.Gatherer[[]string] // tagged with each receipt's links
	counted  map[cell]int                // places in Counts
}

// These bound Fields and Tools, which only serve to suggest names.
const (
	maxFields = 16
	maxTools  = 200
)

// Note implements lineindex.Summary.
func (s *summary) Note(line lineindex.Line, keys []lineindex.Key) (_ []lineindex.Key, micros int64, dated bool) {
	r, err := skim(bytes.Clone(line.Text))
	if err != nil {
		if s.Bad == 0 {
			s.BadLine = line.Number
			s.BadCode = findings.From(err).Code
		}
		s.Bad++
		return keys, 0, false
	}
	if r.Shape.IsDeclaration() {
		return keys, 0, false
	}
	links := r.Links()
	for _, link := range links {
		keys = append(keys, linkKey(link))
	}
	for _, field := range clearFields(r) {
		name := string(field.Name)
		value, _ := r.Signed.Field(name)
		keys = append(keys, fieldKey(name, value))
		if len(s.Fields) < maxFields && !slices.Contains(s.Fields, name) {
			s.Fields = append(s.Fields, name)
		}
	}
	if call, _ := s.gatherer.Add(r, links); call != nil {
		s.count(cellOf(call))
		if len(s.Tools) < maxTools && !slices.Contains(s.Tools, call.Tool) {
			s.Tools = append(s.Tools, call.Tool)
		}
	}
	return keys, r.Time.UnixMicro(), true
}

// ShortID is how many characters of a call_id are enough for Query.ID.
const ShortID = 10

func linkKey(link string) lineindex.Key {
	link = strings.TrimPrefix(link, "sha256:")
	return lineindex.KeyOf(link[:min(len(link), ShortID)])
}

func fieldKey(name, value string) lineindex.Key { return lineindex.KeyOf(name + "=" + value) }

func (s *summary) count(c cell) {
	place, known := s.counted[c]
	if !known {
		if s.counted == nil {
			s.counted = map[cell]int{}
		}
		place = len(s.Counts)
		s.counted[c] = place
		s.Counts = append(s.Counts, Count{Start: c.start, Outcome: c.outcome})
	}
	s.Counts[place].Calls++
}

// loose returns a link for each receipt whose call does not lie whole in the segment.
func (s *summary) loose() []string {
	links := slices.Clip(s.Loose)
	for _, more := range s.gatherer.Tags() {
		links = append(links, more...)
	}
	return links
}

// MarshalJSON saves the links of what the gatherer holds.
func (s *summary) MarshalJSON() ([]byte, error) {
	type plain summary
	saved := plain(*s)
	saved.Loose = s.loose()
	return json.Marshal(saved)
}

// clearFields returns what a receipt of rlog's own format holds in the clear at its owner's wish, or what
// the service says of itself in a Sello receipt.
func clearFields(r toolcall.Receipt) (fields rawjson.Object) {
	if r.Sello != nil {
		return r.Sello.Defined.With(sello.FieldService, rawjson.Quote(r.Sello.Service))
	}
	if r.Shape != shapes.Lesson18 {
		return nil
	}
	for _, field := range r.Signed {
		if !recorder.IsOwnField(string(field.Name)) {
			fields = append(fields, field)
		}
	}
	return fields
}

// skim reads a line several times faster than toolcall.Parse if it looks like a receipt of rlog's own format.
// It may take a malformed one, so whatever is shown is parsed again.
func skim(text []byte) (toolcall.Receipt, error) {
	fields, end := rawjson.Walk(make(rawjson.Object, 0, 20), text)
	if end != len(text) || !fields.Is("type", "agent.tool_call.v1") {
		return toolcall.Parse(text)
	}
	stamp, _ := fields.Text("timestamp")
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return toolcall.Parse(text)
	}
	return toolcall.Receipt{Shape: shapes.Lesson18, Time: at, Signed: fields.Remove("signature")}, nil
}
