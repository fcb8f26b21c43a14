package witness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"rlog/internal/textfile"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/receipts/findings"
)

type peer struct {
	proofs.Witness
	remote *witnessclient.Client
}

// A peerView is how gossip about one log has gone with one peer. watchedLog.mu guards it.
type peerView struct {
	answered time.Time
	problem  error
	// shown is the last head that the peer showed, and flaw is what was wrong with it.
	shown []byte
	flaw  error
	// told says that the peer has the evidence, or cannot be given it.
	told        bool
	tellProblem error
}

// view returns the view of a peer, after change, which runs with mu held and may be nil.
func (l *watchedLog) view(p *peer, change func(*peerView)) peerView {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.views[p.VKey] == nil {
		l.views[p.VKey] = &peerView{}
	}
	if change != nil {
		change(l.views[p.VKey])
	}
	return *l.views[p.VKey]
}

// exchange takes in a peer's head and its evidence. Either may fail without the other.
func (l *watchedLog) exchange(ctx context.Context, p *peer) {
	var evidenceProblem error
	var asking sync.WaitGroup
	asking.Go(func() {
		// Other makers' witnesses have no such path, and say so in various ways.
		if text, err := p.remote.Evidence(ctx, l.key.Origin); err == nil {
			evidenceProblem = l.hear(p, text)
		}
	})
	signed, err := p.remote.Checkpoint(ctx, l.key.Origin)
	problem := plainly(err)
	if err == nil {
		problem = l.takeHead(p, signed)
	}
	asking.Wait()
	l.view(p, func(view *peerView) {
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			view.answered = now()
		}
		if errors.Is(err, fs.ErrNotExist) {
			view.shown = nil
			problem = nil
		}
		view.problem = cmp.Or(problem, evidenceProblem)
	})
}

func plainly(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v", roundTimeout)
	}
	return err
}

// takeHead returns what is wrong with a head that a peer shows.
func (l *watchedLog) takeHead(p *peer, signed []byte) error {
	digest := sha256.Sum256(signed)
	if view := l.view(p, nil); bytes.Equal(view.shown, digest[:]) {
		return view.flaw
	}
	checkpoint, err := l.key.Open(signed)
	var flaw error
	switch {
	case err != nil:
		flaw = errors.New("it shows a head that the log did not sign")
	case string(signed) != checkpoint.Note && !p.hasCosigned(signed):
		// A witness that has just started, or holds evidence, shows the log's signature alone. That is
		// all that evidence needs, so the head is used in any case.
		flaw = errors.New("it shows a head without its own cosignature; check that its vkey and URL belong together")
	}
	l.view(p, func(view *peerView) {
		view.shown = digest[:]
		view.flaw = flaw
		if err == nil {
			l.takeShown(checkpoint, signed, p.VKey, fromPeer(p.VKey))
		}
	})
	return flaw
}

func (p *peer) hasCosigned(signed []byte) bool {
	_, err := note.Open(signed, note.VerifierList(p.Verifier))
	return err == nil
}

// hear takes in what a peer calls evidence.
func (l *watchedLog) hear(p *peer, text []byte) error {
	claimed, err := proofs.ParseEvidence(text)
	if err == nil {
		l.view(p, func(view *peerView) {
			err = l.convict(claimed, fromPeer(p.VKey))
			view.told = err == nil
			if view.told {
				view.tellProblem = nil
			}
		})
	}
	if err != nil {
		return fmt.Errorf("it shows evidence that does not hold: %.200s", findings.From(err).Message)
	}
	return nil
}

// tell hands a peer the evidence, since the peer may not be asking this witness.
func (l *watchedLog) tell(ctx context.Context, p *peer, evidence *proofs.Evidence) {
	text, err := textfile.MarshalIndented(evidence)
	if err == nil {
		_, err = p.remote.Submit(ctx, text, false)
	}
	l.view(p, func(view *peerView) {
		if err != nil && !errors.Is(err, witnessclient.ErrNoSubmissions) {
			view.tellProblem = plainly(err)
			return
		}
		view.told = true
		view.tellProblem = nil
		view.answered = now()
	})
}
