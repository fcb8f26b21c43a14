package recorder

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"rlog/receipts"
)

// SendsToLog reports whether a log has ever taken receipts of a state directory from a Recorder.
func SendsToLog(dir string) (bool, error) {
	chains, err := Chains(dir)
	return slices.ContainsFunc(chains, func(chain Chain) bool { return sentOf(dir, chain).Log != "" }), err
}

// UnsentAnswers reports whether a Recorder has taken an approval or a rejection that no log has acknowledged.
// Until one has, retiring the approver's key would keep it out of the log for ever.
func UnsentAnswers(dir string) (bool, error) {
	lock, err := lockHeld(dir) // An answer that is being taken is on disk once the lock is free.
	if err != nil {
		return false, err
	}
	defer lock.Close()
	chains, err := Chains(dir)
	isUnsent := func(chain Chain) bool {
		return sentOf(dir, chain).Approvals < stateDir{path: dir}.size(chain.ApprovalsFile())
	}
	return slices.ContainsFunc(chains, isUnsent), err
}

// WithdrawAnswers takes back a key's approvals and rejections that no Recorder has acted on, so that others
// can decide those calls.
func WithdrawAnswers(dir string, key receipts.PublicKey) error {
	lock, err := lockHeld(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	ids, err := HeldIDs(dir)
	for _, id := range ids {
		for _, verdict := range []Verdict{Approved, Rejected} {
			text, _ := readVerdict(dir, id, verdict) // Most calls have none.
			if named, _ := receipts.CarriedKey(text); named.Public != key {
				continue
			}
			if held, unreadable := ReadHeld(dir, id); unreadable != nil || !held.isStoredRejection(text) {
				err = errors.Join(err, os.Remove(heldPath(dir, id, verdict.suffix())))
			}
		}
	}
	return err
}

// sentOf takes a file that cannot be read to say that nothing was sent.
func sentOf(dir string, chain Chain) sent {
	var s sent
	if loadState(filepath.Join(dir, chain.sentFile()), sentFormat, &s) != nil {
		return sent{}
	}
	return s
}
