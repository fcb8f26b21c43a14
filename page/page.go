package main

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"rlog/internal/web/staticpage"
	"rlog/internal/web/webpage"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.js
	pageScript string
	//go:embed worker.js
	workerScript string
)

func (v *verifier) page() (staticpage.Page, error) {
	var packed, page bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // The level is valid.
	_, err := compressor.Write(v.wasm)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	err = webpage.Template(pageSource, nil)().Execute(&page, struct {
		Policy string
		Script template.JS
		Worker string
		Module template.HTML
	}{
		Policy: "script-src 'wasm-unsafe-eval' " + webpage.Source(pageScript) + "; worker-src blob:",
		Script: template.JS(pageScript),
		Worker: v.runtime + workerScript,
		Module: moduleElement(packed.Bytes()),
	})
	return page.Bytes(), err
}

// unsafeInHTML lists the ASCII characters that a browser, or a program that copies text, may change or act on.
var unsafeInHTML = []byte{0, '\n', '\r', 0x1a, '<'}

// moduleElement writes bytes in base 122, which adds a seventh to their size where base64 adds a third. Seven bits
// make one character. If that would be unsafe, its number in unsafeInHTML goes above the next seven bits, in one
// character of two bytes. page.js reads it back.
func moduleElement(data []byte) template.HTML {
	var text strings.Builder
	septets := septetsOf(data)
	for i := 0; i < len(septets); i++ {
		unsafe := slices.Index(unsafeInHTML, septets[i])
		if unsafe < 0 {
			text.WriteByte(septets[i])
			continue
		}
		i++
		text.WriteRune(rune(unsafe+1)<<7 | rune(septets[i]))
	}
	return template.HTML(fmt.Sprintf(`<script type="text/plain" id="module" data-size="%d">%s</script>`,
		len(data), text.String()))
}

// septetsOf cuts data into groups of seven bits, and ends them with a safe one.
func septetsOf(data []byte) (septets []byte) {
	var bits, count uint
	for _, b := range data {
		bits = bits<<8 | uint(b)
		for count += 8; count >= 7; count -= 7 {
			septets = append(septets, byte(bits>>(count-7))&0x7f)
		}
	}
	return append(septets, byte(bits<<(7-count))&0x7f, '.')
}
