package main

import (
	"context"
	"fmt"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

// wideIdentity gives one member a long chain of grants, ends and affirmations.
func wideIdentity(b *bench) error {
	return b.tenfold("Entries of an identity key", 150, func(s survey, count int) {
		s.write("identity.key", testkit.Key("identity").JWK())
		s.write("identity.pub", []byte(testkit.Key("identity").Public().Public.String()))
		s.must("rlog", "key", "add", "--log", "log", "--member", signerName, "--role", "identity", "identity.pub")
		s.must("rlog", "trust", "--log", "log", "--out", "trust")
		s.must("rlog", "trust", "--log", "log", "--member", signerName, "--out", "first.json")
		operator := s.addMember("operator", "--operator")
		s.withClient(operator, func(ctx context.Context, log *client.Log) { s.growIdentity(ctx, log, count) })
		s.useIdentity()
		s.get("/v1/members/…/identity", "/v1/members/"+signerName+"/identity", operator)
		s.get("/v1/grants/…", "/v1/grants/"+testkit.Key(keyName(count/3-1)).Public().Public.String(), "")
		s.rlog("`fsck`", "fsck", "--log", "log")
		s.timeRestart()
	})
}

// growIdentity grants key after key. Each signs a receipt for one booking, and is then ended.
func (s survey) growIdentity(ctx context.Context, log *client.Log, count int) {
	var identity proofs.Identity
	s.do(func() (err error) {
		identity, err = log.Identity(ctx, signerName)
		return err
	})
	sign := func(change proofs.KeyChange) error {
		text, err := identity.Sign(testkit.Key("identity"), change, time.Now())
		if err != nil {
			return err
		}
		// The next entry needs only its place in the chain.
		identity.Length++
		identity.Last = testkit.Must(identity.Open(text)).Leaf.Commitment()
		return errorOf(log.AddToIdentity(ctx, signerName, api.IdentityEntry{Receipt: text}))
	}
	keys := count / 3
	s.mean("Signing and logging a grant, mean", keys, func(i int) error {
		return sign(testkit.Must(identity.Request(testkit.Key(keyName(i)), receipts.RoleAgent)).Grant())
	})
	s.lines("granted.jsonl", keys, func(i int) []byte { return testkit.Sign(testkit.Signer(keyName(i)), "BK-1", "") })
	s.add("granted.jsonl")
	s.mean("An end, mean", keys, func(i int) error {
		return sign(proofs.EndKey(testkit.Key(keyName(i)).Public(), time.Time{}))
	})
	s.mean("An affirmation, mean", keys, func(int) error { return sign(proofs.KeyChange{Act: proofs.ActAffirm}) })
}

func (s survey) useIdentity() {
	change := func(row string, args ...string) {
		s.rlog(row, s.as("operator", append(args, "--member", signerName, "--identity", "identity.key")...)...)
	}
	s.write("next.key", testkit.Key("next").JWK())
	change("`key add`", "key", "add", "next.key")
	change("`key affirm`", "key", "affirm")
	s.rlog("`trust`", s.as("auditor", "trust", "--out", "new.json")...)
	s.rlog("`audit`, under the first trust", s.as("auditor", "audit", "--trust", "trust", "granted.jsonl")...)
	s.rlog("`trust --update`", s.as("auditor", "trust", "--out", "trust", "--update")...)
	s.rlog("`trust --update`, nothing new", s.as("auditor", "trust", "--out", "trust", "--update")...)
	s.rlog("`audit`, under that", s.as("auditor", "audit", "--trust", "trust", "granted.jsonl")...)
	s.rlog("`prove` one", s.as("member", "prove", "--out", "one.proof", s.firstLines("granted.jsonl", 1))...)
	s.rlog("`prove --complete`, a receipt of each key", s.as("member", "prove", "--complete", "--sign", "next.key",
		"--where", "booking_id=BK-1", "--out", "all.proof", "granted.jsonl")...)
	s.rlog("`verify` that, under the first trust", "verify", "--trust", "first.json", "--complete",
		"--where", "booking_id=BK-1", "all.proof")
}

// wideMembers invites many members, and gives one of them as many tokens.
func wideMembers(b *bench) error {
	return b.tenfold("Members, and tokens of one", 100, func(s survey, count int) {
		operator := s.addMember("operator", "--operator")
		s.withClient(operator, func(ctx context.Context, log *client.Log) { s.enrol(ctx, log, count) })
		asOperator := func(row string, args ...string) { s.rlog(row, s.as("operator", args...)...) }
		asOperator("`member invite`", "member", "invite", "--url", s.url(), "newcomer")
		s.rlog("`join`", "join", "--profile", "newcomer", "newcomer.invitation")
		asOperator("`member list`", "member", "list")
		asOperator("`member rights`", "member", "rights", "--deny", "keep", "member-0")
		asOperator("`token list`", "token", "list", "--member", signerName)
		s.rlog("`trust`", s.as("auditor", "trust", "--out", "trust")...)
		s.rlog("`trust --update`", s.as("auditor", "trust", "--out", "trust", "--update")...)
		s.do(func() error { return s.writeChain("chain.jsonl", 100, "") })
		s.rlog("`add` 100 receipts", s.as("member", "add", "chain.jsonl")...)
		s.rlog(
			"`audit --report`",
			s.as("auditor", "audit", "--trust", "trust", "--report", "audit.html", "chain.jsonl")...)
		asOperator("`member end`", "member", "end", signerName)
		s.get("/v1/keys", "/v1/keys?all=true", operator)
		s.get("/v1/records", "/v1/records", operator)
		s.get("/", "/", "")
		s.rlog("`fsck`", "fsck", "--log", "log")
		s.timeRestart()
	})
}

func (s survey) enrol(ctx context.Context, log *client.Log, count int) {
	invitations := make([]*api.Invitation, count)
	s.mean("`Log.Invite`, mean", count, func(i int) error {
		wanted := api.NewInvitation{Name: fmt.Sprint("member-", i), Kind: registry.KindMember, LogURL: s.url()}
		changed, err := log.Invite(ctx, wanted)
		if err == nil {
			invitations[i] = changed.Invitation
		}
		return err
	})
	s.mean("`Log.Join`, mean", count, func(i int) error {
		invited, err := client.NewInvited(invitations[i])
		if err != nil {
			return err
		}
		defer invited.Close()
		identity := testkit.Key(keyName(i)).Public()
		return errorOf(invited.Join(ctx, api.Joining{Token: api.NewToken(), IdentityKey: identity.Public}))
	})
	s.mean("`Log.ChangeTokens`, mean", count, func(i int) error {
		change := api.TokenChange{Issue: true, Scope: registry.ScopeAdd, Label: fmt.Sprint("desk ", i)}
		return errorOf(log.ChangeTokens(ctx, signerName, change))
	})
}
