package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"rlog/client"
	"rlog/internal/testkit"
)

// wideBookings takes one large booking to its customer, through a change of witnesses.
func wideBookings(b *bench) error {
	return b.tenfold("Receipts of one booking", 900, func(s survey, count int) {
		signer := testkit.Signer(signerName)
		s.write("agent.key", testkit.Key(signerName).JWK())
		s.lines("chain.jsonl", count, func(int) []byte { return testkit.Sign(signer, "BK-large", "") })
		s.lines("small.jsonl", 4, func(int) []byte { return testkit.Sign(signer, "BK-small", "") })
		s.add("chain.jsonl", "--keep", "small.jsonl")
		prove := func(row, booking string, args ...string) {
			s.rlog(row, s.as(
				"member",
				append(
					[]string{"prove", "--complete", "--sign", "agent.key", "--where", "booking_id=" + booking},
					args...)...)...)
		}
		prove("`prove --complete`, from the file", "BK-large", "--out", "large.proof", "chain.jsonl")
		prove("`prove --complete`, from the log", "BK-large", "--out", "kept.proof")
		prove("`prove --link`, of four others", "BK-small", "--link", "https://log.example/verify")
		s.rlog("`verify --complete`", "verify", "--trust", "log.trust", "--complete",
			"--where", "booking_id=BK-large", "large.proof")
		s.must("rlog", s.as("member", "member", "grant", "--member", signerName, "auditor")...)
		s.rlog("`audit`, with the statements", s.as("auditor", "audit", "--trust", "log.trust")...)
		s.replaceWitnesses()
		s.rlog("`trust --update`, with new witnesses", s.as("auditor", "trust", "--out", "log.trust", "--update")...)
		s.rlog("`refresh`", "refresh", "--log", s.url(), "--trust", "log.trust", "--out", "new.proof", "large.proof")
		s.rlog("`verify` that", "verify", "--trust", "log.trust", "new.proof")
		s.rlog("`erase --kept`", s.as("member", "erase", "--kept", "--where", "booking_id=BK-large", "chain.jsonl")...)
	})
}

// replaceWitnesses changes so many of the four that no earlier head meets the policy.
func (s survey) replaceWitnesses() {
	vkey := ""
	s.withClient("", func(ctx context.Context, log *client.Log) {
		s.do(func() error {
			info, err := log.Info(ctx)
			if err == nil {
				vkey = string(info.VKey)
			}
			return err
		})
	})
	for i := range 2 {
		s.addWitness(fmt.Sprint("new-w", i), vkey)
		s.must("rlog", "witness", "remove", "--log", "log", fmt.Sprint("log-w", i, ".example"))
	}
}

// wideFindings audits in steps, draws a sample, and then audits with every other receipt hidden.
func wideFindings(b *bench) error {
	return b.tenfold("Receipts, audited", 10_000, func(s survey, count int) {
		s.write("agent.key", testkit.Key(signerName).JWK())
		s.must("rlog", "keygen", "--out", "auditor.key")
		s.lines("calls.jsonl", count, func(i int) []byte {
			return fmt.Appendf(nil,
				`{"tool_name":"book_flight","booking_id":"BK-%d","tool_args":{"seat":%[1]d},"result":1}`, i)
		})
		s.must("rlog", "sign", "--key", "agent.key", "--out", "chain.jsonl", "calls.jsonl")
		s.add("chain.jsonl")
		s.auditInSteps(count)
		s.auditWithGaps()
		s.rlog("`erase --until`, all", s.eraseAll("chain.jsonl")...)
		s.rlog("`audit`, after that", s.audit("chain.jsonl")...)
	})
}

// audit returns the arguments of an audit by the auditor.
func (s survey) audit(args ...string) []string {
	return s.as("auditor", append([]string{"audit", "--trust", "log.trust"}, args...)...)
}

// eraseAll returns the arguments that erase the values of all calls so far.
func (s survey) eraseAll(path string) []string {
	return s.as("member", "erase", "--until", time.Now().Add(time.Second).Format(time.RFC3339), path)
}

func (s survey) auditInSteps(count int) {
	s.rlog("`audit --state`, the first", s.audit("--state", "audits", "chain.jsonl")...)
	s.rlog("`audit --state`, nothing new", s.audit("--state", "audits")...)
	s.rlog(
		"`audit --draw` a tenth",
		s.audit("--state", "audits", "--draw", strconv.Itoa(count/10), "--sample", "sample.json")...)
	s.rlog("`reveal --sample`", "reveal", "--sample", "sample.json", "--out", "opened.json", "chain.jsonl")
	s.rlog("`audit --sample`", s.audit("--state", "audits", "--sample", "sample.json", "--values", "opened.json")...)
	s.rlog("`trust --update`, with a scan", s.as("auditor", "trust", "--out", "log.trust", "--update")...)
}

func (s survey) auditWithGaps() {
	s.do(func() error {
		text, err := os.ReadFile(s.path("chain.jsonl"))
		lines := bytes.Split(text, []byte("\n"))
		s.lines("half.jsonl", len(lines)/2, func(i int) []byte { return lines[2*i] })
		return err
	})
	s.failing("Every other one hidden: `verify`", "verify", "--signatures-only", "--trust", "log.trust", "half.jsonl")
	s.failing("`audit --report`", s.audit("--report", "audit.html", "half.jsonl")...)
	s.failing("`audit --json`", s.audit("--json", "half.jsonl")...)
	s.failing("`audit --state --record`",
		s.audit("--state", "gaps", "--sign", "auditor.key", "--record", "record.json", "half.jsonl")...)
	s.failing("`audit --state`, nothing new, with those findings", s.audit("--state", "gaps")...)
	s.failing("`verify` the record", "verify", "--trust", "log.trust", "--key", "auditor.key.pub", "record.json")
	s.failing("`audit --repeat`", s.audit("--repeat", "record.json", "--key", "auditor.key.pub", "half.jsonl")...)
	monitor := s.as("auditor", "monitor", "--trust", "log.trust", "--member", signerName, "--state", "monitor.json",
		"half.jsonl")
	s.failing("`monitor`, first pass", monitor...)
	s.failing("`monitor`, nothing new", monitor...)
}
