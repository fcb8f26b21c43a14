package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"rlog/internal/textfile"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// Why a witness refuses a request. A stale old size is a *witnessclient.SizeError.
var (
	errUnknownLog   = errors.New("this witness does not know the log")
	errBadSignature = errors.New("not signed by the log")
	errMalformed    = errors.New("malformed request")
	errInconsistent = errors.New("the checkpoint does not extend the one that this witness holds")
	errForked       = errors.New(
		"this witness holds evidence that the log signed two histories, and cosigns no more for it")
	errNoEvidence = errors.New("not evidence")
	errBusy       = errors.New(
		"too many submitted checkpoints wait for the log's proof; try again later, or another witness")
	errNothingHeld = errors.New("this witness holds none for the log")
)

func (w *Witness) find(id proofs.Hash) (*watchedLog, error) {
	if err := context.Cause(w.stopped); err != nil {
		return nil, err
	}
	if log := w.inForce.Load().logs[id]; log != nil {
		return log, nil
	}
	if err := w.reload(); err != nil {
		return nil, err
	}
	if log := w.inForce.Load().logs[id]; log != nil {
		return log, nil
	}
	return nil, errUnknownLog
}

// authenticate finds the log that a checkpoint names, and checks that log's signature.
func (w *Witness) authenticate(signed []byte) (*watchedLog, proofs.Checkpoint, error) {
	log, err := w.find(proofs.OriginHash(proofs.ClaimedOrigin(string(signed))))
	if err != nil {
		return nil, proofs.Checkpoint{}, err
	}
	checkpoint, err := log.key.Open(signed)
	switch {
	case err == nil && checkpoint.Size == 0 && checkpoint.Tree != proofs.EmptyTree():
		err = fmt.Errorf("%w: a tree of size 0 has the wrong root", errInconsistent)
	case err == nil:
	case findings.From(err).Code == proofs.CodeUnknownLog:
		err = fmt.Errorf("%w: %s", errBadSignature, findings.From(err).Message)
	default:
		err = fmt.Errorf("%w: %s", errMalformed, findings.From(err).Message)
	}
	return log, checkpoint, err
}

// cosign returns the witness's signature line for a checkpoint that extends the tree of oldSize.
func (w *Witness) cosign(oldSize uint64, path []proofs.Hash, signed []byte) (string, error) {
	log, checkpoint, err := w.authenticate(signed)
	if err != nil {
		return "", err
	}
	w.survey(w.stopped, log, atFirstRequest)
	log.mu.Lock()
	defer log.mu.Unlock()
	if err := context.Cause(w.stopped); err != nil {
		return "", err
	}
	if log.evidence != nil {
		return "", errForked
	}
	if err := log.checkExtends(checkpoint, oldSize, path); err != nil {
		log.observe(checkpoint, fromRefusal) // The log has signed it all the same.
		return "", cmp.Or(log.failure, err)
	}
	if log.compare(checkpoint, fromRefusal) == forked {
		return "", cmp.Or(log.failure, errForked)
	}
	if err := log.accept(checkpoint); err != nil {
		return "", err
	}
	return w.signLatest(log)
}

// checkExtends checks that a checkpoint extends all that the witness may have cosigned. The caller holds mu.
func (l *watchedLog) checkExtends(checkpoint proofs.Checkpoint, oldSize uint64, path []proofs.Hash) error {
	switch {
	case oldSize > checkpoint.Size:
		return fmt.Errorf("%w: the old size is above the checkpoint's", errMalformed)
	case l.startup.behind():
		return l.startup.catchUp(checkpoint, oldSize, path)
	case oldSize != l.latest.Size:
		return &witnessclient.SizeError{Size: l.latest.Size}
	}
	if err := checkpoint.CheckConsistency(l.latest.Tree, path); err != nil {
		return fmt.Errorf("%w: %w", errInconsistent, err)
	}
	return nil
}

// signLatest signs the log's latest checkpoint, which is durable. The caller holds log.mu.
func (w *Witness) signLatest(log *watchedLog) (string, error) {
	text := log.latest.Text()
	signed, err := note.Sign(&note.Note{Text: text}, w.signer)
	if err != nil {
		return "", err
	}
	log.cosignature = strings.TrimPrefix(string(signed), text+"\n")
	return log.cosignature, nil
}

// Checkpoint returns the newest checkpoint that the witness accepted for the origin with the given
// hash, with the log's signature and its own. It signs nothing anew for a log that has forked, or
// while the witness may be an old copy of itself.
func (w *Witness) Checkpoint(id proofs.Hash) (string, error) {
	log, err := w.find(id)
	if err != nil {
		return "", err
	}
	w.survey(w.stopped, log, atStart)
	return w.checkpointNow(id)
}

// checkpointNow is Checkpoint without the wait for a survey, and so perhaps without the cosignature.
func (w *Witness) checkpointNow(id proofs.Hash) (string, error) {
	log, err := w.find(id)
	if err != nil {
		return "", err
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	switch {
	case log.failure != nil:
		return "", log.failure
	case log.latest.Note == "":
		return "", errNothingHeld
	case log.cosignature == "" && w.maySignAgain(log):
		_, err = w.signLatest(log)
	}
	return log.latest.Note + log.cosignature, err
}

// Evidence returns the evidence file that the witness holds against the origin with the given hash.
func (w *Witness) Evidence(id proofs.Hash) ([]byte, error) {
	log, err := w.find(id)
	if err != nil {
		return nil, err
	}
	evidence := log.heldEvidence()
	if evidence == nil {
		return nil, errNothingHeld
	}
	return textfile.MarshalIndented(evidence)
}
