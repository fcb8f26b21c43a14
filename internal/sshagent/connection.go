package sshagent

import (
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// sharedFor is how long a connection takes further requests. Connecting costs more than signing. A test lengthens it.
var sharedFor = 100 * time.Millisecond

// A dialer lets the signatures of one moment share a connection to an agent.
type dialer struct {
	socket string

	mu     sync.Mutex
	newest *connection // nil once it takes no more requests
}

type connection struct {
	agent.Agent
	requests sync.WaitGroup
}

// dial returns a connection that fails after the given time.
func dial(socket string, life time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout("unix", socket, timeout)
	if err != nil {
		return nil, err
	}
	if err := conn.SetDeadline(time.Now().Add(life)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *dialer) sign(key ssh.PublicKey, message []byte) (*ssh.Signature, error) {
	c, err := d.join()
	if err != nil {
		return nil, err
	}
	defer c.requests.Done()
	signature, err := c.Sign(key, message)
	if err != nil { // The agent may have been replaced.
		d.retire(c)
	}
	return signature, err
}

// join returns a connection that counts one more request.
func (d *dialer) join() (*connection, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.newest == nil {
		conn, err := dial(d.socket, personTimeout)
		if err != nil {
			return nil, err
		}
		c := &connection{Agent: agent.NewClient(conn)}
		d.newest = c
		time.AfterFunc(sharedFor, func() {
			d.retire(c)
			c.requests.Wait()
			conn.Close()
		})
	}
	d.newest.requests.Add(1)
	return d.newest, nil
}

func (d *dialer) retire(c *connection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.newest == c {
		d.newest = nil
	}
}
