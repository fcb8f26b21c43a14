package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"

	"rlog/api"
	"rlog/client"
	"rlog/internal/fsck"
	"rlog/internal/testkit"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
)

// Check returns the first promise that is broken. The log and its witnesses must be up.
//
// It first sends again what went unanswered, as a client would, and then a new receipt. So the log
// must take writes, and a log that had lost entries would by then have put others in their place.
func (l *Ledger) Check(ctx context.Context) error {
	again := l.unanswered
	l.unanswered = nil
	for _, b := range again {
		if err := l.send(ctx, b, 0); err != nil {
			return fmt.Errorf("sending again: %w", err)
		}
	}
	if err := l.checkMembers(ctx); err != nil {
		return err
	}
	if err := l.Add(ctx, 1, client.AddOptions{}); err != nil {
		return fmt.Errorf("adding a receipt: %w", err)
	}
	operator := l.as(l.operatorToken)
	trust, err := operator.ClaimedTrust(ctx)
	if err != nil {
		return err
	}
	if l.policy != "" && trust.Policy.String() != l.policy {
		return fmt.Errorf("the policy is\n%snot the acknowledged one:\n%s", trust.Policy, l.policy)
	}
	final, err := operator.HeadCovering(ctx, trust, l.receipts[len(l.receipts)-1].index, Timeout)
	if err != nil {
		return fmt.Errorf("waiting for a head: %w", err)
	}
	reader, err := tiles.NewReader(ctx, operator, final.Tree)
	if err != nil {
		return err
	}
	return errors.Join(l.checkCheckpoints(ctx, reader, final), l.checkPlaces(ctx, reader, final.Size),
		l.checkProofs(ctx, trust), l.checkKept(ctx), runFsck(ctx, operator))
}

// CheckAll is Check, which fetches each receipt's proof only once, with every proof fetched anew.
func (l *Ledger) CheckAll(ctx context.Context) error {
	l.proven = 0
	return l.Check(ctx)
}

func (l *Ledger) checkMembers(ctx context.Context) error {
	all, err := l.as(l.operatorToken).Keys(ctx)
	if err != nil {
		return fmt.Errorf("the operator's token: %w", err)
	}
	listed := map[string]keyState{}
	for _, m := range all.Members {
		if len(m.Keys) > 0 && len(m.Keys[0].Ends) > 0 {
			listed[m.Name] = keyRetired
		} else if len(m.Keys) > 0 {
			listed[m.Name] = keyInUse
		}
	}
	for _, m := range l.members {
		if err := l.checkTokens(ctx, m); err != nil {
			return err
		}
		if m.key != keyUnknown && listed[m.name] != m.key {
			return fmt.Errorf("the last change to the key of %s is lost", m.name)
		}
		if err := l.tryKey(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) checkTokens(ctx context.Context, m *member) error {
	for _, token := range m.revoked {
		if _, err := l.as(token).Keys(ctx); !api.HasCode(err, api.CodeUnauthorized) {
			return errors.Join(fmt.Errorf("a revoked token of %s is not refused", m.name), err)
		}
	}
	if m.token == "" {
		return nil
	}
	keys, err := l.as(m.token).Keys(ctx)
	if err != nil {
		return fmt.Errorf("the token of %s: %w", m.name, err)
	}
	if keys.You != m.name {
		return fmt.Errorf("the token of %s speaks for %q", m.name, keys.You)
	}
	return nil
}

func (l *Ledger) tryKey(ctx context.Context, m *member) error {
	if m.tried || m.key == keyUnknown || m.token == "" {
		return nil
	}
	m.tried = true
	b := l.newBatch(m, 1, false)
	if m.key == keyInUse {
		return l.send(ctx, b, 0)
	}
	report, err := l.as(m.token).Add(ctx, testkit.Items(b.chain...), client.AddOptions{})
	if err == nil && report.Added > 0 {
		err = fmt.Errorf("the retired key of %s is taken again", m.name)
	}
	return err
}

func (l *Ledger) checkCheckpoints(ctx context.Context, reader *tiles.Reader, final proofs.Head) error {
	var seen map[string]bool
	var breach error
	l.locked(func() {
		l.checkpoints[final.Note] = true
		seen = maps.Clone(l.checkpoints)
		breach = errors.Join(l.breaches...)
	})
	verifier := testkit.Must(l.vkey.LogVerifier())
	for signed := range seen {
		checkpoint, err := proofs.OpenCheckpoint([]byte(signed), verifier)
		if err != nil {
			return err
		}
		if checkpoint.Size > final.Size {
			return fmt.Errorf("the log once signed %d entries, and now has %d", checkpoint.Size, final.Size)
		}
		then, err := reader.Prefix(ctx, checkpoint.Size)
		if err != nil {
			return err
		}
		if then != checkpoint.Tree {
			return fmt.Errorf("the log has forked: it once signed other first %d entries", checkpoint.Size)
		}
	}
	return breach
}

// checkPlaces finds every receipt at its index, in tiles that hash to the witnessed root.
func (l *Ledger) checkPlaces(ctx context.Context, reader *tiles.Reader, size uint64) error {
	var leaves []proofs.Hash
	for tile := uint64(0); tile*tiles.Width < size; tile++ {
		hashes, err := reader.Hashes(ctx, tile)
		if err != nil {
			return err
		}
		leaves = append(leaves, hashes...)
	}
	for _, r := range l.receipts {
		if r.index >= uint64(len(leaves)) || leaves[r.index] != r.leaf.Hash() {
			return fmt.Errorf("the receipt acknowledged at index %d is not there", r.index)
		}
	}
	return nil
}

func (l *Ledger) checkProofs(ctx context.Context, trust *proofs.Trust) error {
	stranger := l.as("")
	for ; l.proven < len(l.receipts); l.proven++ {
		r := l.receipts[l.proven]
		proof, _, err := stranger.Proof(ctx, trust, r.leaf.Hash(), 0)
		if err != nil {
			return fmt.Errorf("the proof of the receipt at index %d: %w", r.index, err)
		}
		if proof.Index != r.index {
			return fmt.Errorf("the receipt at index %d has a proof for index %d", r.index, proof.Index)
		}
	}
	return nil
}

func (l *Ledger) checkKept(ctx context.Context) error {
	kept := map[uint64][]byte{}
	for stored, err := range l.as(l.main().token).Kept(ctx, mainMember, nil, 0) {
		if err != nil {
			return err
		}
		kept[stored.Index] = stored.Receipt
	}
	for _, r := range l.receipts {
		if r.kept != nil && !bytes.Equal(kept[r.index], r.kept) {
			return fmt.Errorf("the receipt at index %d is not kept", r.index)
		}
		if r.erased && kept[r.index] != nil {
			return fmt.Errorf("the erased receipt at index %d is back", r.index)
		}
	}
	return nil
}

func runFsck(ctx context.Context, operator *client.Log) error {
	report, err := fsck.Run(ctx, operator, nil)
	if err == nil && report.Verdict != receipts.Holds {
		err = fmt.Errorf("fsck: %v", report.Findings)
	}
	return err
}
