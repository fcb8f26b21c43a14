package proofs

import (
	"bytes"

	"rlog/internal/textfile"

	"golang.org/x/mod/sumdb/note"

	"rlog/receipts/findings"
)

// Findings about fork evidence.
const (
	CodeLogForked   findings.Code = "log-forked"
	CodeBadEvidence findings.Code = "bad-evidence"
)

const (
	evidenceFormatPrefix = "rlog/fork/"
	evidenceFormatV1     = evidenceFormatPrefix + "v1"
)

// Evidence shows that a log signed two histories. Nothing in it has been verified.
type Evidence struct {
	Format string `json:"format"`
	// Smaller and Larger are signed checkpoints. They may be of one size.
	Smaller string `json:"smaller"`
	Larger  string `json:"larger"`
	// For different sizes, PrefixRoot is the larger tree's root at the smaller size, and Path is the
	// valid consistency proof for it. A proof that merely fails would show nothing.
	PrefixRoot Hash   `json:"prefix_root,omitzero"`
	Path       []Hash `json:"path,omitempty"`
}

// NewEvidence puts evidence together. Verify says whether it is any.
func NewEvidence(smaller, larger Checkpoint, prefixRoot Hash, path []Hash) *Evidence {
	if smaller.Size == larger.Size {
		prefixRoot = Hash{}
		path = nil
	}
	return &Evidence{evidenceFormatV1, smaller.Note, larger.Note, prefixRoot, path}
}

// ParseEvidence reads an evidence file.
func ParseEvidence(text []byte) (*Evidence, error) {
	var evidence Evidence
	if err := textfile.UnmarshalFormat(bytes.TrimSpace(text), evidenceFormatV1, &evidence); err != nil {
		return nil, findings.Newf(findings.CannotRun, CodeBadEvidence, "not a whole evidence file: %v", err)
	}
	return &evidence, nil
}

// A Fork is two verified checkpoints of one log that cannot both be true.
type Fork struct{ Smaller, Larger Checkpoint }

// Finding puts the fork in words.
func (f Fork) Finding() *findings.Finding {
	return failf(CodeLogForked, "the log %q signed two histories that cannot both be true, of %d and %d entries",
		f.Smaller.Origin, f.Smaller.Size, f.Larger.Size).
		WithHint("stop trusting this log, and keep the evidence")
}

// Verify returns the fork that the evidence shows of one of the logs. Cosignatures play no part.
// Evidence that does not hold is unproven: it says nothing for or against the log.
func (e *Evidence) Verify(logs ...note.Verifier) (Fork, error) {
	return e.verify(func(signed []byte) (Checkpoint, error) { return OpenCheckpoint(signed, logs...) })
}

// VerifyEvidence returns evidence against the log with all taken out that is not needed, and the
// fork that it shows.
func (k LogKey) VerifyEvidence(e *Evidence) (*Evidence, Fork, error) {
	fork, err := e.verify(k.Open)
	if err != nil {
		return nil, Fork{}, err
	}
	return NewEvidence(fork.Smaller, fork.Larger, e.PrefixRoot, e.Path), fork, nil
}

func (e *Evidence) verify(open func(signed []byte) (Checkpoint, error)) (fork Fork, err error) {
	noEvidence := func(why string) (Fork, error) {
		return Fork{}, unprovenf(CodeBadEvidence, "this shows no fork: %s", why)
	}
	if fork.Smaller, err = open([]byte(e.Smaller)); err != nil {
		return noEvidence(findings.From(err).Message)
	}
	if fork.Larger, err = open([]byte(e.Larger)); err != nil {
		return noEvidence(findings.From(err).Message)
	}
	if fork.Smaller.Origin != fork.Larger.Origin {
		return noEvidence("the checkpoints are of different logs")
	}
	prefix := fork.Larger.Tree
	if fork.Smaller.Size != fork.Larger.Size {
		prefix = Tree{fork.Smaller.Size, e.PrefixRoot}
		if err := fork.Larger.CheckConsistency(prefix, e.Path); err != nil {
			return noEvidence("its consistency proof is not valid: " + err.Error())
		}
	}
	if prefix == fork.Smaller.Tree {
		return noEvidence("the two checkpoints are consistent")
	}
	return fork, nil
}

// VerifyEvidence reads and verifies an evidence file against the policy's logs.
func (p *Policy) VerifyEvidence(text []byte) (Fork, error) {
	evidence, err := ParseEvidence(text)
	if err != nil {
		return Fork{}, err
	}
	return evidence.Verify(p.logs...)
}
