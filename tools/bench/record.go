package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["record"] = benchRecord }

// Each program makes one wrapped call for each line that it reads, and prints how many nanoseconds that took.
var wrappedPrograms = []struct {
	language string
	command  []string
}{
	{"javascript", []string{"node", "--input-type=module", "-e", `
import { readSync, writeSync } from "node:fs";
import { recorded } from "./rlog.mjs";
const book = recorded("book_flight", async () => ({ status: "confirmed", seat: "12C", price_eur: 412 }));
for (let n = 0; readSync(0, Buffer.alloc(1)); n++) {
  const started = process.hrtime.bigint();
  await book({ booking_id: "BK-" + n, from: "AMS", to: "JFK", traveller: "T-1f3a9c" });
  writeSync(1, (process.hrtime.bigint() - started) + "\n");
}`}},
	{"python", []string{"python3", "-u", "-c", `
import sys, time
from rlog import recorded
@recorded()
def book_flight(booking_id, origin, to, traveller):
    return {"status": "confirmed", "seat": "12C", "price_eur": 412}
for n, _ in enumerate(sys.stdin):
    started = time.perf_counter_ns()
    book_flight(f"BK-{n}", "AMS", "JFK", "T-1f3a9c")
    print(time.perf_counter_ns() - started)`}},
}

var wrappedCalls = flag.Int("wrapped", 3000, "how many calls the benchmark record makes through each wrapper")

func benchRecord(b *bench) error {
	calls := (*wrappedCalls + turn - 1) / turn * turn
	if err := os.WriteFile(b.path("key"), testkit.Key(signerName).JWK(), 0o600); err != nil {
		return err
	}
	server, err := procs.Start(b.command("rlog",
		"record", "--key", "key", "--state", "state", "--clear", "booking_id", "--listen", "127.0.0.1:0"))
	if err != nil {
		return err
	}
	defer server.Kill()
	table("Wrapper", "Median call", "Its four disk syncs", "Added beyond those")
	for _, program := range wrappedPrograms {
		if _, err := b.run(0, "rlog", "record", "--wrapper", program.language); err != nil {
			return err
		}
		middle, err := b.measureWrapper(program.command, server.URL, calls)
		if err != nil {
			return fmt.Errorf("%s: %w", program.language, err)
		}
		row(program.language, milliseconds(middle[0]), milliseconds(middle[1]), milliseconds(middle[0]-middle[1]))
	}
	server.Stop()
	return b.verifyChain("state", 2*calls*len(wrappedPrograms))
}

// verifyChain sees that every call got its receipts, without which speed would not count.
func (b *bench) verifyChain(state string, receipts int) error {
	verified, err := b.run(0, "rlog", "verify", "--key", signerKey.String(), state)
	want := words.Count(receipts, "receipt")
	if err != nil || !strings.Contains(verified.Stdout, want+" in 1 chain") {
		return errors.Join(err, fmt.Errorf("want %s, and verify says %s", want, verified.Stdout))
	}
	return nil
}

// measureWrapper returns the medians of a wrapped call, and of its syncs.
func (b *bench) measureWrapper(args []string, address string, calls int) ([]time.Duration, error) {
	token, tokenErr := os.ReadFile(b.path("state/.token"))
	values, valuesErr := os.CreateTemp(b.dir, "values")
	chain, chainErr := os.CreateTemp(b.dir, "chain")
	defer values.Close()
	defer chain.Close()
	agent := exec.Command(args[0], args[1:]...)
	agent.Dir = b.dir
	agent.Env = append(os.Environ(), "RLOG_RECORDER="+address, "RLOG_RECORDER_TOKEN="+string(token))
	agent.Stderr = os.Stderr
	in, inErr := agent.StdinPipe()
	out, outErr := agent.StdoutPipe()
	if err := errors.Join(tokenErr, valuesErr, chainErr, inErr, outErr); err != nil {
		return nil, err
	}
	if err := agent.Start(); err != nil {
		return nil, err
	}
	times := bufio.NewReader(out)
	call := func() (took time.Duration, _ error) {
		if _, err := io.WriteString(in, "\n"); err != nil {
			return 0, err
		}
		_, err := fmt.Fscanln(times, &took)
		return took, err
	}
	middle, err := medians(calls, call, func() (time.Duration, error) { return syncsOfACall(values, chain) })
	return middle, errors.Join(err, in.Close(), agent.Wait())
}
