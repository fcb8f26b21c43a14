package proofs

import (
	"github.com/go-json-experiment/json"

	"rlog/internal/textfile"

	"rlog/receipts/findings"
)

const (
	disclosureFormatPrefix = "rlog/disclosure/"
	disclosureFormatV1     = disclosureFormatPrefix + "v1"
)

// MarshalDisclosure returns the file that holds receipts with opened values, and no proofs.
func MarshalDisclosure(entries []FileEntry) ([]byte, error) {
	return File{disclosureFormatV1, entries}.marshal()
}

// ParseDisclosure reads what MarshalDisclosure writes, or one bare {receipt, disclosure} pair.
func ParseDisclosure(text []byte) (*File, error) {
	var file File
	var err error
	if formatMember(text) == "" {
		file.Entries = make([]FileEntry, 1)
		err = json.Unmarshal(text, &file.Entries[0], json.RejectUnknownMembers(true))
	} else {
		err = textfile.UnmarshalFormat(text, disclosureFormatV1, &file)
	}
	if err != nil {
		return nil, findings.Newf(findings.CannotRun, findings.CodeBadOpening, "not a whole disclosure: %v", err)
	}
	for i, entry := range file.Entries {
		if entry.Receipt == nil || entry.IsZero() || entry.Proof != nil || entry.Earlier != nil {
			return nil, failf(findings.CodeBadOpening,
				"item %d must hold a receipt and its opened values, and nothing else", i+1)
		}
	}
	if len(file.Entries) == 0 {
		return nil, findings.Newf(findings.CannotRun, findings.CodeEmpty, "the disclosure holds no receipts")
	}
	return &file, nil
}

// ReadOpenings reads a disclosure or a proof file. It returns nil for any other source.
func ReadOpenings(source Source) (file *File, err error) {
	take := func(document Document) {
		switch document.Kind {
		case KindDisclosure:
			file, err = ParseDisclosure(document.Text)
		case KindProofFile:
			file, err = ParseFile(document.Text)
		}
	}
	for range (sourceReader{take: take, takesDisclosures: true}).items([]Source{source}) {
		break
	}
	return file, err
}
