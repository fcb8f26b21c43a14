package log_test

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/samples"
	"rlog/receipts/sello"
)

func selloSubmission(service, token string) string {
	envelope := samples.SelloCall{Service: service, Token: token}.Envelope()
	return asJSON(
		api.SelloSubmission{LogURL: samples.SelloLog, Envelope: base64.RawURLEncoding.EncodeToString(envelope)},
	)
}

func TestASelloLookupPagesThroughAllMembers(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitnesses(t, 1)...)
	tokens := []string{l.Member("airline"), l.Member("hotel")}
	var kept [][]byte
	large := map[string]any{"action-type": strings.Repeat("x", 500_000)}
	for _, service := range []string{"hotel", "airline", "airline", "hotel", "airline", "hotel"} {
		kept = append(kept, samples.SelloEntry(samples.SelloCall{Service: service, Token: "t", Body: large}.Envelope()))
	}
	l.Keep(kept...)
	l.Restart()
	if got := ask(t, l, tokens[0], "POST /api/entries", selloSubmission("airline", "t")); got.status != http.StatusOK {
		t.Fatal(got)
	}
	var indexes []uint64
	pages := 0
	for page, err := range l.Client("").SelloEntries(t.Context(), sello.TokenRef("t")) {
		testkit.NoError(t, err)
		pages++
		for _, entry := range page.Entries {
			indexes = append(indexes, entry.Index)
		}
	}
	if pages != 2 || len(slices.Compact(indexes)) != len(kept)+1 || !slices.IsSorted(indexes) {
		t.Errorf("%d pages list %v", pages, indexes)
	}
}

func TestSelloGetsNoTimeThatNoWitnessGave(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	got := ask(t, l, l.Member("airline"), "POST /api/entries", selloSubmission("airline", "t"))
	if got.status != http.StatusConflict || !strings.Contains(got.body, "in the log at index") {
		t.Errorf("got %v", got)
	}
	got = ask(t, l, "", "GET /api/entries?sello_token_ref="+sello.TokenRef("t").String(), "")
	if !strings.Contains(got.body, `"entries":[]`) || !strings.Contains(got.body, `"pending":1`) {
		t.Errorf("got %v", got)
	}
}
