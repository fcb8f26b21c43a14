package proofs

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	flog "github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/note"
)

// A Checkpoint is a tree that a log has signed.
type Checkpoint struct {
	Origin string `json:"origin"`
	Tree
	// Note is the signed note, verbatim, with all its signature lines.
	Note string `json:"note"`
}

// SignCheckpoint signs a tree as the log that signer names.
func SignCheckpoint(tree Tree, signer note.Signer) (Checkpoint, error) {
	text := flog.Checkpoint{Origin: signer.Name(), Size: tree.Size, Hash: tree.Root[:]}.Marshal()
	signed, err := note.Sign(&note.Note{Text: string(text)}, signer)
	return Checkpoint{signer.Name(), tree, string(signed)}, err
}

// OpenCheckpoint checks that one of the logs signed a note whose origin is that log's name.
func OpenCheckpoint(signed []byte, logs ...note.Verifier) (Checkpoint, error) {
	checkpoint, _, err := openCheckpoint(signed, logs, nil)
	return checkpoint, err
}

// openCheckpoint also returns the verified signatures. As c2sp.org/signed-note asks, a bad
// signature by any known key rejects the note.
func openCheckpoint(signed []byte, logs, witnesses []note.Verifier) (Checkpoint, []note.Signature, error) {
	opened, err := note.Open(signed, note.VerifierList(slices.Concat(logs, witnesses)...))
	if unverified, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		opened = unverified.Note
	} else if invalid, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return Checkpoint{}, nil, failf(CodeBadCheckpoint,
			"the signature of %q on the checkpoint does not match", invalid.Name)
	} else if err != nil {
		return Checkpoint{}, nil, failf(CodeBadCheckpoint, "the checkpoint is not a signed note: %v", err)
	}
	checkpoint, err := parseCheckpointText(opened.Text)
	if err != nil {
		return Checkpoint{}, nil, err
	}
	signedByOrigin := func(log note.Verifier) bool {
		return log.Name() == checkpoint.Origin && slices.ContainsFunc(opened.Sigs, signedBy(log))
	}
	if !slices.ContainsFunc(logs, signedByOrigin) {
		return Checkpoint{}, nil, failf(CodeUnknownLog,
			"the checkpoint of %q is not signed by any trusted log", checkpoint.Origin)
	}
	checkpoint.Note = string(signed)
	return checkpoint, opened.Sigs, nil
}

func signedBy(v note.Verifier) func(note.Signature) bool {
	return func(s note.Signature) bool { return s.Name == v.Name() && s.Hash == v.KeyHash() }
}

// UnverifiedCheckpoint reads a signed note's checkpoint, and checks none of its signatures.
func UnverifiedCheckpoint(signed string) (Checkpoint, error) {
	checkpoint, err := parseCheckpointText(Checkpoint{Note: signed}.Text())
	checkpoint.Note = signed
	return checkpoint, err
}

func parseCheckpointText(text string) (Checkpoint, error) {
	var parsed flog.Checkpoint
	if _, err := parsed.Unmarshal([]byte(text)); err != nil {
		return Checkpoint{}, failf(CodeBadCheckpoint, "%v", err)
	}
	// The library takes leading zeros and roots of any length; the spec does not.
	if len(parsed.Hash) != len(Hash{}) || parsed.Size > MaxTreeSize ||
		!bytes.HasPrefix([]byte(text), parsed.Marshal()) {
		return Checkpoint{}, failf(CodeBadCheckpoint, "the checkpoint's size or root is not well formed")
	}
	if strings.Contains(text, "\n\n") {
		return Checkpoint{}, failf(CodeBadCheckpoint, "the checkpoint has an empty extension line")
	}
	return Checkpoint{Origin: parsed.Origin, Tree: Tree{parsed.Size, Hash(parsed.Hash)}}, nil
}

// claimedOrigin returns the first line of a note that has not been verified.
func claimedOrigin(signed []byte) string {
	origin, _, _ := bytes.Cut(signed, []byte("\n"))
	return string(origin)
}

// Text returns the part of the checkpoint's note that is signed.
func (c Checkpoint) Text() string { return c.Note[:strings.LastIndex(c.Note, "\n\n")+1] }

// SignatureLine returns a signature as a line of a note.
func SignatureLine(signature note.Signature) string {
	return "— " + signature.Name + " " + signature.Base64 + "\n"
}
