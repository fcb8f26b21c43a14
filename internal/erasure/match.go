package erasure

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/api"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/recorder/vault"
)

// A conditionSet has one bit for each condition.
type conditionSet uint8

const maxConditions = 8

// A hit says how some JSON stands to the conditions.
type hit struct {
	// met lists the sets of conditions that it meets. There are several since two elements of an array
	// may be two bookings, which do not meet conditions together.
	met []conditionSet
	// mentioned has the conditions whose value is there under any name, or within any text.
	mentioned conditionSet
}

func hitOf(met conditionSet) hit {
	if met == 0 {
		return hit{}
	}
	return hit{[]conditionSet{met}, met}
}

// or joins the hits of two elements of an array.
func (h hit) or(other hit) hit {
	met := slices.Concat(h.met, other.met)
	slices.Sort(met)
	return hit{slices.Compact(met), h.mentioned | other.mentioned}
}

// and joins the hits of two parts of one thing.
func (h hit) and(other hit) hit {
	var both hit
	for _, mine := range h.met {
		for _, theirs := range other.met {
			both.met = append(both.met, mine|theirs)
		}
	}
	return h.or(other).or(both)
}

// A matcher looks for conditions in receipts and values.
type matcher struct{ where api.Where }

func (m matcher) all() conditionSet { return 1<<len(m.where) - 1 }

func (m matcher) matches(h hit) bool { return slices.Contains(h.met, m.all()) }

func (m matcher) mentions(h hit) bool { return h.mentioned != 0 && h.mentioned == m.all() }

// signed searches a receipt's signed fields.
func (m matcher) signed(signed rawjson.Object) hit {
	found := m.fields(signed)
	for _, field := range signed {
		// The signer's own count and clock say nothing of a booking, and would mention any short number.
		if name := string(field.Name); name != "sequence" && name != "timestamp" {
			found = found.and(m.json([]string{name}, field.Value))
		}
	}
	return found
}

// content searches all the values of a call.
func (m matcher) content(content *committed.Content) hit {
	var found hit
	for _, part := range []string{committed.PartArgs, committed.PartInput, committed.PartResult, vault.PartContext} {
		if value := content.Fields().Value(part); value != nil {
			found = found.and(m.json([]string{part}, value))
		}
	}
	// One by one, since as a whole the arguments may be too large or too odd to parse.
	for argument, err := range rawjson.Fields(content.Fields().Value(committed.PartArgs)) {
		if err == nil {
			found = found.and(m.fields(rawjson.Object{argument}))
		}
	}
	return found
}

// fields matches as api.Where does, by which a value may be a whole object or array.
func (m matcher) fields(object rawjson.Object) hit {
	var met conditionSet
	for i := range m.where {
		if m.where[i : i+1].Matches(object) {
			met |= 1 << i
		}
	}
	return hitOf(met)
}

// json searches a value that lies at path. One that cannot be parsed is searched as text.
func (m matcher) json(path []string, value []byte) hit {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	found, err := m.next(decoder, path)
	if err != nil {
		return m.text(string(value))
	}
	return found
}

func (m matcher) next(decoder *jsontext.Decoder, path []string) (hit, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return hit{}, err
	}
	switch token.Kind() {
	case '{':
		return m.object(decoder, path)
	case '[':
		return m.array(decoder, path)
	}
	return m.scalar(path, token.String()), nil
}

func (m matcher) object(decoder *jsontext.Decoder, path []string) (found hit, _ error) {
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return found, err
		}
		name := token.String()
		field, err := m.next(decoder, append(path, name))
		if err != nil {
			return found, err
		}
		found = found.and(field).and(m.text(name)) // A map's keys are data too.
	}
}

func (m matcher) array(decoder *jsontext.Decoder, path []string) (found hit, _ error) {
	for decoder.PeekKind() != ']' {
		element, err := m.next(decoder, path)
		if err != nil {
			return found, err
		}
		found = found.or(element)
	}
	_, err := decoder.ReadToken()
	return found, err
}

func (m matcher) scalar(path []string, text string) hit {
	var met conditionSet
	for i, condition := range m.where {
		if text == condition.Value && endsIn(path, condition.Field) {
			met |= 1 << i
		}
	}
	found := hitOf(met).and(m.text(text))
	// Tools often answer with JSON in a text, with or without words around it.
	start := strings.IndexAny(text, "{[")
	end := strings.LastIndexAny(text, "}]")
	if start >= 0 && end > start {
		found = found.and(m.json(path, []byte(text[start:end+1])))
	}
	return found
}

// endsIn reports whether the last names of a path, joined by dots, are the field.
func endsIn(path []string, field string) bool {
	for _, name := range slices.Backward(path) {
		if field == name {
			return true
		}
		outer, found := strings.CutSuffix(field, "."+name)
		if !found {
			return false
		}
		field = outer
	}
	return false
}

// text finds only mentions.
func (m matcher) text(text string) (found hit) {
	for i, condition := range m.where {
		if hasWord(text, condition.Value) {
			found.mentioned |= 1 << i
		}
	}
	return found
}

// hasWord reports whether text holds word on its own: BK-1 is not in BK-12.
func hasWord(text, word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	last, _ := utf8.DecodeLastRuneInString(word)
	for from := 0; word != ""; from++ {
		i := strings.Index(text[from:], word)
		if i < 0 {
			break
		}
		from += i
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(word):])
		// In JSON that was not parsed, the letter before may end an escape such as \n.
		escaped := from >= 2 && text[from-2] == '\\'
		if (escaped || !joins(before, first)) && !joins(last, after) {
			return true
		}
	}
	return false
}

// joins reports whether two neighbours are of one word. Some scripts put no spaces between words.
func joins(a, b rune) bool {
	inWord := func(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) || unicode.IsLower(r) }
	return inWord(a) && inWord(b)
}
