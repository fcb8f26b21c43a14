package client_test

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/disk/trustdir"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/shapes"
)

// A rewriter edits the log's answers on one route.
type rewriter[T any] struct {
	route string
	edit  func(*T)
}

func (w rewriter[T]) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, w.route) {
		return response, err
	}
	defer response.Body.Close()
	var answer T
	if err := json.UnmarshalRead(response.Body, &answer); err != nil {
		return nil, err
	}
	w.edit(&answer)
	text, err := json.Marshal(answer)
	return &http.Response{StatusCode: response.StatusCode, Body: io.NopCloser(bytes.NewReader(text))}, err
}

// A member has the identity key "root", which has granted the key "agent".
type member struct {
	*rig.Log
	t     *testing.T
	token string
}

func newMember(t *testing.T) member {
	m := member{Log: rig.NewLog(t, "log.example", rig.NewWitness(t, "w.example")), t: t}
	m.token = m.Token(api.NewMember{Name: "acme"})
	root := testkit.Key("root").Public()
	root.Role = receipts.RoleIdentity
	testkit.Must(m.Owner.AddKeys(t.Context(), "acme", []receipts.Key{root}))
	identity := testkit.Must(m.Owner.Identity(t.Context(), "acme"))
	m.change(testkit.Must(identity.Request(testkit.Key("agent"), receipts.RoleAgent)).Grant())
	return m
}

func (m member) change(change proofs.KeyChange) {
	m.t.Helper()
	testkit.NoError(m.t, m.Owner.ChangeKeys(m.t.Context(), "acme", testkit.Key("root"), change, ""))
	testkit.Must(m.Owner.Head(m.t.Context(), m.Trust(), rig.Timeout))
}

func (m member) through(transport http.RoundTripper) *client.Log {
	return testkit.Must(client.New(m.URL, client.Options{Token: m.token, Transport: transport}))
}

// update does what rlog trust does with what a log claims.
func (m member) update(l *client.Log, pinned, claimed *proofs.Trust) (*proofs.Trust, *client.KeyCheck) {
	m.t.Helper()
	check := testkit.Must(l.CheckKeys(m.t.Context(), claimed, pinned))
	if pinned.Policy == nil {
		return claimed, check
	}
	return testkit.Must(trustdir.Merge(pinned, claimed)), check
}

func (m member) pin() *proofs.Trust {
	pinned, _ := m.update(m.Owner, new(proofs.Trust), m.Trust())
	return pinned
}

func TestALogCannotHideAnEndOrAddAKey(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	pinned := m.pin()
	if ends := pinned.EndsAsOf("acme"); ends.AsOf.IsZero() || ends.Basis != proofs.BasisScan {
		t.Fatalf("at first, %s", ends)
	}
	asBefore := m.Trust().Members
	rig.NextSecond()
	m.change(proofs.EndKey(testkit.Key("agent").Public(), time.Now().Add(-time.Hour)))

	hiding := m.through(
		rewriter[api.Receipts]{"/identity", func(chain *api.Receipts) { chain.Receipts = chain.Receipts[:1] }},
	)
	claimed := m.Trust()
	claimed.Members = map[string][]receipts.Key{"acme": append(asBefore["acme"], testkit.Key("operator").Public())}
	updated, check := m.update(hiding, pinned, claimed)
	if testkit.Codes(check.Findings) != "hidden-entry" || updated.EndsAsOf("acme") != pinned.EndsAsOf("acme") {
		t.Errorf("with an end hidden: %v, and %s", check.Findings, updated.EndsAsOf("acme"))
	}
	if len(updated.Members["acme"]) != 2 || len(check.Remarks) != 1 {
		t.Errorf("the operator's key is taken, or not named: %v %q", updated.Members, check.Remarks)
	}
	end := proofs.EndKey(testkit.Key("x").Public(), time.Time{})
	for _, change := range []proofs.KeyChange{{Act: proofs.ActAffirm}, end} {
		testkit.ErrorContains(t, hiding.ChangeKeys(t.Context(), "acme", testkit.Key("root"), change, ""),
			"does not show")
	}

	moving := m.through(rewriter[api.Receipts]{"/identity", func(chain *api.Receipts) { chain.Receipts[0].Index = 0 }})
	if _, check := m.update(moving, pinned, m.Trust()); testkit.Codes(check.Findings) != "not-included" {
		t.Errorf("with a grant moved: %v", check.Findings)
	}

	updated, _ = m.update(m.Client(m.token), pinned, m.Trust())
	if !updated.EndsAsOf("acme").AsOf.After(pinned.EndsAsOf("acme").AsOf) {
		t.Errorf("after an honest answer, %s", updated.EndsAsOf("acme"))
	}
	claimed = m.Trust()
	claimed.Members = asBefore
	updated, _ = m.update(hiding, updated, claimed)
	if ends := updated.Members["acme"][1].Ends; len(ends) != 1 || !ends[0].ByMember || ends[0].Witnessed.IsZero() {
		t.Errorf("the key's ends are %+v", ends)
	}

	claimed = m.Trust()
	claimed.Members["acme"][0].Public = testkit.Key("operator").Public().Public
	_, err := m.Owner.CheckKeys(t.Context(), claimed, pinned)
	testkit.ErrorContains(t, err, "only by pinning anew")
	_, err = trustdir.Merge(pinned, claimed)
	testkit.ErrorContains(t, err, "only by pinning anew")
}

