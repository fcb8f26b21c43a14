package plain_test

import (
	"testing"

	"rlog/internal/web/plain"
)

func TestReword(t *testing.T) {
	for sentence, want := range map[string]string{
		"witnessed within 24h0m0s of its own timestamp":      "witnessed within 24 hours of its own timestamp",
		"after 1h0m0s, 1m30s or 72h0m0s":                     "after 1 hour, 90 seconds or 3 days",
		"dated 2026-03-01T09:00:00Z, after the head":         "dated 1 March 2026, 09:00:00 UTC, after the snapshot",
		"the member's pinned key (rlog trust shows it)":      "the organisation’s trusted key",
		"the current rule: --legacy admitted 0 receipts":     "the current rule",
		`the call of "head \"pinned\" 5s" is under the head`: `the call of "head \"pinned\" 5s" is under the snapshot`,
		`a head with one " head`:                             `a snapshot with one " head`,
	} {
		if got := plain.Reword(sentence); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
