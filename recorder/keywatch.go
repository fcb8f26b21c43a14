package recorder

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"rlog/client"
	"rlog/receipts"
)

// A keyState says what the journal may sign, and with which key.
type keyState struct {
	key *receipts.PrivateKey
	// member holds the keys of the member that has key, as far as they are known.
	member client.MemberKeys
	// ended is why no call may start. The results of calls under way are signed until resultsUntil.
	ended        error
	resultsUntil time.Time
}

// With these, a Recorder has stopped using a key and sent its receipts within client.RotationNotice.
const (
	keyPoll      = time.Second
	resultsGrace = 2 * time.Second
)

const (
	// startTimeout is how long a start waits to learn that its key has ended.
	startTimeout = 3 * time.Second
	pollTimeout  = 30 * time.Second
)

// endedKeys remembers what the log said, for a start at which it cannot be reached.
type endedKeys struct {
	Format string               `json:"format"`
	Keys   []receipts.PublicKey `json:"keys"`
}

const endedFormat = "rlog/recorder-ended/v1"

// A keyWatch keeps the journal from signing with a key under which the log will take nothing, and
// hands it the next one.
type keyWatch struct {
	options Options
	journal *journal
	ended   endedKeys
	// known holds the keys of the member that has ours, as the log last listed them.
	known client.MemberKeys
	// stale says that the last look at the log failed.
	stale bool

	cancel context.CancelFunc
	done   chan struct{}
}

// watchKey fails if the key is known to be unfit for the chain.
func watchKey(options Options, j *journal) (*keyWatch, error) {
	w := &keyWatch{options: options, journal: j, ended: endedKeys{Format: endedFormat}, stale: true}
	if err := loadState(filepath.Join(options.Dir, endedFile), endedFormat, &w.ended); err != nil {
		return nil, err
	}
	own := options.Key.Public().Public
	if options.Log != nil {
		w.look(context.Background(), own, startTimeout)
	}
	if err := w.unfit(own); err != nil {
		return nil, err
	}
	if former, changed := j.chain.FormerKey(); changed {
		if w.known.Find(own) != nil && slices.Contains(w.known.Others, former) {
			return nil, fmt.Errorf(
				"the chain in %s is another member's; use a key of theirs, or another state directory",
				options.Dir)
		}
		options.Logger.Info("the chain runs on under another key", "from", former, "to", own)
	}
	j.key.Store(&keyState{key: options.Key, member: w.known})
	if options.Log != nil {
		var ctx context.Context
		ctx, w.cancel = context.WithCancel(context.Background())
		w.done = make(chan struct{})
		go w.run(ctx)
	}
	return w, nil
}

func (w *keyWatch) run(ctx context.Context) {
	defer close(w.done)
	ticker := time.NewTicker(keyPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		w.look(ctx, w.journal.key.Load().key.Public().Public, pollTimeout)
		w.decide()
	}
}

// look brings known up to date. If the log is down calls go on, and the shipper says so.
func (w *keyWatch) look(ctx context.Context, own receipts.PublicKey, timeout time.Duration) {
	if w.options.LogChanged != nil && !w.options.LogChanged() && !w.stale {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	w.stale = w.fetch(ctx, own) != nil
	key := w.known.Find(own)
	if key == nil || len(key.Ends) == 0 || slices.Contains(w.ended.Keys, own) {
		return
	}
	// Another process may have added to the file. If it is damaged, it is written anew.
	_ = loadState(filepath.Join(w.options.Dir, endedFile), endedFormat, &w.ended)
	w.ended.Keys = append(w.ended.Keys, own)
	if err := saveIn(w.journal.dir, endedFile, &w.ended); err != nil {
		w.options.Logger.Warn("the next start must learn from the log that the key has ended", "error", err)
	}
}

func (w *keyWatch) fetch(ctx context.Context, own receipts.PublicKey) error {
	remote, release, err := w.options.Log(ctx)
	if err != nil {
		return err
	}
	return errors.Join(remote.UpdateMemberKeys(ctx, own, &w.known), release())
}

// unfit says why nothing more should be signed with a key, or is nil.
func (w *keyWatch) unfit(public receipts.PublicKey) error {
	ended := slices.Contains(w.ended.Keys, public)
	if key := w.known.Find(public); key != nil {
		ended = len(key.Ends) > 0
	}
	if ended {
		return fmt.Errorf("the key %s has ended, and the log takes no more receipts under it; use the next key", public)
	}
	if next := w.known.Replacing(public); next != nil {
		return fmt.Errorf("the key %s is being replaced in the log; use the next key, %s", public, next.Public)
	}
	return nil
}

func (w *keyWatch) decide() {
	was := w.journal.key.Load()
	own := was.key.Public().Public
	if next := w.nextKey(own); next != nil {
		w.journal.key.Store(&keyState{key: next, member: w.known})
		w.options.Logger.Info("the chain runs on under another key", "from", own, "to", next.Public().Public)
		return
	}
	now := &keyState{key: was.key, member: w.known, ended: w.unfit(own), resultsUntil: was.resultsUntil}
	if now.ended != nil && was.ended == nil {
		now.resultsUntil = time.Now().Add(resultsGrace)
		w.options.Logger.Error("calls are refused", "error", now.ended)
	}
	if slices.Contains(w.ended.Keys, own) {
		now.resultsUntil = time.Time{}
	}
	w.journal.key.Store(now)
}

// nextKey returns the key that the owner has put in place of own, once the log will take it.
func (w *keyWatch) nextKey(own receipts.PublicKey) *receipts.PrivateKey {
	if w.options.NextKey == nil {
		return nil
	}
	next, err := w.options.NextKey()
	if err != nil { // Its file may be half written.
		return nil
	}
	public := next.Public().Public
	listed := w.known.Find(public)
	if public == own || listed == nil || listed.RoleOrAgent() != receipts.RoleAgent || w.unfit(public) != nil {
		return nil
	}
	return next
}

func (w *keyWatch) finish() {
	if w.cancel != nil {
		w.cancel()
		<-w.done
	}
}
