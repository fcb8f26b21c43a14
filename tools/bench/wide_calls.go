package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/recorder"
)

// A goCall handles count receipts each time that it runs.
type goCall struct {
	name  string
	count int
	run   func() error
}

// wideCalls times the calls of a program that uses the packages.
func wideCalls(b *bench) error {
	sheet := newSheet("Go call, for each receipt")
	for _, size := range []struct{ name, note string }{{"Small", ""}, {"64 KB", strings.Repeat("x", largeNote)}} {
		err := b.inScratch(
			func(b *bench) error { return timeCalls(sheet.column(size.name), b.path("state"), size.note) },
		)
		if err != nil {
			return err
		}
	}
	sheet.print()
	return nil
}

func timeCalls(c column, stateDir, note string) error {
	state, err := recorder.Open(recorder.Options{Key: testkit.Key(signerName), Dir: stateDir, AgentID: "bench"})
	if err != nil {
		return err
	}
	defer state.Close()
	tool := recorder.Wrap(state, "echo",
		func(_ context.Context, args map[string]string) (string, error) { return args["note"], nil })
	wrapped := func() error { return errorOf(tool(context.Background(), map[string]string{"note": note})) }
	for _, call := range append(receiptCalls(note), goCall{"A tool in `recorder.Wrap`, with its syncs", 2, wrapped}) {
		runs := 0
		started := time.Now()
		for ; time.Since(started) < 100*time.Millisecond; runs++ {
			if err := call.run(); err != nil {
				return fmt.Errorf("%s: %w", call.name, err)
			}
		}
		c.set(call.name, time.Since(started)/time.Duration(runs*call.count), 0)
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }

func receiptCalls(note string) []goCall {
	signer := testkit.Signer(signerName)
	checker := receipts.Checker{Keys: testkit.Keyring(signerName)}
	call := testkit.Must(receipts.ParseObject(fmt.Appendf(nil,
		`{"tool_name":"book_flight","tool_args":{"to":"AMS"},"result":"ok","note":%q}`, note)))
	chain := make([][]byte, 300)
	for i := range chain {
		chain[i] = testkit.Must(signer.Sign(call))
	}
	items := slices.Collect(testkit.Items(chain...))
	source := proofs.BytesSource("chain.jsonl", testkit.Lines(chain...))
	calls := []goCall{
		{"`receipts.ParseObject`", 1, func() error { return errorOf(receipts.ParseObject(chain[0])) }},
		{"`receipts.Canonical`", 1, func() error { return errorOf(receipts.Canonical(chain[0])) }},
		{"`Signer.Sign`", 1, func() error { return errorOf(signer.Sign(call)) }},
		{"`Signer.SignSalted`", 1, func() error {
			_, _, err := committed.Sign(signer, call)
			return err
		}},
		{"`Checker.CheckOne`", 1, func() error { return errorOf(checker.CheckOne(chain[0])) }},
	}
	for _, count := range []int{3, 30, len(chain)} {
		calls = append(calls, goCall{fmt.Sprint("`Checker.Check` of ", count), count, func() error {
			for result := range checker.Check(slices.Values(items[:count])) {
				if result.Finding != nil {
					return result.Finding
				}
			}
			return nil
		}})
	}
	return append(calls, goCall{fmt.Sprint("`Verifier.Verify` of ", len(chain)), len(chain), func() error {
		if (proofs.Verifier{Keys: checker.Keys}).Verify(source).Verdict != receipts.Holds {
			return errors.New("the chain does not hold")
		}
		return nil
	}})
}
