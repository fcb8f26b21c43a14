package recorder

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"rlog/recorder/toolpolicy"
)

// rejectionPoll is how soon a rejection is recorded, if the agent does not ask again.
const rejectionPoll = time.Second

// rejection returns nil unless a rejection of the call counts.
func (h *holds) rejection(held *Held) *Answer {
	answer, err := h.answer(held, Rejected, time.Now())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.options.Logger.Warn("a rejection does not count", "id", held.ID(), "error", err)
	}
	return answer
}

// rejectionEntry returns the refusal after which no approval of a held call counts.
func (h *holds) rejectionEntry(held *Held, record Record, answer *Answer) *entry {
	cites := textField("rejection_ref", answer.Ref.Prefixed())
	e := h.entryFor(held, record.as(PhaseRefusal).with(cites, stamp(time.Now())))
	if held.file.Stored != answer.Ref {
		e.approval = answer.Text
	}
	return e
}

// tellRejected refuses a call that a person has rejected. If it is made yet again, it is held anew.
func (h *holds) tellRejected(c *Call, record Record, held *Held, answer *Answer) {
	c.first = h.journal.submit(h.rejectionEntry(held, record, answer))
	reason := cmp.Or(answer.By, "an approver") + " rejected it"
	if answer.Reason != "" {
		reason += ": " + answer.Reason
	}
	c.refusal = &Refusal{Decision: toolpolicy.Hold, Reason: reason, Rejected: true}
	if (Stored{c.first}).Wait() == nil {
		h.forget(held.ID())
	}
}

// watchRejections puts rejections among the receipts until closing, since the agent may never ask again.
func (h *holds) watchRejections(closing chan struct{}) {
	ticker := time.NewTicker(rejectionPoll)
	defer ticker.Stop()
	var seen []string
	for {
		select {
		case <-ticker.C:
			seen = h.recordRejections(seen)
		case <-closing:
			h.recordRejections(seen)
			return
		}
	}
}

// recordRejections passes over the calls in seen, and returns those that need no further look.
func (h *holds) recordRejections(seen []string) (done []string) {
	entries, _ := os.ReadDir(filepath.Join(h.options.Dir, heldDir)) // It is made with the first held call.
	for _, entry := range entries {
		id, isRejection := strings.CutSuffix(entry.Name(), rejectionSuffix)
		if !isRejection {
			continue
		}
		if !slices.Contains(seen, id) && h.locked(func() error { return h.recordRejection(id) }) != nil {
			continue // The journal reports a disk that fails.
		}
		done = append(done, id)
	}
	return done
}

var errNoRejection = errors.New("no rejection counts")

func (h *holds) recordRejection(id string) error {
	held := h.read(id)
	// A Recorder with another policy may have other approvers.
	if held == nil || held.AgentID() != h.options.AgentID ||
		held.PolicyDigest() != h.options.Policy.Digest().Prefixed() {
		return nil
	}
	answer := h.rejection(held)
	if answer == nil {
		return errNoRejection
	}
	if held.file.Stored == answer.Ref {
		return nil
	}
	if err := (Stored{h.journal.submit(h.rejectionEntry(held, held.unchained(), answer))}).Wait(); err != nil {
		return err
	}
	held.file.Stored = answer.Ref
	return saveState(heldPath(h.options.Dir, id, heldSuffix), &held.file)
}

// answer returns a held call's approval or rejection, if it counts now. It removes one that no approver
// signed, which would stand in the way of the opposite verdict.
func (h *holds) answer(held *Held, verdict Verdict, now time.Time) (*Answer, error) {
	text, err := readVerdict(h.options.Dir, held.ID(), verdict)
	if err != nil {
		return nil, err
	}
	if verdict == Rejected && held.isStoredRejection(text) { // It stands, even if its approver has been removed since.
		return newAnswer(text)
	}
	answer, err := checkAnswer(text, h.approvers, h.rosterDir(), held.Record, now)
	if err == nil {
		err = h.checkListed(answer)
	}
	if err == nil && answer.Rejected == (verdict == Rejected) {
		return answer, nil
	}
	if held.Decided(h.options.Dir) == verdict {
		_ = os.Remove(heldPath(h.options.Dir, held.ID(), verdict.suffix())) // The next look tries again.
	}
	return nil, cmp.Or(err, errors.New("it says the opposite"))
}

// rosterDir is empty unless the owner named a console. Otherwise a tool that writes files could enrol itself.
func (h *holds) rosterDir() string {
	if h.options.Console == "" {
		return ""
	}
	return h.options.Dir
}
