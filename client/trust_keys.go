package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"rlog/api"
	"rlog/internal/disk/trustdir"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A KeyCheck says what a person must know of the keys that CheckKeys has settled.
type KeyCheck struct {
	// Outcome has a finding for each member whose keys could not be brought up to date.
	findings.Outcome
	Remarks []string
}

// HasToken reports whether the client sends a token.
func (l *Log) HasToken() bool { return *l.token.Load() != "" }

// PublicTrust is ClaimedTrust for one who has no token. It names the pinned members that have an identity key,
// for CheckKeys to bring up to date. A log that is pinned keeps its witnesses, whatever it says.
func (l *Log) PublicTrust(ctx context.Context, pinned *proofs.Trust) (*proofs.Trust, error) {
	info, err := l.Info(ctx)
	if err != nil {
		return nil, err
	}
	trust := info.CurrentTrust()
	log, known := trustdir.FindLog(pinned, info.Origin)
	if known && log.VKey == info.VKey {
		trust.Policy, err = pinned.PolicyOf(info.Origin).WithLogs(log)
	} else {
		trust, err = l.claimedLog(ctx, info)
	}
	if err != nil {
		return nil, err
	}
	trust.Members = map[string][]receipts.Key{}
	for member, keys := range pinned.Members {
		if proofs.HasIdentity(keys) && (!known || slices.Contains(pinned.LogsOf(member), info.Origin)) {
			trust.Members[member] = nil
		}
	}
	return trust, nil
}

// CheckKeys turns the keys that one log claims into those that may be pinned, and dates them. A member whose
// identity key is pinned gets only the keys that it has granted. pinned holds what the verifier believes already.
func (l *Log) CheckKeys(ctx context.Context, claimed, pinned *proofs.Trust) (*KeyCheck, error) {
	k := &keyChecking{
		KeyCheck: KeyCheck{Outcome: findings.Outcome{Verdict: receipts.Holds}},
		log:      l,
		claimed:  claimed,
		pinned:   pinned,
		origin:   claimed.Logs()[0].VKey.Name(),
		opened:   openedLeaves{},
		toScan:   map[string]uint64{},
	}
	claimed.EndsKnown = map[string]map[string]proofs.EndsKnown{}
	if err := k.fixHead(ctx); err != nil {
		return nil, err
	}
	for _, member := range slices.Sorted(maps.Keys(claimed.Members)) {
		if err := k.checkMember(ctx, member); err != nil {
			return nil, err
		}
	}
	if err := k.note(k.scan(ctx), "no date was advanced by a scan"); err != nil {
		return nil, err
	}
	return &k.KeyCheck, nil
}

type keyChecking struct {
	KeyCheck
	log             *Log
	claimed, pinned *proofs.Trust
	origin          string
	// head is zero if the log has none that the witnesses have cosigned.
	head   proofs.Head
	reader *tiles.Reader
	opened openedLeaves
	// toScan says, by member, from which index a scan must look for entries that were not shown.
	toScan map[string]uint64
}

// fixHead comes before all else, so that whatever is logged below the head must be among what is shown.
func (k *keyChecking) fixHead(ctx context.Context) (err error) {
	if signed := k.claimed.Heads[k.origin]; signed != "" {
		k.head, err = k.claimed.OpenHead([]byte(signed))
		return err
	}
	needsHead := func(keys []receipts.Key) bool { return keys == nil || proofs.HasIdentity(keys) }
	if !slices.ContainsFunc(slices.Collect(maps.Values(k.claimed.Members)), needsHead) {
		return nil
	}
	k.head, err = k.log.Head(ctx, k.claimed, 0)
	if finding := asFinding(err); finding != nil && finding.Code == proofs.CodeNotWitnessed {
		k.Remarks = append(k.Remarks, "no date was advanced: the log shows no head that these witnesses have cosigned")
		return nil
	}
	return err
}

// note turns an error that is a finding into one of the check's.
func (k *keyChecking) note(err error, consequence string) error {
	finding := asFinding(err)
	if finding == nil {
		return err
	}
	finding.Message = consequence + ": " + finding.Message
	k.Add(finding)
	return nil
}

func (k *keyChecking) date(member string, known proofs.EndsKnown) {
	if known.AsOf.IsZero() {
		known = proofs.EndsKnown{}
	}
	k.claimed.EndsKnown[member] = map[string]proofs.EndsKnown{k.origin: known}
}

