package sello

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/cose"
	"rlog/receipts/rawjson"
)

// A Status says how a call ended.
type Status string

// The statuses.
const (
	Success Status = "success"
	Error   Status = "error"
	Denied  Status = "denied"
)

// The names under which Body.Fields gives a body's parts.
const (
	FieldService    = "service"
	FieldAgent      = "agent-identifier"
	FieldActionType = "action-type"
	FieldInputHash  = "action-input-hash"
	FieldOutputHash = "action-output-hash"
	FieldStatus     = "result-status"
	FieldTime       = "timestamp"
)

// A Body is what a receipt says to its owner.
type Body struct {
	// Service is the identifier under which it was encrypted.
	Service    string        `json:"service"`
	Agent      string        `json:"agent-identifier"`
	ActionType string        `json:"action-type"`
	InputHash  receipts.Hash `json:"action-input-hash"`
	OutputHash receipts.Hash `json:"action-output-hash"`
	Status     Status        `json:"result-status"`
	// Time is the service's own claim.
	Time time.Time `json:"timestamp"`
	// Defined holds the fields that the service defines for itself.
	Defined rawjson.Object `json:"service-defined-fields,omitzero"`
}

type encodedBody struct {
	Agent      string                             `cbor:"agent-identifier"`
	ActionType *string                            `cbor:"action-type"`
	InputHash  cbor.ByteString                    `cbor:"action-input-hash"`
	OutputHash cbor.ByteString                    `cbor:"action-output-hash"`
	Status     Status                             `cbor:"result-status"`
	Time       *cbor.RawTag                       `cbor:"timestamp"`
	Defined    map[string]map[any]cbor.RawMessage `cbor:"service-defined-fields,omitzero"`
}

var bodyDecoding = sync.OnceValues(cbor.DecOptions{
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
	MaxNestedLevels:   rawjson.MaxDepth,
}.DecMode)

var bodyEncoding = sync.OnceValues(cbor.CoreDetEncOptions().EncMode)

func parseBody(plaintext []byte, service string) (*Body, error) {
	body, err := decodeBody(plaintext, service)
	if err != nil {
		return nil, findings.Failf(findings.CodeMalformed, "what it encrypts is not a receipt's body: %.200v", err)
	}
	return body, nil
}

func decodeBody(plaintext []byte, service string) (*Body, error) {
	decoding, decodingErr := bodyDecoding()
	encoding, encodingErr := bodyEncoding()
	if err := cmp.Or(decodingErr, encodingErr, cose.CheckCBOR(plaintext)); err != nil {
		return nil, err
	}
	var encoded encodedBody
	if err := decoding.Unmarshal(plaintext, &encoded); err != nil {
		return nil, err
	}
	body, err := encoded.body(service)
	if err != nil {
		return nil, err
	}
	// The library reads through tags, which Sello refuses.
	again, err := encoding.Marshal(encoded)
	if err != nil || !bytes.Equal(again, plaintext) {
		return nil, errors.New("a member is not of its type")
	}
	return body, nil
}

// isUTC is as strict as Sello. time.Parse also takes an offset, a comma, and an hour of one digit.
func isUTC(stamp string) bool {
	return strings.HasSuffix(stamp, "Z") && strings.IndexByte(stamp, ':') == len("2006-01-02T15") &&
		!strings.Contains(stamp, ",")
}

func (e encodedBody) body(service string) (*Body, error) {
	const hashSize = len(receipts.Hash{})
	var stamp string
	if e.Time != nil && e.Time.Number == 0 {
		_ = cbor.Unmarshal(e.Time.Content, &stamp) // Anything but a text is no time.
	}
	when, timeErr := time.Parse(time.RFC3339, stamp)
	switch {
	case e.ActionType == nil:
		return nil, errors.New("it has no action-type")
	case !codec.DecodeHex(make([]byte, hashSize/2), []byte(e.Agent)):
		return nil, errors.New("its agent-identifier is not 32 lower-case hex digits")
	case len(e.InputHash) != hashSize || len(e.OutputHash) != hashSize:
		return nil, errors.New("a hash does not have 32 bytes")
	case !slices.Contains([]Status{Success, Error, Denied}, e.Status):
		return nil, errors.New("its result-status is not success, error or denied")
	case e.Status == Denied && strings.Trim(string(e.OutputHash), "\x00") != "":
		return nil, errors.New("it is denied, and has an output")
	case timeErr != nil || !isUTC(stamp):
		return nil, errors.New("its timestamp is not a time in UTC, under tag 0")
	}
	return &Body{
		Service: service, Agent: e.Agent, ActionType: *e.ActionType, Status: e.Status, Time: when,
		InputHash: receipts.Hash(e.InputHash.Bytes()), OutputHash: receipts.Hash(e.OutputHash.Bytes()),
		Defined: definedFields(e.Defined[service]),
	}, nil
}

func definedFields(defined map[any]cbor.RawMessage) (fields rawjson.Object) {
	for name, value := range defined {
		if name, isText := name.(string); isText {
			fields = append(fields, rawjson.NewField(name, asJSON(value)))
		}
	}
	fields.SortBy(rawjson.CompareNames)
	return fields
}

// asJSON gives texts and numbers as they are, bytes as hex, and all else in CBOR's diagnostic notation.
func asJSON(value cbor.RawMessage) jsontext.Value {
	var decoded any
	_ = cbor.Unmarshal(value, &decoded) // What the library cannot decode, it may yet spell out.
	switch plain := decoded.(type) {
	case string:
		return rawjson.Quote(plain)
	case uint64, int64:
		return fmt.Append(nil, plain)
	case []byte:
		return rawjson.Quote(hex.EncodeToString(plain))
	}
	spelled, _ := cbor.Diagnose(value)
	return rawjson.Quote(cmp.Or(spelled, hex.EncodeToString(value)))
}

// Fields returns a receipt's signed fields with the body's. A field that the service defines stands among them,
// unless its name is taken.
func (b *Body) Fields(signed rawjson.Object) rawjson.Object {
	standard := *b
	standard.Defined = nil
	text, _ := json.Marshal(standard, jsontext.AllowInvalidUTF8(true)) // Its time has been read from such a text.
	return b.Defined.WithAll(rawjson.Sorted(text)...).WithAll(signed...)
}

// mcpAction starts the action-type that Sello's SDK gives a tool of MCP.
const mcpAction = "mcp.tools/call."

// Tool names what was called.
func (b *Body) Tool() string { return strings.TrimPrefix(b.ActionType, mcpAction) }

// An Event is the same in the receipts that Sello counts as one: a service may send a call's receipt again,
// encrypted anew.
type Event string

// Event returns the body's event. signed are its receipt's fields.
func (b *Body) Event(signed rawjson.Object) Event {
	return Event(fmt.Sprintf("%s %s %d %q %s %s",
		signed.Get(FieldKeyID), signed.Get(FieldTokenRef), b.Time.Unix(), b.ActionType, b.InputHash, b.OutputHash))
}

// InputHashes returns what the input hash of a call is under each rule of Sello's SDK: that of a plain handler, and
// that of a tool of MCP. A service may have a rule of its own.
func InputHashes(tool string, arguments jsontext.Value) (hashes []receipts.Hash) {
	request := fmt.Appendf(nil, `{"method":"tools/call","params":{"name":%s,"arguments":%s}}`,
		[]byte(rawjson.Quote(tool)), []byte(arguments))
	for _, input := range []jsontext.Value{arguments, request} {
		if hash, err := receipts.ContentHash(input); err == nil {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}
