package witness

import (
	"errors"
	"os"
	"sync"

	"rlog/internal/parallel"
)

// sector is the most that every disk writes wholly or not at all.
const sector = 512

// A table is a file of sectors that are written in place, as PostgreSQL does its control file.
// Writes that arrive together share one flush. Unlike with a journal, there is no older copy to
// fall back on, so damage can never pass for a crash and roll the witness back.
type table struct {
	path string
	// flushing is held by the writer that takes a batch to the disk.
	flushing sync.Mutex

	mu        sync.Mutex
	gathering *batch
}

type batch struct {
	sectors map[int][]byte
	done    chan struct{}
	err     error
}

// write returns once the sector is durable. It is safe for concurrent use on different sectors.
func (t *table) write(index int, content []byte) error {
	t.mu.Lock()
	b := t.gathering
	leads := t.gathering == nil
	if leads {
		b = &batch{sectors: map[int][]byte{}, done: make(chan struct{})}
		t.gathering = b
	}
	b.sectors[index] = content
	t.mu.Unlock()
	if leads {
		t.commit(b)
	}
	<-b.done
	return b.err
}

func (t *table) commit(b *batch) {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	parallel.Gather(func() (size int, full bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		return len(b.sectors), false
	})
	t.mu.Lock()
	t.gathering = nil
	t.mu.Unlock()
	b.err = t.flush(b.sectors)
	close(b.done)
}

// flush opens the file each time, so that a file that has gone is noticed.
func (t *table) flush(sectors map[int][]byte) error {
	file, err := os.OpenFile(t.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for index, content := range sectors {
		if _, err := file.WriteAt(content, int64(index)*sector); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(syncData(file), file.Close())
}
