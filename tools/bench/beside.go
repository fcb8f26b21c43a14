package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["beside"] = benchBeside }

var besideReceipts = flag.Int("bulk", 300_000, "how many receipts the other member adds in the benchmark beside")

const (
	besidePosts = 21
	besidePause = 40 * time.Millisecond
)

// benchBeside measures one posted receipt on an idle log, and during another member's bulk add.
func benchBeside(b *bench) error {
	bulk := testkit.Bookings(testkit.Signer("bulk"), "BK", *besideReceipts)
	if err := os.WriteFile(b.path("bulk.jsonl"), testkit.Lines(bulk...), 0o600); err != nil {
		return err
	}
	lone := testkit.Bookings(testkit.Signer(signerName), "BK", 2*besidePosts)
	s := b.newSite("beside")
	s.must("rlog", "member", "add", "--log", s.name, "--out", "bulk.token", "bulk")
	s.must("rlog", "key", "add", "--log", s.name, "--member", "bulk", testkit.Key("bulk").Public().Public.String())
	alone := s.load(1, posts("/v1/receipts", s.token, lone[:besidePosts]), besidePause)

	var added procs.Result
	finished := make(chan error, 1)
	go func() {
		var err error
		added, err = b.run(0, "rlog", "add", "--log", s.url(), "--token-file", "bulk.token", "bulk.jsonl")
		finished <- err
	}()
	time.Sleep(200 * time.Millisecond) // Its first batch is being checked.
	beside := s.load(1, posts("/v1/receipts", s.token, lone[besidePosts:]), besidePause)
	overlapped := len(finished) == 0
	if err := errors.Join(<-finished, s.close()); err != nil {
		return err
	}
	if !overlapped {
		return errors.New("the bulk add ended before the posts did; give a larger -bulk")
	}
	table("One posted receipt", "Until durable", "Against an idle log")
	row("On an idle log", milliseconds(alone.median), "")
	row("During another member's `rlog add`", milliseconds(beside.median),
		fmt.Sprintf("%.1f×", float64(beside.median)/float64(alone.median)))
	fmt.Printf("\nThat add logged %s receipts a second.\n", words.Number(int(perSecond(*besideReceipts, added.Took))))
	return nil
}
