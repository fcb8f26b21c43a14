package profile

import (
	"context"

	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/disk"
	"rlog/internal/disk/trustdir"
	"rlog/proofs"
)

func (p *Profile) saveTrust(trust *proofs.Trust) error {
	text, err := trust.File()
	if err != nil {
		return err
	}
	return disk.Replace(p.Path(Trust), text, disk.PrivateFile)
}

// TrustsOnlyItself reports whether the profile is a member's, and its trust names no other.
func (p *Profile) TrustsOnlyItself() bool {
	trust, err := trustdir.Load(p.Path(Trust))
	return err == nil && p.Kind == registry.KindMember && len(trust.Members) == 1
}

// FollowOwnKeys brings the profile's trust up to what its identity key has granted and ended. It takes nothing
// on the log's word, so it does nothing for a member that has no identity key.
func (p *Profile) FollowOwnKeys(ctx context.Context, remote *client.Log) error {
	pinned, err := trustdir.Load(p.Path(Trust))
	if err != nil || !proofs.HasIdentity(pinned.Members[p.Name]) {
		return err
	}
	claimed, err := remote.PublicTrust(ctx, pinned)
	if err != nil {
		return err
	}
	if _, known := trustdir.FindLog(pinned, claimed.Logs()[0].VKey.Name()); !known {
		return client.ErrAnotherLog
	}
	if claimed, err = claimed.Only(p.Name); err != nil {
		return err
	}
	check, err := remote.CheckKeys(ctx, claimed, pinned)
	if err != nil {
		return err
	}
	if len(check.Findings) > 0 {
		return check.Findings[0]
	}
	merged, err := trustdir.Merge(pinned, claimed)
	if err != nil {
		return err
	}
	return p.saveTrust(merged)
}
