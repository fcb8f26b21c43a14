package main

import (
	"flag"
	"fmt"
	"os"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["complete"] = benchComplete }

var bookings = flag.Int("bookings", perFile, "among how many receipts the benchmark complete proves one")

// benchComplete compares a proof that has a statement with a plain one.
func benchComplete(b *bench) error {
	count := *bookings
	samples, err := b.writeChains([]part{{"a.jsonl", count / 2}, {"b.jsonl", count - count/2}})
	if err != nil {
		return err
	}
	if err := os.WriteFile(b.path("agent.key"), testkit.Key(signerName).JWK(), 0o600); err != nil {
		return err
	}
	s := b.newSite("log")
	s.add("a.jsonl", "--keep", "b.jsonl")
	where := "booking_id=" + samples[0][len(samples[0])/2].booking
	prove := func(more ...string) procs.Result {
		args := []string{"prove", "--log", s.url(), "--token-file", "member.token", "--where", where, "--out", "proof"}
		return s.timed("rlog", append(args, more...)...)
	}
	table("One booking among "+words.Number(count)+" receipts", "`rlog prove`", "With `--complete`", "Ratio")
	compare := func(source string, runs int, files ...string) {
		var plainRuns, completeRuns []procs.Result
		for range runs { // They take turns, so that the disk's moods fall on both alike.
			plainRuns = append(plainRuns, prove(files...))
			completeRuns = append(completeRuns, prove(append(files, "--complete", "--sign", "agent.key")...))
		}
		s.must("rlog", "verify", "--trust", "log.trust", "--complete", "--where", where, "proof")
		plain := middleRun(plainRuns)
		complete := middleRun(completeRuns)
		row(source, milliseconds(plain.Took), milliseconds(complete.Took),
			fmt.Sprintf("%.2f×", complete.Took.Seconds()/plain.Took.Seconds()))
	}
	compare("From files", 3, "a.jsonl", "b.jsonl")
	compare("From the log's store", 21)
	return s.close()
}
