package cluster

import (
	"context"
	"crypto/rand"
	"net"
	"sync"

	"github.com/go-sql-driver/mysql"
)

// sockets are all of a front end's connections to MySQL, those of Tessera's own pool included.
// After a switchover the server's name leads elsewhere, but they would stay where they are.
type sockets struct {
	// network is the name under which the driver dials through these sockets.
	network string

	mu   sync.Mutex
	open map[*socket]bool
}

// A socket keeps the methods by which the driver finds out that an idle connection is closed.
type socket struct {
	*net.TCPConn
	owner *sockets
}

func newSockets() *sockets {
	s := &sockets{network: "rlog" + rand.Text(), open: map[*socket]bool{}}
	mysql.RegisterDialContext(s.network, s.dial)
	return s
}

func (s *sockets) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	dialled := &socket{conn.(*net.TCPConn), s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[dialled] = true
	return dialled, nil
}

func (c *socket) Close() error {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	delete(c.owner.open, c)
	return c.TCPConn.Close()
}

// drop closes every connection. The pools dial again when they next need one.
func (s *sockets) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.open {
		c.TCPConn.Close()
	}
	clear(s.open)
}

func (s *sockets) close() {
	mysql.DeregisterDialContext(s.network)
	s.drop()
}
