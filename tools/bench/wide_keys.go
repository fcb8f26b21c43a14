package main

import (
	"context"
	"fmt"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/internal/words"
	"rlog/receipts"
)

const (
	keyedReceipts = 20_000
	keysPerMember = 10
)

// wideKeys spreads the same number of receipts over more and more keys.
func wideKeys(b *bench) error {
	sheet := newSheet("Keys")
	for _, count := range []int{1, 300, 3000} {
		if err := b.onSite(sheet.column(words.Number(count)), func(s survey) {
			s.registerKeys(count)
			s.useKeys(count)
			s.administer()
		}); err != nil {
			return err
		}
	}
	sheet.print()
	return nil
}

func keyName(i int) string { return fmt.Sprint("key-", i) }

// registerKeys gives each key a record of its own, and adds a member now and then.
func (s survey) registerKeys(count int) {
	s.withClient(s.addMember("operator", "--operator"), func(ctx context.Context, log *client.Log) {
		s.mean("Registering one over HTTP, mean", count, func(i int) error {
			key := testkit.Key(keyName(i)).Public()
			key.ID = "did:agent:" + keyName(i) + "#key-1" // As Agent Receipts name it.
			_, err := log.AddKeys(ctx, signerName, []receipts.Key{key})
			if err == nil && i%keysPerMember == 0 {
				_, err = log.AddMember(ctx, api.NewMember{Name: fmt.Sprint("member-", i)})
			}
			return err
		})
	})
}

func (s survey) useKeys(count int) {
	signers := make([]*receipts.Signer, count)
	named := make([]*samples.Chain, count)
	for i := range count {
		signers[i] = testkit.Signer(keyName(i))
		named[i] = samples.AgentReceipts.Start(keyName(i))
	}
	s.lines("carried.jsonl", keyedReceipts,
		func(i int) []byte { return testkit.Sign(signers[i%count], fmt.Sprint("BK-", i), "") })
	s.lines("named.jsonl", keyedReceipts, func(i int) []byte { return named[i%count].Next() })
	many := words.Number(keyedReceipts)
	s.rlog("`trust`", s.as("auditor", "trust", "--out", "trust")...)
	s.rlog("`verify` 1 receipt", "verify", "--signatures-only", "--trust", "trust", s.firstLines("carried.jsonl", 1))
	s.rlog("`verify` "+many+" that carry their key", "verify", "--signatures-only", "--trust", "trust", "carried.jsonl")
	s.rlog("`verify` "+many+" that name it", "verify", "--signatures-only", "--trust", "trust", "named.jsonl")
	s.rlog("`add` 1 receipt", s.as("member", "add", "--keep", "first-carried.jsonl")...)
	s.rlog("`add --keep` "+many, s.as("member", "add", "--keep", "carried.jsonl")...)
	s.rlog("`prove` one", s.as("member", "prove", "--where", "booking_id=BK-0", "--out", "one.proof")...)
	s.rlog("`audit` "+many, s.as("auditor", "audit", "--trust", "trust", "carried.jsonl")...)
	s.rlog("`fsck`", "fsck", "--log", "log")
	s.timeRestart()
}

// administer times the operator's commands, and those whose work depends on no size.
func (s survey) administer() {
	operator := func(row string, args ...string) { s.rlog(row, s.as("operator", args...)...) }
	forMember := func(row string, args ...string) { operator(row, append(args, "--member", signerName)...) }
	public := func(name string) string {
		s.write(name+".pub", []byte(testkit.Key(name).Public().Public.String()))
		return name + ".pub"
	}
	operator("`status`", "status")
	operator("`member add`", "member", "add", "another")
	operator("`member list`", "member", "list")
	operator("`key list`", "key", "list")
	forMember("`key add`", "key", "add", public("first"))
	forMember("`key rotate`", "key", "rotate", "--wait", "0", public("first"), public("second"))
	forMember("`key retire`", "key", "retire", public("second"))
	forMember("`token add`", "token", "add")
	forMember("`retention`", "retention", "183")
	forMember("`hold place`", "hold", "place", "case-17")
	forMember("`hold release`", "hold", "release", "case-17")
	operator("`witness list`", "witness", "list")
	operator("`witness budget`", "witness", "budget", "log-w0.example", "86400")
	operator("`witness remove`", "witness", "remove", "log-w3.example")
	operator("`seal`", "seal", "log.example")
	if len(s.column.columns) > 1 {
		return
	}
	s.write("refund.json", []byte(`{"tool":"refund","amount":120}`))
	s.rlog("`init`", "init", "--log", "other", "--origin", "other.example")
	s.rlog("`keygen`", "keygen", "--out", "approver.key")
	s.rlog("`approve`", "approve", "--key", "approver.key", "--policy-version", "v1", "--yes", "refund.json")
}
