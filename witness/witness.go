package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/disk"
	"rlog/internal/web/httpclient"
	"rlog/internal/witnessclient"
	"rlog/proofs"
)

// Options configure an open witness. The zero value is safe.
type Options struct {
	// Logger may be nil.
	Logger *slog.Logger
	// GossipEvery is the time from one round of gossip to the next. It is DefaultGossipEvery if 0.
	GossipEvery time.Duration
	// SSHAgent, if set, is where the key's agent now has its socket.
	SSHAgent string
	// Transport, if set, replaces the network between the witness and its peers and logs.
	Transport http.RoundTripper
}

// A Witness cosigns for the logs in its directory. It is safe for concurrent use.
type Witness struct {
	dir      string
	vkey     proofs.VKey
	verifier note.Verifier
	options  Options
	signer   note.Signer
	lock     io.Closer
	table    *table
	metrics  *metrics

	reloading sync.Mutex
	inForce   atomic.Pointer[activeConfig]

	// stopped ends with the reason why the witness must not go on.
	stopped context.Context
	stop    context.CancelCauseFunc
}

// An activeConfig is the configuration in force. It is replaced, never changed.
type activeConfig struct {
	file   os.FileInfo
	logs   map[proofs.Hash]*watchedLog // by the hash of the origin
	peers  []*peer
	config *config
}

// Open loads the witness in dir, and keeps other processes from serving it.
func Open(dir string, options Options) (*Witness, error) {
	w, c, err := newWitness(dir, options)
	if err != nil {
		return nil, err
	}
	if w.signer, err = openKey(dir, c.VKey, cmp.Or(options.SSHAgent, c.SSHAgent)); err != nil {
		return nil, err
	}
	if w.lock, err = disk.LockDir(dir); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if err = w.load(); err == nil {
		// The last process may have died between a write and its flush.
		err = errors.Join(w.table.flush(nil), disk.SyncDir(filepath.Join(dir, statesDir)))
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// newWitness returns a witness that has neither its key nor its logs yet.
func newWitness(dir string, options Options) (*Witness, *config, error) {
	c, err := readConfig(dir)
	if err != nil {
		return nil, nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.GossipEvery = cmp.Or(options.GossipEvery, DefaultGossipEvery)
	if options.Transport == nil {
		options.Transport = httpclient.NewTransport()
	}
	verifier, err := c.VKey.WitnessVerifier()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", configFile, err)
	}
	w := &Witness{dir: dir, vkey: c.VKey, verifier: verifier, options: options, table: newTable(dir)}
	w.metrics = newMetrics(w)
	w.stopped, w.stop = context.WithCancelCause(context.Background())
	w.inForce.Store(&activeConfig{config: c})
	return w, c, nil
}

// VKey returns the witness's verifier key.
func (w *Witness) VKey() proofs.VKey { return w.vkey }

// Close releases the directory. Serve and Gossip must have returned.
func (w *Witness) Close() error {
	w.stop(errors.New("the witness is closed"))
	(&http.Client{Transport: w.options.Transport}).CloseIdleConnections()
	return w.lock.Close()
}

// load reads the logs and their states for the first time.
func (w *Witness) load() error {
	if err := w.reload(); err != nil {
		return err
	}
	return w.checkRollback()
}

// reload picks up what the operator has changed since it last ran.
func (w *Witness) reload() error {
	w.reloading.Lock()
	defer w.reloading.Unlock()
	old := w.inForce.Load()
	file, err := os.Stat(filepath.Join(w.dir, configFile))
	if err != nil || isUnchanged(old.file, file) {
		return err
	}
	c, err := readConfig(w.dir)
	if err != nil {
		return err
	}
	all, err := readStates(w.table)
	if err != nil {
		return err
	}
	fresh := &activeConfig{file: file, config: c, logs: map[proofs.Hash]*watchedLog{}}
	maps.Copy(fresh.logs, old.logs)
	for _, config := range c.Logs {
		id := proofs.OriginHash(config.origin())
		if log := fresh.logs[id]; log != nil {
			err = log.reconfigure(config)
		} else {
			fresh.logs[id], err = w.loadLog(all, config)
		}
		if err != nil {
			return err
		}
	}
	for _, config := range c.Peers {
		witness, err := config.parse()
		if err != nil {
			return fmt.Errorf("%s: %w", configFile, err)
		}
		fresh.peers = append(fresh.peers,
			&peer{witness, witnessclient.New(witness, peerTransport{w.options.Transport})})
	}
	w.inForce.Store(fresh)
	return nil
}

func isUnchanged(old, file os.FileInfo) bool {
	return old != nil && os.SameFile(old, file) && old.Size() == file.Size() && old.ModTime().Equal(file.ModTime())
}
