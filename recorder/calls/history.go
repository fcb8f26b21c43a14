// Package calls answers "what did the agent do?" from files of receipts in any format. It tells
// them as calls, opens their values, and verifies what it returns if it is given keys.
//
// A long file gets an index in a hidden directory beside it, so that a day or a booking is found
// without reading the rest. The index knows only what the receipts have in the clear.
package calls

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"rlog/internal/disk"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder"
)

// Options say where a History comes from.
type Options struct {
	// Paths are files of receipts, or directories such as a recorder's state.
	Paths []string
	// Streams are further receipts, which are read once.
	Streams []proofs.Source
	// Values are stores of values, besides those that lie beside the files.
	Values []string
	// Checker verifies each call that is returned. If it has no keys, none is verified.
	Checker receipts.Checker
}

// A History is the calls in some files, as of the last Refresh. It is not safe for concurrent use.
type History struct {
	options Options
	// sources keep their places, which cursors refer to.
	sources []*source
	byPath  map[string]*source
	spool   *spool
	stores  stores
	// tally is nil if the files have changed since it was made.
	tally *Tally
	loose *looseTally

	unsearched atomic.Int64
}

// Open reads or makes the files' indexes.
func Open(options Options) (*History, error) {
	h := &History{options: options, byPath: map[string]*source{}, spool: new(spool), loose: newLooseTally()}
	err := h.stores.add(options.Values...)
	if err == nil {
		err = h.spool.add(h, options.Streams...)
	}
	if err == nil {
		err = h.Refresh()
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Close closes the files.
func (h *History) Close() {
	for _, s := range h.sources {
		s.lines.Close()
	}
	h.stores.close()
	h.spool.remove()
}

// Refresh takes in new files, and the receipts that have been appended to files of JSON Lines.
func (h *History) Refresh() error {
	for _, path := range h.options.Paths {
		if err := h.addFiles(path); err != nil {
			return err
		}
	}
	for _, s := range h.sources {
		changed, err := s.refresh()
		if changed {
			h.tally = nil
			h.loose.caughtUp = false
		}
		if err != nil {
			return err
		}
	}
	h.stores.stale = true
	return nil
}

func (h *History) addFiles(path string) error {
	var whole []proofs.Source
	for _, listed := range disk.ListFiles(path) {
		name := filepath.Clean(listed.Path)
		if _, known := h.byPath[name]; known || (listed.Path == path && isState(path)) {
			continue
		}
		s, err := openSource(listed, len(h.sources))
		if err != nil {
			return err
		}
		h.byPath[name] = s
		if s == nil {
			whole = append(whole, proofs.Source{Name: listed.Path, Open: func() (io.ReadCloser, error) {
				return listed.Open()
			}})
			continue
		}
		h.sources = append(h.sources, s)
		if s.store, err = h.stores.beside(listed.Path); err != nil {
			return err
		}
	}
	return h.spool.add(h, whole...)
}

// isState spots a recorder's directory, which is no mistake even if it has no receipts yet.
func isState(path string) bool {
	_, err := os.Stat(filepath.Join(path, recorder.ChainFile))
	return err == nil
}

// Unreadable returns a finding for what is in the files and is no receipt. It may have been a call.
func (h *History) Unreadable() []*findings.Finding {
	found := slices.Clone(h.spool.findings)
	for _, s := range h.sources {
		found = append(found, s.unreadable()...)
	}
	return found
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
