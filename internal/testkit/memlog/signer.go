package memlog

import "golang.org/x/mod/sumdb/note"

// Signer returns the log's key.
func (l *Log) Signer() note.Signer { return l.signer }
