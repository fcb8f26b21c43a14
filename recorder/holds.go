package recorder

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"rlog/internal/durable"
	"rlog/receipts"
	"rlog/toolpolicy"
)

// maxHolds is how many calls can wait. One more pushes the oldest out.
const maxHolds = 1000

// holds knows the calls that wait for approval. Only the chain says which those are: a call's file
// and approval, copied back after use or into another state, let nothing run.
type holds struct {
	options   Options
	approvers *receipts.Keyring

	// mu is kept from finding an approval until its intent is on disk, so that it serves once.
	mu      sync.Mutex
	waiting []hold // oldest first
}

type hold struct {
	id string
	// call is an unsalted hash of the call, and never leaves memory.
	call receipts.Hash
}

func fingerprint(record Record, fields receipts.Fields) (sum receipts.Hash) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q", record.AgentID(), record.Tool(), record.PolicyDigest())
	for _, field := range fields {
		fmt.Fprintf(hash, "%q %d %s", field.Name, len(field.Value), []byte(field.Value))
	}
	hash.Sum(sum[:0])
	return sum
}

func loadHolds(options Options, approvers *receipts.Keyring, roots []receipts.Hash) (*holds, error) {
	h, kept := &holds{options: options, approvers: approvers}, map[string]bool{}
	for _, root := range roots {
		if held, err := ReadHeld(options.Dir, holdID(root)); err == nil && held.Root() == root {
			h.waiting, kept[held.ID()] = append(h.waiting, hold{held.ID(), fingerprint(held.Record, held.Fields)}), true
		}
	}
	ids, err := HeldIDs(options.Dir)
	for _, id := range ids {
		if !kept[id] {
			h.forget(id)
		}
	}
	return h, err
}

// decide lets a call that the policy holds run if it is approved, and otherwise refuses it.
func (h *holds) decide(c *Call, record Record, reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	call := fingerprint(record, c.content.Fields())
	held := h.find(call)
	if held == nil {
		c.first = c.recorder.journal.submit(newEntry(record.as(PhaseRefusal), c.content))
		id := holdID(c.content.Root())
		if c.refusal = (&Refusal{toolpolicy.Hold, reason, id}); (Stored{c.first}).Wait() == nil {
			if err := h.add(hold{id, call}, heldFile{heldFormat, c.first.receipt, c.first.valuesAt}); err != nil {
				c.refusal = fmt.Errorf("the call did not run: it needs approval, and could not be put aside for that: %w", err)
			}
		}
		return
	}
	// With the held call's salts, this receipt has the very root that was approved.
	now := time.Now()
	c.content = held.content
	record.Object = c.content.Commit(record.WithAll(stamp(now)))
	approval, err := h.approval(held, now)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			reason = "its approval does not count, because " + err.Error()
		}
		c.first = c.recorder.journal.submit(&entry{record: record.as(PhaseRefusal)})
		c.refusal = &Refusal{toolpolicy.Hold, reason, held.ID()}
		return
	}
	ref := receipts.Hash(sha256.Sum256(approval))
	c.performance = &receipts.Performance{AgentID: record.AgentID(), RunID: record.CallID(), Action: held.Action(), Approval: ref, At: now}
	record = record.with(textMember("approval_ref", ref.Prefixed()))
	if c.first = c.recorder.journal.submit(&entry{record: record, approval: approval}); (Stored{c.first}).Wait() == nil {
		h.forget(held.ID())
	}
}

func (h *holds) find(call receipts.Hash) *Held {
	i := slices.IndexFunc(h.waiting, func(w hold) bool { return w.call == call })
	if i < 0 {
		return nil
	}
	held, err := ReadHeld(h.options.Dir, h.waiting[i].id)
	if err != nil || fingerprint(held.Record, held.Fields) != call {
		h.forget(h.waiting[i].id)
		return nil
	}
	return held
}

func (h *holds) add(waiting hold, file heldFile) error {
	if len(h.waiting) == maxHolds {
		h.forget(h.waiting[0].id)
	}
	if err := os.MkdirAll(filepath.Join(h.options.Dir, heldDir), durable.PrivateDir); err != nil {
		return err
	} else if err := saveState(heldPath(h.options.Dir, waiting.id, heldSuffix), &file); err != nil {
		return err
	}
	h.waiting = append(h.waiting, waiting)
	h.options.Logger.Info("a call is held; rlog approve shows it", "id", waiting.id)
	return nil
}

func (h *holds) forget(id string) {
	h.waiting = slices.DeleteFunc(h.waiting, func(w hold) bool { return w.id == id })
	// A file that stays lets nothing run, and the next start tries again.
	_, _ = os.Remove(heldPath(h.options.Dir, id, approvalSuffix)), os.Remove(heldPath(h.options.Dir, id, heldSuffix))
}

// approval returns the held call's approval, in canonical form, if it counts now.
func (h *holds) approval(held *Held, now time.Time) ([]byte, error) {
	text, err := os.ReadFile(heldPath(h.options.Dir, held.ID(), approvalSuffix))
	if err != nil {
		return nil, err
	}
	text = bytes.TrimSpace(receipts.DecodeBytes(text))
	receipt, err := receipts.Checker{Keys: h.approvers}.CheckOne(text)
	if err != nil {
		return nil, fmt.Errorf("no approver's key verifies it (%s)", receipts.AsFinding(err).Code)
	} else if err := CheckApproval(receipt.Signed, held.Record, now); err != nil {
		return nil, err
	}
	return receipts.Canonical(text)
}
