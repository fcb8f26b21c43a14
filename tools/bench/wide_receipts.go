package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"rlog/internal/testkit"
	"rlog/internal/words"
)

const (
	largeNote = 64_000
	// The airline signs the same calls as the agency, and logs only leaves.
	airlineName = "fabrikam"
)

// wideReceipts takes a body of receipts through its whole life.
func wideReceipts(b *bench) error {
	commands := newSheet("Receipts")
	routes := newSheet("Request, median")
	for _, size := range []struct {
		count, note int
		routes      bool
	}{{1, 0, true}, {10_000, 0, false}, {100_000, 0, true}, {50, largeNote, false}, {500, largeNote, false}} {
		name := words.Number(size.count)
		if size.note > 0 {
			name += " of 64 KB"
		}
		if err := b.onSite(commands.column(name), func(s survey) {
			s.signAndLog(size.count, size.note)
			s.judge(size.count)
			s.copyAndErase(size.count)
			if size.routes {
				s.timeRoutes(routes, size.count)
			}
		}); err != nil {
			return err
		}
	}
	commands.print()
	fmt.Println()
	routes.print()
	return nil
}

func (s survey) signAndLog(count, noteSize int) {
	note := ""
	if noteSize > 0 {
		note = `,"note":"` + strings.Repeat("x", noteSize) + `"`
	}
	s.lines("calls.jsonl", count, func(i int) []byte {
		return fmt.Appendf(
			nil,
			`{"tool_name":"book_flight","booking_id":"BK-%d","tool_args":{"to":"AMS",`+
				`"seat":%[1]d},"result":{"price":%d}%s}`,
			i,
			100+i%900,
			note,
		)
	})
	s.lines("bookings.csv", count+1, func(i int) []byte {
		if i == 0 {
			return []byte("booking_id,price")
		}
		return fmt.Appendf(nil, "BK-%d,%d", i-1, 100+(i-1)%900)
	})
	s.write("agency.key", testkit.Key(signerName).JWK())
	s.must("rlog", "keygen", "--out", "airline.key")
	s.addMember(airlineName)
	s.must("rlog", "key", "add", "--log", "log", "--member", airlineName, "airline.key.pub")
	s.must("rlog", s.as("member", "member", "grant", "--member", signerName, "auditor")...)
	s.must("rlog", "trust", "--log", "log", "--out", "trust")
	s.must("rlog", "backup", "--log", "log", "--out", "empty-backup")

	s.rlog("`sign`", "sign", "--key", "agency.key", "--clear", "note", "--out", "agency.jsonl", "calls.jsonl")
	s.rlog("`sign --unsalted`", "sign", "--key", "airline.key", "--clear", "note",
		"--out", "airline.jsonl", "--unsalted", "calls.jsonl")
	s.rlog("`verify`", "verify", "--signatures-only", "--trust", "trust", "agency.jsonl")
	s.rlog("`add`", s.as(airlineName, "add", "airline.jsonl")...)
	s.rlog("`add --keep`", s.as("member", "add", "--keep", "agency.jsonl")...)
	s.rlog("`add`, a second time", s.as("member", "add", "agency.jsonl")...)
}

