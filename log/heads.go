package log

import (
	"context"
	"strings"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/proofs"
	"rlog/storage"
)

// head returns the round's checkpoint with its cosignatures, or nil if they do not meet the policy.
func (r *round) head() (*proofs.Head, error) {
	var cosignatures []proofs.Cosignature
	var note strings.Builder
	note.WriteString(r.checkpoint.Note)
	for _, witness := range r.policy.Witnesses() {
		if cosignature, found := r.cosignatures[witness.Label]; found {
			cosignatures = append(cosignatures, cosignature.Cosignature)
			note.WriteString(cosignature.Line)
		}
	}
	if !r.policy.NeedsWitnesses() || !r.policy.Quorum(func(label string) bool { return r.cosignatures[label].Line != "" }) {
		return nil, nil
	}
	head, err := r.policy.NewHead(proofs.Checkpoint{Origin: r.checkpoint.Origin, Tree: r.checkpoint.Tree, Note: note.String()}, cosignatures)
	return &head, err
}

// file adds a cosignature to its round, unless that is over, and stores the head that comes of it.
func (c *collector) file(r *round, witness proofs.VKey, cosignature client.Cosignature) {
	c.filing.Lock()
	defer c.filing.Unlock()
	c.mu.Lock()
	current := r == c.round
	if c.mu.Unlock(); !current {
		return
	}
	// A label is good for one policy only, and the witness may have outlived several.
	for _, listed := range r.policy.Witnesses() {
		if listed.VKey == witness {
			cosignature.Label = listed.Label
			r.cosignatures[listed.Label] = cosignature
		}
	}
	head, err := r.head()
	if head == nil {
		return
	} else if err == nil {
		err = c.log.store.AddHead(context.Background(), *head, c.log.roster.Load().sealed())
	}
	c.log.stopUnlessItPasses(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.witnessed, r.spoilt = r.witnessed || err == nil, err != nil; err != nil {
		return
	}
	if newest := c.newest.Load(); newest == nil || newest.Size <= head.Size {
		c.newest.Store(&storage.StoredHead{Size: head.Size, ExistedBy: head.ExistedBy, Note: []byte(head.Note)})
	}
}

// head returns the newest checkpoint that meets the policy, or nil.
func (c *collector) head() *storage.StoredHead {
	if signed := c.signed.Load(); !c.log.roster.Load().Policy.NeedsWitnesses() {
		return &storage.StoredHead{Size: signed.Size, Note: []byte(signed.Note)}
	}
	return c.newest.Load()
}

// covering returns the earliest head that holds the entry at index, waiting for one if need be.
func (c *collector) covering(ctx context.Context, index uint64, wait time.Duration) (*storage.StoredHead, error) {
	if index >= c.log.store.Size() {
		return nil, refusef(api.CodeNotLogged, "the log has no entry at index %d", index)
	}
	var newest *storage.StoredHead
	covered := func() bool {
		newest = c.head()
		return newest != nil && index < newest.Size
	}
	if !covered() && wait > 0 {
		c.start()
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		c.hurry(ctx, covered)
	}
	if !covered() {
		if err := context.Cause(c.log.stopped); err != nil {
			return nil, err
		}
		return nil, refusef(proofs.CodeNotWitnessed, "in the log, but not yet witnessed%s; ask again later", c.problems())
	}
	earliest, err := c.log.store.HeadCovering(index)
	if earliest == nil {
		return newest, err
	}
	return earliest, err
}
