package httpapi

import (
	"bytes"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return compressor
}}

// Compressed returns body in gzip, and marks the answer so, if the caller takes that.
func (r *Request) Compressed(body []byte) []byte {
	r.Out.Header().Add("Vary", "Accept-Encoding")
	if !acceptsGzip(strings.Join(r.Header.Values("Accept-Encoding"), ",")) {
		return body
	}
	out := bytes.NewBuffer(make([]byte, 0, len(body)*2/3))
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(out)
	_, _ = compressor.Write(body) // A buffer takes everything.
	_ = compressor.Close()
	r.Out.Header().Set("Content-Encoding", "gzip")
	return out.Bytes()
}

func acceptsGzip(header string) bool {
	for coding := range strings.SplitSeq(strings.ToLower(header), ",") {
		name, parameter, _ := strings.Cut(coding, ";")
		if strings.TrimSpace(name) == "gzip" {
			weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
			return err != nil || weight > 0
		}
	}
	return false
}
