package witness

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/disk"
	"rlog/proofs"
)

const rollbackFormat = "rlog/witness-rollback/v1"

// A rollback is the proof that a witness's state is older than its own cosignature. It is stored,
// so that a restart while the log and the peers are away does not get round it.
type rollback struct {
	Format string `json:"format"`
	// Checkpoint has the log's signature and the witness's.
	Checkpoint string `json:"checkpoint"`
}

// An identity is how a witness knows its own cosignatures, and where it keeps a rollback.
type identity struct {
	verifier note.Verifier
	dir      string
}

// forgot returns an error if the witness, which has cosigned the checkpoint, holds less than that.
// An honest state never does, since it is stored before anything is signed. The caller holds mu.
func (l *watchedLog) forgot(cosigned proofs.Checkpoint) error {
	if cosigned.Size < l.latest.Size || cosigned.Tree == l.latest.Tree {
		return nil
	}
	return fmt.Errorf("this witness has cosigned %d entries of %q, which its state of %d entries does not hold: "+
		"the state is an old copy, or another copy of the witness has run, and it could cosign a fork; "+
		"put the state back exactly as it last was, or retire this witness and make one with a new key",
		cosigned.Size, l.key.Origin, l.latest.Size)
}

// detectRollback stops the witness for good if signed, which opens as checkpoint, has a cosignature
// that the witness has forgotten. The caller holds mu.
func (l *watchedLog) detectRollback(checkpoint proofs.Checkpoint, signed []byte) {
	forgotten := l.forgot(checkpoint)
	if forgotten == nil || l.failure != nil {
		return
	}
	opened, err := note.Open(signed, note.VerifierList(l.self.verifier))
	if err != nil {
		return
	}
	proof := rollback{rollbackFormat, checkpoint.Note + proofs.SignatureLine(opened.Sigs[0])}
	l.failure = errors.Join(forgotten, disk.WriteJSON(filepath.Join(l.self.dir, rollbackFile), proof))
	l.stop(l.failure)
}

// checkRollback fails if a rollback was found earlier, and the state is still behind it.
func (w *Witness) checkRollback() error {
	path := filepath.Join(w.dir, rollbackFile)
	var found rollback
	err := disk.ReadJSON(path, rollbackFormat, &found)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	log, cosigned, err := w.authenticate([]byte(found.Checkpoint))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	return log.forgot(cosigned)
}
