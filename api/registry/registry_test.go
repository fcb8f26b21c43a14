package registry_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"rlog/api/registry"
	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

const choices = 12

var someKeys = func() (keys [choices]receipts.Key) {
	for i := range keys {
		keys[i] = receipts.Key{Public: testkit.Key(fmt.Sprint(i)).Public().Public, Role: receipts.RoleAgent}
	}
	return keys
}()

// describe gives all that a reader can see.
func describe(r *registry.Registry) string {
	text := testkit.Must(json.Marshal(r, json.Deterministic(true)))
	for i, key := range someKeys {
		text = fmt.Appendln(text, r.Key(key.Public.Hash()), r.TokenHolder(proofs.Hash{byte(1 + i)}))
	}
	return string(text)
}

func randomRecord(random *rand.Rand, policy *proofs.Policy) registry.Record {
	name := func() string { return fmt.Sprint("m", random.IntN(4)) }
	token := func() proofs.Hash { return proofs.Hash{byte(1 + random.IntN(choices))} }
	keys := []receipts.Key{someKeys[random.IntN(choices)], someKeys[random.IntN(choices)]}[:1+random.IntN(2)]
	choices := []registry.Record{
		{Type: registry.AddMember, Kind: registry.KindMember, Token: token()},
		{Type: registry.AddMember, Kind: registry.KindAuditor},
		{Type: registry.AddKeys, Keys: keys},
		{Type: registry.RetireKey, Keys: keys},
		{Type: registry.IssueToken, Token: token()},
		{Type: registry.RevokeTokens, Revoked: []proofs.Hash{token(), token()}},
		{Type: registry.GrantAuditor, Auditor: name()},
		{Type: registry.RevokeAuditor, Auditor: name()},
		{Type: registry.SetRetention, RetentionDays: random.Uint32()},
		{Type: registry.PlaceHold, Hold: registry.Hold{Name: name()}},
		{Type: registry.ReleaseHold, Hold: registry.Hold{Name: name()}},
		{Type: registry.SetPolicy, Policy: policy, Closes: proofs.Tree{Size: random.Uint64N(9)}},
	}
	record := choices[random.IntN(len(choices))]
	record.Member = name()
	return record
}

func TestAfterAgreesWithApplyAndChangesNoEarlierRegistry(t *testing.T) {
	admin := testkit.Key("admin").Public().Public
	vkey := proofs.VKey(testkit.Must(note.NewEd25519VerifierKey("log.example", admin.Bytes())))
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		newest := testkit.Must(registry.New(vkey, admin))
		applied := testkit.Must(registry.New(vkey, admin))
		seen := map[*registry.Registry]string{newest: describe(newest)}
		for index := range uint64(200) {
			record := randomRecord(random, newest.Policy)
			next, err := newest.After(record, index)
			if err != nil {
				continue
			}
			seen[next] = describe(next)
			if random.IntN(4) == 0 { // As after a write that failed.
				continue
			}
			testkit.NoError(t, applied.Apply(record, index))
			newest = next
			if seen[next] != describe(applied) {
				t.Fatalf("seed %d, record %d: After gives\n%s\nand Apply\n%s", seed, index, seen[next],
					describe(applied))
			}
		}
		for earlier, was := range seen {
			if is := describe(earlier); is != was {
				t.Fatalf("seed %d: a registry changed from\n%s\nto\n%s", seed, was, is)
			}
		}
	}
}
