package client_test

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
)

var firstBooking = api.Where{{Field: "booking_id", Value: "BK-1"}}

func recordedPart(signer *receipts.Signer, booking, call, phase, outcome string) []byte {
	return testkit.Sign(signer, booking,
		fmt.Sprintf(`,"recorder":"rlog/call/v1","call_id":%q,"phase":%q,"outcome":%q`, call, phase, outcome))
}

func TestAConditionSelectsWholeCalls(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitness(t, "w.example"))
	acme := l.Client(l.Member("acme"))
	l.Member("rival")
	signer := testkit.Signer("acme")
	chain := [][]byte{recordedPart(signer, "", "made", "intent", ""), recordedPart(signer, "", "other", "intent", "")}
	chain = append(chain, testkit.Bookings(signer, "FAR", 1100)...)
	chain = append(chain, recordedPart(testkit.Signer("rival"), "", "made", "intent", ""),
		recordedPart(signer, "BK-1", "made", "result", "started"),
		recordedPart(signer, "BK-2", "other", "result", "ok"), recordedPart(signer, "", "made", "result", "ok"))
	l.Keep(chain...)
	reversed := slices.Clone(chain)
	slices.Reverse(reversed)
	for name, options := range map[string]client.ProveOptions{
		"the store": {}, "files": {Items: testkit.Items(chain...)}, "files in any order": {Items: testkit.Items(reversed...)},
	} {
		options.Where = firstBooking
		report := testkit.Must(acme.Prove(t.Context(), options))
		var got []int
		for _, proof := range report.Proofs {
			got = append(got,
				slices.IndexFunc(chain, func(text []byte) bool { return string(text) == string(proof.Receipt) }))
		}
		slices.Sort(got)
		if !slices.Equal(got, []int{0, 1103, 1105}) {
			t.Errorf("from %s, the proof has the receipts %v: %v", name, got, report.Findings)
		}
	}
}

func TestAStatementGoesWhereItsReceiptsAreAndIsNotKnowinglyFalse(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitness(t, "w.example"))
	acme := l.Client(l.Member("acme"))
	signer := testkit.Signer("acme")
	private := testkit.Sign(signer, "BK-0", "")
	kept := [][]byte{testkit.Sign(signer, "BK-1", ""), testkit.Sign(signer, "BK-1", "")}
	l.Add(private)
	l.Keep(kept...)
	saved := 0
	prove := func(booking, key string, texts ...[]byte) (*client.ProveReport, error) {
		save := func([]byte) error { saved++; return nil }
		return acme.Prove(t.Context(), client.ProveOptions{
			Items: testkit.Items(texts...), Where: api.Where{{Field: "booking_id", Value: booking}}, Wait: rig.Timeout,
			Complete: &client.CompleteOptions{Key: testkit.Key(key), Save: save},
		})
	}
	_, err := prove("BK-1", "acme", kept[0])
	testkit.ErrorContains(t, err, "would be false")
	_, err = prove("BK-1", "stranger", kept...)
	testkit.ErrorContains(t, err, "an agent key that it has in use")
	for name, odd := range map[string][]byte{
		"unreadable": []byte(`{"cut`), "unlogged": testkit.Sign(signer, "BK-1", ""),
		"under an unknown key": testkit.Sign(testkit.Signer("stranger"), "BK-1", ""),
	} {
		if report := testkit.Must(
			prove("BK-1", "acme", kept[0], kept[1], odd),
		); report.Statement != nil ||
			len(report.Proofs) > 0 {
			t.Errorf("a statement is made beside a receipt that is %s", name)
		}
	}
	if saved > 0 {
		t.Fatal("a statement was saved for a proof that was refused")
	}
	if testkit.Must(prove("BK-0", "acme", private)).Statement.Kept {
		t.Error("the log was told of a booking of which it has only leaves")
	}
	if !testkit.Must(prove("BK-1", "acme", kept...)).Statement.Kept || saved != 2 {
		t.Error("an auditor who reads only the store, or only the files, would miss the statement")
	}
}

func TestAStatementCoversEachOfTheMembersLogs(t *testing.T) {
	t.Parallel()
	witness := rig.NewWitness(t, "w.example")
	logs := []*rig.Log{rig.NewLog(t, "old.example", witness), rig.NewLog(t, "new.example", witness)}
	signer := testkit.Signer("acme")
	var chain [][]byte
	var pinned []proofs.Log
	var acme *client.Log
	for i, l := range logs {
		acme = l.Client(l.Member("acme"))
		chain = append(chain, testkit.Sign(signer, "BK-1", ""))
		l.Keep(chain[i])
		log := l.Trust().Logs()[0]
		log.URL = testkit.Must(url.Parse(l.URL))
		pinned = append(pinned, log)
	}
	trust := logs[1].Trust()
	trust.Policy = testkit.Must(trust.Policy.WithLogs(pinned...))
	options := client.ProveOptions{
		Where: firstBooking, Wait: rig.Timeout, Complete: &client.CompleteOptions{Key: testkit.Key("acme")},
	}
	verifier := proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring())}
	verify := func() *proofs.Report {
		file := testkit.Must(testkit.Must(acme.Prove(t.Context(), options)).File())
		return verifier.Verify(proofs.BytesSource("p", file))
	}
	if report := verify(); report.Verdict != receipts.Holds || len(report.Complete) > 0 {
		t.Errorf("a statement about one of two logs, not asked for: %v %v", report.Complete, report.Findings)
	}
	verifier.Complete = new(proofs.Booking)
	if report := verify(); testkit.Codes(report.Findings) != "no-statement" {
		t.Errorf("a statement about one of two logs: %v", report.Findings)
	}
	options.Trust = trust
	_, err := acme.Prove(t.Context(), options)
	testkit.ErrorContains(t, err, "must come from its files")
	options.Items = testkit.Items(chain...)
	if report := verify(); len(report.Complete) != 1 || report.Complete[0].Receipts != 2 {
		t.Errorf("a statement about both: %v %v", report.Complete, report.Findings)
	}
}
