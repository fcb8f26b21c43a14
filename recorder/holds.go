package recorder

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"rlog/internal/disk"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/recorder/toolpolicy"
)

// maxHolds is how many calls can wait. One more pushes the oldest out.
const maxHolds = 1000

// holds deals with the calls that wait for approval, which all Recorders on a directory share. Only the
// chains say which those are: a call's file and approval, copied back after use or into another state,
// let nothing run.
type holds struct {
	options   Options
	approvers []receipts.Key
	journal   *journal
	webhook   *webhook

	// mu lines this process's calls up for the directory's lock. That is kept from finding an approval
	// until its intent is on disk, so that it serves once.
	mu sync.Mutex
	// known spares reading each held call's file again.
	known  map[string]hold
	chains followedChains
}

type hold struct {
	// call is an unsalted hash of the call, and never leaves memory.
	call receipts.Hash
	at   time.Time
}

// A grant is an approval that a call has taken.
type grant struct {
	held     *Held
	approval *Answer
	// performance is signed once the call is known to have run.
	performance receipts.Performance
}

func newHolds(options Options, approvers []receipts.Key, j *journal, w *webhook) *holds {
	return &holds{
		options:   options,
		approvers: approvers,
		journal:   j,
		webhook:   w,
		known:     map[string]hold{},
		chains:    followedChains{},
	}
}

// fingerprint leaves the context out: a call may be made again in another conversation.
func fingerprint(record Record, fields committed.Fields) receipts.Hash {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", record.AgentID(), record.Tool(), record.PolicyDigest(),
		[]byte(fields.Value(committed.PartArgs)), []byte(fields.Value(committed.PartInput))))
}

// isFor reports whether a verdict on the held call is one on a call with these values.
func (h *Held) isFor(record Record, fields committed.Fields) bool {
	server := h.Fields.Value(PartContext + ".server")
	sameServer := server == nil || bytes.Equal(server, fields.Value(PartContext+".server"))
	return sameServer && fingerprint(h.Record, h.Fields) == fingerprint(record, fields)
}

