package client

import (
	"context"
	"net/http"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/disk"
	"rlog/proofs"
)

func identityPath(member string) string { return "v1/members/" + member + "/identity" }

// IdentityChain returns all that a member's identity keys have signed, former ones included, in the order
// of the log. It is unverified, and may reach beyond the newest head.
func (l *Log) IdentityChain(ctx context.Context, member string) (*api.Receipts, error) {
	if err := proofs.CheckMemberName(member); err != nil {
		return nil, err
	}
	return fetch[api.Receipts](ctx, l, get(identityPath(member), nil))
}

// AddToIdentity logs a grant, end or affirmation, and puts it in force. Sending it again changes nothing.
func (l *Log) AddToIdentity(ctx context.Context, member string, entry api.IdentityEntry) (*api.Changed, error) {
	return changeMember(ctx, l, http.MethodPost, member, "identity", entry)
}

// copyIdentityChains copies the chains of those members that have one into an export.
func (l *Log) copyIdentityChains(ctx context.Context, members []registry.Member, write disk.WriteFunc) error {
	for _, member := range members {
		if !proofs.HasIdentity(member.Keys) {
			continue
		}
		chain, err := l.IdentityChain(ctx, member.Name)
		if err != nil {
			return err
		}
		if err := disk.WriteJSONTo(write, identityPath(member.Name), chain); err != nil {
			return err
		}
	}
	return nil
}
