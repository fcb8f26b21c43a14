package receipts_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rlog/receipts"
)

// A trickle hands out its pieces one read at a time, and counts those that it has begun.
type trickle struct {
	pieces []string
	rest   string
	begun  int
}

func (r *trickle) Read(into []byte) (int, error) {
	if r.rest == "" {
		if r.begun == len(r.pieces) {
			return 0, io.EOF
		}
		r.rest = r.pieces[r.begun]
		r.begun++
	}
	n := copy(into, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func TestLiveReadingWaitsForNothingBeyondAnItem(t *testing.T) {
	long := strings.Repeat("x", 300<<10)
	source := &trickle{pieces: []string{
		`{"a":1}` + "\n", `{"a":"` + long + `"}` + "\r\n",
		"{\n  \"a\": {\n    \"b\": \"" + long + "\"\n  }\n}\n", `  {"a":4}` + "\n",
	}}
	count := 0
	for item := range (receipts.ReadOptions{Live: true}).Read("", source) {
		count++
		if item.Finding != nil || source.begun != count {
			t.Errorf("item %d came after %d pieces, with the finding %v", count, source.begun, item.Finding)
		}
	}
	if count != len(source.pieces) {
		t.Errorf("there were %d items", count)
	}
}

func TestLiveReadingFindsTheSameItemsHoweverTheTextIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := []string{`{"a":1}`, "{\n \"b\": [2]\n}", `{"torn":"`, `[{"c":3},` + "\n" + `{"d":4}]`, "",
		`{"e":"` + strings.Repeat("y", 9000) + `"}`}
	describe := func(items []receipts.Item) (all []string) {
		for _, item := range items {
			all = append(all, fmt.Sprint(item.Place, item.Finding != nil, string(item.JSON)))
		}
		return all
	}
	for range 200 {
		var text string
		for range 30 {
			text += lines[random.IntN(len(lines))] + "\n"
		}
		source := &trickle{}
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 1<<random.IntN(14)))
			source.pieces = append(source.pieces, rest[:n])
			rest = rest[n:]
		}
		got := describe(slices.Collect(receipts.ReadOptions{Live: true}.Read("", source)))
		want := describe(slices.Collect(receipts.ReadBytes("", []byte(text))))
		if !slices.Equal(got, want) {
			t.Fatalf("got %.60q\nwant %.60q", got, want)
		}
	}
}
