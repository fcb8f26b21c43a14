package witness

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"rlog/proofs"
)

// A watchedLog is all that the witness knows of one log.
type watchedLog struct {
	key    proofs.LogKey
	self   identity
	logger *slog.Logger
	stop   func(error)
	// convicted is closed once there is evidence.
	convicted chan struct{}

	// mu guards the rest. It is never held while the network is asked.
	mu      sync.Mutex
	config  Log
	address *url.URL // of the tiles, or nil
	slot    *stateSlot
	failure error // a write whose outcome is unknown, or a rollback
	// startup is nil once the witness has accepted a checkpoint since it was opened.
	startup *startup

	latest         proofs.Checkpoint // its Note is empty until the log's first request
	cosignature    string            // this witness's line for latest, once there is one
	grew, accepted time.Time
	// recent holds latest and some before it, smallest first. Most of what peers show is among them.
	recent      []proofs.Checkpoint
	recentBytes int

	// ahead is the largest observation that is proven to extend aheadOf, which was once the latest tree.
	// It is kept because the log may yet show this witness something else.
	ahead   *observation
	aheadOf proofs.Tree
	// questions are the observations that wait for a proof.
	questions []*observation
	// asked is closed and replaced each time that the log has been asked about the questions.
	asked chan struct{}
	views map[proofs.VKey]*peerView

	evidence    *proofs.Evidence
	fork        proofs.Fork
	convictedAt time.Time
}

const maxRecentBytes = 128 << 10

// loadLog reads and verifies a log's state.
func (w *Witness) loadLog(all *states, config Log) (_ *watchedLog, err error) {
	l := &watchedLog{
		logger: w.options.Logger.With("log", config.origin()), stop: w.stop, config: config,
		self: identity{w.verifier, w.dir}, startup: &startup{answered: map[proofs.VKey]bool{}},
		convicted: make(chan struct{}), asked: make(chan struct{}), views: map[proofs.VKey]*peerView{},
	}
	if l.key, l.address, err = config.parse(); err != nil {
		return nil, fmt.Errorf("%s: %w", configFile, err)
	}
	var s state
	if s, l.slot, err = all.open(l.key.Origin); err == nil {
		if err = l.load(s); err != nil {
			err = fmt.Errorf("in %s: %w", filepath.Dir(all.path), err)
		}
	}
	if err != nil {
		return nil, lossOf(strconv.Quote(l.key.Origin), err)
	}
	return l, nil
}

func (l *watchedLog) load(s state) (err error) {
	l.latest = proofs.Checkpoint{Origin: l.key.Origin, Tree: proofs.EmptyTree()}
	l.grew = s.Grew
	l.accepted = s.Grew
	if *s.Checkpoint != "" {
		if l.latest, err = l.key.Open([]byte(*s.Checkpoint)); err != nil {
			return err
		}
		l.remember(l.latest)
	}
	for _, stored := range s.Observations {
		checkpoint, err := l.key.Open([]byte(stored.Checkpoint))
		if err != nil {
			return err
		}
		l.questions = append(
			l.questions,
			&observation{
				Checkpoint: checkpoint,
				source:     stored.Source,
				since:      stored.Since,
				alarm:      stored.Alarm,
				lasting:    true,
			},
		)
	}
	if s.Evidence != nil {
		l.evidence, l.fork, err = l.key.VerifyEvidence(s.Evidence)
		l.convictedAt = s.Convicted
		close(l.convicted)
	}
	return err
}

// save makes the log's state durable, or else stops the witness. The caller holds mu.
func (l *watchedLog) save() error {
	if l.failure != nil {
		return l.failure
	}
	s := state{Checkpoint: &l.latest.Note, Grew: l.grew, Evidence: l.evidence, Convicted: l.convictedAt}
	for _, seen := range l.observations() {
		if seen.lasting {
			s.Observations = append(s.Observations, storedObservation{seen.Note, seen.source, seen.since, seen.alarm})
		}
	}
	if err := l.slot.write(s); err != nil {
		l.failure = fmt.Errorf("cannot store the state of %q: %w", l.key.Origin, err)
		l.stop(l.failure)
	}
	return l.failure
}

// accept durably makes a checkpoint that extends the latest one the latest. The caller holds mu.
func (l *watchedLog) accept(checkpoint proofs.Checkpoint) error {
	l.accepted = now()
	if checkpoint.Size > l.latest.Size || l.latest.Note == "" {
		l.grew = l.accepted
		l.remember(checkpoint)
	}
	l.latest = checkpoint
	l.cosignature = ""
	l.startup = nil
	return l.save()
}

func (l *watchedLog) remember(checkpoint proofs.Checkpoint) {
	l.recent = append(l.recent, checkpoint)
	l.recentBytes += len(checkpoint.Note)
	for l.recentBytes > maxRecentBytes {
		l.recentBytes -= len(l.recent[0].Note)
		l.recent = l.recent[1:]
	}
}

// recall returns the recently accepted checkpoint of the given size. The caller holds mu.
func (l *watchedLog) recall(size uint64) (proofs.Checkpoint, bool) {
	i, found := slices.BinarySearchFunc(l.recent, size,
		func(c proofs.Checkpoint, size uint64) int { return cmp.Compare(c.Size, size) })
	if !found {
		return proofs.Checkpoint{}, false
	}
	return l.recent[i], true
}

// convict is the one way for evidence in, whoever built it: it is verified, and then kept for good.
// The caller holds mu.
func (l *watchedLog) convict(claimed *proofs.Evidence, from source) error {
	if l.evidence != nil {
		return nil
	}
	evidence, fork, err := l.key.VerifyEvidence(claimed)
	if err != nil {
		return err
	}
	l.evidence = evidence
	l.fork = fork
	l.convictedAt = now()
	l.ahead = nil
	l.questions = nil
	close(l.convicted)
	l.logger.Error("the log has forked, and gets no more cosignatures", "smaller", fork.Smaller.Size, "larger",
		fork.Larger.Size, "from", from)
	return l.save()
}

func (l *watchedLog) heldEvidence() *proofs.Evidence {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.evidence
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func (l *watchedLog) reconfigure(config Log) error {
	_, address, err := config.parse()
	if err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.config = config
	l.address = address
	return nil
}
