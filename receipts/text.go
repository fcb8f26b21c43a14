package receipts

import (
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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