func TestWithoutATokenOnlyTheIdentityKeyAdvancesTheDate(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	pinned := m.pin()
	stranger := m.Client("")
	refresh := func() (*proofs.Trust, *client.KeyCheck) {
		return m.update(stranger, pinned, testkit.Must(stranger.PublicTrust(t.Context(), pinned)))
	}
	rig.NextSecond()
	m.change(proofs.KeyChange{Act: proofs.ActAffirm})
	if updated, check := refresh(); len(check.Findings) != 1 || updated.EndsAsOf("acme") != pinned.EndsAsOf("acme") {
		t.Errorf("while the member keeps its word to itself: %v, and %s", check.Findings, updated.EndsAsOf("acme"))
	}
	m.change(proofs.KeyChange{Act: proofs.ActAffirm, Public: true})
	updated, check := refresh()
	affirmed := updated.EndsAsOf("acme")
	if len(check.Findings) > 0 || affirmed.Basis != proofs.BasisIdentity ||
		!affirmed.AsOf.After(pinned.EndsAsOf("acme").AsOf) {
		t.Errorf("once it is public: %v, and %s", check.Findings, affirmed)
	}

	rig.NextSecond()
	m.AddWitness(rig.NewWitness(t, "other.example"))
	m.change(proofs.EndKey(testkit.Key("agent").Public(), time.Time{}))
	updated, _ = refresh()
	if updated.EndsAsOf("acme") != affirmed || len(updated.Members["acme"][1].Ends) != 1 {
		t.Errorf("after an end and no new word, %s, and the keys are %v", updated.EndsAsOf("acme"), updated.Members)
	}
	if !updated.Policy.SameRules(pinned.Policy) {
		t.Error("the witnesses have changed on the log's word")
	}
}

func TestAMemberWithNoIdentityKeyIsDatedOnlyByAFullScan(t *testing.T) {
	t.Parallel()
	m := member{Log: rig.NewLog(t, "log.example", rig.NewWitness(t, "w.example")), t: t}
	m.token = m.Member("acme")
	m.Member("rival")
	pinned := m.pin()
	first := pinned.EndsAsOf("acme")
	rig.NextSecond()
	before := m.Trust().Members
	testkit.Must(m.Owner.RetireKeys(t.Context(), "acme", api.Retirement{Keys: before["acme"]}))
	silent := m.Trust()
	silent.Members = before
	withheld, _ := m.update(m.Client(m.token), pinned, m.Trust())
	unlisted, _ := m.update(m.Owner, pinned, silent)
	for name, trust := range map[string]*proofs.Trust{"records are withheld": withheld, "an end is hidden": unlisted} {
		if first.Basis != proofs.BasisLog || trust.EndsAsOf("acme") != first {
			t.Errorf("though %s, %s", name, trust.EndsAsOf("acme"))
		}
	}
	updated, _ := m.update(m.Owner, pinned, m.Trust())
	if ends := updated.EndsAsOf("acme"); ends.Basis != proofs.BasisScan || !ends.AsOf.After(first.AsOf) {
		t.Errorf("with every record shown, %s", ends)
	}
}

