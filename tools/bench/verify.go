package main

import (
	"bytes"
	"flag"
	"fmt"
	"strings"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["verify"] = benchVerify }

const (
	signerName    = "contoso"
	plainReceipts = 50_000
)

var verified = flag.Int("verified", perFile, "how many receipts the longest chain of the benchmark verify has")

var signerKey = testkit.Key(signerName).Public().Public

// writeChain writes one chain of bookings. more gives each one's further members, as testkit.Sign takes them.
func (b *bench) writeChain(name string, count int, more string) error {
	signer := testkit.Signer(signerName)
	return b.writeLines(name, count, func(i int) []byte { return testkit.Sign(signer, fmt.Sprint("BK-", i), more) })
}

// plainRate writes plain.jsonl, and returns how many of its receipts the baseline checks in a second.
func (b *bench) plainRate() (float64, error) {
	if err := b.writeChain("plain.jsonl", plainReceipts, ""); err != nil {
		return 0, err
	}
	plain, err := median(3,
		func() (procs.Result, error) { return plainCheck(b.path("plain.jsonl"), signerKey.Bytes()) })
	return perSecond(plainReceipts, plain.Took), err
}

func benchVerify(b *bench) error {
	plain, err := b.plainRate()
	if err != nil {
		return err
	}
	table("Check", "Receipts", "Time", "Receipts/s", "Against the plain check", "Peak memory")
	row("plain check", words.Number(plainReceipts), fmt.Sprintf("%.2f s", plainReceipts/plain),
		words.Number(int(plain)), "1.0×", "")
	signer := testkit.Signer(signerName)
	for _, c := range []struct {
		name        string
		count, code int
		runs        int
		line        func(i int) []byte
	}{
		{"one chain", plainReceipts, 0, 5, nil},
		{"one chain", *verified, 0, 3, nil},
		{"one chain", 1, 0, 9, nil},
		{"one in 1,000 edited", plainReceipts, 1, 5, func(i int) []byte {
			receipt := testkit.Sign(signer, fmt.Sprint("BK-", i), "")
			if i%1000 == 500 {
				receipt = bytes.Replace(receipt, []byte("BK-"), []byte("XX-"), 1)
			}
			return receipt
		}},
		{"chains of one", plainReceipts, 0, 5, func(i int) []byte { return testkit.Sign(testkit.Signer(signerName), fmt.Sprint("BK-", i), "") }},
		{"64 KB each", 2000, 0, 5, func(i int) []byte {
			return testkit.Sign(testkit.Signer(signerName), fmt.Sprint("BK-", i),
				`,"note":"`+strings.Repeat("x", 64_000)+`"`)
		}},
	} {
		if c.line == nil {
			err = b.writeChain("case.jsonl", c.count, "")
		} else {
			err = b.writeLines("case.jsonl", c.count, c.line)
		}
		if err != nil {
			return err
		}
		result, err := median(c.runs, func() (procs.Result, error) {
			return b.run(c.code, "rlog", "verify", "--key", signerKey.String(), "case.jsonl")
		})
		if err != nil {
			return err
		}
		rate := perSecond(c.count, result.Took)
		ratio := ""
		if c.count >= plainReceipts { // The others are not the same work.
			ratio = fmt.Sprintf("%.1f×", rate/plain)
		}
		row("`rlog verify`, "+c.name, words.Number(c.count), fmt.Sprintf("%.3f s", result.Took.Seconds()),
			words.Number(int(rate)), ratio, megabytes(result.PeakBytes))
	}
	return nil
}
