// Package recorder issues receipts for tool calls: a signed intent on disk before a call runs, and
// a result after. Wrap records a Go function; the packages mcpsdk and mcpproxy record MCP calls.
package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"rlog/internal/disk"
	"rlog/internal/disk/linefile"
	"rlog/receipts"
	"rlog/receipts/rawjson"
	"rlog/recorder/toolpolicy"
)

// The files of a state directory's first chain.
const (
	ChainFile     = "receipts.jsonl"
	ApprovalsFile = "receipts-approvals.jsonl"
)

// What all chains share. It is hidden, so that a state directory reads as a directory of receipts.
const (
	endedFile  = ".ended"
	pinsDir    = ".pins"
	heldDir    = ".held"
	heldLock   = ".held.lock"
	chainsLock = ".chains.lock"
)

// Options configure a Recorder. Key and Dir are required.
type Options struct {
	// Key may be another than the one that signed the chain so far, if both are one member's.
	Key *receipts.PrivateKey
	// NextKey, if set, is asked each second which key should sign. The chain passes to that one
	// once Log lists it beside Key.
	NextKey func() (*receipts.PrivateKey, error)
	// Dir holds the chains, and the values and salts behind them. It is made if need be.
	Dir string
	// AgentID is the public key if empty, and PolicyID is "none".
	AgentID, PolicyID string
	// Server names where the tools are, for the calls that do not say.
	Server string
	// Clear names the values that go into receipts as they are, each as [NAME=][TOOL:]PATH. A path is an
	// argument's name, or starts with a part of the call, as in booking_id=book_flight:result.id.
	Clear []string
	// Policy, if set, decides each call. Approvers may approve those that it holds.
	Policy    *toolpolicy.Policy
	Approvers []receipts.Key
	// Console, if set, is the address of the console on Dir. The approvers that its owner confirmed count too.
	Console string
	// Webhook, if set, is sent the console's link to each call that is held, and nothing of the call.
	Webhook string
	// HoldFor is how long Call.Await, and so Wrap, keeps a held call open for its verdict.
	HoldFor time.Duration
	// Log, if set, is sent the receipts in the background: whole if Keep, and otherwise as leaves.
	// Calls are refused once it says that the key has ended, or is about to.
	Log  Connect
	Keep bool
	// OwnLog says that Log is this user's own directory, whose witnesses need not be pinned.
	OwnLog bool
	// LogChanged, if set, reports whether the log may have changed since it was last asked. It spares
	// an idle Recorder from using a Log that is costly to reach.
	LogChanged func() bool
	// Logger is slog.Default() if nil. It is told of no argument or result.
	Logger *slog.Logger

	intercept linefile.Interceptor
}

// A Recorder keeps one chain. It is safe for concurrent use.
type Recorder struct {
	*writer
	options Options
	dir     stateDir
	// shared holds the fields that every receipt has.
	shared Record
	clear  clearRules
	holds  *holds
	keys   *keyWatch
	// used says that a call has come.
	used atomic.Bool

	// What is watching writes to the journal, and so ends before it does.
	watching, background sync.WaitGroup
	closing              chan struct{}
	close                func() error
}

// Open continues a chain in a directory, or starts one if each has its Recorder. The calls that
// earlier runs left open get the outcome "unknown". Recorders on one directory share held calls.
func Open(options Options) (*Recorder, error) {
	approvers, err := options.check()
	if err != nil {
		return nil, err
	}
	r := &Recorder{options: options, closing: make(chan struct{})}
	r.clear, err = parseClear(options.Clear, options.Logger)
	if err != nil {
		return nil, err
	}
	r.shared = r.shared.with(textField(formatMember, formatV1), textField("agent_id", options.AgentID),
		textField("policy_id", options.PolicyID), rawjson.NewField("result_hash", noResult))
	lock, err := shareDir(options.Dir)
	if err != nil {
		return nil, err
	}
	if err := r.open(approvers); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	r.close = sync.OnceValue(func() error { return errors.Join(r.finish(), lock.Close()) })
	return r, nil
}

func (o *Options) check() (approvers []receipts.Key, _ error) {
	if o.Key == nil || o.Dir == "" {
		return nil, errors.New("a recorder needs a key and a directory")
	}
	o.AgentID = cmp.Or(o.AgentID, o.Key.Public().Public.String())
	o.PolicyID = cmp.Or(o.PolicyID, "none")
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if err := o.checkAddresses(); err != nil {
		return nil, err
	}
	if o.HoldFor < 0 || o.HoldFor > holdLifetime {
		return nil, fmt.Errorf("a held call can be kept open for up to %v", holdLifetime)
	}
	if o.Policy != nil && o.Policy.CanHold() && len(o.Approvers) == 0 && o.Console == "" {
		return nil, errors.New("the policy holds calls, but nobody could approve them; " +
			"give an approver's public key, or the console's address")
	}
	keys := slices.Clone(o.Approvers)
	for i := range keys {
		if keys[i].Public == o.Key.Public().Public || keys[i].Role == receipts.RoleAgent {
			return nil, errors.New("an agent's key cannot approve; give the approver a key of their own")
		}
		keys[i].Role = receipts.RoleApprover
	}
	_, err := receipts.NewKeyring(keys...)
	return keys, err
}

// lockTimeout covers a client that starts its proxy again while the last one is still ending.
const lockTimeout = 2 * time.Second

// shareDir keeps out whoever needs a directory alone, as a log does, and a recorder that knows of one chain.
func shareDir(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, disk.PrivateDir); err != nil {
		return nil, err
	}
	if err := disk.SyncDir(filepath.Dir(filepath.Clean(dir))); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	err := awaitLock(dir, lockTimeout, lock.TryRLockContext)
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("%w, and cannot share it; stop that one if it is an older rlog", err)
	}
	return lock, err
}

func (r *Recorder) open(approvers []receipts.Key) (err error) {
	r.dir, err = newStateDir(r.options)
	if err != nil {
		return err
	}
	r.writer, err = openFreeWriter(r.options, r.dir)
	if err != nil {
		return err
	}
	r.keys, err = watchKey(r.options, r.journal)
	if err != nil {
		return errors.Join(err, r.journal.close())
	}
	webhook := newWebhook(r.options, r.closing)
	r.holds = newHolds(r.options, approvers, r.journal, webhook)
	r.start()
	r.holds.tidy()
	r.background.Go(r.keepHouse)
	r.background.Go(webhook.run)
	if r.options.Policy != nil && r.options.Policy.CanHold() {
		r.watching.Go(func() { r.holds.watchRejections(r.closing) })
	}
	return nil
}

func (r *Recorder) finish() error {
	close(r.closing)
	r.watching.Wait()
	if r.used.Load() {
		r.clear.reportUnmatched()
	}
	err := r.journal.finish()
	r.keys.finish()
	r.shipper.finish()
	err = errors.Join(err, r.journal.close())
	r.background.Wait()
	return err
}

// Close gives each call that is still open the outcome "unknown", and tries briefly to send what
// the log does not have yet. What it cannot send stays on disk for the next run.
func (r *Recorder) Close() error { return r.close() }

// Used reports whether any call has come since Open.
func (r *Recorder) Used() bool { return r.used.Load() }

// Logger returns the logger of the options.
func (r *Recorder) Logger() *slog.Logger { return r.options.Logger }
