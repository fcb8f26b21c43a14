package audit_test

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
)

// pinIdentity gives acme the identity key root, at index 7.
func (s *scene) pinIdentity() {
	root := testkit.Key("root").Public()
	root.Role = receipts.RoleIdentity
	testkit.Must(s.Owner.AddKeys(s.t.Context(), "acme", []receipts.Key{root}))
	s.trust = s.Trust()
}

// affirm logs an entry of the identity key that no record of the log tells of, as a cheating log would a grant.
func (s *scene) affirm() []byte {
	change := proofs.KeyChange{Act: proofs.ActAffirm}
	testkit.NoError(s.t, s.Owner.ChangeKeys(s.t.Context(), "acme", testkit.Key("root"), change, ""))
	chain := testkit.Must(s.Owner.IdentityChain(s.t.Context(), "acme")).Receipts
	return chain[len(chain)-1].Receipt
}

func (s *scene) hideIdentityChain(scope *audit.Scope) {
	s.lie(scope, "/identity$", func([]byte) []byte { return testkit.Must(json.Marshal(api.Receipts{})) })
}

func TestAnIdentityEntryThatTheLogHidesAlwaysPreventsAPass(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	s.pinIdentity()
	entry := s.affirm()
	first := testkit.Lines(s.log(1)...)
	s.expect("holds", s.withState(dir, first))
	rig.NextSecond()
	from := time.Now()
	second := testkit.Lines(s.log(1)...)

	for name, options := range map[string]audit.Options{
		"shown in a file":   {Scope: s.scope(first, second, entry)},
		"before the period": {Scope: s.scope(first, second), From: from},
		"in the state":      s.withState(dir, second),
	} {
		t.Log(name)
		s.hideIdentityChain(&options.Scope)
		s.expect("unproven; hidden-entry 8", options)
	}
}

func TestAMonitorDoesNotMovePastAHiddenIdentityEntry(t *testing.T) {
	s := newScene(t)
	s.pinIdentity()
	honest := s.scope(s.affirm(), testkit.Lines(s.log(1)...))
	hiding := honest
	s.hideIdentityChain(&hiding)
	var position audit.Position
	pass := func(want string, scope audit.Scope) {
		t.Helper()
		report := testkit.Must(audit.Monitor(t.Context(), scope, position))
		position = report.Position
		if got := summary(report.Outcome); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	pass("unproven; hidden-entry 8", hiding)
	pass("holds", honest)
	pass("unproven; hidden-entry", hiding)
	pass("holds", honest)
}
