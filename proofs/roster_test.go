package proofs_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

const rosterChoices = 12

var rosterKeys = func() (keys [rosterChoices]receipts.Key) {
	for i := range keys {
		keys[i] = receipts.Key{Public: testkit.Key(fmt.Sprint(i)).Public().Public, Role: receipts.RoleAgent}
	}
	return keys
}()

// describeRoster gives all that a reader can see.
func describeRoster(r *proofs.Roster) string {
	text := testkit.Must(json.Marshal(r, json.Deterministic(true)))
	for i, key := range rosterKeys {
		text = fmt.Appendln(text, r.Key(key.Public.Hash()), r.TokenHolder(proofs.Hash{byte(1 + i)}))
	}
	return string(text)
}

func randomRecord(random *rand.Rand, policy *proofs.Policy) proofs.Record {
	name := func() string { return fmt.Sprint("m", random.IntN(4)) }
	token := func() proofs.Hash { return proofs.Hash{byte(1 + random.IntN(rosterChoices))} }
	keys := []receipts.Key{rosterKeys[random.IntN(rosterChoices)], rosterKeys[random.IntN(rosterChoices)]}[:1+random.IntN(2)]
	choices := []proofs.Record{
		{Act: proofs.ActAddMember, Kind: proofs.KindMember, Token: token()},
		{Act: proofs.ActAddMember, Kind: proofs.KindAuditor},
		{Act: proofs.ActAddKeys, Keys: keys},
		{Act: proofs.ActRetireKey, Keys: keys},
		{Act: proofs.ActIssueToken, Token: token()},
		{Act: proofs.ActRevokeTokens, Revoked: []proofs.Hash{token(), token()}},
		{Act: proofs.ActGrantAuditor, Auditor: name()},
		{Act: proofs.ActRevokeAuditor, Auditor: name()},
		{Act: proofs.ActSetRetention, RetentionDays: random.Uint32()},
		{Act: proofs.ActPlaceHold, Hold: proofs.Hold{Name: name()}},
		{Act: proofs.ActReleaseHold, Hold: proofs.Hold{Name: name()}},
		{Act: proofs.ActSetPolicy, Policy: policy, Closes: proofs.Tree{Size: random.Uint64N(9)}},
	}
	record := choices[random.IntN(len(choices))]
	record.Member = name()
	return record
}

func TestAfterAgreesWithApplyAndChangesNoEarlierRoster(t *testing.T) {
	admin := testkit.Key("admin").Public().Public
	vkey := proofs.VKey(testkit.Must(note.NewEd25519VerifierKey("log.example", admin[:])))
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		newest, applied := testkit.Must(proofs.NewRoster(vkey, admin)), testkit.Must(proofs.NewRoster(vkey, admin))
		seen := map[*proofs.Roster]string{newest: describeRoster(newest)}
		for index := range uint64(200) {
			record := randomRecord(random, newest.Policy)
			next, err := newest.After(record, index)
			if err != nil {
				continue
			}
			seen[next] = describeRoster(next)
			if random.IntN(4) == 0 { // As after a write that failed.
				continue
			}
			testkit.NoError(t, applied.Apply(record, index))
			if newest = next; seen[next] != describeRoster(applied) {
				t.Fatalf("seed %d, record %d: After gives\n%s\nand Apply\n%s", seed, index, seen[next], describeRoster(applied))
			}
		}
		for roster, was := range seen {
			if is := describeRoster(roster); is != was {
				t.Fatalf("seed %d: a roster changed from\n%s\nto\n%s", seed, was, is)
			}
		}
	}
}
