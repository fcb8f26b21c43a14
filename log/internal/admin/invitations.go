package admin

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/web/httpclient"
	"rlog/internal/words"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
)

const askAgain = "ask the operator for a new one"

func (s *State) openInvitation(hash proofs.Hash) (*registry.Invitation, error) {
	invitation, found := s.Invitations[hash]
	switch {
	case !found:
		return nil, refusal.Errorf(api.CodeUnauthorized,
			"this log did not make the invitation, or it was altered since; %s", askAgain)
	case invitation.Used:
		return nil, refusal.Errorf(
			api.CodeInvitationUsed,
			"the invitation has been used; if not by you, tell the operator at once, since someone else has joined as %q",
			invitation.Name,
		)
	case invitation.Withdrawn:
		return nil, refusal.Errorf(api.CodeInvitationWithdrawn,
			"the invitation was withdrawn, or replaced by a newer one; %s", askAgain)
	case !invitation.Open(time.Now()):
		return nil, refusal.Errorf(api.CodeInvitationExpired, "the invitation expired at %s; %s",
			words.Time(invitation.Expires), askAgain)
	}
	return &invitation, nil
}

// Invite makes an invitation that pins the log's keys and its policy.
func Invite(wanted api.NewInvitation, adminKey receipts.PublicKey) Decision {
	return func(s *State) (*Change, error) {
		terms, err := s.invitationTerms(wanted)
		if err != nil {
			return nil, err
		}
		file := &api.Invitation{
			Format:      api.InvitationFormat,
			Name:        terms.Name,
			Kind:        terms.Kind,
			Expires:     terms.Expires,
			URL:         terms.URL,
			NewIdentity: terms.NewIdentity,
			LogURL:      wanted.LogURL,
			VKey:        s.log,
			AdminKey:    adminKey,
			Policy:      s.Policy,
			Secret:      rand.Text() + rand.Text(),
		}
		if terms.Kind == registry.KindWitness {
			file.Peers, err = s.peersOf(terms, wanted.Peers)
			if err != nil {
				return nil, err
			}
		}
		credential, err := file.Credential()
		if err != nil {
			return nil, err
		}
		terms.Hash = api.HashToken(credential)
		file.ID = api.TokenID(terms.Hash)
		return &Change{Record: invitationRecord(registry.Invite, terms), NewInvitation: file}, nil
	}
}

// invitationRecord names a member, so that other members are not shown the record. Witnesses are public.
func invitationRecord(act registry.Type, invitation registry.Invitation) registry.Record {
	record := registry.Record{Type: act, Invitation: invitation}
	if invitation.Kind != registry.KindWitness {
		record.Member = invitation.Name
	}
	return record
}

func (s *State) invitationTerms(wanted api.NewInvitation) (registry.Invitation, error) {
	life := cmp.Or(time.Duration(wanted.Seconds)*time.Second, api.DefaultInvitationLife)
	terms := registry.Invitation{
		Name: wanted.Name, Kind: cmp.Or(wanted.Kind, registry.KindMember), NewIdentity: wanted.NewIdentity,
		Expires: time.Now().Add(life + time.Second).Truncate(time.Second).UTC(),
	}
	if life > api.MaxInvitationLife {
		return terms, badRequest("an invitation lasts at most %.0f days", api.MaxInvitationLife.Hours()/24)
	}
	address, err := httpclient.ParseURL(wanted.LogURL)
	if err != nil {
		return terms, badRequest("the log's URL: %v", err)
	}
	if address.Scheme != "https" && !httpclient.IsLoopback(address.Hostname()) {
		return terms, badRequest("%s would get the invitation in the clear; give the log's https:// address", address)
	}
	switch terms.Kind {
	case registry.KindWitness:
		return s.witnessTerms(terms, wanted)
	case registry.KindMember, registry.KindAuditor, registry.KindOperator:
		return s.memberTerms(terms)
	}
	return terms, badRequest("%q is not a kind of member", terms.Kind)
}

func (s *State) memberTerms(terms registry.Invitation) (registry.Invitation, error) {
	if err := proofs.CheckMemberName(terms.Name); err != nil {
		return terms, badRequest("%v", err)
	}
	member := s.Members[terms.Name]
	if !terms.NewIdentity {
		if member != nil {
			return terms, badRequest("the log has a member %q already; choose another name", terms.Name)
		}
		return terms, nil
	}
	if member == nil || member.Ended || member.Kind != registry.KindMember || terms.Kind != registry.KindMember {
		return terms, badRequest("the log has no member %q that could take a new identity key", terms.Name)
	}
	terms.Replaces = member.IdentityKey()
	return terms, nil
}

