package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"rlog/api"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// ErrNoIdentity says that a member has no identity key in use.
var ErrNoIdentity = errors.New("has no identity key in use")

// CodeHiddenEntry is the finding that a log holds a leaf under a key, and does not show what was signed.
const CodeHiddenEntry findings.Code = "hidden-entry"

// Identity returns the chain of the identity key that a member has in use. Its entries are verified,
// but the key, their indexes and that they are all rest on the log's word.
func (l *Log) Identity(ctx context.Context, member string) (proofs.Identity, error) {
	identity, _, err := l.identity(ctx, member)
	return identity, err
}

func (l *Log) identity(ctx context.Context, member string) (identity proofs.Identity, _ openedLeaves, _ error) {
	info, err := l.Info(ctx)
	if err != nil {
		return identity, nil, err
	}
	listed, err := l.Keys(ctx)
	if err != nil {
		return identity, nil, err
	}
	keys := listed.ByMember()[member]
	key := proofs.IdentityKey(keys)
	if key == nil {
		return identity, nil, fmt.Errorf("%q %w", member, ErrNoIdentity)
	}
	anywhere := func(*proofs.IdentityEntry, uint64) (time.Time, error) { return time.Time{}, nil }
	chains, err := l.followIdentities(ctx, info.Origin, member, keys, anywhere)
	identity = chains.Identities[key.Public]
	identity.Keys = chains.Keys
	return identity, chains.Opened, err
}

func (l *Log) followIdentities(
	ctx context.Context, origin, member string, keys []receipts.Key,
	place func(*proofs.IdentityEntry, uint64) (time.Time, error),
) (proofs.MemberChains, error) {
	chain, err := l.IdentityChain(ctx, member)
	if hasStatus(err, http.StatusNotFound) { // The member is pinned with an identity key that this log lacks.
		chain = new(api.Receipts)
	} else if err != nil {
		return proofs.MemberChains{Keys: keys}, err
	}
	entries := func(yield func(uint64, []byte) bool) {
		for _, stored := range chain.Receipts {
			if !yield(stored.Index, stored.Receipt) {
				return
			}
		}
	}
	return proofs.FollowIdentities(origin, member, keys, entries, place)
}

func hasStatus(err error, status int) bool {
	problem, refused := errors.AsType[*api.Problem](err)
	return refused && problem.Status == status
}

// ChangeKeys has a member's identity key sign the next entry of its chain, and logs that. label names a
// granted key in the log's lists.
func (l *Log) ChangeKeys(
	ctx context.Context, member string, key *receipts.PrivateKey, change proofs.KeyChange, label string,
) error {
	// The head comes first, so that every entry below it must be in the chain.
	head, err := l.headToSignOn(ctx, change.Act)
	if err != nil {
		return err
	}
	identity, opened, err := l.identity(ctx, member)
	if err != nil {
		return err
	}
	signedAt := time.Now()
	// A log that showed an old head could hide a revocation beyond it, so a word speaks only for that head's time.
	if change.Act == proofs.ActAffirm && !head.FreshAsOf.IsZero() && head.FreshAsOf.Before(signedAt) {
		signedAt = head.FreshAsOf
	}
	text, err := identity.Sign(key, change, signedAt)
	if err != nil {
		return err
	}
	// A log that left out the chain's end would get a signed fork, or a word that omits a revocation. Only an
	// affirmation is worth reading all that came before that end.
	if head.Size > 0 && (identity.Length > 0 || change.Act == proofs.ActAffirm) {
		var from uint64
		if change.Act != proofs.ActAffirm {
			from = opened.lastBelow(head.Size)
		}
		if err := l.checkNoneHidden(ctx, head.Tree, from, identity.Key, opened); err != nil {
			return err
		}
	}
	_, err = l.AddToIdentity(ctx, member, api.IdentityEntry{Receipt: text, Label: label})
	return err
}

// headToSignOn returns the head up to which a chain must be shown whole before it is continued. An affirmation
// needs a fresh one. A grant or an end must not wait for witnesses, and gets the zero head if there is none.
func (l *Log) headToSignOn(ctx context.Context, act proofs.Act) (head proofs.Head, _ error) {
	info, err := l.Info(ctx)
	if err != nil {
		return head, err
	}
	if act == proofs.ActAffirm {
		trust, err := l.pinnedTrust(ctx, info)
		if err != nil {
			return head, err
		}
		return l.Head(ctx, trust, headWait)
	}
	signed, err := l.Checkpoint(ctx)
	if api.HasCode(err, proofs.CodeNotWitnessed) {
		return head, nil
	}
	if err != nil {
		return head, err
	}
	head.Checkpoint, _, err = info.Trust().OpenCheckpoint(signed)
	return head, err
}

func (l *Log) checkNoneHidden(
	ctx context.Context, tree proofs.Tree, from uint64, key receipts.Key, opened openedLeaves,
) error {
	reader, err := tiles.NewReader(ctx, l, tree)
	if err != nil {
		return err
	}
	hidden, err := opened.scan(ctx, reader, from, map[proofs.Hash]bool{key.Public.Hash(): true})
	if index, found := hidden[key.Public.Hash()]; found {
		return hiddenEntry(index, "the identity key of "+key.Member)
	}
	return err
}

func hiddenEntry(index uint64, signer string) *findings.Finding {
	return findings.Newf(findings.Unproven, CodeHiddenEntry,
		"the log does not show what %s has signed at entry %d", signer, index).
		WithHint("it may end a key; ask the log's operator for it, and tell the auditor")
}
