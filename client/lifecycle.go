package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/api/registry"
	"rlog/proofs"
)

// ChangeTokens issues and revokes the tokens of a member, auditor or operator.
func (l *Log) ChangeTokens(ctx context.Context, holder string, tokens api.TokenChange) (*api.Changed, error) {
	return changeMember(ctx, l, http.MethodPost, holder, "tokens", tokens)
}

// SetRetention sets how long a member's receipts must stay before they may be erased.
func (l *Log) SetRetention(ctx context.Context, member string, retention api.Retention) (*api.Changed, error) {
	return changeMember(ctx, l, http.MethodPut, member, "retention", retention)
}

// PlaceLegalHold blocks the erasure of a member's receipts.
func (l *Log) PlaceLegalHold(ctx context.Context, member string, hold registry.Hold) (*api.Changed, error) {
	return changeMember(ctx, l, http.MethodPost, member, "holds", hold)
}

// ReleaseLegalHold lifts a legal hold.
func (l *Log) ReleaseLegalHold(ctx context.Context, member, hold string) (*api.Changed, error) {
	if proofs.CheckMemberName(hold) != nil {
		return nil, errors.New("no legal hold has such a name; rlog member list shows them")
	}
	return changeMember(ctx, l, http.MethodDelete, member, "holds/"+hold, struct{}{})
}

// Seal makes the log take no more receipts, for good.
func (l *Log) Seal(ctx context.Context, seal api.Seal) (*api.Changed, error) {
	return change(ctx, l, http.MethodPost, "v1/seal", seal)
}

// postLong sends a request whose work grows with the log.
func postLong[Out, In any](ctx context.Context, l *Log, path string, in In, once bool) (*Out, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	return fetch[Out](ctx, l, call{method: http.MethodPost, path: path, body: body, once: once, unhurried: true})
}

// Erase erases kept receipts, or says whether it would.
func (l *Log) Erase(ctx context.Context, erasure api.Erasure) (*api.Erasability, error) {
	outcome, err := postLong[api.Erasability](ctx, l, "v1/erasures", erasure, false)
	if err == nil && len(outcome.Entries) != len(erasure.Leaves) {
		return nil, errors.New("the log did not answer for every receipt")
	}
	return outcome, err
}

// Backup has the log copy itself into a new directory on its own machine. Only the owner of the
// log's directory may.
func (l *Log) Backup(ctx context.Context, dir string) (*proofs.Tree, error) {
	return postLong[proofs.Tree](ctx, l, "v1/backup", api.Backup{Dir: dir}, true)
}

// CheckStore has the log check its index and its private store. Only the operator may.
func (l *Log) CheckStore(ctx context.Context) (*api.StoreCheck, error) {
	return fetch[api.StoreCheck](ctx, l, call{method: http.MethodPost, path: "v1/check", unhurried: true})
}

// Status returns the log's own account of its health, once it has had up to wait to ask its witnesses.
func (l *Log) Status(ctx context.Context, wait time.Duration) (*api.Status, error) {
	return fetch[api.Status](ctx, l, get("v1/status", waitQuery(wait)))
}
