package log_test

import (
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"rlog/internal/testkit"
)

func TestBundlesAreCompressedForThoseWhoAsk(t *testing.T) {
	t.Parallel()
	l, _, acme := witnessedLog(t, 1)
	l.Add(testkit.Bookings(testkit.Signer("acme"), "BK", 256)...)
	const request = "GET /tile/entries/000"
	plain := ask(t, l, acme, request, "", "Accept-Encoding", "br, gzip;q=0")
	packed := ask(t, l, acme, request, "", "Accept-Encoding", "br, gzip;q=0.5")
	if plain.header.Get("Content-Encoding") != "" || packed.header.Get("Content-Encoding") != "gzip" ||
		!strings.Contains(strings.Join(plain.header.Values("Vary"), ","), "Accept-Encoding") {
		t.Fatalf("got the headers %v and %v", plain.header, packed.header)
	}
	unpacked := testkit.Must(io.ReadAll(testkit.Must(gzip.NewReader(strings.NewReader(packed.body)))))
	if string(unpacked) != plain.body || len(packed.body) > len(plain.body)*6/10 {
		t.Errorf("%d bytes became %d, or something else", len(plain.body), len(packed.body))
	}
}
