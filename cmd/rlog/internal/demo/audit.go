package demo

import (
	"bytes"
	"cmp"
	"os"
	"slices"

	"rlog/internal/words"
)

// audit shows two frauds that no check of the receipts alone can catch.
func (s *stage) audit(address string) {
	theirs := max(minBookings, s.Bookings/10)
	s.say("5. A second agency, Fabrikam, logs %s. An auditor proves that both have shown all their receipts.",
		words.Count(theirs, "booking"))
	s.write("fabrikam.calls.jsonl", calls(theirs))
	signAsFabrikam := func(out, calls string) {
		s.quietly("sign", "--key", "@fabrikam.key", "--agent", "fabrikam-travel-bot", "--out", out, calls)
	}
	signAsFabrikam("@fabrikam.jsonl", "@fabrikam.calls.jsonl")
	s.quietly("add", "--log", address, "--token-file", "@fabrikam.token", "@fabrikam.jsonl")
	audit := []string{"audit", "--log", address, "--token-file", "@auditor.token", "--trust", "@trust"}
	s.showBriefly(0, append(audit, "@contoso.jsonl", "@fabrikam.jsonl")...)

	s.say(
		"6. Contoso cuts off its last 3 receipts. Fabrikam drops a booking and " +
			"signs its history afresh. Plain verify passes both.",
	)
	s.copyWithout("contoso.jsonl", "contoso-cut.jsonl", s.Bookings-3, s.Bookings)
	s.copyWithout("fabrikam.calls.jsonl", "fabrikam-rewritten.calls.jsonl", theirs/2, theirs/2+1)
	signAsFabrikam("@fabrikam-rewritten.jsonl", "@fabrikam-rewritten.calls.jsonl")
	s.showBriefly(0, "verify", "--trust", "@trust", "--signatures-only", "@contoso-cut.jsonl",
		"@fabrikam-rewritten.jsonl")

	s.say("7. The audit catches both.")
	s.showBriefly(1, append(audit, "--report", "@audit.html", "@contoso-cut.jsonl", "@fabrikam-rewritten.jsonl")...)
}

// copyWithout copies a file, leaving out the lines from first up to but not including end.
func (s *stage) copyWithout(from, to string, first, end int) {
	s.do(func() error {
		text, err := os.ReadFile(s.path(from))
		if err == nil {
			s.write(to, bytes.Join(slices.Delete(slices.Collect(bytes.Lines(text)), first, end), nil))
		}
		return cmp.Or(err, s.err)
	})
}