func TestALogCannotPutOffAnEndByClaimingALaterIndex(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	pinned := m.pin()
	asBefore := m.Trust().Members
	rig.NextSecond()
	m.change(proofs.EndKey(testkit.Key("agent").Public(), time.Time{}))
	claimed := m.Trust()
	claimed.Members = asBefore
	beyond := m.through(
		rewriter[api.Receipts]{"/identity", func(chain *api.Receipts) { chain.Receipts[1].Index = 1000 }},
	)
	updated, check := m.update(beyond, pinned, claimed)
	if testkit.Codes(check.Findings) != "hidden-entry" || updated.EndsAsOf("acme") != pinned.EndsAsOf("acme") {
		t.Errorf("with an end put off: %v, and %s", check.Findings, updated.EndsAsOf("acme"))
	}
}

func TestAChainIsNotContinuedFromAnEntryThatIsClaimedToBeItsLast(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	m.change(proofs.KeyChange{Act: proofs.ActAffirm})
	size := testkit.Must(m.Owner.Head(t.Context(), m.Trust(), 0)).Size
	for _, index := range []uint64{size - 1, size, 1000} {
		cut := m.through(rewriter[api.Receipts]{"/identity", func(chain *api.Receipts) {
			chain.Receipts = chain.Receipts[:1]
			chain.Receipts[0].Index = index
		}})
		end := proofs.EndKey(testkit.Key("x").Public(), time.Time{})
		testkit.ErrorContains(t, cut.ChangeKeys(t.Context(), "acme", testkit.Key("root"), end, ""), "does not show")
	}
}

func TestALogCannotHideAnEndThatItsOwnRecordHolds(t *testing.T) {
	t.Parallel()
	m := member{Log: rig.NewLog(t, "log.example", rig.NewWitness(t, "w.example")), t: t}
	m.Member("acme")
	m.token = m.Token(api.NewMember{Name: "audit", Kind: registry.KindAuditor})
	pinned := m.pin()
	before := m.Trust().Members["acme"]
	rig.NextSecond()
	testkit.Must(m.Owner.RetireKeys(t.Context(), "acme", api.Retirement{Keys: before}))
	expectNoDate := func(name string, l *client.Log, keys ...receipts.Key) {
		claimed := m.Trust()
		claimed.Members["acme"] = keys
		if updated, _ := m.update(l, pinned, claimed); updated.EndsAsOf("acme") != pinned.EndsAsOf("acme") {
			t.Errorf("though %s, %s", name, updated.EndsAsOf("acme"))
		}
	}
	beyond := m.through(rewriter[api.Receipts]{"/records", func(records *api.Receipts) {
		if count := len(records.Receipts); count > 0 {
			records.Receipts[count-1].Index = 1000
		}
	}})
	expectNoDate("the record is claimed to lie beyond the head", beyond, before...)

	root := testkit.Key("root").Public()
	root.Role = receipts.RoleIdentity
	testkit.Must(m.Owner.AddKeys(t.Context(), "acme", []receipts.Key{root}))
	expectNoDate("the end came before an identity key", m.Owner, before[0], root)
}