// witnessTerms fixes the witness's URL, so that the log never calls an address that its operator did not give.
func (s *State) witnessTerms(terms registry.Invitation, wanted api.NewInvitation) (registry.Invitation, error) {
	if s.Custom {
		return terms, errCustomPolicy
	}
	if err := proofs.CheckName(terms.Name); err != nil {
		return terms, badRequest("%v", err)
	}
	address, err := httpclient.ParseURL(wanted.URL)
	if err != nil {
		return terms, badRequest("the URL of %q: %v", terms.Name, err)
	}
	terms.URL = address.String()
	terms.Optional = wanted.Optional
	for _, witness := range s.Policy.Witnesses() {
		if witness.VKey.Name() == terms.Name || witness.URL.String() == terms.URL {
			return terms, badRequest("%q, at %s, is a witness of this log already; give another name and URL",
				witness.VKey.Name(), witness.URL)
		}
	}
	return terms, nil
}

// peersOf lists the URLs of the other witnesses: those of the policy, those invited, and more.
func (s *State) peersOf(invited registry.Invitation, more []string) ([]string, error) {
	var peers []string
	for _, text := range more {
		address, err := httpclient.ParseURL(text)
		if err != nil {
			return nil, badRequest("a peer's URL: %v", err)
		}
		peers = append(peers, address.String())
	}
	for _, witness := range s.Policy.Witnesses() {
		peers = append(peers, witness.URL.String())
	}
	for _, other := range s.openInvitations() {
		if other.Kind == registry.KindWitness && other.Name != invited.Name {
			peers = append(peers, other.URL)
		}
	}
	slices.Sort(peers)
	return slices.DeleteFunc(slices.Compact(peers), func(peer string) bool { return peer == invited.URL }), nil
}

// Withdraw ends the invitation that a party has not used.
func Withdraw(name string, kind registry.Kind) Decision {
	return func(s *State) (*Change, error) {
		for _, open := range s.openInvitations() {
			if open.IsFor(name, kind) {
				party := registry.Invitation{Name: name, Kind: open.Kind}
				return &Change{Record: invitationRecord(registry.Withdraw, party)}, nil
			}
		}
		return nil, badRequest("%q has no invitation that could still be used; rlog member list shows those", name)
	}
}

// Join uses up an invitation. One record does that and lets the party in, so that no crash parts the two.
func Join(invitation registry.Invitation, joining api.Joining) Decision {
	if invitation.Kind == registry.KindWitness {
		return joinWitness(invitation, joining.VKey)
	}
	return func(*State) (*Change, error) {
		if !api.IsToken(joining.Token) {
			return nil, badRequest(
				"a member joins with a token of its own making: rlog_, and 52 random letters of base32",
			)
		}
		record := registry.Record{
			Type: registry.Join, Member: invitation.Name, Kind: invitation.Kind, Invited: invitation.Hash,
			Token: api.HashToken(joining.Token), Scope: registry.ScopeAdmin,
		}
		if joining.IdentityKey != (receipts.PublicKey{}) {
			record.Keys = []receipts.Key{{Public: joining.IdentityKey, Role: receipts.RoleIdentity}}
		}
		return &Change{Record: record}, nil
	}
}

func joinWitness(invitation registry.Invitation, vkey proofs.VKey) Decision {
	return func(s *State) (*Change, error) {
		if vkey.Name() != invitation.Name {
			return nil, badRequest("the invitation is for the witness %q, not for %q", invitation.Name, vkey.Name())
		}
		isListed := func(w proofs.Witness) bool { return w.VKey.Name() == invitation.Name }
		if slices.ContainsFunc(s.Policy.Witnesses(), isListed) {
			return nil, badRequest("the log has a witness %q already; %s", invitation.Name, askAgain)
		}
		change, err := AddWitness(api.NewWitness{VKey: vkey, URL: invitation.URL, Optional: invitation.Optional})(s)
		if err != nil {
			return nil, err
		}
		change.Invited = invitation.Hash
		return change, nil
	}
}
