package format_test

import (
	"bytes"
	"slices"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/rawjson"
)

// fuzzReceipts checks that no change to the seeds makes a receipt that says anything new.
func fuzzReceipts(f *testing.F, seeds ...[]byte) {
	checker := checktest.Trusting("ann", "boss")
	checker.AdmitLegacy = true
	checker.FollowRotations = true
	for _, seed := range seeds {
		f.Add(seed)
	}
	// The fuzzer's workers are other processes, which must sign the same receipts.
	signed := map[receipts.Hash]rawjson.Object{}
	for result := range checker.Check(testkit.Items(seeds...)) {
		if result.Finding != nil {
			f.Fatal(result.Finding)
		}
		signed[result.Receipt.Commitment] = result.Receipt.Signed
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		chains := chain.NewChecker()
		for result := range checker.Check(receipts.ReadBytes("f", text)) {
			if (result.Receipt == nil) == (result.Finding == nil) {
				t.Fatalf("receipt %v and finding %v", result.Receipt, result.Finding)
			}
			chains.Add(result)
			if result.Receipt == nil {
				continue
			}
			want, known := signed[result.Receipt.Commitment]
			if !known || signedText(result.Receipt) != signedText(&receipts.Receipt{Signed: want}) {
				t.Fatalf("accepted %s", result.JSON)
			}
			again := slices.Collect(receipts.ReadBytes("", result.JSON))
			if len(again) != 1 || !bytes.Equal(again[0].JSON, result.JSON) {
				t.Fatalf("%s is not read again as itself", result.JSON)
			}
		}
		chains.Finish()
	})
}

func seedChain(format samples.Format, signer string) *samples.Chain {
	return format.Start(signer).Dated(samples.ApprovedAt)
}

func seeds(formats ...samples.Format) (all file) {
	for _, format := range formats {
		chain := seedChain(format, "ann")
		all = append(all, chain.Next(), chain.Next())
	}
	return all
}

func FuzzLesson(f *testing.F) { fuzzReceipts(f, seeds(samples.Lesson)...) }

func FuzzApproval(f *testing.F) {
	approval := samples.Approval.Start("boss").Next()
	pair := file{approval, samples.Action.Start("ann").Cites(approval).Next()}
	fuzzReceipts(f, append(pair, testkit.Lines(pair...))...)
}

func FuzzActa(f *testing.F) {
	all := seeds(samples.ActaEnvelope, samples.ActaV2, samples.ActaFlat, samples.ActaCommitted)
	fuzzReceipts(f, append(all, samples.Bundle(all[:2]...))...)
}

func FuzzAGT(f *testing.F) { fuzzReceipts(f, seeds(samples.AGT)...) }

func FuzzAgentReceipts(f *testing.F) {
	chain := seedChain(samples.AgentReceipts, "ann")
	fuzzReceipts(f, chain.Next(),
		testkit.Lines(chain.Rotate("bob"), chain.Next(`"sequence"`, `"terminal":true,"sequence"`)))
}

func FuzzPipelock(f *testing.F) {
	all := seeds(samples.Pipelock, samples.PipelockV2)
	nested := seedChain(samples.Pipelock, "ann").Next(`"transport"`,
		`"recent_taint_sources":[{"url":"u","kind":"k","level":1,"timestamp":"2026-05-01T10:00:00Z"}],"transport"`,
		`"chain_seq":0`, `"chain_seq":0,"session_control":{"kind":"session_open"}`)
	fuzzReceipts(f,
		append(all, checktest.Recorded(all[:2]...), samples.Edit(nested, "{", `{"ext":{"b":1.0,"a":"<"},`))...)
}

func FuzzNobulex(f *testing.F) {
	all := seeds(samples.Nobulex)
	fuzzReceipts(f, append(all, samples.Trail(all...))...)
}

func FuzzAgora(f *testing.F) { fuzzReceipts(f, seeds(samples.Agora)...) }

func FuzzInspeximus(f *testing.F) { fuzzReceipts(f, seeds(samples.Inspeximus)...) }
