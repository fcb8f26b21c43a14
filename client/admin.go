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

// keysPerRecord keeps a record well under the size limit of a receipt.
const keysPerRecord = 1000

// AddKeys registers keys to a member. Keys that it has already are left as they are.
func (l *Log) AddKeys(ctx context.Context, member string, keys []receipts.Key) (changed *api.Changed, err error) {
	changed = &api.Changed{}
	for part := range slices.Chunk(keys, keysPerRecord) {
		changed, err = changeMember(ctx, l, http.MethodPost, member, "keys", receipts.KeySet{Keys: part})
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
