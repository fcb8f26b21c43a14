package witness

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"rlog/internal/witnessclient"
	"rlog/proofs"
)

// A startup is what a witness learns about a log before its first cosignature since it was opened.
//
// Nothing on its disk tells a witness that its state is an old copy. So it surveys its peers and
// the log, and treats every larger checkpoint that they show as one that it may have cosigned.
// watchedLog.mu guards it.
type startup struct {
	// The peers are surveyed at the start, and the silent ones again at the log's first request,
	// since they may have been starting too.
	atStart, atFirstRequest survey
	// surveyed says that either has run to its end.
	surveyed bool
	answered map[proofs.VKey]bool // peers, and the log
	// bases are the trees that the first cosigned checkpoint must extend. There are none unless
	// somebody is ahead of the witness, and then its own tree is among them.
	bases []proofs.Tree
}

// A survey is closed once everybody has answered or run out of time. It is nil until it begins.
type survey chan struct{}

// A surveyTime picks one of a startup's surveys.
type surveyTime func(*startup) *survey

func atStart(s *startup) *survey        { return &s.atStart }
func atFirstRequest(s *startup) *survey { return &s.atFirstRequest }

// survey asks all who have not answered yet, unless that was done at this time already, and returns
// when it is over. Whoever is away is not waited for: a log need not have a server at all.
func (w *Witness) survey(ctx context.Context, log *watchedLog, when surveyTime) {
	log.mu.Lock()
	if log.startup == nil {
		log.mu.Unlock()
		return
	}
	if begun := *when(log.startup); begun != nil {
		log.mu.Unlock()
		<-begun
		return
	}
	done := make(survey)
	defer close(done)
	s := log.startup
	*when(s) = done
	peers := slices.DeleteFunc(slices.Clone(w.inForce.Load().peers), func(p *peer) bool {
		return s.answered[p.VKey]
	})
	askLog := log.address != nil && !s.answered[log.config.VKey]
	log.mu.Unlock()

	var asking sync.WaitGroup
	if askLog {
		asking.Go(func() { w.surveyLog(ctx, log) })
	}
	withEach(ctx, peers, log.exchange)
	asking.Wait()

	log.mu.Lock()
	defer log.mu.Unlock()
	s.surveyed = s.surveyed || ctx.Err() == nil
}

// surveyLog takes in the log's own checkpoint, which carries the cosignatures that it was given.
func (w *Witness) surveyLog(ctx context.Context, log *watchedLog) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	log.mu.Lock()
	address := log.address
	log.mu.Unlock()
	signed, err := w.fetchCheckpoint(ctx, address)
	if err != nil {
		log.logger.Debug("the log shows no checkpoint", "cause", err)
		return
	}
	checkpoint, err := log.key.Open(signed)
	if err != nil {
		log.logger.Warn("the log's URL shows a checkpoint that the log did not sign")
		return
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	log.takeShown(checkpoint, signed, log.config.VKey, fromLog)
}

// takeShown takes in a checkpoint that a peer or the log holds. The caller holds mu.
func (l *watchedLog) takeShown(checkpoint proofs.Checkpoint, signed []byte, holder proofs.VKey, from source) {
	l.detectRollback(checkpoint, signed)
	l.observe(checkpoint, from)
	s := l.startup
	if s == nil || s.answered[holder] {
		return
	}
	s.answered[holder] = true
	if checkpoint.Size <= l.latest.Size || slices.Contains(s.bases, checkpoint.Tree) {
		return
	}
	if len(s.bases) == 0 {
		s.bases = append(s.bases, l.latest.Tree)
	}
	s.bases = append(s.bases, checkpoint.Tree)
}

// behind reports whether somebody has shown more than the witness held when it was opened.
func (s *startup) behind() bool { return s != nil && len(s.bases) > 0 }

// catchUp returns nil once the checkpoint is proven to extend every base. A request holds only one
// proof, so until then it asks for the next as tlog-witness does, by naming its old size. That needs
// neither the log's tiles nor a server.
func (s *startup) catchUp(checkpoint proofs.Checkpoint, oldSize uint64, path []proofs.Hash) error {
	for i, base := range s.bases {
		if base.Size != oldSize {
			continue
		}
		if err := checkpoint.CheckConsistency(base, path); err != nil {
			return fmt.Errorf("%w, or one that its peers hold: %w", errInconsistent, err)
		}
		// Whatever extends this checkpoint extends the base, so a log that grows meanwhile loses nothing.
		s.bases[i] = checkpoint.Tree
	}
	var next *witnessclient.SizeError
	for _, base := range s.bases {
		if base != checkpoint.Tree && (next == nil || base.Size > next.Size) {
			next = &witnessclient.SizeError{Size: base.Size}
		}
	}
	if next != nil {
		return next
	}
	return nil
}

// maySignAgain reports whether the witness may put a new date on the checkpoint that it holds,
// which says that it has cosigned nothing larger. The caller holds log.mu.
func (w *Witness) maySignAgain(log *watchedLog) bool {
	s := log.startup
	switch {
	case log.evidence != nil || s.behind():
		return false
	case s == nil || s.surveyed:
		return true
	}
	return log.address == nil && len(w.inForce.Load().peers) == 0
}

// With this header of RFC 7240, a request for a checkpoint does not wait for the survey at the start.
// Peers send it, or witnesses that start together would wait for each other.
const (
	preferHeader = "Prefer"
	preferNoWait = "wait=0"
)

// A peerTransport asks peers not to wait.
type peerTransport struct{ http.RoundTripper }

func (t peerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(preferHeader, preferNoWait)
	return t.RoundTripper.RoundTrip(r)
}
