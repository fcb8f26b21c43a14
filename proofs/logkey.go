package proofs

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"golang.org/x/mod/sumdb/note"
)

// A LogKey is how a witness knows a log. Unlike in a policy, the origin need not be the key's name.
type LogKey struct {
	Origin   string
	Verifier note.Verifier
}

// NewLogKey returns the key of the log with the given origin.
func NewLogKey(origin string, vkey VKey) (LogKey, error) {
	verifier, err := vkey.LogVerifier()
	if err != nil {
		return LogKey{}, err
	}
	raw, _ := base64.StdEncoding.DecodeString(strings.SplitN(string(vkey), "+", 3)[2]) // LogVerifier has checked it.
	if raw[0] == typeEd25519 {
		expanded, err := ed25519.NewExpandedPublicKey(raw[1:])
		return LogKey{origin, expandedVerifier{verifier, expanded}}, err
	}
	return LogKey{origin, verifier}, nil
}

// An expandedVerifier is quicker than the one it wraps, and accepts exactly the same signatures.
// If it took more, a log could sign a fork whose evidence nobody else accepts.
type expandedVerifier struct {
	note.Verifier
	key *ed25519.ExpandedPublicKey
}

var standardRule = &ed25519.Options{Verify: ed25519.VerifyOptionsStdLib}

func (v expandedVerifier) Verify(message, signature []byte) bool {
	return ed25519.VerifyExpandedWithOptions(v.key, message, signature, standardRule)
}

// maxCheckpointText keeps a log from signing a fork whose evidence is too large to pass on.
const maxCheckpointText = 16 << 10

// Open checks the log's signature on a checkpoint, and returns it with that signature alone.
// A missing or bad signature is CodeUnknownLog, and anything malformed is CodeBadCheckpoint.
func (k LogKey) Open(signed []byte) (Checkpoint, error) {
	opened, err := note.Open(signed, note.VerifierList(k.Verifier))
	_, unsigned := errors.AsType[*note.UnverifiedNoteError](err)
	_, invalid := errors.AsType[*note.InvalidSignatureError](err)
	switch {
	case unsigned || invalid:
		return Checkpoint{}, failf(CodeUnknownLog, "the checkpoint has no valid signature by the key of %q", k.Origin)
	case err != nil:
		return Checkpoint{}, failf(CodeBadCheckpoint, "the checkpoint is not a signed note: %v", err)
	case len(opened.Text) > maxCheckpointText:
		return Checkpoint{}, failf(CodeBadCheckpoint,
			"the checkpoint's text is over the limit of %d KiB", maxCheckpointText>>10)
	}
	checkpoint, err := parseCheckpointText(opened.Text)
	if err != nil {
		return Checkpoint{}, err
	}
	if checkpoint.Origin != k.Origin {
		return Checkpoint{}, failf(CodeUnknownLog, "the checkpoint is not of %q", k.Origin)
	}
	checkpoint.Note = opened.Text + "\n" + SignatureLine(opened.Sigs[0])
	return checkpoint, nil
}

// OriginHash names a log in a witness's paths.
func OriginHash(origin string) Hash { return sha256.Sum256([]byte(origin)) }
