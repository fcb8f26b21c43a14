package recorder

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"rlog/internal/linefile"
	"rlog/receipts"
	"rlog/toolpolicy"
)

// A ledger is what the chain leaves undecided. It follows from the chain alone, and is saved only
// so that a start need not read all of that.
type ledger struct {
	Format string `json:"format"`
	// Size and Last say how much of the chain's file the saved ledger covers, and how that ends.
	Size int64         `json:"size"`
	Last receipts.Hash `json:"last"`
	// Open holds the intents that have no last result yet, by call, without their places in the chain.
	Open map[string]receipts.Object `json:"open"`
	// Held lists the roots of the calls that an approval could still let run, oldest first.
	Held []receipts.Hash `json:"held"`
}

const ledgerFormat = "rlog/recorder-progress/v1"

func (l *ledger) apply(r Record) {
	switch r.Phase() {
	case PhaseIntent:
		if l.Open[r.CallID()] = r.Object; r.ApprovalRef() != "" {
			root := r.Root()
			l.Held = slices.DeleteFunc(l.Held, func(held receipts.Hash) bool { return held == root })
		}
	case PhaseResult:
		intent, open := l.Open[r.CallID()]
		if open && r.Outcome() == OutcomeNotRun && r.ApprovalRef() != "" {
			l.hold(Record{intent}.Root()) // The call never ran, so its approval is not spent.
		}
		if r.Outcome() != OutcomeStarted {
			delete(l.Open, r.CallID())
		}
	case PhaseRefusal:
		if r.Decision() == toolpolicy.Hold {
			l.hold(r.Root())
		}
	}
}

func (l *ledger) hold(root receipts.Hash) {
	if !slices.Contains(l.Held, root) {
		l.Held = append(l.Held[max(len(l.Held)+1-maxHolds, 0):], root)
	}
}

func (l *ledger) openIntents() (intents []Record) {
	for _, intent := range l.Open {
		intents = append(intents, Record{intent})
	}
	slices.SortFunc(intents, func(a, b Record) int { return cmp.Or(a.Time().Compare(b.Time()), cmp.Compare(a.CallID(), b.CallID())) })
	return intents
}

func (l *ledger) save(dir string, chain *linefile.File) error {
	last, err := chain.LastLine(chain.Size())
	if err != nil {
		return err
	}
	l.Size, l.Last = chain.Size(), sha256.Sum256(last)
	return saveState(filepath.Join(dir, progressFile), l)
}

var errChainChanged = errors.New("it has lost or changed receipts since the last run, and going on from here would fork the chain; " +
	"put the whole file back, or start a new chain in another state directory")

// recoverLedger reads the chain from where the saved ledger stops, and makes signer follow its end.
func recoverLedger(options Options, chain *linefile.File, sent int64, signer *receipts.Signer) (*ledger, error) {
	l := &ledger{Format: ledgerFormat, Last: sha256.Sum256(nil), Open: map[string]receipts.Object{}}
	if err := loadState(filepath.Join(options.Dir, progressFile), ledgerFormat, l); err != nil {
		return nil, err
	}
	if chain.Size() < max(l.Size, sent) {
		return nil, errChainChanged
	}
	if last, err := chain.LastLine(l.Size); err != nil {
		return nil, err
	} else if sha256.Sum256(last) != l.Last {
		return nil, errChainChanged
	}
	if err := chain.Mend(linefile.IsJSON); err != nil || chain.Size() == 0 {
		return l, err
	}
	if err := l.replay(options.Key, chain); err != nil {
		return nil, err
	}
	last, err := chain.LastLine(chain.Size())
	if err == nil {
		err = signer.Continue(last)
	}
	if err != nil {
		return nil, notOurs(receipts.AsFinding(err))
	}
	return l, nil
}

func (l *ledger) replay(key *receipts.PrivateKey, chain *linefile.File) error {
	own, err := receipts.NewKeyring(key.Public())
	if err != nil || l.Size == chain.Size() {
		return err
	}
	for result := range (receipts.Checker{Keys: own}).Check(receipts.Read("", chain.Section(l.Size))) {
		if result.Finding != nil {
			return notOurs(result.Finding)
		} else if record, ours := AsRecord(result.Receipt.Signed); ours {
			l.apply(Record{record.Without("sequence").Without("previous_receipt_hash")})
		}
	}
	return nil
}

func notOurs(finding *receipts.Finding) error {
	return fmt.Errorf("one of its last receipts does not verify under this key (%s), and rlog verify names it; "+
		"use the chain's own key, or another state directory", finding.Code)
}
