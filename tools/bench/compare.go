package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/peers"
)

func init() { benchmarks["compare"] = benchCompare }

const (
	otherBuilds      = "RLOG_BENCH_AGAINST"
	comparedReceipts = 200_000
	comparedRuns     = 5
)

var comparedWork = []string{"`sign`", "`verify`", "`add`", "`audit`", "Proofs by leaf hash", "The witness"}

// benchCompare times this build beside others, such as that of the commit before a change.
func benchCompare(b *bench) error {
	builds := append([]string{b.programs}, filepath.SplitList(os.Getenv(otherBuilds))...)
	if len(builds) == 1 {
		fmt.Println("Not run:", otherBuilds, "must list directories that hold other builds of rlog and rlog-witness.")
		return nil
	}
	samples, err := b.writeChains([]part{{"chain.jsonl", comparedReceipts}})
	if err != nil {
		return err
	}
	err = b.writeLines("calls.jsonl", comparedReceipts/4, func(i int) []byte {
		const call = `{"tool_name":"book","booking_id":"BK-%d","tool_args":{"to":"LHR","seats":2},"result":"ok"}`
		return fmt.Appendf(nil, call, i)
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(b.path("key"), testkit.Key(signerName).JWK(), 0o600); err != nil {
		return err
	}
	proofRequests := randomRequests(samples[0], sample.proofRequest)[:reads/10]
	loads, vkeys := newWitnessLoads()

	// The builds take turns, so that a slow spell of the machine hits them all.
	times := make([][][]time.Duration, len(comparedWork)) // by work, build and run
	for work := range times {
		times[work] = make([][]time.Duration, len(builds))
	}
	for run := range comparedRuns {
		for i, programs := range builds {
			build := &bench{dir: b.dir, programs: programs}
			took, err := build.timeCommands(fmt.Sprint("log-", run, "-", i), proofRequests)
			if err != nil {
				return err
			}
			witness := contender{
				start: func(dir string) (*peers.Witness, error) { return build.startWitness(dir, vkeys) },
			}
			cosigning, err := witness.measure(build, loads)
			if err != nil {
				return err
			}
			for work, t := range append(took, cosigning) {
				times[work][i] = append(times[work][i], t)
			}
		}
	}
	printComparison(builds, times)
	return nil
}

// timeCommands times all of comparedWork but the witness, on a new log.
func (b *bench) timeCommands(name string, proofRequests []string) ([]time.Duration, error) {
	s := b.newSite(name)
	took := []time.Duration{
		s.timed("rlog", "sign", "--key", "key", "--out", name+".jsonl", "calls.jsonl").Took,
		s.timed("rlog", "verify", "--key", signerKey.String(), "chain.jsonl").Took,
		s.add("chain.jsonl").Took,
		s.timed("rlog", "audit", "--log", s.url(), "--token-file", "auditor.token", "--trust", name+".trust",
			"chain.jsonl").Took,
	}
	started := time.Now()
	s.load(readers, proofRequests, 0)
	return append(took, time.Since(started)), s.close()
}

func printComparison(builds []string, times [][][]time.Duration) {
	columns := []string{"Work", "This build"}
	for _, programs := range builds[1:] {
		columns = append(columns, filepath.Base(programs))
	}
	table(columns...)
	for work, name := range comparedWork {
		own := middle(times[work][0]).Seconds()
		cells := []string{name, fmt.Sprintf("%.3f s", own)}
		for _, runs := range times[work][1:] {
			other := middle(runs).Seconds()
			cells = append(cells, fmt.Sprintf("%.3f s (%+.0f%%)", other, 100*(other/own-1)))
		}
		row(cells...)
	}
}
