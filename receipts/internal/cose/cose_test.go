package cose_test

import (
	"bytes"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts/internal/cose"
)

// FuzzParse holds the reader to a library: what it takes is the one encoding of what it read.
func FuzzParse(f *testing.F) {
	f.Add(samples.SelloCall{Service: "ann"}.Envelope())
	f.Add(
		samples.SelloCall{
			Service: "ann",
			Header:  map[int]any{2: []int{4}, 9: map[string][]int{"a": {-300}}},
		}.Envelope(),
	)
	deterministic := testkit.Must(cbor.CoreDetEncOptions().EncMode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if cose.CheckCBOR(data) == nil && len(data) < 1000 {
			mode := testkit.Must(cbor.DecOptions{MaxNestedLevels: 64}.DecMode())
			testkit.NoError(t, mode.Wellformed(data))
		}
		e, err := cose.Parse(data)
		if err != nil {
			return
		}
		again := testkit.Must(deterministic.Marshal([]any{e.Protected, map[int]int{}, e.Payload, e.Signature[:]}))
		message := testkit.Must(deterministic.Marshal([]any{"Signature1", e.Protected, []byte{}, e.Payload}))
		if !bytes.Equal(again, data) || !bytes.Equal(message, e.AppendMessage(nil)) || !cose.MayStart(data) {
			t.Fatalf("%x was read as %x", data, again)
		}
	})
}

func TestOnlyDeterministicCBORPasses(t *testing.T) {
	for data, good := range map[string]bool{
		"\x17": true, "\x18\x18": true, "\x18\x17": false, "\x19\x00\xff": false, "\x1a\x00\x00\xff\xff": false,
		"\x1b\x00\x00\x00\x01\x00\x00\x00\x00": false, "\xf5": false, "\x9f\xff": false, "\x61\xff": false,
		"\xa2\x01\x00\x61a\x00": true, "\xa2\x02\x00\x01\x00": false, "\xa2\x01\x00\x01\x00": false,
		"\xa1\x40\x00": false, "\x00\x00": false, "\x9a\xff\xff\xff\xff": false, "": false,
		string(bytes.Repeat([]byte{0x81}, 32)) + "\x00": true, string(bytes.Repeat([]byte{0x81}, 33)) + "\x00": false,
	} {
		if err := cose.CheckCBOR([]byte(data)); (err == nil) != good {
			t.Errorf("%x: %v", data, err)
		}
	}
}

func TestCanonicalURLs(t *testing.T) {
	for url, good := range map[string]bool{
		"https://a.example/api": true, "https://a.example/": true, "https://[::1]:8443/a%2Fb": true,
		"http://a.example/api": false, "https://A.example/api": false, "https://a.example:443/api": false,
		"https://a.example": false, "https://a.example/api/": false, "https://a.example/a/../b": false,
		"https://u@a.example/api": false, "https://a.example/api?x": false, "https://a.example/%2f": false,
		"https://a.example/%41": false, "https://a.example/%4": false, "https:///api": false,
	} {
		if cose.IsCanonicalURL(url) != good {
			t.Errorf("%s: want %v", url, good)
		}
	}
}
