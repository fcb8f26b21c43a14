package recorder

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"rlog/internal/disk/chainfile"
	"rlog/receipts"
	"rlog/receipts/rawjson"
	"rlog/recorder/toolpolicy"
)

// A ledger is what the chain leaves undecided. It follows from the chain alone, and is saved only
// so that a start need not read all of that.
type ledger struct {
	Format string `json:"format"`
	// Mark says how much of the chain's file the saved ledger covers.
	chainfile.Mark
	// Open holds the intents that have no last result yet, by call, without their places in the chain.
	Open map[string]rawjson.Object `json:"open"`
	// Held lists the roots of the calls that an approval could still let run, oldest first.
	Held []receipts.Hash `json:"held"`
	// Decided says when each held call ran or was rejected. It may have been held in another chain.
	Decided map[receipts.Hash]time.Time `json:"decided,omitempty"`
}

const ledgerFormat = "rlog/recorder-progress/v1"

func (l *ledger) apply(r Record) {
	switch r.Phase() {
	case PhaseIntent:
		l.Open[r.CallID()] = r.Object
		if r.ApprovalRef() != "" {
			l.decide(r)
		}
	case PhaseResult:
		intent, open := l.Open[r.CallID()]
		if open && r.Outcome() == OutcomeNotRun && r.ApprovalRef() != "" {
			root := Record{intent}.Root() // The call never ran, so its approval is not spent.
			delete(l.Decided, root)
			l.hold(root)
		}
		if r.Outcome() != OutcomeStarted {
			delete(l.Open, r.CallID())
		}
	case PhaseRefusal:
		if r.RejectionRef() != "" {
			l.decide(r)
		} else if r.Decision() == toolpolicy.Hold {
			l.hold(r.Root())
		}
	}
}

func (l *ledger) decide(r Record) {
	root := r.Root()
	l.Held = slices.DeleteFunc(l.Held, func(held receipts.Hash) bool { return held == root })
	l.Decided[root] = r.Time()
}

func (l *ledger) hold(root receipts.Hash) {
	if slices.Contains(l.Held, root) {
		return
	}
	l.Held = append(l.Held, root)
	if excess := len(l.Held) - maxHolds; excess > 0 {
		l.Held = l.Held[excess:]
	}
}

func (l *ledger) openIntents() (intents []Record) {
	for _, intent := range l.Open {
		intents = append(intents, Record{intent})
	}
	slices.SortFunc(intents,
		func(a, b Record) int { return cmp.Or(a.Time().Compare(b.Time()), cmp.Compare(a.CallID(), b.CallID())) })
	return intents
}

func loadLedger(dir string, chain Chain) (*ledger, error) {
	l := &ledger{Format: ledgerFormat, Open: map[string]rawjson.Object{}, Decided: map[receipts.Hash]time.Time{}}
	return l, loadState(filepath.Join(dir, chain.progressFile()), ledgerFormat, l)
}

// replay reads the chain from where the saved ledger stops. Those receipts may be under earlier keys.
func (l *ledger) replay(key *receipts.PrivateKey, chain *chainfile.File) error {
	own, err := receipts.NewKeyring(key.Public())
	if err != nil || l.Size == chain.Size() {
		return err
	}
	checker := receipts.Checker{Keys: own, AdmitOwnKey: true}
	for result := range checker.Check(receipts.Read("", chain.Section(l.Size))) {
		if result.Finding != nil {
			return fmt.Errorf("cannot continue the chain in %s: one of its last receipts does not verify (%s), "+
				"and rlog verify names it; put a good copy back, or use another state directory", chain.Path(),
				result.Finding.Code)
		}
		if record, ours := AsRecord(result.Receipt.Signed); ours {
			l.apply(record.unchained())
		}
	}
	return nil
}
