package cosigner

import (
	"context"
	"strings"

	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/storage"
)

// Head returns the newest checkpoint that meets the policy, or nil.
func (c *Cosigner) Head() *storage.StoredHead {
	if c.policy().NeedsWitnesses() {
		return c.newest.Load()
	}
	signed := c.Signed()
	return &storage.StoredHead{Size: signed.Size, Note: []byte(signed.Note)}
}

// AwaitHead waits until Head holds the entry at index.
func (c *Cosigner) AwaitHead(ctx context.Context, index uint64) {
	c.Start()
	c.awaitUrgently(ctx, func() bool {
		head := c.Head()
		return head != nil && index < head.Size
	})
}

// collected is a cosignature on its way to the goroutine that stores heads.
type collected struct {
	round       *round
	witness     proofs.VKey
	cosignature witnessclient.Cosignature
	done        chan struct{}
}

// collect adds a cosignature to its round, and returns once the head that comes of it is stored.
func (c *Cosigner) collect(ctx context.Context, r *round, witness proofs.VKey, cosignature witnessclient.Cosignature) {
	done := make(chan struct{})
	select {
	case c.collected <- collected{r, witness, cosignature, done}:
		<-done
	case <-ctx.Done():
	}
}

// storeHeads takes cosignatures one at a time, so that no head replaces a later or fuller one.
func (c *Cosigner) storeHeads(ctx context.Context) {
	for {
		select {
		case next := <-c.collected:
			c.storeHead(next)
			close(next.done)
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cosigner) storeHead(next collected) {
	r := next.round
	c.mu.Lock()
	current := r == c.round
	c.mu.Unlock()
	if !current {
		return
	}
	r.add(next.witness, next.cosignature)
	if !r.hasQuorum() {
		return
	}
	head, err := r.head()
	if err == nil {
		err = c.log.AddHead(head, r.policy)
	}
	if err != nil {
		c.log.Fail(err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	r.abandoned = err != nil
	if err != nil {
		return
	}
	r.witnessed = true
	if r.policy != c.policy() { // The change may have dropped this head, and SetTrust was given the newest.
		return
	}
	if newest := c.newest.Load(); newest == nil || newest.Size <= head.Size {
		c.newest.Store(&storage.StoredHead{Size: head.Size, ExistedBy: head.ExistedBy, Note: []byte(head.Note)})
	}
}

func (r *round) add(witness proofs.VKey, cosignature witnessclient.Cosignature) {
	// A label is good for one policy only, and the witness may have outlived several.
	for _, listed := range r.policy.Witnesses() {
		if listed.VKey == witness {
			cosignature.Label = listed.Label
			r.cosignatures[listed.Label] = cosignature
		}
	}
}

func (r *round) hasQuorum() bool {
	cosigned := func(label string) bool { return r.cosignatures[label].Line != "" }
	return r.policy.NeedsWitnesses() && r.policy.Quorum(cosigned)
}

// head returns the round's checkpoint with its cosignatures.
func (r *round) head() (proofs.Head, error) {
	var cosignatures []proofs.Cosignature
	var note strings.Builder
	note.WriteString(r.checkpoint.Note)
	for _, witness := range r.policy.Witnesses() {
		if cosignature, found := r.cosignatures[witness.Label]; found {
			cosignatures = append(cosignatures, cosignature.Cosignature)
			note.WriteString(cosignature.Line)
		}
	}
	checkpoint := r.checkpoint
	checkpoint.Note = note.String()
	return r.policy.NewHead(checkpoint, cosignatures)
}
