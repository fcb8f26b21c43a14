package chainfile

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"
	"time"

	"rlog/internal/disk/stream"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// A Job signs the calls of an input. Each receipt is written only once its values are on disk.
type Job struct {
	Input  *stream.Input
	Signer *receipts.Signer
	// Chain gets the receipts, or else Out does. With Chain, a job that stopped can be run again on
	// the same input, and signs only what is left.
	Chain *File
	Out   io.Writer
	// Values is the store at ValuesPath. If it is nil, no receipt is salted.
	Values     *vault.Writer
	ValuesPath string
	// Clear names the members that may be in the clear even as objects, arrays or long texts.
	Clear []string
	// InTheClear, if set, is told the names of the calls' own members as they first go into a receipt.
	InTheClear func(names []string)
	// Report is told of the calls that get no receipt.
	Report func([]*findings.Finding)

	resumption *resumption
	begun      bool
	noticed    []string
	tally      Tally
}

// A Tally says what a Job has done, whether or not it failed.
type Tally struct {
	// Signed counts the receipts that were written, and Last is the place of the last one's call.
	Signed int
	Last   findings.Place
	// Resumed counts the calls that had their receipts from an earlier run.
	Resumed int
	// Resumable says that running the job again would sign no call twice.
	Resumable bool
	// Verdict is that of the findings.
	Verdict findings.Verdict
}

// A batch is what one sync covers.
type batch struct {
	signed  []committed.Signed
	weight  int
	started time.Time
}

const (
	batchCalls = 4096
	batchBytes = 4 << 20
	// batchAge keeps receipts from waiting for a key that is slow to sign.
	batchAge = 250 * time.Millisecond
	// replayTimeout tells old calls, which come all at once, from new ones that are like them.
	replayTimeout = 500 * time.Millisecond
)

// Run signs until the input ends or is stopped, or until the key or a write fails.
func (j *Job) Run() (Tally, error) {
	j.tally = Tally{Verdict: receipts.Holds, Resumable: j.Chain != nil}
	j.resumption = &resumption{job: j, run: &run{}, decided: true}
	defer j.resumption.close()
	if j.Chain != nil {
		unfinished, err := loadUnfinished(j.Chain)
		if err != nil {
			return j.tally, err
		}
		j.resumption.unfinished = unfinished
		j.resumption.decided = len(unfinished.Runs) == 0
	}
	err := j.signInput()
	j.tally.Resumed = j.resumption.matched
	return j.tally, err
}

func (j *Job) signInput() error {
	r := j.resumption
	for !j.Input.Ended() {
		err := j.sign(r.filter(j.Input.Burst()))
		if err := cmp.Or(err, r.err); err != nil {
			return err
		}
		if len(r.held) == 0 || j.Input.Wait(time.After(replayTimeout)) {
			continue
		}
		if err := j.sign(slices.Values(r.end())); err != nil {
			return err
		}
	}
	if j.Input.Cut() {
		return stream.ErrCut
	}
	if err := j.sign(slices.Values(r.end())); err != nil {
		return err
	}
	if j.Input.Live() && j.Input.Stopped() { // The stream may come again from its start.
		return nil
	}
	// The input is not done with if it is a part of an earlier one, or if some of it could not be read.
	if !j.tally.Resumable || !r.decided || j.tally.Verdict == findings.CannotRun {
		return nil
	}
	if !j.begun && r.matched == 0 {
		return nil
	}
	// All is signed, so a failure here must not send the user to run the job again. A run that
	// stays on the list only has the same input passed over once more.
	_ = r.unfinished.finish(r.run)
	return nil
}

// sign signs calls while another goroutine writes the batch before. It returns when all is written.
func (j *Job) sign(calls iter.Seq[receipts.Item]) error {
	written := make(chan error, 1)
	written <- nil
	var b batch
	var keyErr error
	for signed, err := range committed.SignAll(j.Signer, calls, j.signOptions()) {
		keyErr = err
		if err != nil {
			break
		}
		b.add(signed)
		if j.Input.Abandon() {
			break
		}
		if !b.isDue() {
			continue
		}
		if err := <-written; err != nil {
			return err
		}
		go func(full batch) { written <- j.write(full) }(b)
		b = batch{signed: make([]committed.Signed, 0, len(b.signed))}
	}
	if err := <-written; err != nil {
		return err
	}
	return errors.Join(keyErr, j.write(b))
}

func (b *batch) add(signed committed.Signed) {
	if len(b.signed) == 0 {
		b.started = time.Now()
	}
	b.signed = append(b.signed, signed)
	b.weight += len(signed.Receipt)
	if signed.Content != nil {
		for _, field := range signed.Content.Fields() {
			b.weight += len(field.Value)
		}
	}
}

func (b *batch) isDue() bool {
	return len(b.signed) >= batchCalls || b.weight >= batchBytes || time.Since(b.started) >= batchAge
}

func (j *Job) write(b batch) error {
	var lines, values []byte
	var found []*findings.Finding
	after := j.tally
	for _, signed := range b.signed {
		if signed.Finding != nil {
			found = append(found, signed.Finding)
			after.Verdict = after.Verdict.And(signed.Finding.Verdict)
			continue
		}
		lines = append(append(lines, signed.Receipt...), '\n')
		if signed.Content != nil {
			values = vault.AppendLine(values, signed.Content)
		}
		after.Signed++
		after.Last = signed.Place
	}
	if len(found) > 0 {
		j.Report(found)
	}
	j.notice(b.signed)
	if len(lines) > 0 {
		if err := j.store(lines, values); err != nil {
			return err
		}
	}
	after.Resumable = j.tally.Resumable
	j.tally = after
	return nil
}

// store writes the chain last: that is the commit point.
func (j *Job) store(lines, values []byte) error {
	if len(values) > 0 {
		if err := j.Values.Append(values); err != nil {
			return err
		}
	}
	if j.Chain == nil {
		_, err := j.Out.Write(lines)
		return err
	}
	if err := j.noteRun(); err != nil {
		return err
	}
	return j.Chain.Append(lines)
}

// noteRun lists the run as unfinished before the chain gets any of it.
func (j *Job) noteRun() error {
	r := j.resumption
	if !j.tally.Resumable {
		return nil
	}
	if j.begun {
		return r.unfinished.sync()
	}
	j.begun = true
	err := r.unfinished.begin(r.run)
	if errors.Is(err, fs.ErrPermission) { // One may write to a file, and not to its directory.
		j.tally.Resumable = false
		return nil
	}
	return err
}
