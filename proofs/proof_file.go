package proofs

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// MaxFileSize bounds a proof file, which is read whole.
const MaxFileSize = 64 << 20

const (
	proofFormatPrefix = "rlog/proof/"
	proofFormatV1     = proofFormatPrefix + "v1"
	// proofFormatV2 adds earlier heads.
	proofFormatV2 = proofFormatPrefix + "v2"
	// proofFormatV3 adds grants and a statement among the receipts.
	proofFormatV3 = proofFormatPrefix + "v3"
)

// A File is a proof file: receipts, each with its proof. Nothing in it has been verified.
type File struct {
	Format  string      `json:"format"`
	Entries []FileEntry `json:"receipts"`
}

// A FileEntry is one receipt with its proof, and any of its values that are opened.
type FileEntry struct {
	Receipt jsontext.Value `json:"receipt"`
	// Proof is nil in a disclosure file.
	Proof   *Inclusion   `json:"proof,omitzero"`
	Earlier *EarlierHead `json:"earlier,omitzero"`
	committed.Opening
}

// MarshalFile returns the proof file that holds entries.
func MarshalFile(entries []FileEntry) ([]byte, error) {
	if slices.ContainsFunc(entries, isDeclaration) {
		return File{proofFormatV3, entries}.marshal()
	}
	if slices.ContainsFunc(entries, hasEarlierHead) {
		return File{proofFormatV2, entries}.marshal()
	}
	return File{proofFormatV1, entries}.marshal()
}

func hasEarlierHead(entry FileEntry) bool { return entry.Earlier != nil }

func isDeclaration(entry FileEntry) bool {
	kind := entry.claimedType()
	return kind == shapes.IdentityType || kind == shapes.StatementType
}

// claimedType returns what the entry's receipt calls itself.
func (e FileEntry) claimedType() string {
	fields, _ := rawjson.Parse(e.Receipt) // What cannot be parsed has no type.
	kind, _ := fields.Text("type")
	return kind
}

func (f File) marshal() ([]byte, error) {
	text, err := json.Marshal(f, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	if len(text) >= MaxFileSize {
		return nil, fmt.Errorf(
			"a file of these %d receipts would pass the limit of %d MiB; choose fewer receipts or fields",
			len(f.Entries), MaxFileSize>>20)
	}
	return append(text, '\n'), err
}

// ParseFile reads a proof file.
func ParseFile(text []byte) (*File, error) {
	var file File
	err := textfile.UnmarshalVersions(bytes.TrimSpace(text), &file, proofFormatV1, proofFormatV2, proofFormatV3)
	if err != nil {
		return nil, findings.Newf(findings.CannotRun, CodeBadProof, "not a whole proof file: %v", err)
	}
	if file.Format == proofFormatV1 && slices.ContainsFunc(file.Entries, hasEarlierHead) {
		return nil, findings.Newf(findings.CannotRun, CodeBadProof, "%s has no earlier heads", proofFormatV1)
	}
	for i, entry := range file.Entries {
		if entry.Receipt == nil || entry.Proof == nil {
			return nil, failf(CodeBadProof, "item %d lacks its receipt or its proof", i+1)
		}
	}
	if len(file.Entries) == 0 {
		return nil, findings.Newf(findings.CannotRun, findings.CodeEmpty, "the proof file holds no receipts")
	}
	return &file, nil
}

// entry returns the entry that Items gave a place.
func (f *File) entry(place findings.Place) FileEntry { return f.Entries[place.Item-1] }

// Items yields the file's receipts in order, placed in the file of the given name.
func (f *File) Items(name string) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		for i, entry := range f.Entries {
			if !yield(receipts.Item{Place: findings.Place{File: name, Item: i + 1}, JSON: entry.Receipt}) {
				return
			}
		}
	}
}
