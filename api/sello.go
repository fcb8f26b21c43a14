package api

import (
	"time"

	"rlog/receipts/rawjson"
)

// A SelloSubmission is what Sello's SDK posts to a log.
type SelloSubmission struct {
	LogURL string `json:"logUrl"`
	// Envelope is base64url. The SDK also sends a time of its own, which counts for nothing.
	Envelope string `json:"envelope"`
}

// Receipt returns the envelope as JSON, with nothing that is unsigned.
func (s SelloSubmission) Receipt() []byte {
	text, _ := rawjson.Object{}.With("envelope", rawjson.Quote(s.Envelope)).MarshalJSON() // It cannot fail.
	return text
}

// A SelloEntry is a logged Sello receipt.
type SelloEntry struct {
	SelloSubmission `json:",embed"`
	Index           uint64 `json:"index"`
	// IntegratedTime is when the head in Proof existed by.
	IntegratedTime time.Time `json:"integratedTime"`
	// Proof is a tlog-proof.
	Proof string `json:"proof"`
}

// SelloEntries is a page of the receipts under one token.
type SelloEntries struct {
	Entries []SelloEntry `json:"entries"`
	// Completeness is always "discovery-only": nothing proves that the log has left none out.
	Completeness string `json:"completeness"`
	// Pending counts the receipts that are left out since no witness has seen them yet.
	Pending int `json:"pending,omitzero"`
	// Next, if set, is the index from which to ask again.
	Next uint64 `json:"next,omitzero"`
}
