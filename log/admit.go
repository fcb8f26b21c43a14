package log

import (
	"cmp"
	"context"
	"errors"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/admin"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/storage"
)

// A submission is a batch on its way in. Each result without an Error has an entry.
type submission struct {
	results []api.Result
	entries []storage.Entry
}

func checkBatchSize(count, limit int) error {
	if count > limit {
		return refusal.Errorf(findings.CodeTooLarge, "this request may hold at most %d receipts; send several", limit)
	}
	if count == 0 {
		return refusal.Errorf(api.CodeBadRequest, "the request holds no receipts")
	}
	return nil
}

func (l *Log) addLeaves(ctx context.Context, c admin.Caller, leaves []proofs.Leaf) ([]api.Result, error) {
	if err := cmp.Or(c.Need(registry.RightAdd), checkBatchSize(len(leaves), api.MaxBatch)); err != nil {
		return nil, err
	}
	if err := l.gate.Spend(c, len(leaves)); err != nil {
		return nil, err
	}
	s := submission{make([]api.Result, len(leaves)), make([]storage.Entry, len(leaves))}
	for i, leaf := range leaves {
		s.entries[i].Leaf = leaf
	}
	return s.results, l.admit(ctx, c, s)
}

type receiptOptions struct {
	legacy, proof bool
	wait          time.Duration
}

// addReceipts checks whole receipts, and logs and keeps the good ones.
func (l *Log) addReceipts(
	ctx context.Context, c admin.Caller, body []byte, options receiptOptions,
) ([]api.Result, error) {
	if err := cmp.Or(c.Need(registry.RightAdd), c.Need(registry.RightKeep)); err != nil {
		return nil, err
	}
	limit := api.MaxBatch
	if options.proof {
		limit = api.MaxProofBatch
	}
	var items []receipts.Item
	for item := range receipts.ReadBytes("", body) {
		if item.Finding == nil || item.Finding.Code != findings.CodeEmpty {
			items = append(items, item)
		}
		if len(items) > limit {
			break
		}
	}
	if err := checkBatchSize(len(items), limit); err != nil {
		return nil, err
	}
	if err := l.gate.Spend(c, len(items)); err != nil {
		return nil, err
	}
	keys, err := l.state.Load().Keyring(c.Name)
	if err != nil {
		return nil, err
	}
	s := submission{make([]api.Result, len(items)), make([]storage.Entry, len(items))}
	i := 0
	for r := range l.checks.check(receipts.Checker{Keys: keys, AdmitLegacy: options.legacy}, items) {
		s.results[i].Error = r.Finding
		if r.Receipt != nil {
			s.entries[i] = l.keptEntry(r)
			s.results[i].LeafHash = s.entries[i].Leaf.Hash()
		}
		i++
	}
	if err := l.admit(ctx, c, s); err != nil {
		return nil, err
	}
	if err := l.noteLateCopies(ctx, s); err != nil {
		return nil, err
	}
	for i, result := range s.results {
		if result.Error != nil {
			result.Error.Place = items[i].Place
		}
	}
	if options.proof {
		return s.results, l.addProofs(ctx, s, options.wait)
	}
	return s.results, nil
}

func (l *Log) keptEntry(r *receipts.Result) storage.Entry {
	fields := storage.FieldKeys(r.Member(), r.Receipt.Signed, l.config.IndexedFields)
	return storage.Entry{
		Leaf: proofs.NewLeaf(r.Receipt),
		Kept: &storage.Kept{Member: r.Member(), JSON: r.JSON, Fields: fields},
	}
}

// staleTries is how often a submission is checked anew, because other front ends have changed the
// records, before it holds them up.
const staleTries = 3

// admit logs the entries that are under the caller's keys, and fills in the results.
func (l *Log) admit(ctx context.Context, c admin.Caller, s submission) error {
	if err := l.awaitWritable(ctx); err != nil {
		return err
	}
	for range staleTries {
		l.admission.RLock()
		err := l.admitTo(ctx, l.store, c, s)
		l.admission.RUnlock()
		if !errors.Is(err, storage.ErrStale) {
			return err
		}
		if err := l.store.Sync(ctx); err != nil {
			return err
		}
	}
	return l.update(ctx, func(tx *storage.WriteTx) error { return l.admitTo(ctx, tx, c, s) })
}

// admitTo is admit for a caller that holds admission.
func (l *Log) admitTo(ctx context.Context, to appender, c admin.Caller, s submission) error {
	state := l.state.Load()
	if err := state.Confirm(c); err != nil {
		return err
	}
	admitted := make([]storage.Entry, 0, len(s.entries))
	for i, entry := range s.entries {
		result := &s.results[i]
		if result.Error != nil {
			continue
		}
		var err error
		result.Error, err = l.checkKey(state, c, entry.Leaf)
		if err != nil {
			return err
		}
		if result.Error != nil {
			continue
		}
		if entry.Kept != nil && l.records.Erased(entry.Kept.Member, entry.Leaf).Barred {
			entry.Kept = nil
			result.Erased = true
		}
		admitted = append(admitted, entry)
	}
	placed, err := l.append(ctx, to, admitted)
	if err != nil {
		return err
	}
	l.metrics.CountAdmitted(placed, len(s.results))
	for i := range s.results {
		if result := &s.results[i]; result.Error == nil {
			result.Index = &placed[0].Index
			result.Repeated = placed[0].Repeated
			placed = placed[1:]
		}
	}
	return nil
}

func (l *Log) checkKey(r *admin.State, c admin.Caller, leaf proofs.Leaf) (*findings.Finding, error) {
	key := r.Key(leaf.KeyHash())
	if key == nil || (key.Member != c.Name && !c.Owner) {
		return findings.Newf(findings.Fails, findings.CodeUnknownKey,
			"the leaf is not under one of your registered keys"), nil
	}
	isIdentity := key.Role == receipts.RoleIdentity
	if len(key.Ends) == 0 && !r.Sealed && !isIdentity {
		return nil, nil
	}
	// What was logged before the key's end, or the log's, may be sent again.
	if _, logged, err := l.store.Position(leaf.Hash()); logged || err != nil {
		return nil, err
	}
	if isIdentity { // A leaf that nobody could open would keep every audit of the member from passing.
		return findings.Newf(findings.Fails, api.CodeIdentityKey, "its key is an identity key, which signs no receipts").
				WithHint("grants and ends are logged with rlog key"),
			nil
	}
	if r.Sealed {
		return findings.Newf(findings.Fails, api.CodeSealed, "the log is sealed, and takes no more receipts").
			WithHint("send them to its successor " +
				cmp.Or(r.Successor.Name(), "(ask the operator which log that is)")), nil
	}
	return findings.Newf(findings.Fails, proofs.CodeKeyEnded, "its key, %s, is retired", key.Public).
		WithHint("sign with a key that is in use"), nil
}

// addProofs gives each logged receipt its proof, with the leaf in it.
func (l *Log) addProofs(ctx context.Context, s submission, wait time.Duration) error {
	deadline := time.Now().Add(wait)
	for i := range s.results {
		result := &s.results[i]
		if result.Index == nil {
			continue
		}
		proof, err := l.proveIndex(ctx, *result.Index, time.Until(deadline))
		result.Error, err = splitRefusal(err)
		if err != nil {
			return err
		}
		if result.Error == nil {
			result.Proof = new(proof.Blind(s.entries[i].Leaf))
		}
	}
	return nil
}
