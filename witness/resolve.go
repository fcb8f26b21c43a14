package witness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rlog/receipts/findings"
)

// resolve puts the open questions to the log. Only the log's own loop calls it, so strangers
// cannot make the witness ask more often, and nothing else changes what is ahead.
func (w *Witness) resolve(ctx context.Context, log *watchedLog, round int) {
	log.mu.Lock()
	log.anchor()
	var due []*observation
	for _, question := range log.questions {
		if question.failures < slowRetryRounds || round%slowRetryRounds == 0 {
			due = append(due, question)
		}
	}
	log.mu.Unlock()

	asking, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	stuck := map[source]bool{}
	for _, question := range due {
		if w.ask(ctx, asking, log, question) {
			stuck[question.source] = true
		}
	}

	log.mu.Lock()
	_ = log.save() // A failed write has stopped the witness.
	close(log.asked)
	log.asked = make(chan struct{})
	latest := log.latest.Note
	log.mu.Unlock()

	// The log may give a peer the tiles that it keeps from this witness.
	var others []*peer
	for _, p := range w.inForce.Load().peers {
		if latest != "" && stuck[fromPeer(p.VKey)] {
			others = append(others, p)
		}
	}
	withEach(ctx, others, func(ctx context.Context, p *peer) {
		outcome, err := p.remote.Submit(ctx, []byte(latest), false)
		if err == nil && outcome.Verdict == findings.Fails {
			_ = log.hear(p, outcome.Evidence) // The next exchange reports evidence that does not hold.
		}
	})
}

// ask resolves one question within the time of asking, and reports whether it is left with an alarm.
func (w *Witness) ask(ctx, asking context.Context, log *watchedLog, question *observation) bool {
	log.mu.Lock()
	defer log.mu.Unlock()
	if !slices.Contains(log.questions, question) {
		return false
	}
	if result := log.compare(question.Checkpoint, question.source); result != open {
		log.settle(question)
		return false
	}
	anchor := log.anchor()
	base := log.latest.Tree
	address := log.address

	log.mu.Unlock()
	evidence, err := w.findFork(asking, address, anchor, question.Checkpoint)
	log.mu.Lock()

	switch {
	case ctx.Err() != nil || log.evidence != nil:
	case evidence != nil:
		_ = log.convict(evidence, question.source) // A failed write has stopped the witness.
	case errors.Is(err, errNoTiles):
		log.fail(question, fmt.Errorf("%w; give one with rlog-witness add-log", err))
	case err != nil:
		log.fail(question, err)
		return question.alarm != ""
	default:
		log.settle(question)
		if question.Size > anchor.Size {
			log.extend(question, base)
		}
	}
	return false
}
