package storage

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"rlog/internal/tiles"
)

// ErrIndexDamaged marks an error from an index that ClearIndex can empty, and that is then rebuilt.
var ErrIndexDamaged = errors.New("the index is damaged")

// indexLock keeps everyone out of the index while it is rebuilt.
type indexLock struct {
	sync.RWMutex
	rebuilds int
	// failure is why the last rebuild did not finish. The index would then miss repeats.
	failure error
}

// withIndex runs use. If that meets damage, it rebuilds the index and runs use once more.
func (s *Store) withIndex(use func(index) error) error {
	rebuilds, err := s.tryIndex(use)
	if !errors.Is(err, ErrIndexDamaged) {
		return err
	}
	s.rebuildIndex(rebuilds, err)
	_, err = s.tryIndex(use)
	return err
}

func (s *Store) tryIndex(use func(index) error) (rebuilds int, _ error) {
	s.indexLock.RLock()
	defer s.indexLock.RUnlock()
	if s.indexLock.failure != nil {
		return s.indexLock.rebuilds, s.indexLock.failure
	}
	return s.indexLock.rebuilds, use(index{s.backend.Index()})
}

// rebuildIndex does nothing if another has rebuilt the index since the damage was met.
func (s *Store) rebuildIndex(rebuilds int, damage error) {
	s.indexLock.Lock()
	defer s.indexLock.Unlock()
	if s.indexLock.rebuilds != rebuilds || s.indexLock.failure != nil {
		return
	}
	s.indexLock.rebuilds++
	if err := s.refillIndex(s.open, damage); err != nil {
		s.indexLock.failure = fmt.Errorf("the index was damaged, and cannot be rebuilt: %w", err)
	}
}

// refillIndex goes by the back end's tree, which an append under way may have taken beyond Size.
// That append may have written its entries to the old index already.
func (s *Store) refillIndex(ctx context.Context, damage error) error {
	if err := s.backend.ClearIndex(damage); err != nil {
		return err
	}
	fresh := index{s.backend.Index()}
	if err := s.checkFormat(fresh.Table, "index", true); err != nil {
		return err
	}
	tree, err := s.backend.Tree(ctx)
	if err != nil {
		return err
	}
	reader, err := tiles.NewReader(ctx, s.backend, tree)
	if err != nil {
		return err
	}
	return s.catchUp(ctx, fresh, reader, tree.Size)
}
