package proofs

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	fproof "github.com/transparency-dev/formats/proof"

	"rlog/receipts"
)

// An Inclusion is a C2SP tlog-proof. Nothing in it has been verified.
type Inclusion struct {
	Index      uint64
	Path       []Hash
	Checkpoint []byte
	// Extra holds the leaf in a blind proof.
	Extra []byte
}

const tlogProofHeader = "c2sp.org/tlog-proof@"

// MarshalText returns the tlog-proof. The library's writer would take a tenth of a log's time for a proof.
func (p Inclusion) MarshalText() ([]byte, error) {
	const hashLine, otherLines = 45, 160
	text := append(make([]byte, 0, otherLines+hashLine*len(p.Path)+len(p.Checkpoint)), tlogProofHeader+"v1\n"...)
	if p.Extra != nil {
		text = append(base64.StdEncoding.AppendEncode(append(text, "extra "...), p.Extra), '\n')
	}
	text = append(strconv.AppendUint(append(text, "index "...), p.Index, 10), '\n')
	for i := range p.Path {
		text = append(base64.StdEncoding.AppendEncode(text, p.Path[i][:]), '\n')
	}
	return append(append(text, '\n'), p.Checkpoint...), nil
}

// UnmarshalText reads a tlog-proof.
func (p *Inclusion) UnmarshalText(text []byte) error {
	var proof fproof.TLogProof
	if err := proof.Unmarshal(text); err != nil {
		return err
	}
	*p = Inclusion{Index: proof.Index, Checkpoint: proof.Checkpoint, Extra: proof.ExtraData}
	for _, hash := range proof.Hashes {
		p.Path = append(p.Path, hash)
	}
	return nil
}

// Blind returns the proof with its leaf, so that it can be checked without the receipt.
func (p Inclusion) Blind(leaf Leaf) Inclusion {
	p.Extra = leaf[:]
	return p
}

// Verify checks that a head which trust accepts holds the leaf hash, and returns that head.
func (p Inclusion) Verify(trust *Trust, leafHash Hash) (Head, error) {
	return p.verify(trust, trust.OpenHead, leafHash)
}

func (p Inclusion) verify(trust *Trust, openHead func([]byte) (Head, error), leafHash Hash) (Head, error) {
	head, headErr := openHead(p.Checkpoint)
	if headErr != nil {
		// Too few cosignatures leave a proof unproven, but must not hide that it is also wrong.
		var err error
		if head.Checkpoint, _, err = trust.Policy.OpenCheckpoint(p.Checkpoint); err != nil {
			return Head{}, err
		}
	}
	if err := head.CheckInclusion(p.Index, leafHash, p.Path); err != nil {
		return Head{}, failf(CodeNotIncluded, "the proof does not show this at index %d of %q: %v", p.Index, head.Origin, err)
	}
	if headErr != nil {
		return Head{}, headErr
	}
	return head, nil
}

// MaxFileSize bounds a proof file, which is read whole.
const MaxFileSize = 64 << 20

const (
	proofFormatPrefix = "rlog/proof/"
	proofFormatV1     = proofFormatPrefix + "v1"
)

// A File is a proof file: receipts, each with its proof. Nothing in it has been verified.
type File struct {
	Format  string      `json:"format"`
	Entries []FileEntry `json:"receipts"`
}

// A FileEntry is one receipt with its proof, and any of its values that are opened.
type FileEntry struct {
	Receipt receipts.Value `json:"receipt"`
	// Proof is nil in a disclosure file.
	Proof *Inclusion `json:"proof,omitzero"`
	receipts.Opening
}

// MarshalFile returns the proof file that holds entries.
func MarshalFile(entries []FileEntry) ([]byte, error) { return File{proofFormatV1, entries}.marshal() }

func (f File) marshal() ([]byte, error) {
	text, err := json.Marshal(f, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	if len(text) >= MaxFileSize {
		return nil, fmt.Errorf("a file of these %d receipts would pass the limit of %d MiB; choose fewer receipts or fields", len(f.Entries), MaxFileSize>>20)
	}
	return append(text, '\n'), err
}

// ParseFile reads a proof file.
func ParseFile(text []byte) (*File, error) {
	var file File
	if err := UnmarshalFormat(bytes.TrimSpace(text), proofFormatV1, &file); err != nil {
		return nil, receipts.Findingf(receipts.CannotRun, CodeBadProof, "not a whole proof file: %v", err)
	}
	for i, entry := range file.Entries {
		if entry.Receipt == nil || entry.Proof == nil {
			return nil, failf(CodeBadProof, "item %d lacks its receipt or its proof", i+1)
		}
	}
	if len(file.Entries) == 0 {
		return nil, receipts.Findingf(receipts.CannotRun, receipts.CodeEmpty, "the proof file holds no receipts")
	}
	return &file, nil
}

// Items yields the file's receipts in order, placed in the file of the given name.
func (f *File) Items(name string) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		for i, entry := range f.Entries {
			if !yield(receipts.Item{Place: receipts.Place{File: name, Item: i + 1}, JSON: entry.Receipt}) {
				return
			}
		}
	}
}
