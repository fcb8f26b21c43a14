package log

import (
	"slices"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/admin"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/receipts"
)

func (s *server) memberRoutes() []route {
	return []route{
		{"POST /v1/members", httpapi.Operators, httpapi.WithJSON(func(r *httpapi.Request, member api.NewMember) error {
			return s.serveChange(r, admin.AddMember(member))
		})},
		{"POST /v1/members/{member}/rights", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, rights api.RightsChange) error {
				return s.serveChange(r, admin.ChangeRights(r.PathValue("member"), rights))
			})},
		{"POST /v1/members/{member}/end", httpapi.Operators, func(r *httpapi.Request) error {
			return s.serveRecord(r, registry.Record{Type: registry.EndMember})
		}},
		{"POST /v1/members/{member}/keys", httpapi.Managers,
			httpapi.WithJSON(func(r *httpapi.Request, keys api.NewKeys) error {
				return s.serveChange(r, admin.AddKeys(r.PathValue("member"), keys))
			})},
		{"POST /v1/members/{member}/retirements", httpapi.Managers,
			httpapi.WithJSON(func(r *httpapi.Request, retirement api.Retirement) error {
				return s.serveChange(r, admin.RetireKeys(r.Caller, r.PathValue("member"), retirement))
			})},
		{"POST /v1/members/{member}/tokens", httpapi.Managers,
			httpapi.WithJSON(func(r *httpapi.Request, change api.TokenChange) error {
				return s.serveChange(r, admin.ChangeTokens(r.Caller, r.PathValue("member"), change))
			})},
		{"GET /v1/members/{member}/identity", httpapi.Anyone, s.getIdentity},
		{"GET /v1/grants/{key}", httpapi.Anyone, s.getGrants},
		{"POST /v1/members/{member}/identity", httpapi.Relays,
			httpapi.WithJSON(func(r *httpapi.Request, entry api.IdentityEntry) error {
				return s.serveChange(r, admin.AddIdentityEntry(r.PathValue("member"), entry))
			})},
		{"POST /v1/invitations", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, wanted api.NewInvitation) error {
				return s.serveChange(r, admin.Invite(wanted, s.config.AdminKey))
			})},
		{"DELETE /v1/invitations", httpapi.Operators, func(r *httpapi.Request) error {
			return s.serveChange(r, admin.Withdraw(r.Query.Get("name"), registry.Kind(r.Query.Get("kind"))))
		}},
		{"GET /v1/join", httpapi.Invited, func(r *httpapi.Request) error {
			return httpapi.SendJSON(r, r.Caller.Invitation, nil)
		}},
		{"POST /v1/join", httpapi.Invited, httpapi.WithJSON(func(r *httpapi.Request, joining api.Joining) error {
			return s.serveChange(r, admin.Join(*r.Caller.Invitation, joining))
		})},
	}
}

// getIdentity serves all that a member's identity keys have signed. A stranger cannot tell a member that
// keeps those to itself from one that does not exist.
func (s *server) getIdentity(r *httpapi.Request) error {
	state := s.state.Load()
	member := state.Members[r.PathValue("member")]
	isPublic := s.options.PublicEntries || (member != nil && member.Identity().Public)
	if !isPublic {
		if err := r.Authorise(httpapi.AnyToken, state); err != nil {
			return err
		}
	}
	if member == nil || member.Kind != registry.KindMember {
		return refusal.Errorf(api.CodeNotFound, "the log has no member %q", r.PathValue("member"))
	}
	var chain api.Receipts
	for _, entry := range member.IdentityEntries() {
		index, logged, err := s.store.Position(entry.Leaf.Hash())
		if err != nil {
			return err
		}
		if !logged { // The start-up guard holds it, and those after it.
			break
		}
		chain.Receipts = append(chain.Receipts, api.Receipt{Index: index, Receipt: entry.Receipt})
	}
	return httpapi.SendJSON(r, chain, nil)
}

// getKeys lists identity keys and passkeys only on request. A member's older rlog cannot read them, and must
// not stop logging because another member has one.
func (s *server) getKeys(r *httpapi.Request) error {
	all, err := r.Flag("all")
	if err != nil {
		return err
	}
	keys := s.state.Load().ListKeys(r.Caller)
	isNewer := func(key receipts.Key) bool { return key.Role == receipts.RoleIdentity || key.Public.IsPasskey() }
	for i, member := range keys.Members {
		if !all {
			keys.Members[i].Keys = slices.DeleteFunc(slices.Clone(member.Keys), isNewer)
		}
	}
	return httpapi.SendJSON(r, keys, nil)
}
