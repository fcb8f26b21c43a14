package admin

import (
	"crypto/rand"
	"errors"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
)

func stateWith(t *testing.T, decisions ...Decision) *State {
	t.Helper()
	_, vkey, err := note.GenerateKey(rand.Reader, "log.example")
	testkit.NoError(t, err)
	chain := testkit.Must(NewChain(proofs.VKey(vkey), testkit.Key("admin")))
	state := testkit.Must(chain.replay())
	for _, decide := range decisions {
		state = apply(state, testkit.Must(decide(state)))
	}
	return state
}

func apply(state *State, change *Change) *State {
	return testkit.Must(state.after(Link{Record: change.Record}))
}

func TestATokenWorksUntilItIsReplaced(t *testing.T) {
	empty := stateWith(t)
	added := testkit.Must(AddMember(api.NewMember{Name: "acme"})(empty))
	before := apply(empty, added)
	replaced := testkit.Must(
		ChangeTokens(Caller{Owner: true}, "acme", api.TokenChange{Issue: true, Revoke: api.AllTokens})(before),
	)
	after := apply(before, replaced)
	for name, c := range map[string]struct {
		state *State
		token string
		want  string
	}{
		"old, before": {before, added.NewToken, "acme"},
		"new, before": {before, replaced.NewToken, ""},
		"old, after":  {after, added.NewToken, ""},
		"new, after":  {after, replaced.NewToken, "acme"},
	} {
		caller, err := c.state.Identify(c.token)
		if caller.Name != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s: got %q, %v", name, caller.Name, err)
		}
	}
}

func TestARequestThatChangesNothingMakesNoRecord(t *testing.T) {
	addKey := AddKeys("acme", api.NewKeys{Keys: []receipts.Key{testkit.Key("acme").Public()}})
	state := stateWith(t, AddMember(api.NewMember{Name: "acme"}), addKey)
	for name, decide := range map[string]Decision{"key": addKey, "policy": SetPolicy(api.NewPolicy{Default: true})} {
		if change := testkit.Must(decide(state)); change != nil {
			t.Errorf("%s: got %+v", name, change)
		}
	}
}

// Any other error would reach the caller as a failure of the log.
func TestMistakesInARequestAreRefusals(t *testing.T) {
	keys := []receipts.Key{testkit.Key("acme").Public()}
	state := stateWith(t,
		AddMember(api.NewMember{Name: "acme"}), AddKeys("acme", api.NewKeys{Keys: keys}),
		RetireKeys(Caller{Owner: true}, "acme", api.Retirement{Keys: keys}))
	for want, decide := range map[string]Decision{
		"no keys were given":   AddKeys("acme", api.NewKeys{}),
		"cannot come back":     AddKeys("acme", api.NewKeys{Keys: keys}),
		"at least one key":     RetireKeys(Caller{Owner: true}, "acme", api.Retirement{}),
		"no such token":        ChangeTokens(Caller{Owner: true}, "acme", api.TokenChange{Issue: true, Revoke: "mistyped"}),
		"an origin of its own": Seal(api.Seal{Successor: state.log}),
		"either a policy":      SetPolicy(api.NewPolicy{}),
		"go by":                RemoveWitness("nobody"),
	} {
		_, err := decide(state)
		testkit.ErrorContains(t, err, want)
		refused, isRefusal := errors.AsType[*refusal.Error](err)
		if !isRefusal || refused.Code != api.CodeBadRequest {
			t.Errorf("%s: got %#v", want, err)
		}
	}
}
