package client

import (
	"context"
	"fmt"
	"time"

	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// A Refresher brings proofs up to a log's current policy. It reads only public routes, or an export,
// and tells the log nothing but which tiles it wants. It is not safe for concurrent use.
type Refresher struct {
	log    *Log
	trust  *proofs.Trust
	head   proofs.Head
	reader *tiles.Reader
	prover *tiles.Prover

	// A proof file repeats its checkpoints, so each is opened once, and gets its newer head once.
	verifier *proofs.LeafVerifier
	opened   map[string]oldHead
	earliest map[uint64]proofs.Head
}

// An oldHead is a checkpoint that a proof came with.
type oldHead struct {
	proofs.Checkpoint
	meetsPolicy bool
}

// NewRefresher takes a head that trust accepts. If trust is nil, the policy that the log names
// judges, subject to Options.Pins.
func (l *Log) NewRefresher(ctx context.Context, trust *proofs.Trust, wait time.Duration) (*Refresher, error) {
	trust, err := l.trustOr(ctx, trust)
	if err != nil {
		return nil, err
	}
	head, err := l.Head(ctx, trust, wait)
	if err != nil {
		return nil, err
	}
	reader, err := tiles.NewReader(ctx, l, head.Tree)
	return &Refresher{
		log: l, trust: trust, head: head, reader: reader, prover: tiles.NewProver(l),
		verifier: proofs.NewLeafVerifier(trust), opened: map[string]oldHead{}, earliest: map[uint64]proofs.Head{},
	}, err
}

func (r *Refresher) open(signed []byte) (oldHead, error) {
	if old, found := r.opened[string(signed)]; found {
		return old, nil
	}
	checkpoint, _, err := r.trust.OpenCheckpoint(signed)
	if err != nil {
		return oldHead{}, err
	}
	head, err := r.trust.OpenHead(signed)
	old := oldHead{checkpoint, err == nil && !head.PastPolicy}
	r.opened[string(signed)] = old
	return old, nil
}

// Refresh replaces an entry's proof, unless it is of another log or meets the policy already. The
// old head stays as the earlier one. It checks the proofs against the tree, and not the receipt.
func (r *Refresher) Refresh(ctx context.Context, entry *proofs.FileEntry) (changed bool, _ error) {
	old := entry.Proof
	index := entry.Proof.Index
	first, err := r.open(old.Checkpoint)
	if err != nil {
		return false, err
	}
	if first.Origin != r.head.Origin || first.meetsPolicy {
		return false, nil
	}
	if first.Size > r.head.Size {
		return false, findings.Newf(findings.Unproven, proofs.CodeNotWitnessed,
			"the proof's head has %d entries, and the log shows a head of only %d", first.Size, r.head.Size).
			WithHint("use the live log, or a newer export")
	}
	leafHash, err := r.leafHash(ctx, index)
	if err != nil {
		return false, err
	}
	if first.CheckInclusion(index, leafHash, old.Path) != nil {
		return false, findings.Newf(findings.Fails, proofs.CodeNotIncluded,
			"the log holds something else at index %d than this proof shows", index)
	}
	if entry.Earlier != nil {
		if first, err = r.open([]byte(entry.Earlier.Checkpoint)); err != nil {
			return false, err
		}
	}
	head := r.earliestHead(ctx, first.Size)
	proof := proofs.Inclusion{Index: index, Checkpoint: []byte(head.Note), Extra: old.Extra}
	if proof.Path, err = r.prover.Inclusion(ctx, index, head.Size); err != nil {
		return false, err
	}
	earlier := &proofs.EarlierHead{Checkpoint: first.Note}
	if earlier.Path, err = r.prover.Consistency(ctx, first.Size, head.Size); err != nil {
		return false, err
	}
	if _, err := r.verifier.Verify(leafHash, proof, earlier); err != nil {
		return false, err
	}
	entry.Proof = &proof
	entry.Earlier = earlier
	return true, nil
}

func (r *Refresher) leafHash(ctx context.Context, index uint64) (proofs.Hash, error) {
	if index >= r.head.Size {
		return proofs.Hash{}, findings.Newf(findings.Fails, proofs.CodeNotIncluded, "the log has no index %d", index)
	}
	hashes, err := r.reader.Hashes(ctx, index/tiles.Width)
	if damage := r.reader.Damage(); hashes == nil && len(damage) > 0 {
		return proofs.Hash{}, damage[0].Finding()
	}
	if err != nil {
		return proofs.Hash{}, fmt.Errorf("reading the tile of index %d: %w", index, err)
	}
	return hashes[index%tiles.Width], nil
}

// earliestHead returns the first current head of at least a size, which dates best. An export
// offers only its newest.
func (r *Refresher) earliestHead(ctx context.Context, size uint64) proofs.Head {
	if head, found := r.earliest[size]; found {
		return head
	}
	head, err := r.log.HeadCovering(ctx, r.trust, max(size, 1)-1, 0)
	if err != nil || head.PastPolicy {
		head = r.head
	}
	r.earliest[size] = head
	return head
}
