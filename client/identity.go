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
	identity, _, _, err := l.identity(ctx, member)
	return identity, err
}

func (l *Log) identity(ctx context.Context, member string) (
	identity proofs.Identity, opened map[proofs.Leaf]bool, _ *api.Info, _ error,
) {
	info, err := l.Info(ctx)
	if err != nil {
		return identity, nil, nil, err
	}
	listed, err := l.Keys(ctx)
	if err != nil {
		return identity, nil, nil, err
	}
	keys := listed.ByMember()[member]
	key := proofs.IdentityKey(keys)
	if key == nil {
		return identity, nil, nil, fmt.Errorf("%q %w", member, ErrNoIdentity)
	}
	anywhere := func(*proofs.IdentityEntry, uint64) (time.Time, error) { return time.Time{}, nil }
	chains, err := l.followIdentities(ctx, info.Origin, member, keys, anywhere)
	identity = chains.Identities[key.Public]
	identity.Keys = chains.Keys
	return identity, chains.Opened, info, err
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
	signed, err := l.Checkpoint(ctx)
	if err != nil && !api.HasCode(err, proofs.CodeNotWitnessed) {
		return err
	}
	identity, opened, info, err := l.identity(ctx, member)
	if err != nil {
		return err
	}
	text, err := identity.Sign(key, change, time.Now())
	if err != nil {
		return err
	}
	// A log that left out the chain's end would get a signed fork, or a word that omits a revocation. Only an
	// affirmation is worth reading all that came before that end.
	if signed != nil && (identity.Length > 0 || change.Act == proofs.ActAffirm) {
		from := identity.LastIndex
		if change.Act == proofs.ActAffirm {
			from = 0
		}
		if err := l.checkNoneHidden(ctx, info, signed, from, identity.Key, opened); err != nil {
			return err
		}
	}
	_, err = l.AddToIdentity(ctx, member, api.IdentityEntry{Receipt: text, Label: label})
	return err
}

func (l *Log) checkNoneHidden(
	ctx context.Context, info *api.Info, signed []byte, from uint64, key receipts.Key, opened map[proofs.Leaf]bool,
) error {
	head, _, err := info.Trust().OpenCheckpoint(signed)
	if err != nil {
		return err
	}
	reader, err := tiles.NewReader(ctx, l, head.Tree)
	if err != nil {
		return err
	}
	hidden, err := unopened(ctx, reader, from, map[proofs.Hash]bool{key.Public.Hash(): true}, opened)
	if index, found := hidden[key.Public.Hash()]; found {
		return hiddenEntry(index, "the identity key of "+key.Member)
	}
	return err
}

func hiddenEntry(index uint64, signer string) *findings.Finding {
	return findings.Newf(findings.Unproven, CodeHiddenEntry,
		"entry %d is under %s, and the log does not show what it says", index, signer).
		WithHint("it may end a key; ask the log's operator for it, and tell the auditor")
}

// unopened scans the entries from an index on. For each watched key, by its hash, it returns the index of the
// last leaf that is not among the opened.
func unopened(
	ctx context.Context, reader *tiles.Reader, from uint64, watched map[proofs.Hash]bool, opened map[proofs.Leaf]bool,
) (map[proofs.Hash]uint64, error) {
	hidden := map[proofs.Hash]uint64{}
	for block, err := range reader.Blocks(ctx, from) {
		if err != nil {
			return nil, err
		}
		for i, entry := range block.Entries {
			leaf, err := proofs.ParseLeaf(entry)
			if err == nil && watched[leaf.KeyHash()] && !opened[leaf] {
				hidden[leaf.KeyHash()] = block.First + uint64(i)
			}
		}
	}
	if damage := reader.Damage(); len(damage) > 0 {
		return nil, damage[0].Finding()
	}
	return hidden, nil
}
