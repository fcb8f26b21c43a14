package format_test

import (
	"fmt"
	"testing"

	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
)

func TestAPipelockV2ChainStandsBesideAV1Chain(t *testing.T) {
	v1 := samples.Pipelock.Chain("ann", 2)
	v2 := samples.PipelockV2.Chain("ann", 3)
	line := func(receipt []byte) []byte { return samples.RecorderLine("evidence_receipt", receipt) }
	checktest.Judge(checktest.Trusting("ann"), file{v1[0], line(v2[0]), line(v2[1]), v1[1], line(v2[2])}).Finds(t, "")
	checktest.Judge(checktest.Trusting("ann"), file{v1[0], line(v2[0]), v1[1], line(v2[2])}).Finds(t, "a:4 broken-link")

	// The link covers the signature's unsigned members too.
	renamed := samples.Edit(v2[0], "receipt-signing", "other")
	checktest.Judge(checktest.Trusting("ann"), file{renamed, v2[1]}).Finds(t, "a:2 broken-link")

	newer := samples.Edit(v2[0], "evidence_receipt_v2", "evidence_receipt_v3")
	checktest.Judge(checktest.Trusting("ann"), file{v1[0], line(newer)}).Finds(t, "a:2 unsupported-shape")
}

func TestAPipelockSessionAgreesWithItsChain(t *testing.T) {
	const (
		open = `"session_open","open":{"run_nonce":"r","open_nonce":"o","recorder_session":"s","policy_hash":"p",` +
			`"signer_key_epoch":"e","heartbeat_seconds":0,"chain_open_seq":2,"prior_chain_head":%q,"prior_chain_seq":1}`
		heartbeat = `"heartbeat","heartbeat":{"run_nonce":"r","open_nonce":"o","beat":1,"chain_head":%q,` +
			`"chain_seq_head":1,"heartbeat_time":"t","fsync_errors_gated":0,"durability_blocks":0}`
		closing = `"session_close","close":{"run_nonce":"r","open_nonce":"o","final_seq":2,"root_hash":%q,` +
			`"receipt_count":3,"close_reason":"normal","fsync_errors_gated":0,"durability_blocks":0}`
	)
	signer := samples.Pipelock.Start("ann")
	signer.Next()
	signer.Next()
	check := func(control, head string, want findings.Code, edits ...string) {
		t.Helper()
		from := *signer
		added := `"chain_seq":2,"session_control":{"kind":` + fmt.Sprintf(control, head) + "}"
		checktest.CheckCode(t, checktest.Trusting("ann"),
			from.Next(append([]string{`"chain_seq":2`, added}, edits...)...), want)
	}
	for control, numbers := range map[string][]string{
		open:      {`"chain_open_seq":`, `"prior_chain_seq":`},
		heartbeat: {`"chain_seq_head":`},
		closing:   {`"final_seq":`, `"receipt_count":`},
	} {
		check(control, signer.Previous(), "")
		check(control, receipts.Hash{}.String(), findings.CodeBrokenLink)
		for _, number := range numbers {
			check(control, signer.Previous(), findings.CodeSequenceGap, number, number+"1")
		}
	}
}

func TestAPipelockGroupBindingIsSignedWhole(t *testing.T) {
	const unset = `,"previous_group_id":"","previous_open_manifest_sha256":""`
	receipt := samples.Pipelock.Start("ann").Next(`"chain_seq":0`, `"chain_seq":0,"session_control":{"kind":`+
		`"session_open","open":{"run_nonce":"r","open_nonce":"o","recorder_session":"s","policy_hash":"p",`+
		`"signer_key_epoch":"e","heartbeat_seconds":0,"chain_open_seq":0,"group_binding":{"group_id":"g",`+
		`"shard_index":0,"session_id":"s","open_manifest_sha256":"m","signer_key":"k"`+unset+`}}}`)
	checker := checktest.Trusting("ann")
	checktest.Judge(checker, file{receipt}).Finds(t, "")
	checktest.Judge(checker, file{samples.Edit(receipt, unset, "", `"shard_index":0`, `"shard_index":null`)}).
		Finds(t, "")
	checktest.CheckCode(t, checker, samples.Edit(receipt, `"shard_index":0`, `"shard_index":1`),
		findings.CodeBadSignature)
}

func TestAnActaV2LinkMayStandBesideThePayload(t *testing.T) {
	signer := samples.ActaV2.Start("ann")
	next := func() []byte {
		link := fmt.Sprintf(`,"previousReceiptHash":"sha256:%s"`, signer.Previous())
		return signer.Next(link, "", `"v":2`, `"v":2`+link)
	}
	chain := file{signer.Next(), next(), next()}
	checktest.Judge(checktest.Trusting("ann"), chain).Finds(t, "")
	checktest.Judge(checktest.Trusting("ann"), file{chain[0], chain[2]}).Finds(t, "a:2 broken-link")
	other := fmt.Sprintf(`"v":2,"previousReceiptHash":%q`, receipts.Hash{})
	checktest.CheckCode(t, checktest.Trusting("ann"), signer.Next(`"v":2`, other), findings.CodeMalformed)
}

func TestTombstonesFormAChain(t *testing.T) {
	writes := samples.Inspeximus.Chain("ann", 3)
	deletions := samples.Tombstone.Chain("ann", 3)
	checktest.Judge(checktest.Trusting("ann"), writes, deletions).Finds(t, "")
	checktest.Judge(checktest.Trusting("ann"), file{deletions[0], deletions[2]}).
		Finds(t, "a:2 broken-link, a:2 sequence-gap")
}
