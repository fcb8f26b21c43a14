package log_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func scopedToken(t *testing.T, l *rig.Log, holder string, scope registry.Scope) string {
	t.Helper()
	return testkit.Must(l.Owner.ChangeTokens(t.Context(), holder, api.TokenChange{Issue: true, Scope: scope})).Token
}

func invite(t *testing.T, l *rig.Log, wanted api.NewInvitation) *api.Invitation {
	t.Helper()
	wanted.LogURL = l.URL
	return testkit.Must(l.Owner.Invite(t.Context(), wanted)).Invitation
}

func credential(invitation *api.Invitation) string { return testkit.Must(invitation.Credential()) }

func wantCode(t *testing.T, err error, code findings.Code) {
	t.Helper()
	if !api.HasCode(err, code) {
		t.Errorf("got %v, want %s", err, code)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// An identified is a member with an identity key, which signs its chain.
type identified struct {
	token string
	key   *receipts.PrivateKey
	chain proofs.Identity
}

func join(t *testing.T, l *rig.Log, wanted api.NewInvitation, keyName string) *identified {
	t.Helper()
	m := &identified{token: api.NewToken(), key: testkit.Key(keyName)}
	public := receipts.Key{Public: m.key.Public().Public, Member: wanted.Name, Role: receipts.RoleIdentity}
	m.chain = proofs.Identity{Key: public, Origin: l.VKey.Name()}
	invited := l.Client(credential(invite(t, l, wanted)))
	testkit.Must(invited.Join(t.Context(), api.Joining{Token: m.token, IdentityKey: public.Public}))
	return m
}

// sign returns the chain's next entry, and leaves the chain as it is.
func (m *identified) sign(change proofs.KeyChange) api.IdentityEntry {
	return api.IdentityEntry{Receipt: testkit.Must(m.chain.Sign(m.key, change, time.Now()))}
}

func (m *identified) grant(keyName string) proofs.KeyChange {
	return testkit.Must(m.chain.Request(testkit.Key(keyName), receipts.RoleAgent)).Grant()
}

func (m *identified) log(t *testing.T, l *rig.Log, change proofs.KeyChange) api.IdentityEntry {
	t.Helper()
	signed := m.sign(change)
	testkit.Must(l.Client(m.token).AddToIdentity(t.Context(), m.chain.Key.Member, signed))
	m.chain = testkit.Must(m.chain.After(testkit.Must(m.chain.Open(signed.Receipt)), m.chain.LastIndex+1, time.Time{}))
	return signed
}

func asJSON[T any](value T) string { return string(testkit.Must(json.Marshal(value))) }

func addsUnder(t *testing.T, l *rig.Log, token, keyName, booking string) bool {
	t.Helper()
	leaves := api.Leaves{Leaves: []proofs.Leaf{leafOf(keyName, testkit.Sign(testkit.Signer(keyName), booking, ""))}}
	return ask(t, l, token, "POST /v1/leaves", asJSON(leaves)).status == http.StatusOK
}

func TestOnlyTheIdentityKeyChangesItsMembersKeys(t *testing.T) {
	t.Parallel()
	l, _, _ := witnessedLog(t, 1)
	ctx := t.Context()
	m := join(t, l, api.NewInvitation{Name: "contoso"}, "identity")
	granted := m.log(t, l, m.grant("agent"))
	testkit.Must(l.Client(m.token).AddToIdentity(ctx, "contoso", granted))
	if listed := ask(t, l, m.token, "GET /v1/keys", "").body; strings.Contains(listed, `"identity"`) {
		t.Errorf("a client that knows no identity keys is sent one: %s", listed)
	}
	operator := l.Client(l.Token(api.NewMember{Name: "operator", Kind: registry.KindOperator}))
	agent := []receipts.Key{testkit.Key("agent").Public()}
	for _, role := range []receipts.Role{receipts.RoleAgent, receipts.RoleApprover, receipts.RoleIdentity} {
		planted := []receipts.Key{{Public: testkit.Key("planted").Public().Public, Role: role}}
		for _, who := range []*client.Log{l.Owner, operator, l.Client(m.token)} {
			wantCode(t, errorOf(who.AddKeys(ctx, "contoso", planted)), api.CodeIdentityKey)
			wantCode(t, errorOf(who.RetireKeys(ctx, "contoso", api.Retirement{Keys: agent})), api.CodeIdentityKey)
		}
	}
	forger := identified{key: testkit.Key("forger"), chain: m.chain}
	forger.chain.Key.Public = forger.key.Public().Public
	wantCode(t, errorOf(operator.AddToIdentity(ctx, "contoso", forger.sign(forger.grant("planted")))),
		api.CodeBadRequest)
	testkit.ErrorContains(t, errorOf(operator.AddToIdentity(ctx, "contoso", m.sign(m.grant("acme")))),
		"registered already")
	if addsUnder(t, l, m.token, "identity", "BK-0") || !addsUnder(t, l, m.token, "agent", "BK-1") {
		t.Error("leaves are taken under the identity key, or not under the granted one")
	}

	m.log(t, l, proofs.EndKey(agent[0], time.Time{}))
	l.Restart()
	if addsUnder(t, l, m.token, "agent", "BK-2") {
		t.Error("a leaf is taken under a key that has ended")
	}
	chain := testkit.Must(l.Owner.IdentityChain(ctx, "contoso")).Receipts
	key := testkit.Must(l.Owner.Keys(ctx)).ByMember()["contoso"][1]
	if len(chain) != 2 || key.Grants[0].Index != chain[0].Index || key.Ends[0].Index != chain[1].Index {
		t.Fatalf("the key %+v does not agree with the chain %s", key, asJSON(chain))
	}
	leaf := testkit.Must(m.chain.Open(chain[0].Receipt)).Leaf
	if proof, _, err := l.Owner.Proof(ctx, l.Trust(), leaf.Hash(), rig.Timeout); err != nil ||
		proof.Index != chain[0].Index {
		t.Errorf("the grant is not in the tree at index %d: %v", chain[0].Index, err)
	}

	// Ending the identity key opens no way round it.
	identity := api.Retirement{Keys: []receipts.Key{m.chain.Key}}
	wantCode(t, errorOf(l.Client(m.token).RetireKeys(ctx, "contoso", identity)), api.CodeIdentityKey)
	testkit.Must(l.Owner.RetireKeys(ctx, "contoso", identity))
	wantCode(t, errorOf(l.Owner.AddKeys(ctx, "contoso", []receipts.Key{testkit.Key("planted").Public()})),
		api.CodeIdentityKey)
	testkit.ErrorContains(t, errorOf(l.Owner.AddToIdentity(ctx, "contoso", m.sign(m.grant("late")))),
		"no identity key in use")
}

func TestANewIdentityKeyEndsAllThatTheOldOneGave(t *testing.T) {
	t.Parallel()
	l, _, acme := witnessedLog(t, 1)
	first := join(t, l, api.NewInvitation{Name: "acme", NewIdentity: true}, "first")
	first.log(t, l, first.grant("agent"))
	if !addsUnder(t, l, acme, "acme", "BK-1") {
		t.Error("a first identity key ends the keys or tokens that the member had")
	}
	next := join(t, l, api.NewInvitation{Name: "acme", NewIdentity: true}, "next")
	next.log(t, l, next.grant("agent-2"))
	wantCode(t, errorOf(l.Client(first.token).Keys(t.Context())), api.CodeUnauthorized)
	if addsUnder(t, l, next.token, "agent", "BK-2") || !addsUnder(t, l, next.token, "agent-2", "BK-3") {
		t.Error("the former identity key's grant still counts, or the new one's does not")
	}
}

func TestAnIdentityChainIsPublicOnlyIfTheMemberSaysSo(t *testing.T) {
	t.Parallel()
	l, _, _ := witnessedLog(t, 1)
	m := join(t, l, api.NewInvitation{Name: "contoso"}, "identity")
	const request = "GET /v1/members/contoso/identity"
	for _, public := range []bool{false, true, false} {
		m.log(t, l, proofs.KeyChange{Act: proofs.ActAffirm, Public: public})
		got := ask(t, l, "", request, "")
		if public != (got.status == http.StatusOK) {
			t.Errorf("public is %v, and a stranger gets %d", public, got.status)
		}
		if !public && got.body != ask(t, l, "", "GET /v1/members/nobody/identity", "").body {
			t.Errorf("a stranger can tell that the member exists: %s", got.body)
		}
	}
}

func TestAnInvitationServesOnce(t *testing.T) {
	t.Parallel()
	l, _, acme := witnessedLog(t, 1)
	ctx := t.Context()
	use := func(invitation *api.Invitation, token string) error {
		return errorOf(l.Client(credential(invitation)).Join(ctx, api.Joining{Token: token}))
	}
	brief := invite(t, l, api.NewInvitation{Name: "brief", Seconds: 1})
	replaced := invite(t, l, api.NewInvitation{Name: "contoso"})
	good := invite(t, l, api.NewInvitation{Name: "contoso"})
	withdrawn := invite(t, l, api.NewInvitation{Name: "fabrikam"})
	overtaken := invite(t, l, api.NewInvitation{Name: "northwind"})
	testkit.Must(l.Owner.Withdraw(ctx, "fabrikam", registry.KindMember))
	l.Member("northwind")
	promoted := *good
	promoted.Kind = registry.KindOperator
	wantCode(t, use(&promoted, api.NewToken()), api.CodeUnauthorized)
	testkit.ErrorContains(t, use(good, acme), "in use already")
	testkit.ErrorContains(t, use(good, "rlog_SHORT"), "of its own making")
	testkit.ErrorContains(t, use(overtaken, api.NewToken()), "already")

	outcomes := make(chan error)
	const racers = 8
	for range racers {
		go func() { outcomes <- use(good, api.NewToken()) }()
	}
	joined := 0
	for range racers {
		if err := <-outcomes; err == nil {
			joined++
		} else {
			wantCode(t, err, api.CodeInvitationUsed)
		}
	}
	if joined != 1 {
		t.Errorf("%d joined on one invitation", joined)
	}
	l.Restart()
	wantCode(t, use(good, api.NewToken()), api.CodeInvitationUsed)
	wantCode(t, use(replaced, api.NewToken()), api.CodeInvitationWithdrawn)
	wantCode(t, use(withdrawn, api.NewToken()), api.CodeInvitationWithdrawn)
	time.Sleep(time.Until(brief.Expires))
	wantCode(t, use(brief, api.NewToken()), api.CodeInvitationExpired)
	if records := ask(t, l, acme, "GET /v1/records", "").body; strings.Contains(records, "fabrikam") {
		t.Errorf("a member sees who else was invited: %s", records)
	}
}

func TestATokenThatIsRevokedWhileItsRequestIsOpenGetsNoNewOne(t *testing.T) {
	t.Parallel()
	l, _, _ := witnessedLog(t, 1)
	body, sender := io.Pipe()
	r := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, l.URL+"/v1/members/acme/tokens", body))
	r.Header.Set("Authorization", "Bearer "+scopedToken(t, l, "acme", registry.ScopeAdmin))
	// The body is then asked for only once the log has accepted the token.
	r.Header.Set("Expect", "100-continue")
	go func() {
		testkit.Must(io.WriteString(sender, `{"issue":`))
		testkit.Must(l.Owner.ChangeTokens(t.Context(), "acme", api.TokenChange{Revoke: api.AllTokens}))
		testkit.Must(io.WriteString(sender, `true}`))
		sender.Close()
	}()
	patient := &http.Client{Transport: &http.Transport{ExpectContinueTimeout: rig.Timeout, DisableKeepAlives: true}}
	response, err := patient.Do(r)
	testkit.NoError(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		t.Errorf("got %d: %s", response.StatusCode, testkit.Must(io.ReadAll(response.Body)))
	}
}