func TestALogCannotPutOffTheEndOfAMembership(t *testing.T) {
	t.Parallel()
	m := member{Log: rig.NewLog(t, "log.example", rig.NewWitness(t, "w.example")), t: t}
	m.Member("acme")
	pinned := m.pin()
	rig.NextSecond()
	testkit.Must(m.Owner.EndMember(t.Context(), "acme"))
	for _, delay := range []uint64{0, 1000} {
		claimed := m.Trust()
		claimed.Members["acme"][0].Ends[0].Index += delay
		updated, _ := m.update(m.Owner, pinned, claimed)
		if advanced := updated.EndsAsOf("acme") != pinned.EndsAsOf("acme"); advanced != (delay == 0) {
			t.Errorf("with the end put off by %d entries, %s", delay, updated.EndsAsOf("acme"))
		}
	}
}

func TestAnAffirmationIsNoNewerThanTheHeadThatWasScanned(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	old := testkit.Must(m.Owner.Head(t.Context(), m.Trust(), rig.Timeout))
	rig.NextSecond()
	stale := m.through(staleHead(old.Note))
	affirm := proofs.KeyChange{Act: proofs.ActAffirm}
	testkit.NoError(t, stale.ChangeKeys(t.Context(), "acme", testkit.Key("root"), affirm, ""))
	identity := testkit.Must(m.Owner.Identity(t.Context(), "acme"))
	word := testkit.Must(identity.Open(testkit.Must(m.Owner.IdentityChain(t.Context(), "acme")).Receipts[1].Receipt))
	if !word.Time.Equal(old.FreshAsOf) {
		t.Errorf("on a head of %v, the word is dated %v", old.FreshAsOf, word.Time)
	}
}

// A staleHead is served in place of the log's newest.
type staleHead string

func (h staleHead) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != "/checkpoint" {
		return http.DefaultTransport.RoundTrip(r)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(h)))}, nil
}

func TestAnOldTrustProvesAcrossARotationWithNoToken(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	old := m.pin()
	identity := testkit.Must(m.Owner.Identity(t.Context(), "acme"))
	m.change(testkit.Must(identity.Request(testkit.Key("next"), receipts.RoleAgent)).Grant())
	identity = testkit.Must(m.Owner.Identity(t.Context(), "acme"))
	m.change(testkit.Must(identity.Request(testkit.Key("boss"), receipts.RoleApprover)).Grant())
	approval := samples.CarryingKey(samples.Approval.Start("boss").Next(), "boss")
	booking := [][]byte{
		recordedPart(testkit.Signer("agent"), "", "c", "intent", ""),
		recordedPart(testkit.Signer("next"), "BK-1", "c", "result", "ok"),
		testkit.Sign(testkit.Signer("agent"), "BK-1", ""),
	}
	approved := [][]byte{approval, samples.CarryingKey(samples.Action.Start("next").Cites(approval).Next(), "next")}
	m.Member("rival")
	rivals := testkit.Sign(testkit.Signer("rival"), "BK-1", "")
	m.Add(slices.Concat(booking, approved, [][]byte{rivals})...)
	prove := func(where api.Where, texts ...[]byte) (*client.ProveReport, error) {
		return m.Client("").Prove(t.Context(), client.ProveOptions{
			Items: testkit.Items(
				texts...),
			Where: where,
			Trust: old,
			Keys:  testkit.Must(old.Keyring()),
			Wait:  rig.Timeout,
		})
	}
	report := testkit.Must(prove(firstBooking, booking...))
	verifier := proofs.Verifier{Trust: old, Keys: testkit.Must(old.Keyring())}
	verified := verifier.Verify(proofs.BytesSource("p", testkit.Must(report.File())))
	if len(report.Proofs) != len(booking) || verified.Signatures.Good != len(booking) {
		t.Errorf("%d receipts are proven: %v %v", len(report.Proofs), report.Findings, verified.Findings)
	}
	report = testkit.Must(prove(api.Where{{Field: "type", Value: shapes.ActionType}}, approved...))
	if len(report.Proofs) != 2 {
		t.Errorf("the approval of a newer approver is left out: %v", report.Findings)
	}
	_, err := prove(firstBooking, booking[2], rivals)
	testkit.ErrorContains(t, err, "acme, one whose key is not in the trust")
}
