package main

import (
	"flag"
	"fmt"
	"slices"
	"time"

	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["scale"] = benchScale }

var scaledReceipts = flag.Int("scaled", 10*perFile, "to how many receipts the benchmark scale grows a log")

// A stage is what was measured at one size of the log.
type stage struct {
	count             int
	addRate           float64
	verify, audit     procs.Result
	serverPeak, disk  int64
	start             time.Duration
	proof, checkpoint load
}

func benchScale(b *bench) error {
	var parts []part
	tenth := *scaledReceipts / 10
	for n, count := range append([]int{tenth / 10, tenth - tenth/10}, slices.Repeat([]int{tenth}, 9)...) {
		parts = append(parts, part{fmt.Sprint("part", n, ".jsonl"), count})
	}
	samples, err := b.writeChains(parts)
	if err != nil {
		return err
	}
	s := b.newSite("log")
	emptyStart := s.restart()
	var stages []stage
	var files []string
	count := 0
	for n, p := range parts {
		files = append(files, p.file)
		count += p.count
		added := s.add(p.file)
		if s.err == nil && (n < 2 || n == len(parts)-1) {
			stages = append(stages, s.measure(stage{count: count, addRate: perSecond(p.count, added.Took)}, files,
				slices.Concat(samples[:n+1]...)))
		}
	}
	if err := s.close(); err != nil {
		return err
	}
	printStages(stages, emptyStart)
	return nil
}

func (s *site) measure(st stage, files []string, samples []sample) stage {
	st.serverPeak = s.peakBytes()
	st.start = s.restart()
	st.disk = s.disk()
	st.verify = s.verify(files...)
	st.audit = s.audit(files...)
	st.proof = s.load(readers, randomRequests(samples, sample.proofRequest), 0)
	st.checkpoint = s.load(readers, checkpointRequests(reads), 0)
	return st
}

func printStages(stages []stage, emptyStart time.Duration) {
	cells := func(name string, cell func(stage) string) []string {
		all := []string{name}
		for _, s := range stages {
			all = append(all, cell(s))
		}
		return all
	}
	table(cells("Receipts in the log", func(s stage) string { return words.Number(s.count) })...)
	line := func(name string, cell func(stage) string) { row(cells(name, cell)...) }
	command := func(r procs.Result) string {
		return fmt.Sprintf("%.1f s, %s", r.Took.Seconds(), megabytes(r.PeakBytes))
	}
	line("`rlog verify`", func(s stage) string { return command(s.verify) })
	line("`rlog audit`", func(s stage) string { return command(s.audit) })
	line("The audit's rate against verify's",
		func(s stage) string { return fmt.Sprintf("%.0f%%", 100*s.verify.Took.Seconds()/s.audit.Took.Seconds()) })
	line("`rlog add` of the last file, receipts/s", func(s stage) string { return words.Number(int(s.addRate)) })
	line("The server's peak memory while adding", func(s stage) string { return megabytes(s.serverPeak) })
	line("Disk for each leaf, with its index",
		func(s stage) string { return fmt.Sprint(s.disk/int64(s.count), " bytes") })
	line("Start-up (empty: "+milliseconds(emptyStart)+")", func(s stage) string { return milliseconds(s.start) })
	line("Proof by leaf hash", func(s stage) string { return s.proof.String() })
	line("`/checkpoint`", func(s stage) string { return s.checkpoint.String() })
	line("The proofs' rate against that of `/checkpoint`",
		func(s stage) string { return fmt.Sprintf("%.0f%%", 100*s.proof.rate/s.checkpoint.rate) })
}
