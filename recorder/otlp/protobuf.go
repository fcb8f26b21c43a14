package otlp

import (
	"encoding/base64"
	"errors"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"rlog/receipts/rawjson"
)

// The fields' numbers in opentelemetry-proto, each after the name of its message.
const (
	requestResourceSpans    = 1
	resourceSpansResource   = 1
	resourceSpansScopeSpans = 2
	resourceAttributes      = 1
	scopeSpansSpans         = 2

	spanTraceID    = 1
	spanSpanID     = 2
	spanName       = 5
	spanStart      = 7
	spanAttributes = 9
	spanStatus     = 15
	statusMessage  = 2
	statusCode     = 3

	keyValueKey   = 1
	keyValueValue = 2
	listValues    = 1

	anyString = 1
	anyBool   = 2
	anyInt    = 3
	anyDouble = 4
	anyArray  = 5
	anyKVList = 6
	anyBytes  = 7

	responsePartialSuccess = 1
	partialRejectedSpans   = 1
	partialErrorMessage    = 2
	rpcStatusMessage       = 2
)

// A field has bytes or a number, as its type has it.
type field struct {
	id     protowire.Number
	bytes  []byte
	number uint64
}

var errProtobuf = errors.New("it is not valid protobuf, or is cut short")

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		id, kind, size := protowire.ConsumeTag(message)
		if size < 0 {
			return errProtobuf
		}
		message = message[size:]
		f := field{id: id}
		switch kind {
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(message)
		case protowire.VarintType:
			f.number, size = protowire.ConsumeVarint(message)
		case protowire.Fixed64Type:
			f.number, size = protowire.ConsumeFixed64(message)
		default:
			size = protowire.ConsumeFieldValue(id, kind, message)
		}
		if size < 0 {
			return errProtobuf
		}
		message = message[size:]
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// eachMessage visits the messages in one field.
func eachMessage(message []byte, id protowire.Number, visit func([]byte) error) error {
	return eachField(message, func(f field) error {
		if f.id != id {
			return nil
		}
		return visit(f.bytes)
	})
}

type protobufEncoding struct{}

func (protobufEncoding) eachSpan(request []byte, visit func(*span) error) error {
	return eachMessage(request, requestResourceSpans, func(group []byte) error {
		resource := &attributes{decode: appendProtobufValue}
		// A fault in the resource costs only its name, and one in the group shows again below.
		_ = eachMessage(group, resourceSpansResource, func(message []byte) error {
			return eachMessage(message, resourceAttributes, resource.setProtobuf)
		})
		service := serviceOf(resource)
		s := new(span)
		return eachMessage(group, resourceSpansScopeSpans, func(scope []byte) error {
			return eachMessage(scope, scopeSpansSpans, func(message []byte) error {
				*s = span{service: service, attributes: attributes{decode: appendProtobufValue}}
				s.err = eachField(message, s.setProtobuf)
				return visit(s)
			})
		})
	})
}

func (s *span) setProtobuf(f field) error {
	switch f.id {
	case spanTraceID:
		s.traceID = f.bytes
	case spanSpanID:
		s.spanID = f.bytes
	case spanName:
		s.name = string(f.bytes)
	case spanStart:
		s.start = f.number
	case spanAttributes:
		return s.attributes.setProtobuf(f.bytes)
	case spanStatus:
		return eachField(f.bytes, s.setProtobufStatus)
	}
	return nil
}

func (s *span) setProtobufStatus(f field) error {
	switch f.id {
	case statusMessage:
		s.message = string(f.bytes)
	case statusCode:
		s.failed = f.number == statusError
	}
	return nil
}

func (a *attributes) setProtobuf(pair []byte) error {
	key, value, err := splitPair(pair)
	a.set(key, value)
	return err
}

func splitPair(pair []byte) (key, value []byte, err error) {
	err = eachField(pair, func(f field) error {
		switch f.id {
		case keyValueKey:
			key = f.bytes
		case keyValueValue:
			value = f.bytes
		}
		return nil
	})
	return key, value, err
}

func appendProtobufValue(dst, encoded []byte, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	var chosen field
	err = eachField(encoded, func(f field) error {
		if f.id <= anyBytes {
			chosen = f
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	switch chosen.id {
	case anyString:
		return append(dst, rawjson.Quote(string(chosen.bytes))...), nil
	case anyBool:
		return strconv.AppendBool(dst, chosen.number != 0), nil
	case anyInt:
		return strconv.AppendInt(dst, int64(chosen.number), 10), nil
	case anyDouble:
		return appendDouble(dst, math.Float64frombits(chosen.number)), nil
	case anyArray:
		return appendProtobufArray(dst, chosen.bytes, depth)
	case anyKVList:
		return appendProtobufObject(dst, chosen.bytes, depth)
	case anyBytes:
		return append(dst, rawjson.Quote(base64.StdEncoding.EncodeToString(chosen.bytes))...), nil
	}
	return append(dst, "null"...), nil
}

func appendProtobufArray(dst, list []byte, depth int) ([]byte, error) {
	dst = append(dst, '[')
	err := eachMessage(list, listValues, func(element []byte) (err error) {
		dst, err = appendProtobufValue(separate(dst), element, depth+1)
		return err
	})
	return append(dst, ']'), err
}

func appendProtobufObject(dst, list []byte, depth int) ([]byte, error) {
	dst = append(dst, '{')
	err := eachMessage(list, listValues, func(pair []byte) error {
		key, value, err := splitPair(pair)
		if err != nil {
			return err
		}
		dst = append(separate(dst), rawjson.Quote(string(key))...)
		dst, err = appendProtobufValue(append(dst, ':'), value, depth+1)
		return err
	})
	return append(dst, '}'), err
}

func appendText(dst []byte, id protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(dst, id, protowire.BytesType), text)
}

func (protobufEncoding) success(rejected int, message string) []byte {
	if message == "" {
		return nil
	}
	partial := protowire.AppendTag(nil, partialRejectedSpans, protowire.VarintType)
	partial = protowire.AppendVarint(partial, uint64(rejected))
	partial = appendText(partial, partialErrorMessage, message)
	return appendText(nil, responsePartialSuccess, string(partial))
}

func (protobufEncoding) failure(message string) []byte {
	return appendText(nil, rpcStatusMessage, message)
}
