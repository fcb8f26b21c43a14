package witness

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"
	"time"
)

// DefaultGossipEvery finds a fork within seconds.
const DefaultGossipEvery = time.Second

const (
	// fanout is how many peers a witness turns to in a round, for each log.
	fanout = 3
	// roundTimeout is how long a peer or a log has for its part of a round.
	roundTimeout = 3 * time.Second
	// A question that has failed this often is put again only once in this many rounds.
	slowRetryRounds = 8
	reloadEvery     = 250 * time.Millisecond
)

// runGossip compares heads with the peers, and checks them against the logs, until ctx is done or the
// witness must stop. In that case it returns the reason. Serve runs it.
func (w *Witness) runGossip(ctx context.Context) error {
	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loops.Go(func() { w.watchAwaited(ctx) })
	running := map[*watchedLog]bool{}
	complaint := ""
	for ticks := time.Tick(reloadEvery); ; {
		if err := w.reload(); err != nil && err.Error() != complaint {
			complaint = err.Error()
			w.options.Logger.Error("the changed configuration is not in force", "cause", err)
		}
		// Each log has its own loop, so that one which hangs holds up no other.
		for _, log := range w.inForce.Load().logs {
			if !running[log] {
				running[log] = true
				loops.Go(func() { w.gossipAbout(ctx, log) })
				loops.Go(func() { w.spreadEvidence(ctx, log) })
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		case <-w.stopped.Done():
			return context.Cause(w.stopped)
		}
	}
}

// draw returns a number that looks random, but is the same for the same witness, log and purpose.
func (w *Witness) draw(log *watchedLog, purpose string) uint64 {
	hash := sha256.Sum256([]byte(w.vkey.Name() + "\n" + log.key.Origin + "\n" + purpose))
	return binary.BigEndian.Uint64(hash[:])
}

func (w *Witness) gossipAbout(ctx context.Context, log *watchedLog) {
	// The logs' rounds are spread over the interval.
	timer := time.NewTimer(time.Duration(w.draw(log, "phase") % uint64(w.options.GossipEvery)))
	defer timer.Stop()
	var peers roundRobin
	for round := 0; ; round++ {
		select {
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		timer.Reset(w.options.GossipEvery)
		if round == 0 {
			w.survey(ctx, log, atStart)
		}
		// This goes on after a fork, so that the status knows which peers are still there.
		peers.follow(w.inForce.Load(), w.ranking(log))
		withEach(ctx, peers.next(func(*peer) bool { return true }), log.exchange)
		w.resolve(ctx, log, round)
	}
}

// spreadEvidence waits for evidence against the log, and then hands it to each peer.
func (w *Witness) spreadEvidence(ctx context.Context, log *watchedLog) {
	select {
	case <-log.convicted:
	case <-ctx.Done():
		return
	}
	evidence := log.heldEvidence()
	var peers roundRobin
	for {
		nextRound := time.After(w.options.GossipEvery)
		peers.follow(w.inForce.Load(), w.ranking(log))
		untold := peers.next(func(p *peer) bool { return !log.view(p, nil).told })
		withEach(ctx, untold, func(ctx context.Context, p *peer) { log.tell(ctx, p, evidence) })
		select {
		case <-nextRound:
		case <-ctx.Done():
			return
		}
	}
}

func (w *Witness) ranking(log *watchedLog) func(*peer) uint64 {
	return func(p *peer) uint64 { return w.draw(log, p.VKey.Name()) }
}

// A roundRobin takes the peers in turn, so that each is reached within a known number of rounds.
type roundRobin struct {
	inForce *activeConfig
	peers   []*peer
	at      int
}

// follow puts the configured peers in an order of its own, so that witnesses with one list of
// peers do not all turn to the same ones at once.
func (r *roundRobin) follow(current *activeConfig, rank func(*peer) uint64) {
	if r.inForce == current {
		return
	}
	ranks := map[*peer]uint64{}
	for _, p := range current.peers {
		ranks[p] = rank(p)
	}
	r.inForce = current
	r.peers = slices.Clone(current.peers)
	slices.SortStableFunc(r.peers, func(a, b *peer) int { return cmp.Compare(ranks[a], ranks[b]) })
}

func (r *roundRobin) next(wanted func(*peer) bool) (chosen []*peer) {
	for tried := 0; tried < len(r.peers) && len(chosen) < fanout; tried++ {
		if r.at = (r.at + 1) % len(r.peers); wanted(r.peers[r.at]) {
			chosen = append(chosen, r.peers[r.at])
		}
	}
	return chosen
}

func withEach(ctx context.Context, peers []*peer, talk func(context.Context, *peer)) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	var talks sync.WaitGroup
	for _, p := range peers {
		talks.Go(func() { talk(ctx, p) })
	}
	talks.Wait()
}
