package otlp

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
)

// lenient lets a string pass that an exporter has cut in the middle of a character.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

type jsonEncoding struct{}

func members(object jsontext.Value) rawjson.Object { return new(rawjson.Buffer).Of(object) }

// eachObject visits the objects in one member's array, which may be missing or null.
func eachObject(parent rawjson.Object, name string, visit func(rawjson.Object) error) error {
	array := parent.Get(name)
	if array != nil && array.Kind() != '[' && array.Kind() != 'n' {
		return fmt.Errorf("%s is not an array", name)
	}
	var space *rawjson.Buffer
	for _, element := range rawjson.Elements(array) {
		if element.Kind() != '{' {
			return fmt.Errorf("%s holds something other than objects", name)
		}
		if space == nil {
			space = new(rawjson.Buffer)
		}
		if err := visit(space.Of(element)); err != nil {
			return err
		}
	}
	return nil
}

func (jsonEncoding) eachSpan(request []byte, visit func(*span) error) error {
	text := jsontext.Value(bytes.TrimLeft(request, rawjson.Whitespace))
	if text.Kind() != '{' || !text.IsValid(lenient...) {
		return errors.New("it is not one JSON object, or is cut short")
	}
	top := members(text)
	if top.Has("resource_spans") {
		return errors.New("OTLP spells its members in lowerCamelCase, as in resourceSpans")
	}
	return eachObject(top, "resourceSpans", func(group rawjson.Object) error {
		resource := &attributes{decode: appendJSONValue}
		// A fault in the resource costs only its name.
		_ = eachObject(members(group.Get("resource")), "attributes", resource.setJSON)
		service := serviceOf(resource)
		s := new(span)
		return eachObject(group, "scopeSpans", func(scope rawjson.Object) error {
			return eachObject(scope, "spans", func(fields rawjson.Object) error {
				*s = span{service: service, attributes: attributes{decode: appendJSONValue}}
				s.err = s.setJSON(fields)
				return visit(s)
			})
		})
	})
}

func (s *span) setJSON(fields rawjson.Object) error {
	s.traceID = hexID(fields.Get("traceId"))
	s.spanID = hexID(fields.Get("spanId"))
	s.name, _ = fields.Text("name")
	// A call with no time is dated on arrival.
	if start, err := strconv.ParseUint(string(rawjson.Plain(fields.Get("startTimeUnixNano"))), 10, 64); err == nil {
		s.start = start
	}
	var space rawjson.Buffer
	status := space.Of(fields.Get("status"))
	s.message, _ = status.Text("message")
	code := string(rawjson.Plain(status.Get("code")))
	s.failed = code == strconv.Itoa(statusError) || code == "STATUS_CODE_ERROR"
	return eachObject(fields, "attributes", s.attributes.setJSON)
}

// hexID returns nil for anything but hex.
func hexID(value jsontext.Value) []byte {
	id, err := hex.AppendDecode(nil, rawjson.Plain(value))
	if err != nil {
		return nil
	}
	return id
}

func (a *attributes) setJSON(pair rawjson.Object) error {
	key, _ := pair.Bytes("key")
	a.set(key, pair.Get("value"))
	return nil
}

func appendJSONValue(dst, encoded []byte, depth int) ([]byte, error) {
	fields, _ := rawjson.Walk(make(rawjson.Object, 0, 1), encoded)
	return appendJSONFields(dst, fields, depth)
}

func appendJSONFields(dst []byte, fields rawjson.Object, depth int) ([]byte, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	for _, f := range fields {
		switch string(f.Name) {
		case "stringValue", "boolValue", "bytesValue":
			return append(dst, f.Value...), nil
		case "intValue", "doubleValue":
			return appendJSONNumber(dst, f.Value), nil
		case "arrayValue":
			return appendJSONArray(dst, members(f.Value), depth)
		case "kvlistValue":
			return appendJSONObject(dst, members(f.Value), depth)
		}
	}
	return append(dst, "null"...), nil
}

// appendJSONNumber takes a number out of its quotes. "NaN" and the like stay in theirs.
func appendJSONNumber(dst []byte, value jsontext.Value) []byte {
	if bare := jsontext.Value(rawjson.Plain(value)); bare.Kind() == '0' && bare.IsValid() {
		return append(dst, bare...)
	}
	return append(dst, value...)
}

func appendJSONArray(dst []byte, list rawjson.Object, depth int) ([]byte, error) {
	dst = append(dst, '[')
	err := eachObject(list, "values", func(element rawjson.Object) (err error) {
		dst, err = appendJSONFields(separate(dst), element, depth+1)
		return err
	})
	return append(dst, ']'), err
}

func appendJSONObject(dst []byte, list rawjson.Object, depth int) ([]byte, error) {
	dst = append(dst, '{')
	err := eachObject(list, "values", func(pair rawjson.Object) (err error) {
		key, _ := pair.Text("key")
		dst = append(separate(dst), rawjson.Quote(key)...)
		dst, err = appendJSONValue(append(dst, ':'), pair.Get("value"), depth+1)
		return err
	})
	return append(dst, '}'), err
}

func (jsonEncoding) success(rejected int, message string) []byte {
	if message == "" {
		return []byte("{}")
	}
	return fmt.Appendf(nil, `{"partialSuccess":{"rejectedSpans":"%d","errorMessage":%s}}`,
		rejected, rawjson.Quote(message))
}

func (jsonEncoding) failure(message string) []byte {
	return fmt.Appendf(nil, `{"message":%s}`, rawjson.Quote(message))
}