func (s survey) judge(count int) {
	booking := fmt.Sprint("booking_id=BK-", count/2)
	s.rlog("`prove` one, from the file",
		s.as("member", "prove", "--where", booking, "--out", "one.proof", "agency.jsonl")...)
	s.rlog("`prove` one, from the log", s.as("member", "prove", "--where", booking, "--out", "kept.proof")...)
	s.rlog("`reveal` one", "reveal", "--where", booking, "--field", "tool_args.to", "--out", "to.json", "agency.jsonl")
	s.rlog("`verify` one proof", "verify", "--trust", "trust", "one.proof")
	s.rlog("`prove` a tenth or less, up to 1,000",
		s.as("member", "prove", "--out", "many.proof", s.firstLines("agency.jsonl", min(max(count/10, 1), 1000)))...)
	s.rlog("`verify` those proofs", "verify", "--trust", "trust", "many.proof")
	scope := []string{"--trust", "trust", "--member", signerName}
	s.rlog("`audit --report`",
		s.as("auditor", append([]string{"audit", "--report", "audit.html", "agency.jsonl"}, scope...)...)...)
	s.rlog("`audit` of kept receipts", s.as("auditor", append([]string{"audit"}, scope...)...)...)
	monitor := s.as("auditor", append([]string{"monitor", "--state", "monitor.json", "agency.jsonl"}, scope...)...)
	s.rlog("`monitor`, first pass", monitor...)
	s.rlog("`monitor`, nothing new", monitor...)
	s.rlog("`reconcile` with receipts", "reconcile", "--trust", "trust", "--compare", "booking_id",
		"agency.jsonl", "airline.jsonl")
	s.rlog("`reconcile` with a CSV file", "reconcile", "--trust", "trust", "--compare", "result.price=price",
		"agency.jsonl", "bookings.csv")
}

// firstLines copies the start of a file, and returns the copy's name.
func (s survey) firstLines(name string, count int) string {
	s.do(func() error {
		text, err := os.ReadFile(s.path(name))
		lines := strings.SplitN(string(text), "\n", count+1)
		s.write("first-"+name, []byte(strings.Join(lines[:min(count, len(lines))], "\n")))
		return err
	})
	return "first-" + name
}

func (s survey) copyAndErase(count int) {
	s.rlog("`export`", s.as("member", "export", "--out", "exported.jsonl")...)
	s.rlog("`export --all --kept`", "export", "--log", "log", "--all", "--kept", "--out", "export")
	s.rlog("`fsck`", "fsck", "--log", "log")
	s.rlog("`backup`", "backup", "--log", "log", "--out", "backup")
	s.rlog("`restore` of everything", "restore", "--log", "empty-backup", "--from", "export")
	s.rlog("`erase --kept` one",
		s.as("member", "erase", "--kept", "--where", fmt.Sprint("booking_id=BK-", count-1), "agency.jsonl")...)
	s.timeRestart()
}

// timeRestart gives the server's peak memory so far beside the time that it takes to start again.
func (s survey) timeRestart() {
	if s.err == nil {
		peak := s.server.PeakBytes()
		s.column.set("`serve`: start-up, and its peak in all this", s.restart(), peak)
	}
}

// wideShapes verifies and audits receipts that are not one long chain in one file.
func wideShapes(b *bench) error {
	return b.tenfold("Receipts", 10_000, func(s survey, count int) {
		verify := []string{"verify", "--signatures-only", "--trust", "log.trust"}
		singles := make([][]byte, count)
		for i := range singles {
			singles[i] = testkit.Sign(testkit.Signer(signerName), fmt.Sprint("BK-", i), "")
		}
		s.write("singles.jsonl", testkit.Lines(singles...))
		s.rlog("`verify`, chains of one", append(verify, "singles.jsonl")...)
		s.add("singles.jsonl")
		s.rlog("`audit --report`, chains of one",
			s.as("auditor", "audit", "--trust", "log.trust", "--report", "audit.html", "singles.jsonl")...)
		s.do(func() error { return os.Mkdir(s.path("files"), 0o700) })
		for i, receipt := range singles[:count/10] {
			s.write(filepath.Join("files", fmt.Sprint(i, ".json")), receipt)
		}
		s.rlog("`verify` a tenth, one a file", append(verify, "files")...)
		s.do(func() error { return s.writeChain("chain.jsonl", count, "") })
		s.rlog("`verify`, each given twice", append(verify, "chain.jsonl", "chain.jsonl")...)
		s.failing("`verify` under the wrong key",
			"verify", "--key", testkit.Key("other").Public().Public.String(), "chain.jsonl")
	})
}
