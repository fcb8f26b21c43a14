package console

import (
	"context"
	"slices"
	"sync"

	"rlog/recorder/calls"
)

// A history serves the owner's pages, one at a time.
type history struct {
	mu    sync.Mutex
	calls *calls.History
}

// open does the work that would slow the first page: it reads or makes the indexes, and counts the calls.
func (h *history) open(dirs []string) (err error) {
	h.calls, err = calls.Open(calls.Options{Paths: dirs})
	if err != nil {
		return err
	}
	if _, err := h.calls.Tally(); err != nil {
		return err
	}
	_, err = h.list(context.Background(), calls.Query{Newest: true, Limit: 1})
	return err
}

func (h *history) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.calls != nil {
		h.calls.Close()
	}
}

// use gives a function the calls as they are now.
func (h *history) use(read func(*calls.History) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.calls.Refresh(); err != nil {
		return err
	}
	return read(h.calls)
}

func (h *history) list(ctx context.Context, query calls.Query) (found []*calls.Call, err error) {
	err = h.use(func(all *calls.History) error {
		for call, err := range all.List(ctx, query) {
			if err != nil {
				return err
			}
			found = append(found, call)
		}
		return nil
	})
	return slices.Clip(found), err
}
