package mcpproxy

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// decompress returns a response's body without the compression that the upstream was asked not to
// use, and makes the headers agree. The client then gets the very bytes that were recorded.
func decompress(response *http.Response) (io.Reader, error) {
	var body io.Reader = response.Body
	codings := strings.Split(strings.Join(response.Header.Values("Content-Encoding"), ","), ",")
	for _, coding := range slices.Backward(codings) {
		switch strings.ToLower(strings.TrimSpace(coding)) {
		case "", "identity":
			continue
		case "gzip", "x-gzip":
			body = &lazyReader{source: body, open: openGzip}
		case "deflate":
			body = &lazyReader{source: body, open: openDeflate}
		default:
			return nil, fmt.Errorf("it was asked for no compression, and answered in %.20q, which cannot be recorded",
				coding)
		}
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
		response.ContentLength = -1
	}
	return body, nil
}

func openGzip(source io.Reader) (io.Reader, error) { return gzip.NewReader(source) }

// openDeflate also takes a stream that lacks zlib's header, as clients do.
func openDeflate(source io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(source)
	first, err := buffered.Peek(1)
	if err != nil {
		return nil, err
	}
	const methodMask, methodDeflate = 0x0f, 8 // RFC 1950, section 2.2
	if first[0]&methodMask != methodDeflate {
		return flate.NewReader(buffered), nil
	}
	return zlib.NewReader(buffered)
}

// A lazyReader opens its source at the first read, so that a quiet stream does not hold up its headers.
type lazyReader struct {
	source io.Reader
	open   func(io.Reader) (io.Reader, error)
	err    error
}

func (l *lazyReader) Read(p []byte) (int, error) {
	if l.open != nil {
		l.source, l.err = l.open(l.source)
		l.open = nil
	}
	if l.err != nil {
		return 0, l.err
	}
	return l.source.Read(p)
}
