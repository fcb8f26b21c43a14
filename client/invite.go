package client

import (
	"context"
	"errors"
	"fmt"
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

// ErrAnotherLog marks a log whose keys are not the pinned ones.
var ErrAnotherLog = errors.New("the log at that address has other keys than were pinned; tell its operator")

// InvitingLog is Info for a log that must have the keys which an invitation pins.
func (l *Log) InvitingLog(ctx context.Context, invitation *api.Invitation) (*api.Info, error) {
	info, err := l.Info(ctx)
	if err == nil && (info.VKey != invitation.VKey || info.AdminKey != invitation.AdminKey) {
		return nil, ErrAnotherLog
	}
	return info, err
}

// CheckInvitation checks that the log has the keys and the policy that an invitation pins.
func (l *Log) CheckInvitation(ctx context.Context, invitation *api.Invitation) error {
	info, err := l.InvitingLog(ctx, invitation)
	if err != nil || info.Policy.SameRules(invitation.Policy) {
		return err
	}
	return fmt.Errorf("the log's witnesses (%s) are not those that the invitation pins (%s); "+
		"ask the operator for a new one", info.Policy.Describe(), invitation.Policy.Describe())
}

// Join uses up the client's invitation.
func (l *Log) Join(ctx context.Context, joining api.Joining) (*api.Changed, error) {
	return change(ctx, l, http.MethodPost, "v1/join", joining)
}
