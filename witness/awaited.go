package witness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rlog/client"
	"rlog/internal/retry"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
)

// An awaitedPeer is whichever witness a log comes to have at an address.
type awaitedPeer struct {
	Log proofs.VKey `json:"log"`
	URL string      `json:"url"`
}

// AwaitPeers makes the witness in dir gossip with whichever witnesses a log has, or comes to have, at the
// given addresses. The log thus supplies only their keys, and never makes the witness call anywhere else.
func AwaitPeers(ctx context.Context, dir string, log proofs.VKey, addresses ...string) error {
	var edited *config
	err := editConfig(dir, func(c *config) error {
		edited = c
		if !slices.ContainsFunc(c.Logs, func(known Log) bool { return known.VKey == log && known.URL != "" }) {
			return fmt.Errorf("the witness has no URL for the log %q", log.Name())
		}
		for _, address := range addresses {
			if _, err := httpclient.ParseURL(address); err != nil {
				return err
			}
			c.stopAwaiting(address)
			if !slices.ContainsFunc(c.Peers, func(peer Peer) bool { return peer.URL == address }) {
				c.Awaited = append(c.Awaited, awaitedPeer{log, address})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return takeAwaited(ctx, dir, edited, client.Options{})
}

// takeAwaited makes peers of those awaited ones that are in their logs' policies by now.
func takeAwaited(ctx context.Context, dir string, c *config, options client.Options) (failures error) {
	for _, log := range c.Logs {
		if slices.ContainsFunc(c.Awaited, func(peer awaitedPeer) bool { return peer.Log == log.VKey }) {
			failures = errors.Join(failures, takeAwaitedOf(ctx, dir, log, c.Awaited, options))
		}
	}
	return failures
}

func takeAwaitedOf(ctx context.Context, dir string, log Log, awaited []awaitedPeer, options client.Options) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	remote, err := client.New(log.URL, options)
	if err != nil {
		return err
	}
	defer remote.Close()
	info, err := remote.Info(ctx)
	if err != nil {
		return err
	}
	if info.VKey != log.VKey {
		return client.ErrAnotherLog
	}
	arrived := slices.DeleteFunc(info.Policy.Witnesses(), func(w proofs.Witness) bool {
		return w.URL == nil || !slices.Contains(awaited, awaitedPeer{log.VKey, w.URL.String()})
	})
	if len(arrived) == 0 {
		return nil
	}
	return editConfig(dir, func(c *config) error {
		for _, witness := range arrived {
			c.takePeer(Peer{VKey: witness.VKey, URL: witness.URL.String()})
		}
		return nil
	})
}

// takePeer adds a peer whose address is still awaited. A log cannot move a peer that the witness has already.
func (c *config) takePeer(peer Peer) {
	isKnown := peer.VKey == c.VKey ||
		slices.ContainsFunc(c.Peers, func(known Peer) bool { return known.VKey == peer.VKey })
	if c.stopAwaiting(peer.URL) && !isKnown {
		c.Peers = append(c.Peers, peer)
	}
}

// stopAwaiting reports whether a peer was awaited at the address.
func (c *config) stopAwaiting(address string) bool {
	before := len(c.Awaited)
	c.Awaited = slices.DeleteFunc(c.Awaited, func(peer awaitedPeer) bool { return peer.URL == address })
	return len(c.Awaited) < before
}

// A witness that is awaited may take days to join.
const longestAwaitPause = time.Minute

// watchAwaited asks logs for their policies, for as long as any peer is awaited.
func (w *Witness) watchAwaited(ctx context.Context) {
	pauses := retry.NewBackoff(w.options.GossipEvery, max(w.options.GossipEvery, longestAwaitPause))
	options := client.Options{Transport: w.options.Transport, RetryTimeout: -1}
	for {
		c := w.inForce.Load().config
		if err := takeAwaited(ctx, w.dir, c, options); err != nil && ctx.Err() == nil {
			w.options.Logger.Warn("cannot learn the keys of awaited peers", "cause", err)
		}
		if len(c.Awaited) == 0 {
			pauses.Reset()
		}
		if retry.Sleep(ctx, pauses.Next()) != nil {
			return
		}
	}
}
