package recorder

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"rlog/internal/disk/chainfile"
	"rlog/internal/disk/linefile"
	"rlog/receipts"
	"rlog/recorder/vault"
)

// An entry is one receipt of the chain, with what must be on disk before it.
type entry struct {
	record      Record
	values      []byte
	approval    []byte
	performance *receipts.Performance
	// intent is set in a result, which is stored only if its intent was.
	intent *entry

	done     chan struct{}
	receipt  []byte
	valuesAt int64
	err      error
}

// A journal signs and stores entries in the order in which they come. Those that come while a write
// is under way share the next one.
type journal struct {
	options Options
	dir     stateDir
	number  Chain
	chain   *chainfile.File
	values  *vault.Writer
	// approvals is made with its first line, so that no file of receipts is empty.
	approvals atomic.Pointer[linefile.File]
	stored    func()
	// key is set by whoever watches the log.
	key atomic.Pointer[keyState]

	// These belong to the goroutine that writes.
	signer  *receipts.Signer
	ledger  *ledger
	unsaved int
	failing bool

	mu       sync.Mutex
	arrived  sync.Cond
	queue    []*entry
	closed   bool
	finished chan error
}

// errClosed says that the Recorder was closed.
var errClosed = errors.New("the recorder is closed")

// usualLine is room enough for most receipts, and for most calls' values.
const usualLine = 900

// saveEvery bounds how many receipts a start after a crash has to read.
const saveEvery = 4096

// openJournal recovers the chain, of which the log is known to have the first sent bytes.
func openJournal(options Options, dir stateDir, number Chain, sent int64, stored func()) (*journal, error) {
	j := &journal{options: options, dir: dir, number: number, stored: stored, finished: make(chan error, 1)}
	j.arrived.L = &j.mu
	j.signer = receipts.NewSigner(options.Key)
	j.key.Store(&keyState{key: options.Key})
	var err error
	j.ledger, err = loadLedger(dir.path, number)
	if err != nil {
		return nil, err
	}
	j.chain, err = chainfile.Open(filepath.Join(options.Dir, number.File()), j.signer, chainfile.Options{
		Known: j.ledger.Mark, MinSize: sent, Intercept: options.intercept,
	})
	if err != nil {
		return nil, err
	}
	if err := j.recover(); err != nil {
		return nil, errors.Join(err, j.close())
	}
	return j, nil
}

func (j *journal) recover() error {
	err := j.ledger.replay(j.options.Key, j.chain)
	if err != nil {
		return err
	}
	j.values, err = vault.OpenWriter(vault.Beside(j.chain.Path()))
	if err != nil {
		return err
	}
	j.values.Intercept(j.options.intercept)
	_, err = os.Stat(filepath.Join(j.options.Dir, j.number.ApprovalsFile()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return j.openApprovals()
}

func (j *journal) openApprovals() error {
	path := filepath.Join(j.options.Dir, j.number.ApprovalsFile())
	file, err := linefile.OpenIfFree(path, func(file *linefile.File) error { return file.Repair(linefile.IsJSON) })
	if err != nil {
		return err
	}
	file.Intercept(j.options.intercept)
	j.approvals.Store(file)
	return nil
}

func (j *journal) start() {
	// If the disk is full, these calls stay open until the next try.
	_ = j.endOpenCalls()
	go j.run()
}

// fail ends an entry that will not be stored.
func (e *entry) fail(err error) *entry {
	e.err = err
	e.done = make(chan struct{})
	close(e.done)
	return e
}

func (j *journal) submit(e *entry) *entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return e.fail(errClosed)
	}
	e.done = make(chan struct{})
	j.queue = append(j.queue, e)
	j.arrived.Signal()
	return e
}

// next returns nil once the journal is closed and empty.
func (j *journal) next() (batch []*entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.queue) == 0 && !j.closed {
		j.arrived.Wait()
	}
	batch = j.queue
	j.queue = nil
	return batch
}

func (j *journal) run() {
	for batch := j.next(); batch != nil; batch = j.next() {
		_ = j.commit(batch) // Each entry has the error.
		for _, e := range batch {
			close(e.done)
		}
		if j.unsaved >= saveEvery {
			j.unsaved = 0
			if err := j.saveLedger(); err != nil {
				j.options.Logger.Warn("the next start will have more to read", "error", err)
			}
		}
	}
	j.finished <- errors.Join(j.endOpenCalls(), j.saveLedger())
}

