package mcpproxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A piece is a whole line, or a part of one that is longer than MaxMessage.
type piece struct {
	text        []byte
	first, last bool
	// alone says that nothing more had arrived with it.
	alone bool
}

func pieces(source io.Reader) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		reader := bufio.NewReaderSize(source, 64<<10)
		next := piece{first: true}
		for {
			part, err := reader.ReadSlice('\n')
			more := errors.Is(err, bufio.ErrBufferFull)
			if next.text = append(next.text, part...); more && len(next.text) <= MaxMessage {
				continue
			}
			next.last = !more
			next.alone = reader.Buffered() == 0
			if (len(next.text) > 0 || !next.first) && !yield(next, nil) {
				return
			}
			next = (piece{first: next.last})
			if err != nil && !more {
				if !errors.Is(err, io.EOF) {
					yield(piece{}, err)
				}
				return
			}
		}
	}
}

// How far reading may run ahead of delivery. Receipts of the messages in between share their syncs.
const (
	aheadMessages = 1024
	aheadBytes    = 2 * MaxMessage
)

// pump begins each piece as it is read, and delivers them in order.
func pump(ctx context.Context, source io.Reader, begin func(piece) (deliver func())) error {
	queue := make(chan func(), aheadMessages)
	room := semaphore.NewWeighted(aheadBytes)
	var delivering sync.WaitGroup
	var waiting atomic.Int32
	delivering.Go(func() {
		for deliver := range queue {
			deliver()
		}
	})
	defer delivering.Wait()
	defer close(queue)
	for next, err := range pieces(source) {
		size := int64(len(next.text))
		if err == nil {
			err = room.Acquire(ctx, size)
		}
		if err != nil {
			return err
		}
		deliver := begin(next)
		done := func() {
			deliver()
			room.Release(size)
			waiting.Add(-1)
		}
		// A lone message has nobody to share a sync with, and is spared the change of threads.
		if waiting.Add(1) == 1 && next.alone {
			done()
		} else {
			queue <- done
		}
	}
	return nil
}