// locked runs do with the directory's held calls to itself, and known up to date.
func (h *holds) locked(do func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	lock, err := lockHeld(h.options.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	ids, err := HeldIDs(h.options.Dir)
	if err != nil {
		return err
	}
	known := make(map[string]hold, len(ids))
	for _, id := range ids {
		if before, found := h.known[id]; found {
			known[id] = before
		} else if held := h.read(id); held != nil {
			known[id] = hold{fingerprint(held.Record, held.Fields), held.Time()}
		}
	}
	h.known = known
	return do()
}

// read returns nil for a call that cannot be read, and forgets one that has expired or was erased.
func (h *holds) read(id string) *Held {
	held, err := ReadHeld(h.options.Dir, id)
	if errors.Is(err, fs.ErrNotExist) {
		h.forget(id)
	}
	return held
}

// waiting returns the held calls that wanted chooses, and forgets those that no longer wait.
func (h *holds) waiting(wanted func(hold) bool) ([]*Held, error) {
	var found []*Held
	var roots map[receipts.Hash]bool
	for _, id := range slices.Sorted(maps.Keys(h.known)) {
		if !wanted(h.known[id]) {
			continue
		}
		held := h.read(id)
		if held == nil {
			continue
		}
		if roots == nil {
			var err error
			roots, err = h.chains.waitingRoots(h.options.Dir)
			if err != nil {
				return nil, err
			}
		}
		held.closed = !roots[held.Root()]
		if !held.closed || held.Decided(h.options.Dir) == Rejected {
			found = append(found, held)
		} else {
			h.forget(id)
		}
	}
	return found, nil
}

// tidy removes what a crash left of calls that no longer wait.
func (h *holds) tidy() {
	if ids, _ := HeldIDs(h.options.Dir); len(ids) == 0 {
		return
	}
	err := h.locked(func() error {
		_, err := h.waiting(func(hold) bool { return true })
		return err
	})
	if err != nil {
		h.options.Logger.Warn("the held calls cannot be read", "error", err)
	}
}

// decide lets a call that the policy holds run if it is approved, and otherwise refuses it.
func (h *holds) decide(c *Call, record Record, reason string) {
	err := h.locked(func() error {
		call := fingerprint(record, c.content.Fields())
		same, err := h.waiting(func(other hold) bool { return other.call == call })
		if err != nil {
			return err
		}
		same = slices.DeleteFunc(same, func(held *Held) bool { return !held.isFor(record, c.content.Fields()) })
		for _, held := range same {
			if answer := h.rejection(held); answer != nil {
				h.tellRejected(c, record, held, answer)
				return nil
			}
		}
		same = slices.DeleteFunc(same, func(held *Held) bool { return held.closed })
		switch {
		case len(same) > 0:
			h.repeat(c, record, reason, same)
		case c.resumes != nil:
			c.lapse()
		default:
			return h.putAside(c, record, reason)
		}
		return nil
	})
	if err == nil {
		return
	}
	c.refusal = fmt.Errorf("the call did not run: it needs approval, and could not be put aside for that: %w", err)
	if c.first == nil {
		c.first = h.journal.submit(newEntry(record.as(PhaseRefusal), c.content))
	}
}

// putAside refuses a call, and makes it wait for approval.
func (h *holds) putAside(c *Call, record Record, reason string) error {
	id := HoldID(c.content.Root())
	c.first = h.journal.submit(newEntry(record.as(PhaseRefusal), c.content))
	if err := (Stored{c.first}).Wait(); err != nil {
		return err
	}
	file := heldFile{Format: heldFormat, Receipt: c.first.receipt, Chain: h.journal.number, ValuesAt: c.first.valuesAt}
	if err := h.add(id, file); err != nil {
		return err
	}
	h.refuse(c, &Held{Record: c.first.record}, reason)
	h.webhook.tell(h.options.link(id))
	h.options.Logger.Info("a call is held; rlog approve shows it", "id", id)
	return nil
}

// repeat decides a call that is held already. It is held twice if it was made again while the first
// was under way, and the first then came back.
func (h *holds) repeat(c *Call, record Record, reason string, same []*Held) {
	now := time.Now()
	record = record.with(stamp(now))
	for _, held := range same {
		approval, err := h.answer(held, Approved, now)
		if err == nil {
			h.admit(c, record, &grant{held: held, approval: approval})
			return
		}
		if !errors.Is(err, fs.ErrNotExist) {
			reason = "its approval does not count, because " + err.Error()
		}
	}
	c.first = h.journal.submit(h.entryFor(same[0], record.as(PhaseRefusal)))
	h.refuse(c, same[0], reason)
}

// refuse tells a call that it is held.
func (h *holds) refuse(c *Call, held *Held, reason string) {
	c.held = held
	c.refusal = &Refusal{Decision: toolpolicy.Hold, Reason: reason, Hold: held.ID(), Link: h.options.link(held.ID())}
}

// entryFor returns an entry with the very root that was held. Each chain's store holds its own values.
func (h *holds) entryFor(held *Held, record Record) *entry {
	e := newEntry(record, held.content)
	if max(held.file.Chain, firstChain) == h.journal.number {
		e.values = nil
	}
	return e
}

func (h *holds) admit(c *Call, record Record, g *grant) {
	ref := g.approval.Ref
	intent := h.entryFor(g.held, record.with(textField("approval_ref", ref.Prefixed())))
	if g.held.file.Stored != ref {
		intent.approval = g.approval.Text
	}
	c.first = h.journal.submit(intent)
	if (Stored{c.first}).Wait() != nil {
		return
	}
	h.forget(g.held.ID())
	g.held.file.Stored = ref
	g.performance = receipts.Performance{
		AgentID: record.AgentID(), RunID: record.CallID(), Action: g.held.Action(), Approval: ref, At: record.Time(),
	}
	// Under the held call's salts, the result has the intent's hash of the arguments, and its own conversation.
	c.content = committed.RestoreContent(g.held.content.Secret(), c.content.Fields())
	c.grant = g
}

// giveBack lets an approval serve again, once the chain says that its call never ran.
// A crash before it is done loses the approval, and the call is held anew.
func (h *holds) giveBack(g *grant) {
	id := g.held.ID()
	err := h.locked(func() error {
		if err := h.add(id, g.held.file); err != nil {
			return err
		}
		return writeVerdict(h.options.Dir, id, Approved, g.approval.Text)
	})
	if err != nil {
		h.options.Logger.Warn("an approved call did not run, and must be approved again", "id", id, "error", err)
	}
}

func (h *holds) add(id string, file heldFile) error {
	if len(h.known) >= maxHolds {
		byAge := func(a, b string) int { return h.known[a].at.Compare(h.known[b].at) }
		h.forget(slices.MinFunc(slices.Collect(maps.Keys(h.known)), byAge))
	}
	if err := os.MkdirAll(filepath.Join(h.options.Dir, heldDir), disk.PrivateDir); err != nil {
		return err
	}
	return saveState(heldPath(h.options.Dir, id, heldSuffix), &file)
}

func (h *holds) forget(id string) {
	delete(h.known, id)
	// A file that stays lets nothing run, and the next start tries again.
	for _, suffix := range []string{approvalSuffix, rejectionSuffix, heldSuffix} {
		_ = os.Remove(heldPath(h.options.Dir, id, suffix))
	}
}