func (j *journal) saveLedger() error {
	j.ledger.Mark = j.chain.Mark()
	maps.DeleteFunc(j.ledger.Decided, func(_ receipts.Hash, at time.Time) bool { return time.Since(at) > holdLifetime })
	return saveIn(j.dir, j.number.progressFile(), j.ledger)
}

func (j *journal) endOpenCalls() error {
	var batch []*entry
	for _, intent := range j.ledger.openIntents() {
		batch = append(batch, &entry{record: intent.result(OutcomeUnknown)})
	}
	if len(batch) == 0 || j.key.Load().ended != nil { // The next key will end them.
		return nil
	}
	j.options.Logger.Warn("recording calls as outcome unknown", "calls", len(batch))
	return j.commit(batch)
}

// commit stores all of a batch or none of it, but for the entries that it refuses.
func (j *journal) commit(batch []*entry) error {
	key := j.key.Load()
	j.signer.SetKey(key.key)
	values := make([]byte, 0, len(batch)*usualLine)
	for _, e := range batch {
		e.err = key.refusal(e)
		if e.err == nil {
			e.valuesAt = j.values.Size() + int64(len(values))
			values = append(values, e.values...)
		}
		e.values = nil
	}
	before := *j.signer
	err := j.store(batch, values)
	if err != nil {
		*j.signer = before
	}
	for _, e := range batch {
		if err != nil {
			e.err = err
		} else if e.err == nil {
			j.ledger.apply(e.record)
			j.unsaved++
		}
	}
	j.report(err)
	return err
}

// refusal says why an entry must not be signed, or is nil.
func (k *keyState) refusal(e *entry) error {
	isResult := e.intent != nil
	if isResult && e.intent.err != nil {
		return e.intent.err
	}
	if k.ended != nil && isResult && time.Now().Before(k.resultsUntil) {
		return nil
	}
	return k.ended
}

// signedPerSync is about how many receipts can be signed in the time of one sync.
const signedPerSync = 3

// store writes the chain last: that is the commit point.
func (j *journal) store(batch []*entry, values []byte) error {
	var chain, approvals []byte
	sign := func() (err error) {
		chain, approvals, err = j.sign(batch)
		return err
	}
	storeValues := func() error { return j.values.Append(values) }
	// The two overlap. The longer runs here, so that it need not wait for a thread to wake.
	longer, shorter := storeValues, sign
	if len(batch) > signedPerSync {
		longer, shorter = shorter, longer
	}
	shorterDone := make(chan error, 1)
	go func() { shorterDone <- shorter() }()
	if err := errors.Join(longer(), <-shorterDone); err != nil {
		return err
	}
	if err := j.appendApprovals(approvals); err != nil {
		return err
	}
	return j.chain.Append(chain)
}

func (j *journal) sign(batch []*entry) (chain, approvals []byte, err error) {
	chain = make([]byte, 0, len(batch)*usualLine)
	for _, e := range batch {
		if e.err != nil {
			continue
		}
		if e.receipt, err = j.signer.Sign(e.record.Object); err != nil {
			return nil, nil, err
		}
		chain = append(append(chain, e.receipt...), '\n')
		if e.performance != nil {
			if e.approval, err = e.performance.Sign(j.signer.Key()); err != nil {
				return nil, nil, err
			}
		}
		if e.approval != nil {
			approvals = append(append(approvals, e.approval...), '\n')
		}
	}
	return chain, approvals, nil
}

func (j *journal) appendApprovals(lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	if j.approvals.Load() == nil {
		if err := j.openApprovals(); err != nil {
			return err
		}
	}
	return j.approvals.Load().Append(lines)
}

func (j *journal) report(err error) {
	switch {
	case err == nil:
		j.stored()
	case !j.failing:
		j.options.Logger.Error("receipts cannot be stored, so calls are refused", "error", err)
	}
	j.failing = err != nil
}

// finish stores what is waiting, and takes no more.
func (j *journal) finish() error {
	j.mu.Lock()
	j.closed = true
	j.arrived.Signal()
	j.mu.Unlock()
	return <-j.finished
}

// close lets go of the chain last, so that its next writer finds the other files free.
func (j *journal) close() (err error) {
	if j.values != nil {
		err = j.values.Close()
	}
	if approvals := j.approvals.Load(); approvals != nil {
		err = errors.Join(err, approvals.Close())
	}
	return errors.Join(err, j.chain.Close())
}
