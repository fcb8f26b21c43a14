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

	"rlog/internal/disk"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/recorder/toolpolicy"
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
	// stored is the hash of an approval that is among the receipts already, and was given back.
	stored receipts.Hash
}

// A grant is an approval that a call has taken.
type grant struct {
	hold     hold
	held     *Held
	approval []byte
	// performance is signed once the call is known to have run.
	performance receipts.Performance
}

func fingerprint(record Record, fields committed.Fields) (sum receipts.Hash) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q", record.AgentID(), record.Tool(), record.PolicyDigest())
	for _, field := range fields {
		fmt.Fprintf(hash, "%q %d %s", field.Name, len(field.Value), []byte(field.Value))
	}
	hash.Sum(sum[:0])
	return sum
}

func loadHolds(options Options, approvers *receipts.Keyring, roots []receipts.Hash) (*holds, error) {
	h := &holds{options: options, approvers: approvers}
	kept := map[string]bool{}
	for _, root := range roots {
		if held, err := ReadHeld(options.Dir, holdID(root)); err == nil && held.Root() == root {
			h.waiting = append(h.waiting, hold{id: held.ID(), call: fingerprint(held.Record, held.Fields)})
			kept[held.ID()] = true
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
	now := time.Now()
	g, unapproved := h.find(call, now)
	if g == nil {
		h.putAside(c, call, record, reason)
		return
	}
	// With the held call's salts, this receipt has the very root that was approved.
	c.content = g.held.content
	record.Object = c.content.Commit(record.WithAll(stamp(now)))
	if unapproved != nil {
		if !errors.Is(unapproved, fs.ErrNotExist) {
			reason = "its approval does not count, because " + unapproved.Error()
		}
		c.first = c.recorder.journal.submit(&entry{record: record.as(PhaseRefusal)})
		c.refusal = &Refusal{toolpolicy.Hold, reason, g.hold.id}
		return
	}
	ref := receipts.Hash(sha256.Sum256(g.approval))
	intent := &entry{record: record.with(textField("approval_ref", ref.Prefixed()))}
	if g.hold.stored != ref {
		intent.approval = g.approval
	}
	c.first = c.recorder.journal.submit(intent)
	if (Stored{c.first}).Wait() != nil {
		return
	}
	h.forget(g.hold.id)
	g.hold.stored = ref
	g.performance = receipts.Performance{
		AgentID: record.AgentID(), RunID: record.CallID(), Action: g.held.Action(), Approval: ref, At: now,
	}
	c.grant = g
}

// putAside refuses a call, and makes it wait for approval.
func (h *holds) putAside(c *Call, call receipts.Hash, record Record, reason string) {
	id := holdID(c.content.Root())
	c.first = c.recorder.journal.submit(newEntry(record.as(PhaseRefusal), c.content))
	c.refusal = &Refusal{toolpolicy.Hold, reason, id}
	if (Stored{c.first}).Wait() != nil {
		return
	}
	if err := h.add(hold{id: id, call: call}, heldFile{heldFormat, c.first.receipt, c.first.valuesAt}); err != nil {
		c.refusal = fmt.Errorf("the call did not run: it needs approval, and could not be put aside for that: %w", err)
		return
	}
	h.options.Logger.Info("a call is held; rlog approve shows it", "id", id)
}

// find returns the hold of a call, or nil, and why its approval does not count. A call has two
// holds if it was made again while the first was under way, and the first then came back.
func (h *holds) find(call receipts.Hash, now time.Time) (found *grant, unapproved error) {
	for _, waiting := range slices.Clone(h.waiting) {
		if waiting.call != call {
			continue
		}
		held, err := ReadHeld(h.options.Dir, waiting.id)
		if err != nil || fingerprint(held.Record, held.Fields) != call {
			h.forget(waiting.id)
			continue
		}
		found = &grant{hold: waiting, held: held}
		found.approval, unapproved = h.approval(held, now)
		if unapproved == nil {
			break
		}
	}
	return found, unapproved
}

// giveBack lets an approval serve again, once the chain says that its call never ran.
// A crash before it is done loses the approval, and the call is held anew.
func (h *holds) giveBack(g *grant) {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := h.add(g.hold, g.held.file)
	if err == nil {
		err = g.held.Deliver(h.options.Dir, g.approval)
	}
	if err != nil {
		h.options.Logger.Warn("an approved call did not run, and must be approved again", "id", g.hold.id, "error", err)
	}
}

func (h *holds) add(waiting hold, file heldFile) error {
	if len(h.waiting) == maxHolds {
		h.forget(h.waiting[0].id)
	}
	if err := os.MkdirAll(filepath.Join(h.options.Dir, heldDir), disk.PrivateDir); err != nil {
		return err
	}
	if err := saveState(heldPath(h.options.Dir, waiting.id, heldSuffix), &file); err != nil {
		return err
	}
	h.waiting = append(h.waiting, waiting)
	return nil
}

func (h *holds) forget(id string) {
	h.waiting = slices.DeleteFunc(h.waiting, func(w hold) bool { return w.id == id })
	// A file that stays lets nothing run, and the next start tries again.
	_ = os.Remove(heldPath(h.options.Dir, id, approvalSuffix))
	_ = os.Remove(heldPath(h.options.Dir, id, heldSuffix))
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
		return nil, fmt.Errorf("no approver's key verifies it (%s)", findings.From(err).Code)
	}
	if err := CheckApproval(receipt.Signed, held.Record, now); err != nil {
		return nil, err
	}
	return receipts.Canonical(text)
}