func TestRightsChangeAndAMembershipEnds(t *testing.T) {
	t.Parallel()
	l, _, acme := witnessedLog(t, 1)
	ctx := t.Context()
	admin := scopedToken(t, l, "acme", registry.ScopeAdmin)
	l.Member("other")
	change := func(rights api.RightsChange) { testkit.Must(l.Owner.ChangeRights(ctx, "acme", rights)) }
	status := func(token, request, body string) int { return ask(t, l, token, request, body).status }

	change(api.RightsChange{Deny: []registry.Right{registry.RightKeep}})
	whole := string(testkit.Sign(testkit.Signer("acme"), "BK-0", ""))
	if status(acme, "POST /v1/receipts", whole) != http.StatusForbidden || !addsUnder(t, l, acme, "acme", "BK-1") {
		t.Error("without the right to keep, a member must add leaves and nothing else")
	}
	change(api.RightsChange{
		Deny: []registry.Right{registry.RightAdd}, Allow: []registry.Right{registry.RightOperate, registry.RightAudit},
	})
	l.Restart()
	if addsUnder(t, l, acme, "acme", "BK-2") ||
		strings.Contains(ask(t, l, acme, "GET /v1/records", "").body, "withheld") {
		t.Error("the member still adds, or does not audit")
	}
	if status(acme, "GET /v1/witnesses", "") != http.StatusForbidden ||
		status(admin, "GET /v1/witnesses", "") != http.StatusOK {
		t.Error("the right to operate must reach the admin token, and no other")
	}

	pending := invite(t, l, api.NewInvitation{Name: "acme", NewIdentity: true})
	testkit.Must(l.Owner.EndMember(ctx, "acme"))
	l.Restart()
	wantCode(t, errorOf(l.Client(admin).Keys(ctx)), api.CodeUnauthorized)
	wantCode(t, errorOf(l.Client(credential(pending)).Invitation(ctx)), api.CodeInvitationWithdrawn)
	testkit.ErrorContains(t, errorOf(l.Owner.ChangeTokens(ctx, "acme", api.TokenChange{Issue: true})), "has ended")
	if key := l.Trust().Members["acme"][0]; len(key.Ends) != 1 {
		t.Errorf("the key has not ended: %+v", key)
	}
}
