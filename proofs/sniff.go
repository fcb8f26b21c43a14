package proofs

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Kind says what a document is.
type Kind string

// The kinds of document, as a sentence would name them.
const (
	KindProofFile   Kind = "a proof file"
	KindDisclosure  Kind = "a disclosure"
	KindTLogProof   Kind = "a tlog-proof"
	KindEvidence    Kind = "fork evidence"
	KindCheckpoint  Kind = "a checkpoint"
	KindAuditRecord Kind = "an audit record"
)

// Sniff says whether text that starts like this is a document, and of which kind.
func Sniff(start []byte) (kind Kind, isDocument bool) {
	start = bytes.TrimSpace(start)
	switch {
	case bytes.HasPrefix(start, []byte(tlogProofHeader)):
		return KindTLogProof, true
	case bytes.HasPrefix(start, []byte("{")):
		format := formatMember(start)
		if strings.HasPrefix(format, evidenceFormatPrefix) {
			return KindEvidence, true
		}
		if strings.HasPrefix(format, auditRecordFormatPrefix) {
			return KindAuditRecord, true
		}
		if strings.HasPrefix(format, disclosureFormatPrefix) || (format == "" && isDisclosurePair(start)) {
			return KindDisclosure, true
		}
		return KindProofFile, strings.HasPrefix(format, proofFormatPrefix)
	}
	return KindCheckpoint, bytes.Contains(start, []byte("\n— "))
}

// formatMember returns the member "format" of the object that text starts with. In a receipt that
// member is its signer's own, and says nothing of the file.
func formatMember(text []byte) (format string) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		name, _ := decoder.ReadValue()
		if string(name) == `"signature"` {
			return ""
		}
		if string(name) == `"format"` && decoder.PeekKind() == '"' {
			var token jsontext.Token
			if token, err = decoder.ReadToken(); err == nil {
				format = token.String()
			}
		} else {
			err = decoder.SkipValue()
		}
	}
	return format
}

// isDisclosurePair reports whether text starts an object of just a receipt and its disclosure.
func isDisclosurePair(text []byte) (found bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		name, _ := decoder.ReadValue()
		if string(name) == `"disclosure"` {
			found = true
		} else if string(name) != `"receipt"` {
			return false
		}
		err = decoder.SkipValue()
	}
	return found
}
