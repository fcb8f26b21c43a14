package client

import (
	"context"
	"net/http"
	"net/url"

	"rlog/api"
	"rlog/api/registry"
)

// Invite makes an invitation, in place of any that the same party has not used.
func (l *Log) Invite(ctx context.Context, wanted api.NewInvitation) (*api.Changed, error) {
	changed, err := change(ctx, l, http.MethodPost, "v1/invitations", wanted)
	if err == nil && changed.Invitation == nil {
		return nil, l.notAnRlog()
	}
	return changed, err
}

// Withdraw ends an invitation that has not been used.
func (l *Log) Withdraw(ctx context.Context, name string, kind registry.Kind) (*api.Changed, error) {
	query := url.Values{"name": {name}, "kind": {string(kind)}}
	return fetch[api.Changed](ctx, l, call{method: http.MethodDelete, path: "v1/invitations", query: query, once: true})
}

// NewInvited returns a client for an invitation's log, which shows the invitation in place of a token.
func NewInvited(invitation *api.Invitation) (*Log, error) {
	credential, err := invitation.Credential()
	if err != nil {
		return nil, err
	}
	return New(invitation.LogURL, Options{Token: credential})
}

// Invitation returns the terms of the client's invitation, or why it cannot be used. It uses nothing up.
func (l *Log) Invitation(ctx context.Context) (*registry.Invitation, error) {
	return fetch[registry.Invitation](ctx, l, get("v1/join", nil))
}

// Join uses up the client's invitation.
func (l *Log) Join(ctx context.Context, joining api.Joining) (*api.Changed, error) {
	return change(ctx, l, http.MethodPost, "v1/join", joining)
}
