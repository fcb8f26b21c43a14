package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"rlog/recorder"
)

// A Peer is one end of a stdio connection: what it says, and what it is told.
type Peer struct {
	io.Reader
	io.Writer
}

// Relay carries messages, one a line, until the server has no more to say. When the client has no
// more, it calls endInput. A read from the client may still be under way when it returns.
func Relay(r *recorder.Recorder, client, server Peer, endInput func()) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	p := &relay{tracker: newTracker(r), client: client, server: server}
	leave := p.serveOneClient(ctx)
	go func() {
		// A client that cannot be read is gone, and the server is told so.
		_ = pump(ctx, client, p.fromClient)
		leave()
		p.waiting.Wait()
		endInput()
	}()
	err := pump(ctx, server, p.fromServer)
	if !p.midLine {
		p.toClient.Lock()
	}
	p.clientGone = true
	p.toClient.Unlock()
	return err
}

type relay struct {
	*tracker
	client, server Peer
	joiner         joiner // touched only while reading the server's lines

	// toClient is held for the whole of a line, so that the proxy's replies fall between the server's.
	toClient   sync.Mutex
	clientGone bool
	midLine    bool // touched only while delivering the server's lines

	toServer   sync.Mutex
	serverGone bool
	// waiting counts the held calls that are kept open. Other messages pass them.
	waiting sync.WaitGroup
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxMessage>>20)

func (p *relay) fromClient(line piece) (deliver func()) {
	text := bytes.Trim(line.text, " \t\r\n")
	switch {
	case !line.first:
		return func() {}
	case !line.last || len(text) > MaxMessage:
		return func() { p.reply(invalidReply(leadingID(text), errTooLarge)) }
	case len(text) == 0:
		return func() { p.forward(line.text) }
	}
	a := p.admit(scope{}, text, func([]message) error {
		if bytes.IndexByte(text, '\r') >= 0 {
			return errors.New("it has a carriage return inside, where some servers start a new message")
		}
		return nil
	})
	if !a.waits() {
		return func() { p.pass(a, line.text) }
	}
	return func() {
		p.waiting.Go(func() {
			if a.await(context.Background(), p.reply) {
				p.pass(a, line.text)
			} else {
				a.end(recorder.OutcomeNotRun)
			}
		})
	}
}

// pass forwards a client's text, or answers in the server's place.
func (p *relay) pass(a *admission, text []byte) {
	if reply := a.wait(); reply != nil {
		p.reply(reply)
	} else if !p.forward(text) {
		a.end(recorder.OutcomeNotRun)
	}
}

// forward reports whether the server may have got any of the text.
func (p *relay) forward(text []byte) bool {
	p.toServer.Lock()
	defer p.toServer.Unlock()
	if p.serverGone {
		return false
	}
	n, err := p.server.Write(text)
	p.serverGone = err != nil
	return n > 0
}

func (p *relay) reply(text []byte) {
	p.toClient.Lock()
	defer p.toClient.Unlock()
	p.write(append(text, '\n'))
}

// write goes on in silence once the client has gone, so that answers under way still get receipts.
func (p *relay) write(text []byte) {
	if !p.clientGone {
		_, err := p.client.Write(text)
		p.clientGone = err != nil
	}
}

func (p *relay) fromServer(line piece) (deliver func()) {
	var stored []recorder.Stored
	if line.first && line.last {
		messages := parseServer(line.text)
		stored = p.observe(scope{}, append(messages, p.joiner.add(line.text, len(messages) > 0)...))
	}
	return func() {
		waitAll(stored)
		if line.first {
			p.toClient.Lock()
		}
		p.write(line.text)
		p.midLine = !line.last
		if line.last {
			p.toClient.Unlock()
		}
	}
}
