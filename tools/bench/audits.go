package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/tiles"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
)

func init() {
	benchmarks["state"] = benchState
	benchmarks["statements"] = benchStatements
}

var audited = flag.Int("audited", 10*perFile, "how many entries the benchmark state audits first")

const (
	nextQuarter = 100_000
	statements  = 10_000
)

// audit runs an audit that must hold.
func (s *site) audit(args ...string) procs.Result { return s.auditWith("auditor.token", args...) }

func (s *site) auditWith(tokenFile string, args ...string) procs.Result {
	audit := []string{"audit", "--log", s.url(), "--token-file", tokenFile, "--trust", s.name + ".trust"}
	return s.timed("rlog", append(audit, args...)...)
}

func (s *site) verify(files ...string) procs.Result {
	return s.timed("rlog", append([]string{"verify", "--signatures-only", "--trust", s.name + ".trust"}, files...)...)
}

// benchState audits a large log, and then its next entries on that state, beside the same on an empty log.
func benchState(b *bench) error {
	var parts []part
	var files []string
	for left := *audited; left > 0; left -= perFile {
		files = append(files, fmt.Sprint("part", len(parts), ".jsonl"))
		parts = append(parts, part{files[len(parts)], min(left, perFile)})
	}
	const runs = 3
	for n := range runs {
		parts = append(parts, part{fmt.Sprint("next", n, ".jsonl"), nextQuarter})
	}
	if _, err := b.writeChains(parts); err != nil {
		return err
	}
	s := b.newSite("log")
	s.add(files[0], files[1:]...)
	verify := s.verify(files...)
	first := s.audit(append([]string{"--state", "state"}, files...)...)
	var next, alone []procs.Result
	for _, p := range parts[len(files):] {
		s.add(p.file)
		next = append(next, s.audit("--state", "state", p.file))
	}
	size := dirSize(b.path("state"))
	err := s.close()
	for n, p := range parts[len(files):] {
		empty := b.newSite(fmt.Sprint("empty", n))
		empty.add(p.file)
		alone = append(alone, empty.audit("--state", empty.name+".state", p.file))
		err = cmp.Or(err, empty.close())
	}
	if err != nil {
		return err
	}
	printState(verify, first, middleRun(next), middleRun(alone), size)
	return nil
}

func printState(verify, first, next, alone procs.Result, size int64) {
	table("Work", "Time", "Memory", "Against")
	line := func(work string, r procs.Result, against string) {
		row(work, fmt.Sprintf("%.1f s", r.Took.Seconds()), megabytes(r.PeakBytes), against)
	}
	count := words.Number(*audited)
	line("`rlog verify` of "+count+" receipts", verify, "")
	line("`rlog audit --state` of those", first, fmt.Sprintf("%.0f%% of verify's rate; %d bytes of state for each",
		100*verify.Took.Seconds()/first.Took.Seconds(), size/int64(*audited)))
	line("An audit of "+words.Number(nextQuarter)+" on an empty log", alone, "")
	line("The next "+words.Number(nextQuarter)+" on that state", next,
		fmt.Sprintf("%.2f× the time on an empty log", next.Took.Seconds()/alone.Took.Seconds()))
}

// benchStatements audits a log without and with statements by its member, each as of a head of its own.
func benchStatements(b *bench) error {
	samples, err := b.writeChains([]part{{"a.jsonl", perFile / 2}, {"b.jsonl", perFile / 2}})
	if err != nil {
		return err
	}
	s := b.newSite("log")
	s.add("a.jsonl", "b.jsonl")
	s.do(func() error { return s.writeStatements("said.jsonl", samples[0][:statements]) })
	s.add("said.jsonl")
	// The next site writes its token under the same name.
	s.do(func() error { return os.Rename(s.path("auditor.token"), s.path("first.token")) })
	plain := b.newSite("plain")
	plain.add("a.jsonl", "b.jsonl")
	var withRuns, withoutRuns []procs.Result
	for range 5 { // They take turns, so that a slow spell of the machine meets both.
		withoutRuns = append(withoutRuns, plain.audit("a.jsonl", "b.jsonl"))
		withRuns = append(withRuns, s.auditWith("first.token", "a.jsonl", "b.jsonl", "said.jsonl"))
	}
	if err := cmp.Or(s.close(), plain.close()); err != nil {
		return err
	}
	with := middleRun(withRuns)
	without := middleRun(withoutRuns)
	if !strings.Contains(with.Stdout, "made "+words.Count(statements, "statement")) {
		return fmt.Errorf("the audit did not check the statements: %s", with.Stdout)
	}
	table("An audit of "+words.Number(perFile)+" receipts", "With "+words.Number(statements)+" statements", "Ratio")
	row(milliseconds(without.Took), milliseconds(with.Took),
		fmt.Sprintf("%.2f×", with.Took.Seconds()/without.Took.Seconds()))
	return nil
}

// writeStatements signs a statement for each booking. Their trees are spread over the log's second half.
func (s *site) writeStatements(file string, bookings []sample) error {
	ctx := context.Background()
	remote, err := client.New(s.url(), client.Options{Token: s.token})
	if err != nil {
		return err
	}
	defer remote.Close()
	trust := testkit.Must(proofs.LoadTrust(os.DirFS(s.path(s.name + ".trust"))))
	head := testkit.Must(remote.Head(ctx, trust, time.Second))
	reader := testkit.Must(tiles.NewReader(ctx, remote, head.Tree))
	signer := testkit.Must(note.NewSigner(strings.TrimSpace(string(testkit.Must(os.ReadFile(s.path("log/log.key")))))))
	return s.writeLines(file, len(bookings), func(i int) []byte {
		size := head.Size - uint64((len(bookings)-i)*(perFile/2/len(bookings)))
		checkpoint := testkit.Must(proofs.SignCheckpoint(testkit.Must(reader.Prefix(ctx, size)), signer))
		return testkit.Must(proofs.Statement{
			Member:      signerName,
			Booking:     proofs.Booking{Field: "booking_id", Value: bookings[i].booking},
			Commitments: []receipts.Hash{bookings[i].commitment},
			Heads:       []string{checkpoint.Note},
			Time:        time.Now(),
		}.Sign(testkit.Key(signerName)))
	})
}
