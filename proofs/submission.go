package proofs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rlog/internal/textfile"
)

// A Submission is something to hand to a witness: a checkpoint or evidence. It has not been verified.
type Submission struct {
	// Origin is the log that it claims to be about.
	Origin string
	// Text is the signed checkpoint or, if Evidence is set, the evidence file.
	Text     []byte
	Evidence *Evidence
}

// Submissions returns what a witness can use of a file: its evidence, or each of its checkpoints.
// Receipts and leaves are left behind.
func Submissions(data []byte) ([]Submission, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB", MaxFileSize>>20)
	}
	text := textfile.PlainText(data)
	var notes []string
	switch kind, isDocument := Sniff(text); {
	case !isDocument:
		return nil, errors.New("not a signed checkpoint, a tlog-proof, a proof file or fork evidence")
	case kind == KindEvidence:
		evidence, err := ParseEvidence(text)
		if err != nil {
			return nil, err
		}
		return []Submission{{ClaimedOrigin(evidence.Smaller), text, evidence}}, nil
	case kind == KindTLogProof:
		var proof Inclusion
		if err := proof.UnmarshalText(text); err != nil {
			return nil, fmt.Errorf("not a whole tlog-proof: %w", err)
		}
		notes = []string{string(proof.Checkpoint)}
	case kind == KindProofFile:
		file, err := ParseFile(text)
		if err != nil {
			return nil, err
		}
		for _, entry := range file.Entries {
			notes = append(notes, string(entry.Proof.Checkpoint))
		}
	default:
		notes = []string{string(text)}
	}
	slices.Sort(notes)
	var submissions []Submission
	for _, signed := range slices.Compact(notes) {
		submissions = append(submissions, Submission{Origin: ClaimedOrigin(signed), Text: []byte(signed)})
	}
	return submissions, nil
}

// ClaimedOrigin returns the first line of a checkpoint that has yet to be verified.
func ClaimedOrigin(signed string) string {
	origin, _, _ := strings.Cut(signed, "\n")
	return origin
}
