// Package recorder issues receipts for tool calls: a signed intent on disk before a call runs, and
// a result after. Wrap records a Go function; the packages mcpsdk and mcpproxy record MCP calls.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"rlog/internal/disk"
	"rlog/internal/disk/linefile"
	"rlog/receipts"
	"rlog/receipts/rawjson"
	"rlog/recorder/toolpolicy"
)

// The files of a state directory. All but receipts are hidden, so that it reads as a directory of receipts.
const (
	ChainFile     = "receipts.jsonl"
	ApprovalsFile = "receipts-approvals.jsonl"
	progressFile  = ".progress"
	sentFile      = ".sent"
	endedFile     = ".ended"
	pinsDir       = ".pins"
	heldDir       = ".held"
)

// Options configure a Recorder. Key and Dir are required.
type Options struct {
	// Key may be another than the one that signed the chain so far, if both are one member's.
	Key *receipts.PrivateKey
	// NextKey, if set, is asked each second which key should sign. The chain passes to that one
	// once Log lists it beside Key.
	NextKey func() (*receipts.PrivateKey, error)
	// Dir holds the chain, and the values and salts behind it. It is made if need be.
	Dir string
	// AgentID is the public key if empty, and PolicyID is "none".
	AgentID, PolicyID string
	// Clear names the arguments that go into receipts as they are. A dot leads into an object.
	Clear []string
	// Policy, if set, decides each call. Approvers may approve those that it holds.
	Policy    *toolpolicy.Policy
	Approvers []receipts.Key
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
	options Options
	// shared holds the fields that every receipt has.
	shared  Record
	journal *journal
	holds   *holds
	shipper *shipper
	keys    *keyWatch
	close   func() error
}

// Open continues the chain in a directory, or starts one. Each call that the last run left open
// gets the outcome "unknown". Only one Recorder at a time can have a directory.
func Open(options Options) (_ *Recorder, err error) {
	approvers, err := options.check()
	if err != nil {
		return nil, err
	}
	r := &Recorder{options: options}
	r.shared = r.shared.with(textField(formatMember, formatV1), textField("agent_id", options.AgentID),
		textField("policy_id", options.PolicyID), rawjson.NewField("result_hash", noResult))
	if options.Policy != nil {
		r.shared = r.shared.with(textField("policy_digest", options.Policy.Digest().Prefixed()))
	}
	lock, err := lockDir(options.Dir)
	if err != nil {
		return nil, err
	}
	if err := r.open(approvers); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	r.close = sync.OnceValue(func() error {
		err := r.journal.finish()
		r.keys.finish()
		r.shipper.finish()
		return errors.Join(err, r.journal.close(), lock.Close())
	})
	return r, nil
}

func (o *Options) check() (approvers *receipts.Keyring, _ error) {
	if o.Key == nil || o.Dir == "" {
		return nil, errors.New("a recorder needs a key and a directory")
	}
	o.AgentID = cmp.Or(o.AgentID, o.Key.Public().Public.String())
	o.PolicyID = cmp.Or(o.PolicyID, "none")
	o.Logger = cmp.Or(o.Logger, slog.Default())
	for _, name := range o.Clear {
		if name == "" || IsOwnField(name) {
			return nil, fmt.Errorf(
				"the argument %q cannot be in the clear, since receipts have a field of that name; "+
					"rlog reveal can open it",
				name,
			)
		}
	}
	if o.Policy != nil && o.Policy.CanHold() && len(o.Approvers) == 0 {
		return nil, errors.New("the policy holds calls, but nobody could approve them; give an approver's public key")
	}
	keys := slices.Clone(o.Approvers)
	for i := range keys {
		if keys[i].Public == o.Key.Public().Public || keys[i].Role == receipts.RoleAgent {
			return nil, errors.New("an agent's key cannot approve; give the approver a key of their own")
		}
		keys[i].Role = receipts.RoleApprover
	}
	return receipts.NewKeyring(keys...)
}

// lockTimeout covers a client that starts its proxy again while the last one is still ending.
const lockTimeout = 2 * time.Second

func lockDir(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, disk.PrivateDir); err != nil {
		return nil, err
	}
	if err := disk.SyncDir(filepath.Dir(filepath.Clean(dir))); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		lock, err := disk.LockDir(dir)
		if !errors.Is(err, disk.ErrLocked) {
			return lock, err
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%s: %w; give each proxy or recorder a state directory of its own", dir, err)
		}
	}
}

func (r *Recorder) open(approvers *receipts.Keyring) error {
	dir, err := newStateDir(r.options)
	if err != nil {
		return err
	}
	r.shipper, err = newShipper(r.options, dir)
	if err != nil {
		return err
	}
	r.journal, err = openJournal(r.options, dir, r.shipper.sent.Chain, r.shipper.wake)
	if err != nil {
		return err
	}
	r.holds, err = loadHolds(r.options, approvers, r.journal.ledger.Held)
	if err != nil {
		return errors.Join(err, r.journal.close())
	}
	r.keys, err = watchKey(r.options, r.journal)
	if err != nil {
		return errors.Join(err, r.journal.close())
	}
	r.journal.start()
	r.shipper.start(r.journal)
	return nil
}

// Close gives each call that is still open the outcome "unknown", and tries briefly to send what
// the log does not have yet. What it cannot send stays on disk for the next run.
func (r *Recorder) Close() error { return r.close() }

// Logger returns the logger of the options.
func (r *Recorder) Logger() *slog.Logger { return r.options.Logger }
