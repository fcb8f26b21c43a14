// Package chainfile appends to a JSON Lines file that holds one chain of receipts.
package chainfile

import (
	"bytes"
	"errors"
	"fmt"

	"rlog/internal/linefile"
	"rlog/receipts"
)

// A File is a chain file that this process alone is appending to.
type File struct{ lines *linefile.File }

// Open opens or creates the file, and makes signer continue after its last receipt.
func Open(path string, signer *receipts.Signer) (*File, error) {
	// Two signers that went on from the same receipt would fork the chain.
	lines, err := linefile.OpenLocked(path, func(lines *linefile.File) error { return (&File{lines}).resume(signer) })
	if err != nil {
		return nil, fmt.Errorf("cannot continue the chain in %s: %w", path, err)
	}
	return &File{lines}, nil
}

func (f *File) resume(signer *receipts.Signer) error {
	if f.lines.Size() == 0 {
		return nil
	}
	// The last line is nearly always the last receipt, and then the rest need not be read.
	line, err := f.lines.LastLine(f.lines.Size())
	if err != nil {
		return err
	}
	if signer.Continue(bytes.TrimPrefix(line, []byte("\uFEFF"))) != nil {
		if err := f.resumeByReading(signer); err != nil {
			return err
		}
	}
	return f.lines.Mend(func([]byte) bool { return true })
}

func (f *File) resumeByReading(signer *receipts.Signer) error {
	var last receipts.Item
	for last = range receipts.Read("", f.lines.Section(0)) {
	}
	switch {
	case last.Finding != nil:
		return fmt.Errorf("line %d: %s; mend it, or name a new file", last.Line, last.Finding.Message)
	case last.Item > 0:
		return errors.New("it holds an array, and only JSON Lines can be appended to")
	}
	if err := signer.Continue(last.JSON); err != nil {
		return fmt.Errorf("line %d: %s", last.Line, receipts.AsFinding(err).Message)
	}
	return nil
}

// Write appends whole lines durably, or not at all.
func (f *File) Write(lines []byte) (int, error) {
	if err := f.lines.Append(lines); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// Close lets the next signer in.
func (f *File) Close() error { return f.lines.Close() }
