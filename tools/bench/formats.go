package main

import (
	"fmt"
	"os"
	"slices"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/samples"
	"rlog/internal/words"
)

func init() { benchmarks["formats"] = benchFormats }

const approverName = "approver"

// A formatCase is a file of plainReceipts receipts, and the keys to verify it with.
type formatCase struct {
	name  string
	write func(name string) error
	keys  []string
}

func (b *bench) formatCases() []formatCase {
	oneKey := []string{"--key", signerKey.String()}
	lines := func(next func() []byte) func(string) error {
		return func(name string) error { return b.writeLines(name, plainReceipts, func(int) []byte { return next() }) }
	}
	chainOf := func(format samples.Format) func() []byte {
		chain := format.Start(signerName)
		return func() []byte { return chain.Next() }
	}
	wrapped := func(format samples.Format, wrap func(...[]byte) []byte) func(string) error {
		return func(name string) error {
			return os.WriteFile(b.path(name), wrap(format.Chain(signerName, plainReceipts)...), 0o600)
		}
	}
	var cases []formatCase
	for _, format := range append(slices.Clip(samples.All), samples.Sello) {
		cases = append(cases, formatCase{"`" + string(format.Shape) + "`", lines(chainOf(format)), oneKey})
	}
	var manyKeys []string
	for i := range 99 {
		manyKeys = append(manyKeys, "--key", testkit.Key(fmt.Sprint("other", i)).Public().Public.String())
	}
	recorded := chainOf(samples.Pipelock)
	return append(
		cases,
		formatCase{
			"approvals and their actions",
			lines(approvedActions()),
			append([]string{"--approver-key", testkit.Key(approverName).Public().Public.String()}, oneKey...),
		},
		formatCase{
			"`pipelock-v1` in recorder lines",
			lines(func() []byte { return samples.RecorderLine("action_receipt", recorded()) }),
			oneKey,
		},
		formatCase{"`acta-envelope` in a bundle", wrapped(samples.ActaEnvelope, samples.Bundle), oneKey},
		formatCase{"`nobulex` in a trail", wrapped(samples.Nobulex, samples.Trail), oneKey},
		formatCase{
			"`agent-receipts`, 100 keys pinned",
			lines(chainOf(samples.AgentReceipts)),
			append(manyKeys, oneKey...),
		},
	)
}

// approvedActions returns an approval, then its action, then the next approval.
func approvedActions() func() []byte {
	approver := samples.Approval.Start(approverName)
	agent := samples.Action.Start(signerName)
	var approval []byte
	return func() []byte {
		if approver.Sequence > agent.Sequence {
			return agent.Cites(approval).Next()
		}
		approval = approver.Next()
		return approval
	}
}

func benchFormats(b *bench) error {
	plain, err := b.plainRate()
	if err != nil {
		return err
	}
	table("Format", "Bytes a receipt", "Receipts/s", "Against the plain check", "Peak memory")
	row("plain check of `lesson18`", "", words.Number(int(plain)), "1.0×", "")
	const file = "case.json"
	for _, c := range b.formatCases() {
		if err := c.write(file); err != nil {
			return err
		}
		info, err := os.Stat(b.path(file))
		if err != nil {
			return err
		}
		result, err := median(5,
			func() (procs.Result, error) { return b.run(0, "rlog", append([]string{"verify", file}, c.keys...)...) })
		if err != nil {
			return err
		}
		rate := perSecond(plainReceipts, result.Took)
		row(c.name, words.Number(int(info.Size()/plainReceipts)), words.Number(int(rate)),
			fmt.Sprintf("%.1f×", rate/plain), megabytes(result.PeakBytes))
	}
	return nil
}
