package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/longlife"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
	"rlog/proofs"
)

func init() { benchmarks["heads"] = benchHeads }

var slowEntries = flag.Int("heads", perFile,
	"how many receipts, each with a head of its own, the benchmark heads audits")

// benchHeads audits a log that got one receipt a second: all of it, and a hundredth from its middle.
func benchHeads(b *bench) error {
	count := *slowEntries
	start := time.Now().Add(-time.Duration(count+60) * time.Second).Truncate(time.Second).UTC()
	at := func(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }
	first := count / 2
	end := first + count/100
	if err := b.writeSlowChain(count, at, first, end); err != nil {
		return err
	}
	s := b.newSite("log")
	s.add("all.jsonl")
	s.do(func() error { return s.growSlowly(count, at) })
	thrice := func(run func() procs.Result) procs.Result { return middleRun([]procs.Result{run(), run(), run()}) }
	verify := thrice(func() procs.Result { return s.verify("all.jsonl") })
	whole := thrice(func() procs.Result { return s.audit("all.jsonl") })
	period := []string{"--from", at(first).Format(time.RFC3339), "--to", at(end - 2).Format(time.RFC3339), "part.jsonl"}
	part := thrice(func() procs.Result { return s.audit(period...) })
	if err := s.close(); err != nil {
		return err
	}
	table(words.Number(count)+" receipts, each with its own head", "Time", "Processor time", "Memory", "Against")
	line := func(work string, r procs.Result, against string) {
		row(work, milliseconds(r.Took), milliseconds(r.CPU), megabytes(r.PeakBytes), against)
	}
	line("`rlog verify`", verify, "")
	line("`rlog audit`", whole, fmt.Sprintf("%.2f× verify's processor time", whole.CPU.Seconds()/verify.CPU.Seconds()))
	line(
		"`rlog audit` of 1% by period",
		part,
		fmt.Sprintf("%.1f%% of the whole audit's processor time, %.1f%% of its time",
			100*part.CPU.Seconds()/whole.CPU.Seconds(), 100*part.Took.Seconds()/whole.Took.Seconds()),
	)
	return nil
}

// writeSlowChain writes a chain, and in a second file its receipts from first up to end, with their predecessor.
func (b *bench) writeSlowChain(count int, at func(int) time.Time, first, end int) error {
	signer := testkit.Signer(signerName)
	var part [][]byte
	err := b.writeLines("all.jsonl", count, func(n int) []byte {
		receipt := testkit.Sign(signer, fmt.Sprint("BK-", n),
			fmt.Sprintf(`,"timestamp":%q`, at(n).Format(time.RFC3339)))
		if first-1 <= n && n < end {
			part = append(part, receipt)
		}
		return receipt
	})
	if err != nil {
		return err
	}
	return os.WriteFile(b.path("part.jsonl"), testkit.Lines(part...), 0o600)
}

// growSlowly gives each of the log's last count entries a head from the time of its receipt.
func (s *site) growSlowly(count int, at func(int) time.Time) error {
	ctx := context.Background()
	remote, err := client.New(s.url(), client.Options{})
	if err != nil {
		return err
	}
	defer remote.Close()
	head, err := remote.Head(ctx, testkit.Must(proofs.LoadTrust(os.DirFS(s.path(s.name+".trust")))), time.Second)
	if err != nil {
		return err
	}
	past := longlife.Past{LogDir: s.path(s.name), Tree: head.Tree}
	past.At = func(size uint64) time.Time { return at(int(size) - 1 - (int(head.Size) - count)) }
	for i := range s.witnesses {
		past.WitnessDirs = append(past.WitnessDirs, s.path(fmt.Sprint(s.name, "-w", i)))
	}
	s.server.Stop()
	err = past.Write(ctx)
	s.server = s.start("rlog", "--log", s.name)
	return cmp.Or(err, s.err)
}
