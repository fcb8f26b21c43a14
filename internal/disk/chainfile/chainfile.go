// Package chainfile owns a JSON Lines file that holds one chain of receipts. Whatever appends to
// such a file does so through this package, and so has it alone.
package chainfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"rlog/internal/disk/linefile"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A File is a chain file that this process alone is appending to. Size, LineStart and Section may
// be used beside the writer.
type File struct {
	path      string
	lines     *linefile.File
	intercept linefile.Interceptor
	last      []byte // the last line, which the file may cease to hold
	formerKey receipts.PublicKey
}

// A Mark is the end of a line, by which a file can be known again.
type Mark struct {
	Size int64 `json:"size"`
	// Last is the hash of the line.
	Last receipts.Hash `json:"last"`
}

// Options configure Open.
type Options struct {
	// Wait has Open wait for another writer, where it would fail with linefile.ErrBusy.
	Wait bool
	// Known and MinSize say what the file held before. One that has lost any of it is refused.
	Known     Mark
	MinSize   int64
	Intercept linefile.Interceptor
}

// Open opens or creates the file, and makes signer continue after its last receipt, under whatever
// key that is. It drops what a killed writer left of a line.
func Open(path string, signer *receipts.Signer, options Options) (*File, error) {
	// Two signers that went on from the same receipt would fork the chain.
	open := linefile.OpenIfFree
	if options.Wait {
		open = linefile.OpenLocked
	}
	f := &File{path: path, intercept: options.Intercept}
	_, err := open(path, func(lines *linefile.File) error {
		f.lines = lines
		lines.Intercept(options.Intercept)
		if err := f.checkKnown(options); err != nil {
			return err
		}
		return f.resume(signer)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot continue the chain in %s: %w", path, err)
	}
	return f, nil
}

var errLostReceipts = errors.New("it has lost or changed receipts since the last run, and going on from here " +
	"would fork the chain; put the whole file back, or start a new chain in another state directory")

func (f *File) checkKnown(options Options) error {
	if f.Size() < max(options.Known.Size, options.MinSize) {
		return errLostReceipts
	}
	if options.Known.Size <= 0 {
		return nil
	}
	line, err := f.lines.LastLine(options.Known.Size)
	if err != nil {
		return err
	}
	if sha256.Sum256(line) != options.Known.Last {
		return errLostReceipts
	}
	return nil
}

// resume changes the file only once it is known to hold a chain.
func (f *File) resume(signer *receipts.Signer) error {
	end := f.Size()
	line, err := f.lines.LastLine(end)
	if err != nil {
		return err
	}
	torn := isTorn(line)
	if torn {
		end -= int64(len(line))
	}
	if end > 0 {
		if err := f.follow(signer, end); err != nil {
			return err
		}
	}
	if err := f.lines.Repair(func([]byte) bool { return !torn }); err != nil {
		return err
	}
	f.last, err = f.lines.LastLine(f.Size())
	return err
}

// isTorn reports whether a last line is the start of a receipt, or the zeros that a power cut leaves.
func isTorn(line []byte) bool {
	if len(line) == 0 || line[len(line)-1] == '\n' || linefile.IsJSON(line) {
		return false
	}
	return line[0] == 0 || string(line) == "{" || bytes.HasPrefix(line, []byte(`{"`))
}

// follow makes signer continue after the last receipt before end.
func (f *File) follow(signer *receipts.Signer, end int64) error {
	// The last line is nearly always the last receipt, and then the rest need not be read.
	line, err := f.lines.LastLine(end)
	if err != nil {
		return err
	}
	key, err := signer.TakeOver(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if err != nil {
		key, err = f.followByReading(signer, end)
	}
	if err == nil && key != signer.Key().Public().Public {
		f.formerKey = key
	}
	return err
}

func (f *File) followByReading(signer *receipts.Signer, end int64) (key receipts.PublicKey, err error) {
	var last receipts.Item
	for last = range receipts.Read("", io.LimitReader(f.Section(0), end)) {
	}
	switch {
	case last.Finding != nil:
		return key, fmt.Errorf("line %d: %s; repair it, or start a new chain elsewhere", last.Line,
			last.Finding.Message)
	case last.Item > 0:
		return key, errors.New("it holds an array, and only JSON Lines can be appended to")
	}
	key, err = signer.TakeOver(last.JSON)
	if err != nil {
		return key, fmt.Errorf("line %d: %s", last.Line, findings.From(err).Message)
	}
	return key, nil
}

// FormerKey returns the key of the receipt that Open found last, if that is not the signer's.
func (f *File) FormerKey() (_ receipts.PublicKey, changed bool) {
	return f.formerKey, f.formerKey != receipts.PublicKey{}
}

// Append adds whole lines durably, or not at all. It fails with linefile.ErrChanged if another
// program has removed, replaced, cut or added to the file.
func (f *File) Append(lines []byte) error {
	if err := f.lines.Append(lines); err != nil || len(lines) == 0 {
		return err
	}
	start := bytes.LastIndexByte(lines[:len(lines)-1], '\n') + 1
	f.last = append(f.last[:0], lines[start:]...)
	return nil
}

// Mark returns the end of what has been written, even if the file has lost it since.
func (f *File) Mark() Mark { return Mark{Size: f.Size(), Last: sha256.Sum256(f.last)} }

// Path returns the name that the file was opened by.
func (f *File) Path() string { return f.path }

// Size counts the bytes that are durable.
func (f *File) Size() int64 { return f.lines.Size() }

// LineStart returns the offset that follows the last newline before end, or 0.
func (f *File) LineStart(end int64) (int64, error) { return f.lines.LineStart(end) }

// Section reads what is durable now, from an offset on.
func (f *File) Section(from int64) *io.SectionReader { return f.lines.Section(from) }

// Close lets the next writer in.
func (f *File) Close() error { return f.lines.Close() }
