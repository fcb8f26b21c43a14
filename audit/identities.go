package audit

import (
	"context"
	"errors"
	"slices"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/audit/internal/facts"
	"rlog/client"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// followIdentity adds the keys that a member's pinned identity keys have granted in a log, with their ends.
// What the log leaves out of a chain is left to judgeUnopened.
func (e *examination) followIdentity(
	ctx context.Context, l *auditedLog, member *registry.Member, records *shownRecords,
) error {
	chain, err := l.remote.IdentityChain(ctx, member.Name)
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	var shown []api.Receipt
	if chain != nil {
		shown = slices.DeleteFunc(chain.Receipts, func(r api.Receipt) bool { return r.Index >= l.Head.Size })
	}
	var current []byte
	entries := func(yield func(uint64, []byte) bool) {
		for _, entry := range shown {
			current = entry.Receipt
			if !yield(entry.Index, entry.Receipt) {
				return
			}
		}
	}
	pinned := e.pinnedWithRecordedEnds(member)
	compromised := slices.ContainsFunc(pinned, isCompromisedIdentity)
	chains, err := proofs.FollowIdentities(l.Origin, member.Name, pinned, entries,
		func(entry *proofs.IdentityEntry, index uint64) (time.Time, error) {
			if err := e.claimPlace(l, records, entry, index); err != nil {
				return time.Time{}, err
			}
			l.identityReceipts = append(l.identityReceipts, current)
			l.opened[entry.Leaf.Hash()] = index
			if entry.Compromised.IsZero() && !compromised { // Only a compromise makes the earliest date matter.
				return l.Head.ExistedBy, nil
			}
			return e.dateEntry(ctx, l, index), nil
		})
	for _, key := range chains.Keys {
		key.Member = member.Name
		if _, known := l.keyAt[key.Public.Hash()]; !known {
			l.granted = append(l.granted, key)
		}
		l.addKey(key)
	}
	if found, isFinding := errors.AsType[*findings.Finding](err); isFinding {
		finding := &Finding{Finding: *found}
		finding.Message = "an entry that the log shows of the member's identity key: " + found.Message
		finding.Member = member.Name
		e.findAbout(l, finding)
		return nil
	}
	return err
}

// pinnedWithRecordedEnds returns a member's pinned keys. An identity key that the log has ended grants no more.
func (e *examination) pinnedWithRecordedEnds(member *registry.Member) []receipts.Key {
	keys := slices.Clone(e.Trust.Members[member.Name])
	for i, key := range keys {
		if key.Role != receipts.RoleIdentity {
			continue
		}
		at := slices.IndexFunc(member.Keys, func(recorded receipts.Key) bool { return recorded.Public == key.Public })
		if at >= 0 {
			keys[i] = proofs.MergeKey(key, receipts.Key{Ends: member.Keys[at].Ends})
		}
	}
	return keys
}

// claimPlace notes where the log says that an entry stands, for the tree to bear out.
func (e *examination) claimPlace(
	l *auditedLog,
	records *shownRecords,
	entry *proofs.IdentityEntry,
	index uint64,
) error {
	if _, taken := records.leaves[index]; taken || records.withheld[index] {
		return findings.Failf(codeBadRecords, "the log gives it the index %d, and another entry too", index)
	}
	if entry.Act == proofs.ActGrant {
		at, known := l.keyAt[entry.Key.Public.Hash()]
		if known && l.keys[at].Member != entry.Member {
			return findings.Failf(proofs.CodeBadGrant, "grants the key %s, which is another member's", entry.Key.Public)
		}
		if finding := e.Trust.CheckGrantable(entry, nil); finding != nil {
			return finding
		}
	}
	records.leaves[index] = entry.Leaf
	return nil
}

func isCompromisedIdentity(key receipts.Key) bool {
	isCompromise := func(end receipts.KeyEnd) bool { return !end.Compromised.IsZero() }
	return key.Role == receipts.RoleIdentity && slices.ContainsFunc(key.Ends, isCompromise)
}

// dateEntry returns the earliest time by which an entry is known to have existed.
func (e *examination) dateEntry(ctx context.Context, l *auditedLog, index uint64) time.Time {
	if head, err := l.remote.HeadCovering(ctx, e.Trust, index, 0); err == nil && head.Origin == l.Origin {
		return head.ExistedBy
	}
	for head, err := range l.remote.Heads(ctx, e.Trust, index+1, index+1) { // An export has only the history.
		if err == nil && head.Origin == l.Origin && head.Current() && head.Size > index {
			return head.ExistedBy
		}
	}
	return l.Head.ExistedBy
}

// takeIdentities follows the identity keys of the covered members. It reports whether every one of them has
// such a key, so that no record which the log withholds could give it another.
func (e *examination) takeIdentities(
	ctx context.Context, l *auditedLog, replayed *registry.Registry, records *shownRecords,
) (all bool, err error) {
	all = true
	for _, name := range e.Members {
		member := replayed.Members[name]
		pinned := proofs.HasIdentity(e.Trust.Members[name])
		// Without the member's own records, the end of its identity key would go unseen.
		all = all && pinned && member != nil && member.HasIdentity()
		if !pinned {
			continue
		}
		if member == nil {
			member = &registry.Member{Name: name}
		}
		if err := e.followIdentity(ctx, l, member, records); err != nil {
			return false, err
		}
	}
	return all, nil
}

// identityItems yields the entries of identity keys that the logs have shown, to be read like receipts.
func (e *examination) identityItems(yield func(receipts.Item) bool) {
	for _, l := range e.logs {
		for i, text := range l.identityReceipts {
			if !yield(
				receipts.Item{Place: findings.Place{File: "identity entries of " + l.Origin, Item: i + 1}, JSON: text},
			) {
				return
			}
		}
	}
}

var hiddenEntry = findings.Newf(findings.Unproven, client.CodeHiddenEntry,
	"logged under the member's identity key, and not in the chain that the log shows; it may grant or end a key").
	WithHint("ask the log's operator to show it")

// judgeUnopened reports the entries under pinned identity keys that have not been followed. One may change what
// counts in any period, and it does not help that a file or the state shows it.
func (e *examination) judgeUnopened(l *auditedLog) {
	for i, list := range l.lists {
		key := l.keys[i]
		if key.Role != receipts.RoleIdentity || !proofs.HasIdentity(e.Trust.Members[key.Member]) {
			continue
		}
		hidden := e.newRuns(l, key.Member)
		for _, page := range list.Pages() {
			for _, entry := range e.facts.Entries(page) {
				isReported := !entry.Shown() && l.inPeriod(entry.Index)
				if !isReported && !e.isOpened(l, entry) {
					hidden.add(entry.Index, findings.Place{}, hiddenEntry)
				}
			}
		}
		hidden.flush()
	}
}

// isOpened reports whether an entry was followed at its index or an earlier one, or is another log's.
func (e *examination) isOpened(l *auditedLog, entry facts.Entry) bool {
	if index, opened := l.opened[entry.Hash]; opened {
		return index <= entry.Index
	}
	return slices.ContainsFunc(e.logs, func(other *auditedLog) bool {
		_, opened := other.opened[entry.Hash]
		return opened
	})
}

// shareEnds gives each log the ends that the others know of its keys, since a compromise counts in all.
func (e *examination) shareEnds() {
	for _, l := range e.logs {
		for _, other := range e.logs {
			for hash, from := range other.keyAt {
				at, shared := l.keyAt[hash]
				if shared && l.keys[at].Member == other.keys[from].Member {
					l.keys[at] = proofs.MergeKey(l.keys[at], receipts.Key{Ends: other.keys[from].Ends})
				}
			}
		}
	}
}
