package witness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rlog/proofs"
)

// An observation is a checkpoint that the log has signed, and that this witness has not cosigned.
type observation struct {
	proofs.Checkpoint
	source source
	since  time.Time
	// lasting says that it is stored. A peer's need not be, since the peer shows it again.
	lasting bool
	// failures counts the times that the log gave no proof, and problem is the last reason.
	failures int
	problem  error
	// alarm is the problem once it has gone on for long enough.
	alarm string
}

// A source says where an observation came from. Each has its own room, so none can crowd out another.
type source string

const (
	fromStranger source = "a submission"
	fromRefusal  source = "a refused request"
	fromAhead    source = "an earlier observation"
	fromLog      source = "the log's URL"
)

const peerPrefix = "the peer "

func fromPeer(peer proofs.VKey) source { return source(peerPrefix + peer.Name()) }

func (s source) isPeer() bool { return strings.HasPrefix(string(s), peerPrefix) }

const (
	// A peer has room for its oldest open head, which carries the alarm, and its newest.
	peerRoom  = 2
	otherRoom = 8
	// alarmAfter is how often a log may fail to give a proof before that is an alarm.
	alarmAfter = 3
)

// A standing is what the witness can say of a checkpoint.
type standing int

const (
	consistent standing = iota
	forked
	open
	crowdedOut
)

// The methods below need mu held.

func (l *watchedLog) observations() []*observation {
	if l.ahead == nil {
		return l.questions
	}
	return append(slices.Clip(l.questions), l.ahead)
}

// compare checks a checkpoint against all of its size that the witness has, and convicts the log if
// one differs.
func (l *watchedLog) compare(checkpoint proofs.Checkpoint, from source) standing {
	if l.evidence != nil {
		return forked
	}
	if checkpoint.Size == 0 {
		return consistent
	}
	own, isOwn := l.recall(checkpoint.Size)
	var rivals []proofs.Checkpoint
	if isOwn {
		rivals = append(rivals, own)
	}
	for _, seen := range l.observations() {
		rivals = append(rivals, seen.Checkpoint)
	}
	for _, rival := range rivals {
		if rival.Size == checkpoint.Size && rival.Root != checkpoint.Root {
			// A failed write has stopped the witness.
			_ = l.convict(proofs.NewEvidence(rival, checkpoint, proofs.Hash{}, nil), from)
			return forked
		}
	}
	if isOwn || (l.ahead != nil && l.aheadOf == l.latest.Tree && l.ahead.Tree == checkpoint.Tree) {
		return consistent
	}
	return open
}

// observe takes in a checkpoint. If that leaves it open, it returns the question to be put to the log.
func (l *watchedLog) observe(checkpoint proofs.Checkpoint, from source) (standing, *observation) {
	seen := &observation{Checkpoint: checkpoint, source: from, since: now(), lasting: from == fromStranger}
	result := l.compare(checkpoint, from)
	if result == consistent {
		l.settle(seen)
	}
	if result != open {
		return result, nil
	}
	if l.address == nil && !from.isPeer() {
		return open, nil // Nothing could ever answer it, so anyone could raise an alarm for good.
	}
	if seen = l.enqueue(seen); seen == nil {
		return crowdedOut, nil
	}
	return open, seen
}

// enqueue returns the question that stands for an observation, or nil if there is no room.
func (l *watchedLog) enqueue(seen *observation) *observation {
	count := 0
	newest := 0
	for i, question := range l.questions {
		if question.Tree == seen.Tree && (question.source == seen.source || !question.source.isPeer()) {
			question.lasting = question.lasting || seen.lasting
			return question
		}
		if question.source == seen.source {
			count++
			newest = i
		}
	}
	if seen.source.isPeer() && count >= peerRoom {
		l.questions = slices.Delete(l.questions, newest, newest+1)
	} else if count >= otherRoom {
		return nil
	}
	l.questions = append(l.questions, seen)
	return seen
}

// anchor returns the largest checkpoint that is known to agree with the latest.
func (l *watchedLog) anchor() proofs.Checkpoint {
	if l.ahead != nil && l.aheadOf != l.latest.Tree { // The log has moved on, perhaps another way.
		if l.address != nil { // Otherwise only its peer's later heads can settle it.
			l.ahead.source = fromAhead
		}
		l.enqueue(l.ahead) // If there is no room, alarms are up already.
		l.ahead = nil
	}
	if l.ahead != nil {
		return l.ahead.Checkpoint
	}
	return l.latest
}

// settle closes the questions that a consistent observation answers.
func (l *watchedLog) settle(seen *observation) {
	l.questions = slices.DeleteFunc(l.questions, func(question *observation) bool {
		// Without tiles, all there is to go by is that a peer's head extends its earlier ones.
		overtaken := l.address == nil && seen.source.isPeer() && question.source == seen.source &&
			question.Size < seen.Size
		if question.Tree != seen.Tree && !overtaken {
			return false
		}
		if question.alarm != "" {
			l.logger.Info("an unresolved checkpoint has turned out consistent", "size", question.Size)
		}
		seen.lasting = seen.lasting || question.lasting
		question.problem = nil
		question.alarm = ""
		return true
	})
	if l.ahead != nil && l.ahead.Tree == seen.Tree {
		l.ahead.lasting = l.ahead.lasting || seen.lasting
	}
}

// extend notes that an observation is proven to extend the anchor, at a time when the latest tree was base.
func (l *watchedLog) extend(seen *observation, base proofs.Tree) {
	if l.ahead != nil {
		seen.lasting = seen.lasting || l.ahead.lasting
	}
	seen.failures = 0
	l.ahead = seen
	l.aheadOf = base
}

// fail notes that the log gave no proof for a question.
func (l *watchedLog) fail(question *observation, problem error) {
	question.problem = problem
	question.failures++
	if question.failures < alarmAfter && question.alarm == "" {
		return
	}
	if question.alarm == "" {
		l.logger.Warn("unresolved: a signed checkpoint cannot be shown consistent", "size", question.Size, "from",
			question.source, "cause", problem)
	}
	// The log chose some of these words, and must not be able to make the state unwritable.
	question.alarm = strings.ToValidUTF8(fmt.Sprintf("%.500s", problem), "?")
	question.lasting = true
}
