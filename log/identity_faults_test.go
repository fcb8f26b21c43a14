package log_test

import (
	"errors"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/proofs"
	"rlog/receipts"
)

// A grant is a record and two leaves. Whichever write fails, the log comes back with all three in their places.
func TestAGrantSurvivesAFailureOfEachOfItsWrites(t *testing.T) {
	t.Parallel()
	for _, write := range []faults.Write{{Kind: faults.Record, Nth: 1}, {Kind: faults.Tree, Nth: 1}, {Kind: faults.Tree, Nth: 2}} {
		for _, way := range faults.Ways {
			fault := faults.Fault{Write: write, Way: way}
			t.Run(fault.String(), func(t *testing.T) {
				t.Parallel()
				checkGrantAfter(t, fault)
			})
		}
	}
}

func checkGrantAfter(t *testing.T, fault faults.Fault) {
	ctx := t.Context()
	x := newTrial(t, 2)
	asOwner := func(use func(*client.Log) error) error {
		owner := testkit.Must(x.engine.Connect())
		return errors.Join(use(owner.Log), owner.Close())
	}
	m := &identified{key: testkit.Key("identity")}
	public := receipts.Key{Public: m.key.Public().Public, Member: "contoso", Role: receipts.RoleIdentity}
	m.chain = proofs.Identity{Key: public, Origin: "log.example"}
	entry := m.sign(m.grant("agent"))
	grant := func(owner *client.Log) error { return errorOf(owner.AddToIdentity(ctx, "contoso", entry)) }
	testkit.NoError(t, asOwner(func(owner *client.Log) error {
		testkit.Must(owner.AddMember(ctx, api.NewMember{Name: "contoso"}))
		return errorOf(owner.AddKeys(ctx, "contoso", []receipts.Key{public}))
	}))
	x.injector.Arm(fault)
	if asOwner(grant) == nil {
		t.Fatal("the grant was acknowledged after a failed write")
	}
	_ = x.stop() // It reports the fault again.
	x.injector.Arm(faults.Fault{})
	testkit.NoError(t, x.start())
	testkit.NoError(t, asOwner(grant))
	testkit.NoError(t, asOwner(func(owner *client.Log) error {
		chain := testkit.Must(owner.IdentityChain(ctx, "contoso")).Receipts
		granted := testkit.Must(owner.Keys(ctx)).ByMember()["contoso"][1].Grants
		var last uint64
		for record, err := range owner.Records(ctx) {
			testkit.NoError(t, err)
			last = record.Index
		}
		size := testkit.Must(owner.Status(ctx, 0)).Entries
		if len(chain) != 1 || len(granted) != 1 || granted[0].Index != chain[0].Index || last != chain[0].Index+1 ||
			size != last+1 {
			t.Errorf("the grant %v, the chain %s, the last record %d and the size %d disagree",
				granted, asJSON(chain), last, size)
		}
		return nil
	}))
}
