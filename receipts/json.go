package receipts

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// ParseObject reads one JSON object as strictly as a receipt is read. It refuses text that is too
// large or too deep, and text that two parsers could read differently: a repeated field, invalid
// UTF-8 or a lone surrogate. Its errors are of type *findings.Finding.
func ParseObject(data []byte) (rawjson.Object, error) {
	object, finding := parseObject(data)
	if finding != nil {
		return nil, finding
	}
	return object, nil
}

func parseObject(data []byte) (rawjson.Object, *findings.Finding) {
	if len(data) > rawjson.MaxSize {
		return nil, rawjson.TooLarge()
	}
	return rawjson.Parse(data)
}

// Canonical returns the RFC 8785 form of a JSON value. It refuses ambiguous JSON, and numbers
// whose value that form would lose. Its errors are of type *findings.Finding.
func Canonical(value jsontext.Value) ([]byte, error) {
	canonical, finding := rawjson.AppendCanonical(nil, value)
	if finding != nil {
		return nil, finding
	}
	return canonical, nil
}

// DecodeText returns r as UTF-8, going by its byte-order mark if it has one.
func DecodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// DecodeBytes is DecodeText for text in memory. Plain UTF-8 is not copied.
func DecodeBytes(text []byte) []byte {
	if len(text) == 0 || text[0] < utf8.RuneSelf {
		return text
	}
	decoded, _ := io.ReadAll(DecodeText(bytes.NewReader(text))) // Memory cannot fail to be read.
	return decoded
}
