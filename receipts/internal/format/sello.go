package format

import (
	"bytes"
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/cose"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// Sello's receipts are CBOR. As JSON, one is a log's entry, of which only the member "envelope" counts.

const (
	selloVersion  = "0.1.0"
	selloUnproven = "what Sello receipts say, and when they were made, which only their owner can read; " +
		"and an entry's own time and proof"
)

// The signed fields of a Sello receipt, in order. They are those of its protected header.
const (
	SelloKeyID        = "kid"
	SelloLogURL       = "sello_log_url"
	SelloTokenRef     = "sello_token_ref"
	selloVersionField = "sello_version"
)

var selloSigned = [...][]byte{
	[]byte(SelloKeyID), []byte(SelloLogURL), []byte(SelloTokenRef), []byte(selloVersionField),
}

// AreSelloFields reports whether signed fields are a Sello receipt's. Every other format signs a time.
func AreSelloFields(signed rawjson.Object) bool {
	if len(signed) != len(selloSigned) {
		return false
	}
	for i, name := range selloSigned {
		if !bytes.Equal(signed[i].Name, name) {
			return false
		}
	}
	return true
}

// isSello goes by how an envelope starts, so that a row of an export may have a column of that name.
func isSello(o rawjson.Object) bool {
	envelope := o.Get("envelope")
	return envelope.Kind() == '"' &&
		(o.Has("logUrl") || bytes.HasPrefix(envelope, []byte(`"hF`)) || bytes.HasPrefix(envelope, []byte(`"0oR`)))
}

// SelloEntry returns an envelope as a receipt.
func SelloEntry(envelope []byte) []byte {
	return append(codec.Base64URL.AppendEncode([]byte(`{"envelope":"`), envelope), `"}`...)
}

// SelloEnvelope returns the envelope of a receipt.
func SelloEnvelope(o rawjson.Object) (cose.Envelope, *findings.Finding) {
	text, _ := o.Bytes("envelope")
	data, err := codec.Base64URL.AppendDecode(nil, text)
	if err != nil || codec.Base64URL.EncodedLen(len(data)) != len(text) { // The decoder skips line ends.
		return cose.Envelope{}, malformed("envelope", "base64url with no padding")
	}
	envelope, err := cose.Parse(data)
	switch {
	case err == nil:
		return envelope, nil
	case envelope.Version != nil && string(envelope.Version) != selloVersion:
		return envelope, unsupportedVersion("Sello", rawjson.Quote(string(envelope.Version)))
	case errors.Is(err, cose.ErrCritical):
		return envelope, findings.Newf(findings.Unproven, findings.CodeUnsupportedShape, "%v", err).
			WithHint(upgradeHint)
	case errors.Is(err, cose.ErrAlgorithm):
		return envelope, findings.Failf(findings.CodeUnsupportedAlgorithm, "%v, the only one that Sello has", err)
	}
	return envelope, findings.Failf(findings.CodeMalformed, "not a Sello envelope: %v", err)
}

func parseSello(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	envelope, finding := SelloEnvelope(o)
	if finding != nil {
		return finding
	}
	c.Shape = shapes.Sello
	c.Signature = envelope.Signature
	w.text = envelope.AppendMessage(w.text[:0])
	c.Message = w.message(w.text)
	c.Signed = selloFields(&envelope)
	// A kid is bytes, which a key pinned by other means does not know.
	c.KeyID, _ = c.Signed.Bytes(SelloKeyID)
	c.KeyIDIsHint = true
	if string(envelope.Version) != selloVersion {
		c.ofUnknownVersion(unsupportedVersion("Sello", c.Signed.Get(selloVersionField)))
	}
	return nil
}

func selloFields(e *cose.Envelope) rawjson.Object {
	const quotes = 2 * len(selloSigned)
	text := make([]byte, 0, 2*len(e.KeyID)+len(e.LogURL)+2*len(e.TokenRef)+len(e.Version)+quotes)
	fields := make(rawjson.Object, 0, len(selloSigned))
	add := func(longer []byte) {
		fields = append(fields, rawjson.Field{Name: selloSigned[len(fields)], Value: longer[len(text):]})
		text = longer
	}
	addHex := func(value []byte) { add(append(hex.AppendEncode(append(text, '"'), value), '"')) }
	addText := func(value []byte) {
		longer, _ := jsontext.AppendQuote(text, value) // It is UTF-8.
		add(longer)
	}
	addHex(e.KeyID)
	addText(e.LogURL)
	addHex(e.TokenRef[:])
	addText(e.Version)
	return fields
}

// selloEntries is a log's answer to a query.
var selloEntries = Wrapper{
	list: "entries",
	recognises: func(o rawjson.Object) bool {
		for _, entry := range rawjson.Elements(o.Get("entries")) {
			return isSello(new(rawjson.Buffer).Of(entry))
		}
		return o.Has("completeness")
	},
	open: func(o rawjson.Object, yield func(int, Item) bool) {
		for offset, entry := range rawjson.Elements(o.Get("entries")) {
			if !yield(offset, Item{JSON: entry}) {
				return
			}
		}
	},
}
