package client

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// headWait is how long a log gets to have its newest entries cosigned before its head is pinned.
const headWait = 5 * time.Second

// ClaimedTrust returns what the log asks a verifier to believe. Before it is worth anything, a
// person must confirm its fingerprints by another channel.
func (l *Log) ClaimedTrust(ctx context.Context) (*proofs.Trust, error) {
	info, err := l.Info(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := l.Keys(ctx)
	if err != nil {
		return nil, err
	}
	trust, err := l.claimedLog(ctx, info)
	if err != nil {
		return nil, err
	}
	trust.Members = keys.ByMember()
	return trust, nil
}

// claimedLog is ClaimedTrust without the members.
func (l *Log) claimedLog(ctx context.Context, info *api.Info) (*proofs.Trust, error) {
	trust := info.CurrentTrust()
	for i, past := range info.Past {
		if past.Origin != info.Origin || past.Policy == nil {
			return nil, l.notAnRlog()
		}
		term := proofs.PastPolicy{Origin: past.Origin, Last: past.Last, Policy: past.Policy}
		if i > 0 {
			term.First = info.Past[i-1].Last.Size
		}
		trust.Past = append(trust.Past, term)
	}
	head, found, err := l.currentHead(ctx, info)
	if err != nil || !found || head.Size <= info.TermStart() {
		return trust, err
	}
	trust.Heads = map[string]string{info.Origin: head.Note}
	if info.Sealed {
		if trust.Seals, err = l.provenSeal(ctx, head, trust.AdminKeys[info.Origin]); err != nil {
			return nil, err
		}
	}
	return trust, l.boundTerms(ctx, info, trust.Past)
}

// provenSeal returns the log's seal by its origin, or nil unless the head holds the signed record of one.
func (l *Log) provenSeal(ctx context.Context, head proofs.Head, admin receipts.PublicKey) (map[string]uint64, error) {
	seal, err := l.lastRecord(ctx, admin, registry.Seal)
	if errors.Is(err, errNoRecord) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	included, err := l.includes(ctx, head.Tree, seal)
	if !included {
		return nil, err
	}
	return map[string]uint64{head.Origin: seal.index}, nil
}

// currentHead returns the newest head, if there is one that the current policy's witnesses cosigned.
func (l *Log) currentHead(ctx context.Context, info *api.Info) (_ proofs.Head, found bool, _ error) {
	if !info.Policy.NeedsWitnesses() {
		return proofs.Head{}, false, nil
	}
	head, err := l.Head(ctx, info.CurrentTrust(), headWait)
	if finding := asFinding(err); finding != nil && finding.Code == proofs.CodeNotWitnessed {
		return proofs.Head{}, false, nil
	}
	return head, err == nil, err
}

// boundTerms sets the times between which each past policy may date entries. No policy can move a
// date outside its own term: the bounds are worked out from the current policy's first head backwards.
func (l *Log) boundTerms(ctx context.Context, info *api.Info, terms []proofs.PastPolicy) error {
	ends := make([]time.Time, len(terms))   // of each term, by its own policy
	starts := make([]time.Time, len(terms)) // of the next term, by the next policy
	for i, term := range terms {
		next := info.Policy
		if i+1 < len(terms) {
			next = terms[i+1].Policy
		}
		var err error
		if ends[i], starts[i], err = l.timesAround(ctx, term, next); err != nil {
			return err
		}
	}
	var notAfter time.Time
	for i := len(terms) - 1; i >= 0; i-- {
		// A next policy that dates its first head before this term's end is not believed.
		believed := !starts[i].IsZero() &&
			(notAfter.IsZero() || (starts[i].Before(notAfter) && !starts[i].Before(ends[i])))
		if believed {
			notAfter = starts[i]
		}
		if notAfter.IsZero() {
			return nil
		}
		terms[i].NotAfter = notAfter
	}
	for i := 1; i < len(terms); i++ {
		terms[i].NotBefore = terms[i-1].NotBefore
		if ends[i-1].After(terms[i].NotBefore) && !ends[i-1].After(terms[i].NotAfter) {
			terms[i].NotBefore = ends[i-1]
		}
	}
	return nil
}

// timesAround returns the times of a term's last head and of the first head after it, or zero.
func (l *Log) timesAround(
	ctx context.Context, term proofs.PastPolicy, next *proofs.Policy,
) (end, nextStart time.Time, _ error) {
	for signed, err := range l.historyFrom(ctx, term.Last.Size, proofs.MaxTreeSize) {
		if err != nil {
			return end, nextStart, err
		}
		size := claimedSize(signed)
		if size < term.Last.Size {
			continue
		}
		if size > term.Last.Size {
			if head, err := next.OpenHead([]byte(signed)); err == nil {
				nextStart = head.ExistedBy
			}
			break
		}
		if head, err := term.Policy.OpenHead([]byte(signed)); err == nil && head.Tree == term.Last {
			end = head.FreshAsOf
		}
	}
	return end, nextStart, nil
}

// claimedSize reads a checkpoint's size without the cost of its signatures.
func claimedSize(signed string) uint64 {
	_, rest, _ := strings.Cut(signed, "\n")
	line, _, _ := strings.Cut(rest, "\n")
	size, _ := strconv.ParseUint(line, 10, 64) // What is no checkpoint is passed over.
	return size
}

// CheckExtends checks that the head which claimed pins for a log extends the one that old does.
// It returns whether that leaves old's head behind.
func (l *Log) CheckExtends(ctx context.Context, origin string, old, claimed *proofs.Trust) (newer bool, _ error) {
	policy := claimed.PolicyOf(origin)
	changed := !policy.SameRules(old.PolicyOf(origin))
	if old.Heads[origin] == "" {
		return true, nil
	}
	if claimed.Heads[origin] == "" && changed {
		return false, findings.Newf(findings.Unproven, proofs.CodeNotWitnessed,
			"%q has changed its witnesses, and shows no head that they have cosigned", origin).
			WithHint("try again once its witnesses answer")
	}
	if claimed.Heads[origin] == "" {
		return false, nil
	}
	seen, _, err := old.OpenCheckpoint([]byte(old.Heads[origin]))
	if err != nil {
		return false, err
	}
	head, _, err := claimed.OpenCheckpoint([]byte(claimed.Heads[origin]))
	if err != nil {
		return false, err
	}
	isOldExport := head.Size < seen.Size && l.IsStatic()
	if isOldExport && changed {
		return false, findings.Newf(findings.Unproven, proofs.CodeNotWitnessed,
			"this export of %q is older than the pin, and has other witnesses", origin).
			WithHint("use the live log, or a newer export")
	}
	if isOldExport {
		return false, nil
	}
	if head.Size >= seen.Size {
		path, err := tiles.NewProver(l).Consistency(ctx, seen.Size, head.Size)
		if err != nil {
			return false, err
		}
		if head.CheckConsistency(seen.Tree, path) == nil {
			return true, nil
		}
	}
	return false, findings.Newf(findings.Fails, CodeInconsistent,
		"the head of %q, with %d entries, does not extend the one of %d that was pinned", origin, head.Size, seen.Size).
		WithHint("the log has lost or rewritten entries; keep the pin, and tell its witnesses and auditor")
}

var errNoRecord = errors.New("the log shows no record of this change")

// OutgoingCosigned reports whether a quorum of the outgoing policy has cosigned a head that holds the
// log's record of the policy that it has now.
func (l *Log) OutgoingCosigned(
	ctx context.Context, origin string, outgoing *proofs.Policy, claimed *proofs.Trust,
) (bool, error) {
	change, err := l.lastRecord(ctx, claimed.AdminKeys[origin], registry.SetPolicy)
	if err != nil {
		return false, err
	}
	if change.Policy == nil || !change.Policy.SameRules(claimed.PolicyOf(origin)) {
		return false, errNoRecord
	}
	notes := []string{claimed.Heads[origin]}
	if earliest, err := l.do(ctx, get(headPath(change.index), nil)); err == nil { // An export has no such route.
		notes = append(notes, string(earliest))
	}
	for _, signed := range notes {
		head, err := outgoing.OpenHead([]byte(signed))
		if err != nil {
			continue
		}
		if included, err := l.includes(ctx, head.Tree, change); included || err != nil {
			return included, err
		}
	}
	return false, nil
}

// A signedRecord is one of the log's own, at the index that the log claims for it.
type signedRecord struct {
	registry.Record
	index uint64
	leaf  proofs.Leaf
}

func (l *Log) includes(ctx context.Context, tree proofs.Tree, record signedRecord) (bool, error) {
	if record.index >= tree.Size {
		return false, nil
	}
	path, err := tiles.NewProver(l).Inclusion(ctx, record.index, tree.Size)
	return err == nil && tree.CheckInclusion(record.index, record.leaf.Hash(), path) == nil, err
}

// lastRecord finds the log's last record of a type.
func (l *Log) lastRecord(ctx context.Context, admin receipts.PublicKey, wanted registry.Type) (signedRecord, error) {
	ring, err := receipts.NewKeyring(receipts.Key{Public: admin})
	if err != nil {
		return signedRecord{}, err
	}
	ofType := api.Where{{Field: "record.act", Value: string(wanted)}}
	var last api.Receipt
	for stored, err := range l.Records(ctx) {
		if err != nil {
			return signedRecord{}, err
		}
		if !stored.Withheld && ofType.MayMatch(stored.Receipt) {
			last = stored
		}
	}
	receipt, err := receipts.Checker{Keys: ring}.CheckOne(last.Receipt)
	if err != nil {
		return signedRecord{}, errNoRecord
	}
	record, err := registry.ParseRecord(receipt)
	if err != nil || record.Type != wanted {
		return signedRecord{}, errNoRecord
	}
	return signedRecord{record, last.Index, proofs.NewLeaf(receipt)}, nil
}
