package recorder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"rlog/internal/disk"
	"rlog/receipts"
	"rlog/receipts/shapes"
)

// A Verdict is what a person has said of a held call. It is empty while the call waits for one.
type Verdict string

// The verdicts.
const (
	Approved Verdict = "approved"
	Rejected Verdict = "rejected"
)

func (v Verdict) suffix() string {
	if v == Rejected {
		return rejectionSuffix
	}
	return approvalSuffix
}

// ErrDecided says that a held call has a verdict that stands.
var ErrDecided = errors.New("the call has been decided already")

// heldTimeout is far longer than the lock on held calls is ever needed.
const heldTimeout = 30 * time.Second

// lockHeld orders all that any process does to a directory's held calls.
func lockHeld(dir string) (io.Closer, error) {
	return lockFile(filepath.Join(dir, heldLock), heldTimeout)
}

// Decided returns the verdict that has been delivered. A Recorder checks its signature before it acts on it.
// An approval that has expired is none.
func (h *Held) Decided(dir string) Verdict {
	if _, err := os.Stat(heldPath(dir, h.ID(), rejectionSuffix)); err == nil {
		return Rejected
	}
	text, err := readVerdict(dir, h.ID(), Approved)
	if err != nil {
		return ""
	}
	signed, err := receipts.UnverifiedFields(text)
	if err != nil || CheckApproval(signed, h.Record, time.Now()) != nil {
		return ""
	}
	return Approved
}

// Answer returns what Decided does, with the rejection or else the approval that has been delivered, unverified.
// That may have expired. It fails with fs.ErrNotExist if the call is no longer held, and so never takes one
// whose verdict is just being used for one that waits.
func (h *Held) Answer(dir string) (_ Verdict, signed []byte, _ error) {
	lock, err := h.lock(dir)
	if err != nil {
		return "", nil, err
	}
	defer lock.Close()
	signed, err = readVerdict(dir, h.ID(), Rejected)
	if errors.Is(err, fs.ErrNotExist) {
		signed, err = readVerdict(dir, h.ID(), Approved)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	return h.Decided(dir), signed, err
}

// lock is lockHeld for a call that is still held.
func (h *Held) lock(dir string) (io.Closer, error) {
	lock, err := lockHeld(dir)
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(heldPath(dir, h.ID(), heldSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(fmt.Errorf("the call %s is no longer held: %w", h.ID(), fs.ErrNotExist), lock.Close())
	}
	return lock, nil
}

// isStoredRejection reports whether text is a rejection of the call that a Recorder has put among the receipts.
func (h *Held) isStoredRejection(text []byte) bool {
	ref, isDecision := receipts.DecisionRef(text)
	signed, _ := receipts.UnverifiedFields(text) // It has no type if it cannot be read.
	return isDecision && ref == h.file.Stored && signed.Is("type", shapes.RejectionType)
}

func readVerdict(dir, id string, verdict Verdict) ([]byte, error) {
	text, err := os.ReadFile(heldPath(dir, id, verdict.suffix()))
	return bytes.TrimSpace(receipts.DecodeBytes(text)), err
}

// Deliver puts a signed approval where the Recorders of a state directory look for it. It fails with
// ErrDecided if the call has been rejected, and with fs.ErrNotExist if it is no longer held.
func (h *Held) Deliver(dir string, approval []byte) error {
	return h.deliver(dir, Approved, approval)
}

// Reject is Deliver for a signed rejection, and fails with ErrDecided if the call has either verdict.
func (h *Held) Reject(dir string, rejection []byte) error {
	return h.deliver(dir, Rejected, rejection)
}

func (h *Held) deliver(dir string, verdict Verdict, signed []byte) error {
	lock, err := h.lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if first := h.Decided(dir); first == Rejected || (first == Approved && verdict == Rejected) {
		return fmt.Errorf("%w: %s is %s", ErrDecided, h.ID(), first)
	}
	return writeVerdict(dir, h.ID(), verdict, signed)
}

func writeVerdict(dir, id string, verdict Verdict, signed []byte) error {
	return disk.Replace(heldPath(dir, id, verdict.suffix()), append(signed, '\n'), disk.PrivateFile)
}
