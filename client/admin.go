package client

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
)

func change[In any](ctx context.Context, l *Log, method, path string, in In) (*api.Changed, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	return fetch[api.Changed](ctx, l, call{method: method, path: path, body: body, once: true})
}

// changeMember checks the name, which becomes part of a path.
func changeMember[In any](ctx context.Context, l *Log, method, member, path string, in In) (*api.Changed, error) {
	if err := proofs.CheckMemberName(member); err != nil {
		return nil, err
	}
	return change(ctx, l, method, "v1/members/"+member+"/"+path, in)
}

// AddMember adds a member, auditor or operator. The reply holds its token.
func (l *Log) AddMember(ctx context.Context, member api.NewMember) (*api.Changed, error) {
	return change(ctx, l, http.MethodPost, "v1/members", member)
}

// ChangeRights gives a member some rights, and takes others.
func (l *Log) ChangeRights(ctx context.Context, member string, rights api.RightsChange) (*api.Changed, error) {
	return changeMember(ctx, l, http.MethodPost, member, "rights", rights)
}

// EndMember ends a membership for good, with all its keys and tokens. What was logged before stays valid.
func (l *Log) EndMember(ctx context.Context, member string) (*api.Changed, error) {
	return changeMember(ctx, l, http.MethodPost, member, "end", struct{}{})
}

// keysPerRecord keeps a record well under the size limit of a receipt.
const keysPerRecord = 1000

// AddKeys registers keys to a member that has no identity key. Keys that it has already are left as they are.
func (l *Log) AddKeys(ctx context.Context, member string, keys []receipts.Key) (*api.Changed, error) {
	return l.AddLabelledKeys(ctx, member, api.NewKeys{Keys: keys})
}

// AddLabelledKeys is AddKeys with a label for them.
func (l *Log) AddLabelledKeys(ctx context.Context, member string, keys api.NewKeys) (changed *api.Changed, err error) {
	changed = &api.Changed{}
	for part := range slices.Chunk(keys.Keys, keysPerRecord) {
		changed, err = changeMember(ctx, l, http.MethodPost, member, "keys", api.NewKeys{Keys: part, Label: keys.Label})
		if err != nil {
			break
		}
	}
	return changed, err
}

// RetireKeys ends keys of a member. What they signed and logged before stays valid.
func (l *Log) RetireKeys(ctx context.Context, member string, retirement api.Retirement) (*api.Changed, error) {
	return changeMember(ctx, l, http.MethodPost, member, "retirements", retirement)
}

// SetGrant lets an auditor read a member's kept receipts, or stops that.
func (l *Log) SetGrant(ctx context.Context, member, auditor string, granted bool) (*api.Changed, error) {
	if err := proofs.CheckMemberName(auditor); err != nil {
		return nil, err
	}
	method := http.MethodDelete
	if granted {
		method = http.MethodPut
	}
	return changeMember(ctx, l, method, member, "auditors/"+auditor, struct{}{})
}
