package chainfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json"

	"rlog/internal/disk"
)

// unfinished lists the runs that stopped before the end of their input, oldest first. It says only
// where in the chain they wrote. The chain itself says what, so the two cannot disagree after a
// crash, and nothing of a call is kept here.
type unfinished struct {
	Format string `json:"format"`
	Runs   []*run `json:"runs"`

	chain *File
	// onDisk says that there is a file, and synced that it would outlast a power cut.
	onDisk, synced bool
}

// A run is the signing of one input, which may take several tries.
type run struct {
	Spans []span `json:"spans"`
}

// A span is the bytes of the chain that one try wrote. To is 0 until the next try knows it.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to,omitzero"`
}

const (
	unfinishedFormat = "rlog/sign-unfinished/v1"
	maxRuns          = 16
)

// path is hidden, so that a directory of receipts still reads as one.
func (u *unfinished) path() string {
	return filepath.Join(filepath.Dir(u.chain.path), "."+filepath.Base(u.chain.path)+".unfinished")
}

func loadUnfinished(chain *File) (*unfinished, error) {
	u := &unfinished{Format: unfinishedFormat, chain: chain}
	text, err := os.ReadFile(u.path())
	if errors.Is(err, fs.ErrNotExist) {
		return u, nil
	}
	if err != nil {
		return nil, err
	}
	u.onDisk = true
	if len(text) == 0 || text[len(text)-1] != '\n' { // Its writer stopped before it signed anything.
		return u, nil
	}
	if err := textfile.UnmarshalFormat(text, unfinishedFormat, u); err != nil {
		return nil, fmt.Errorf("%s: %w; remove it, and no earlier run will be resumed", u.path(), err)
	}
	u.Runs = slices.DeleteFunc(u.Runs, func(r *run) bool { return r == nil })
	for _, r := range u.Runs {
		r.clip(chain.Size())
	}
	u.Runs = slices.DeleteFunc(u.Runs, func(r *run) bool { return len(r.Spans) == 0 })
	return u, nil
}

// clip ends the spans within a chain of the given size.
func (r *run) clip(size int64) {
	for i, s := range r.Spans {
		if s.To == 0 || s.To > size {
			r.Spans[i].To = size
		}
	}
	r.Spans = slices.DeleteFunc(r.Spans, func(s span) bool { return s.From < 0 || s.From >= s.To })
}

// begin notes that what the chain gets from now on is r's.
func (u *unfinished) begin(r *run) error {
	if last := len(r.Spans) - 1; last >= 0 && r.Spans[last].To == u.chain.Size() {
		r.Spans[last].To = 0
	} else {
		r.Spans = append(r.Spans, span{From: u.chain.Size()})
	}
	u.remove(r)
	u.Runs = append(u.Runs[max(len(u.Runs)+1-maxRuns, 0):], r)
	if u.onDisk {
		return u.sync()
	}
	// Most runs make one write and end, and would take half as long again with this one synced.
	u.onDisk = true
	return u.save(os.WriteFile)
}

// sync makes the list outlast a power cut.
func (u *unfinished) sync() error {
	if u.synced {
		return nil
	}
	u.synced = true
	return u.save(disk.Replace)
}

// finish notes that all of r's input is signed.
func (u *unfinished) finish(r *run) error {
	u.remove(r)
	if len(u.Runs) > 0 {
		return u.save(disk.Replace)
	}
	if !u.onDisk {
		return nil
	}
	return u.chain.intercept.Do("remove unfinished", func() error {
		if err := os.Remove(u.path()); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

func (u *unfinished) remove(r *run) {
	u.Runs = slices.DeleteFunc(u.Runs, func(other *run) bool { return other == r })
}

func (u *unfinished) save(write func(string, []byte, fs.FileMode) error) error {
	text, err := json.Marshal(u)
	if err != nil {
		return err
	}
	return u.chain.intercept.Do("save unfinished", func() error {
		return write(u.path(), append(text, '\n'), disk.PrivateFile)
	})
}
