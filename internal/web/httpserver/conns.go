package httpserver

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// conns counts a server's connections, and knows those that have sent nothing yet. Clients open
// such spares, and http.Server.Shutdown would wait five seconds for each.
type conns struct {
	open atomic.Int64

	mu      sync.Mutex
	unused  map[net.Conn]bool
	closing bool
}

func newConns() *conns { return &conns{unused: map[net.Conn]bool{}} }

func (c *conns) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateIdle:
		return
	case http.StateNew:
		c.open.Add(1)
	case http.StateClosed, http.StateHijacked:
		c.open.Add(-1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case state != http.StateNew:
		delete(c.unused, conn)
	case c.closing:
		conn.Close()
	default:
		c.unused[conn] = true
	}
}

func (c *conns) closeUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	for conn := range c.unused {
		conn.Close()
	}
}