func (k *keyChecking) checkMember(ctx context.Context, member string) error {
	listed := k.claimed.Members[member]
	pinned := k.pinned.Members[member]
	before := k.pinned.EndsKnown[member][k.origin]
	k.date(member, proofs.EndsKnown{})
	switch {
	case proofs.HasIdentity(pinned):
		if err := trustdir.CheckSameIdentity(member, pinned, listed); err != nil {
			return err
		}
		return k.follow(ctx, member, pinned, before.Scanned)
	case proofs.HasIdentity(listed):
		ungranted := slices.DeleteFunc(slices.Clone(listed), func(key receipts.Key) bool { return len(key.Grants) > 0 })
		for _, key := range ungranted {
			if isUngranted(key) {
				k.remarkf("confirm the key %s too: it is older than the identity key of %s", key.Public, member)
			}
		}
		return k.follow(ctx, member, ungranted, 0)
	case before.AsOf.IsZero():
		k.date(member, proofs.EndsKnown{AsOf: k.head.FreshAsOf, Basis: proofs.BasisLog})
	default:
		k.toScan[member] = before.Scanned
	}
	return nil
}

func (k *keyChecking) remarkf(format string, args ...any) {
	k.Remarks = append(k.Remarks, fmt.Sprintf(format, args...))
}

// follow gives a member the keys that its identity keys add to those that are believed. An end is taken on
// anyone's word, since it only takes away.
func (k *keyChecking) follow(ctx context.Context, member string, believed []receipts.Key, scanned uint64) error {
	listed := k.claimed.Members[member]
	believed = withEnds(believed, listed, func(key receipts.Key) bool { return key.Role == receipts.RoleIdentity })
	identityEnded := slices.ContainsFunc(believed,
		func(key receipts.Key) bool { return key.Role == receipts.RoleIdentity && len(key.Ends) > 0 })
	chains, err := k.log.followIdentities(ctx, k.origin, member, believed,
		func(entry *proofs.IdentityEntry, index uint64) (time.Time, error) {
			return k.place(ctx, entry, index, identityEnded)
		})
	keys := withEnds(chains.Keys, listed, func(receipts.Key) bool { return true })
	k.claimed.Members[member] = keys
	if hasStatus(err, http.StatusUnauthorized) {
		err = findings.Newf(findings.Unproven, api.CodeUnauthorized, "the log shows them only to holders of a token").
			WithHint("ask " + member + " for a new trust file, or to run rlog key affirm --public")
	}
	if err != nil {
		return k.note(err, "the keys of "+member+" are not up to date")
	}
	kept := byPublic(keys)
	for _, key := range listed {
		if kept[key.Public] == nil {
			k.remarkf("left out: the key %s, which the pinned identity key of %s has not granted", key.Public, member)
		}
	}
	if identity := proofs.IdentityKey(keys); identity != nil {
		k.date(member, proofs.EndsKnown{
			AsOf: chains.Identities[identity.Public].Affirmed, Basis: proofs.BasisIdentity, Scanned: scanned,
		})
	}
	maps.Copy(k.opened, chains.Opened)
	k.toScan[member] = scanned
	return nil
}

// withEnds returns keys, those that are chosen with the ends that a log lists for them.
func withEnds(keys, listed []receipts.Key, chosen func(receipts.Key) bool) []receipts.Key {
	keys = slices.Clone(keys)
	others := byPublic(listed)
	for i, key := range keys {
		if other := others[key.Public]; other != nil && chosen(key) {
			keys[i] = proofs.MergeKey(key, receipts.Key{Ends: other.Ends})
		}
	}
	return keys
}

func byPublic(keys []receipts.Key) map[receipts.PublicKey]*receipts.Key {
	found := make(map[receipts.PublicKey]*receipts.Key, len(keys))
	for i := range slices.Backward(keys) {
		found[keys[i].Public] = &keys[i]
	}
	return found
}

// place checks that an entry is at its index, and dates it. One beyond the head is signed all the same, and
// an end must not wait for witnesses, but it has no date.
func (k *keyChecking) place(
	ctx context.Context, entry *proofs.IdentityEntry, index uint64, identityEnded bool,
) (time.Time, error) {
	if entry.Act == proofs.ActGrant {
		if finding := k.claimed.CheckGrantable(entry, nil); finding != nil {
			return time.Time{}, finding
		}
	}
	if index >= k.head.Size {
		return time.Time{}, nil
	}
	reader, err := k.tiles(ctx)
	if err != nil {
		return time.Time{}, err
	}
	hash, err := reader.LeafHash(ctx, index)
	if err != nil && !errors.Is(err, tiles.ErrHidden) {
		return time.Time{}, err
	}
	if hash != entry.Leaf.Hash() {
		return time.Time{}, findings.Failf(proofs.CodeNotIncluded,
			"the log's tiles do not show the entry that it gives for index %d", index)
	}
	if entry.Compromised.IsZero() && !identityEnded { // Any later date will do.
		return k.head.ExistedBy, nil
	}
	earliest, err := k.log.HeadCovering(ctx, k.claimed, index, 0)
	if err != nil { // An export has no such route.
		earliest = k.head
	}
	return earliest.ExistedBy, nil
}

func (k *keyChecking) tiles(ctx context.Context) (_ *tiles.Reader, err error) {
	if k.reader == nil {
		k.reader, err = tiles.NewReader(ctx, k.log, k.head.Tree)
	}
	return k.reader, err
}
