package toolpolicy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
)

// maxSet bounds an array that a policy can look into, since Cedar's sets can take quadratic time.
const maxSet = 10_000

// opaque stands for JSON that Cedar has no value for. A rule that orders or searches it fails, and
// so denies; a rule that leaves it alone is not troubled.
func opaque(what string) cedar.Value { return cedar.NewEntityUID("Json", cedar.String(what)) }

// A view is a way to give JSON to Cedar.
type view int

const (
	// asWritten makes 50 a Long and 49.99 a decimal, which no one operator of Cedar's compares.
	asWritten view = iota
	// asDecimals makes a decimal of each number, and of each string that is just a number.
	asDecimals
)

var plainNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,4})?$`)

// value does not use Cedar's own JSON form, in which an argument could pose as an entity.
func (v view) value(value jsontext.Value, depth int) (cedar.Value, error) {
	if depth > rawjson.MaxDepth {
		return nil, fmt.Errorf("they are nested deeper than %d levels", rawjson.MaxDepth)
	}
	switch kind := value.Kind(); kind {
	case '{':
		return v.record(value, depth)
	case '[':
		return v.set(value, depth)
	case '"':
		if value.IsValid(jsontext.AllowInvalidUTF8(true)) {
			text, _ := rawjson.Unquote(value)
			return v.text(text), nil
		}
	case '0':
		return v.number(string(value)), nil
	case 't', 'f':
		return cedar.Boolean(kind == 't'), nil
	case 'n':
		return opaque("null"), nil
	}
	return nil, errors.New("they are not JSON")
}

func (v view) text(text string) cedar.Value {
	if v == asDecimals && plainNumber.MatchString(text) {
		return cedarDecimal(text)
	}
	return cedar.String(text)
}

func (v view) number(text string) cedar.Value {
	if float, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, ".eE") {
		text = strconv.FormatFloat(float, 'f', -1, 64)
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && v == asWritten {
		return cedar.Long(whole)
	}
	return cedarDecimal(text)
}

// cedarDecimal does not round, which could carry a number across a limit.
func cedarDecimal(text string) cedar.Value {
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	decimal, err := types.ParseDecimal(text)
	if err != nil {
		return opaque("number")
	}
	return decimal
}

func (v view) record(object jsontext.Value, depth int) (cedar.Value, error) {
	record := cedar.RecordMap{}
	folded := map[string]bool{}
	for field, err := range rawjson.Fields(object) {
		if err != nil {
			return nil, err
		}
		// The policy could read one of the two, and the tool the other.
		fold := strings.ToLower(strings.ToUpper(string(field.Name)))
		if folded[fold] {
			return nil, fmt.Errorf("two fields are named %.80q, give or take letter case", fold)
		}
		folded[fold] = true
		if field.Value.Kind() == 'n' {
			continue
		}
		if record[cedar.String(field.Name)], err = v.value(field.Value, depth+1); err != nil {
			return nil, err
		}
	}
	return cedar.NewRecord(record), nil
}

func (v view) set(array jsontext.Value, depth int) (cedar.Value, error) {
	var items []cedar.Value
	for field, err := range rawjson.Fields(array) {
		if err != nil {
			return nil, err
		}
		if len(items) == maxSet {
			return opaque("array"), nil
		}
		item, err := v.value(field.Value, depth+1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return cedar.NewSet(items...), nil
}
