package stream

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"time"
)

// A pump reads a live source on a goroutine of its own, since a read of stdin cannot be called off.
type pump struct {
	ctx    context.Context
	chunks chan chunk
	closed chan struct{}
	rest   chunk
	// timeLeft and room are how much longer, and how much more, is read once ctx has ended.
	timeLeft time.Duration
	room     int
	cut      *atomic.Bool
}

type chunk struct {
	text []byte
	err  error
}

const (
	chunkSize    = 64 << 10
	drainTimeout = 300 * time.Millisecond
	// drainBytes is more than a pipe holds, so that whatever was written before the stop is read.
	drainBytes = 2 << 20
)

func startPump(ctx context.Context, open func() (io.ReadCloser, error), cut *atomic.Bool) *pump {
	p := &pump{
		ctx: ctx, chunks: make(chan chunk), closed: make(chan struct{}),
		timeLeft: drainTimeout, room: drainBytes, cut: cut,
	}
	go p.run(open)
	return p
}

func (p *pump) run(open func() (io.ReadCloser, error)) {
	source, err := open() // A named pipe opens only once it has a writer.
	if err != nil {
		p.send(chunk{err: err})
		return
	}
	defer source.Close()
	buffer := make([]byte, chunkSize)
	for {
		n, err := source.Read(buffer)
		if !p.send(chunk{bytes.Clone(buffer[:n]), err}) || err != nil {
			return
		}
	}
}

func (p *pump) send(c chunk) bool {
	select {
	case p.chunks <- c:
		return true
	case <-p.closed:
		return false
	}
}

func (p *pump) Read(into []byte) (int, error) {
	for len(p.rest.text) == 0 {
		if p.rest.err != nil {
			return 0, p.rest.err
		}
		p.rest = p.next()
	}
	n := copy(into, p.rest.text)
	p.rest.text = p.rest.text[n:]
	return n, nil
}

func (p *pump) next() chunk {
	if p.ctx.Err() == nil {
		select {
		case c := <-p.chunks:
			return c
		case <-p.ctx.Done():
		}
	}
	c, _, inTime := receive(p.chunks, &p.timeLeft)
	if !inTime {
		return chunk{err: io.EOF}
	}
	p.room -= len(c.text)
	lineEnd := bytes.LastIndexByte(c.text, '\n') + 1
	if p.room < 0 && lineEnd > 0 {
		p.cut.Store(true)
		return chunk{c.text[:lineEnd], io.EOF}
	}
	return c
}

func (p *pump) Close() error {
	close(p.closed)
	return nil
}
