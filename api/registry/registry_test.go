package registry_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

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
	text = fmt.Appendln(text, r.Invitations)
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
		{Type: registry.AddKeys, Keys: keys, Label: name()},
		{Type: registry.RetireKey, Keys: keys},
		{Type: registry.IssueToken, Token: token(), Label: name()},
		{
			Type:       registry.Invite,
			Invitation: registry.Invitation{Hash: token(), Name: name(), Kind: registry.KindMember},
		},
		{Type: registry.Withdraw, Invitation: registry.Invitation{Name: name(), Kind: registry.KindMember}},
		{Type: registry.Join, Kind: registry.KindMember, Invited: token(), Token: token()},
		{Type: registry.RevokeTokens, Revoked: []proofs.Hash{token(), token()}},
		{Type: registry.GrantAuditor, Auditor: name()},
		{Type: registry.RevokeAuditor, Auditor: name()},
		{Type: registry.SetRetention, RetentionDays: random.Uint32()},
		{Type: registry.PlaceHold, Hold: registry.Hold{Name: name()}},
		{Type: registry.ReleaseHold, Hold: registry.Hold{Name: name()}},
		{Type: registry.SetPolicy, Policy: policy, Closes: proofs.Tree{Size: random.Uint64N(9)}},
	}
	record := choices[random.IntN(len(choices))]
	if random.IntN(100) == 0 {
		record = registry.Record{Type: registry.EndMember}
	}
	record.Member = name()
	return record
}

func numbered(first uint64, records ...registry.Record) iter.Seq2[uint64, registry.Record] {
	return func(yield func(uint64, registry.Record) bool) {
		for i, record := range records {
			if !yield(first+uint64(i), record) {
				return
			}
		}
	}
}

func newRegistry() *registry.Registry {
	admin := testkit.Key("admin").Public().Public
	vkey := proofs.VKey(testkit.Must(note.NewEd25519VerifierKey("log.example", admin.Bytes())))
	return testkit.Must(registry.New(vkey, admin))
}

func TestAfterAgreesWithApplyAndChangesNoEarlierRegistry(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		newest := newRegistry()
		applied := newRegistry()
		seen := map[*registry.Registry]string{newest: describe(newest)}
		for index := range uint64(200) {
			record := randomRecord(random, newest.Policy)
			next, err := newest.After(numbered(index, record))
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

// history has count members join, and gives the first of them as many tokens and granted keys.
func history(count int) []registry.Record {
	key := testkit.Key("identity")
	identity := proofs.Identity{Key: key.Public(), Origin: "log.example"}
	identity.Key.Role = receipts.RoleIdentity
	identity.Key.Member = "first"
	records := []registry.Record{
		{Type: registry.AddMember, Member: "first", Kind: registry.KindMember},
		{Type: registry.AddKeys, Member: "first", Keys: []receipts.Key{identity.Key}},
	}
	for i := range count {
		name := fmt.Sprint("m", i)
		invitation := registry.Invitation{
			Hash: proofs.Hash{1, byte(i), byte(i >> 8)},
			Name: name,
			Kind: registry.KindMember,
		}
		grant := testkit.Must(identity.Request(testkit.Key(name), receipts.RoleAgent)).Grant()
		text := testkit.Must(identity.Sign(key, grant, time.Now()))
		entry := registry.IdentityEntry{Receipt: text, Leaf: testkit.Must(identity.Open(text)).Leaf}
		identity.Length++
		identity.Last = entry.Leaf.Commitment()
		records = append(records,
			registry.Record{Type: registry.Invite, Member: name, Invitation: invitation},
			registry.Record{Type: registry.Join, Member: name, Kind: registry.KindMember, Invited: invitation.Hash},
			registry.Record{Type: registry.IssueToken, Member: "first", Token: invitation.Hash, Label: name},
			registry.Record{Type: registry.AddIdentityEntry, Member: "first", Entry: entry, Label: name})
	}
	return records
}

func TestReplayAllocatesNoMoreForEachRecordOfALongerHistory(t *testing.T) {
	allocated := func(count int) uint64 {
		records := history(count)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		replayed := testkit.Must(newRegistry().After(numbered(0, records...)))
		runtime.ReadMemStats(&after)
		last := testkit.Key(fmt.Sprint("m", count-1)).Public().Public
		if grant := replayed.Grant(last); grant == nil || grant.Leaf != records[len(records)-1].Entry.Leaf {
			t.Fatalf("the last key's grant is %v", grant)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(50), allocated(500); many > 15*few {
		t.Errorf("ten times the records take %d bytes, against %d", many, few)
	}
}
