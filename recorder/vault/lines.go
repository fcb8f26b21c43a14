package vault

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// These serve a reader that keeps an index of its own.

// RootEnd is how many of a line's first bytes hold nothing but its format and its root.
const RootEnd = markOffset

// RootOf returns the root that a line starts with.
func RootOf(line []byte) (receipts.Hash, bool) { return rootOf(line) }

// IsMarked reports whether an erasure has begun on a line.
func IsMarked(line []byte) bool { return len(line) > markOffset && line[markOffset] == ' ' }

// MayHold is false only if no value in a line is the text, whether as a string or as JSON.
func MayHold(line []byte, text string) bool {
	// Some characters are escaped, an object lies in pieces, and a name with a tilde may be of an encoded value.
	isSpelledOtherwise := func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == '{' }
	return bytes.Contains(line, []byte(text)) || strings.ContainsFunc(text, isSpelledOtherwise) ||
		bytes.IndexByte(line, '~') >= 0
}

// Open opens a store for reading, and refuses any other kind of file.
func Open(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	start := make([]byte, len(formatPrefix))
	n, _ := file.ReadAt(start, 0) // The reader meets any error again.
	if !couldStart(formatPrefix, start[:n]) {
		file.Close()
		return nil, fmt.Errorf("%s is not a store of values, whose name ends in %s", path, suffix)
	}
	return file, nil
}

// Damaged is the finding that ParseLine refused a line of a store.
func Damaged(err error, where string) *findings.Finding {
	return findings.Newf(findings.Fails, codeDamaged, "%v (%s)", err, where).WithHint("restore that file from a backup")
}
