package log

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"rlog/api/registry"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
)

// recordChain is the log's own chain of receipts. Log.admission guards it.
type recordChain struct {
	all []record
	// logged counts the records that are in the tree. The rest wait for the start-up guard.
	logged int
	signer receipts.Signer
	erased erasedSet
}

type record struct {
	registry.Record
	receipt []byte
	leaf    proofs.Leaf
	index   uint64
}

// A roster is the state that the records add up to. It is replaced, never changed.
type roster struct {
	*registry.Registry
	keyrings sync.Map // member's name, or "" for all, to *receipts.Keyring
}

// keyring returns a member's keys or, for "", everyone's.
func (r *roster) keyring(member string) (*receipts.Keyring, error) {
	if ring, found := r.keyrings.Load(member); found {
		return ring.(*receipts.Keyring), nil
	}
	var keys []receipts.Key
	for name, m := range r.Members {
		if member == "" || member == name {
			keys = append(keys, m.Keys...)
		}
	}
	ring, err := receipts.NewKeyring(keys...)
	if err == nil {
		r.keyrings.Store(member, ring)
	}
	return ring, err
}

func (l *Log) replay(records []record) (*roster, error) {
	state, err := registry.New(l.config.VKey, l.config.AdminKey)
	for i := 0; i < len(records) && err == nil; i++ {
		err = state.Apply(records[i].Record, records[i].index)
	}
	return &roster{Registry: state}, err
}

// after is replay for the few records that follow the roster's own.
func (r *roster) after(records ...record) (_ *roster, err error) {
	state := r.Registry
	for i := 0; i < len(records) && err == nil; i++ {
		state, err = state.After(records[i].Record, records[i].index)
	}
	return &roster{Registry: state}, err
}

func (l *Log) recordChecker() (receipts.Checker, error) {
	ring, err := receipts.NewKeyring(l.keys.admin.Public())
	return receipts.Checker{Keys: ring}, err
}

// nextRecordIndex returns where a record will stand that has so many others waiting before it.
// Nothing else enters the tree while records wait.
func (l *Log) nextRecordIndex(waiting int) uint64 { return l.store.Size() + uint64(waiting) }

// loadRecords reads the records that are not known to be in the tree, and puts them in force.
func (l *Log) loadRecords(tx *storage.WriteTx) error {
	chain, known := l.records, len(l.records.all)
	chain.all = chain.all[:chain.logged]
	stored, err := l.store.Records(uint64(chain.logged))
	if err != nil {
		return err
	}
	var from uint64
	if chain.logged > 0 {
		from = chain.all[chain.logged-1].index + 1
	}
	inTree, err := l.store.OwnLeaves(from)
	if err != nil {
		return err
	}
	checker, err := l.recordChecker()
	if err != nil {
		return err
	}
	items := func(yield func(receipts.Item) bool) {
		for i := 0; i < len(stored) && yield(receipts.Item{JSON: stored[i]}); i++ {
		}
	}
	var policyChanged, policyWaits bool
	for result := range checker.Check(items) {
		r := record{receipt: result.JSON}
		if result.Finding != nil {
			err = result.Finding
		} else {
			r.leaf = proofs.NewLeaf(result.Receipt)
			r.Record, err = registry.ParseRecord(result.Receipt)
		}
		if err != nil {
			return fmt.Errorf("the log's own record %d cannot be read: %w", len(chain.all), err)
		}
		var logged bool
		if r.index, logged = inTree[r.leaf.Hash()]; logged {
			chain.logged++
			delete(inTree, r.leaf.Hash())
		} else {
			r.index = l.nextRecordIndex(len(chain.all) - chain.logged)
		}
		if r.Type == registry.SetPolicy && len(chain.all) >= known {
			policyChanged, policyWaits = true, !logged
		}
		chain.all = append(chain.all, r)
	}
	if len(inTree) > 0 {
		return errors.New("the tree holds records that the private store lacks: an older copy of the private store was put back; restore the newest copy")
	}
	if len(stored) > 0 {
		if err := chain.signer.Continue(stored[len(stored)-1]); err != nil {
			return err
		}
	}
	var state *roster
	if known > 0 && known == l.records.logged {
		state, err = l.roster.Load().after(chain.all[known:]...)
	} else { // Records that were waiting may stand elsewhere than was thought.
		state, err = l.replay(chain.all)
	}
	if err != nil {
		return err
	} else if policyChanged {
		return l.changePolicy(policyWaits, func(*storage.StoredHead) error {
			l.setRecords(tx, chain, state)
			return nil
		})
	}
	l.setRecords(tx, chain, state)
	return nil
}

func (l *Log) setRecords(tx *storage.WriteTx, chain recordChain, state *roster) {
	chain.erased.catchUp(chain.all)
	l.records = chain
	l.roster.Store(state)
	tx.Seen(uint64(chain.logged))
}

// logRecords puts the waiting records in the tree.
func (l *Log) logRecords(ctx context.Context, tx *storage.WriteTx) error {
	// One at a time, since Tessera does not promise to keep the order of a batch.
	for l.records.logged < len(l.records.all) {
		if _, err := l.append(ctx, tx, []storage.Entry{{Leaf: l.records.all[l.records.logged].leaf}}); err != nil {
			return err
		}
		l.records.logged++
		tx.Seen(uint64(l.records.logged))
	}
	return nil
}

// openForWrites runs once the start-up guard has passed.
func (l *Log) openForWrites() {
	ctx := context.Background()
	err := l.inTurn(ctx, func(tx *storage.WriteTx) error {
		err := l.logRecords(ctx, tx)
		l.writable.Store(err == nil)
		return err
	})
	if l.stopUnlessItPasses(err); passes(err) { // No leaf gets past waiting records, and the next transaction logs them.
		l.writable.Store(true)
	}
}

// loggedRecords returns a page of the records that are in the tree, from index from on.
func (l *Log) loggedRecords(c caller, from uint64) *page {
	l.admission.RLock()
	defer l.admission.RUnlock()
	p := newPage()
	for _, r := range l.records.all[:l.records.logged] {
		receipt := r.receipt
		if !l.options.PublicEntries && !c.sees(r.Record) {
			receipt = nil
		}
		if r.index >= from && !p.add(r.index, receipt) {
			break
		}
	}
	return p
}
