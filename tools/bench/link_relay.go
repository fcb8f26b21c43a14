package main

import (
	"net"
	"strings"
	"sync"
	"time"
)

const oneWay = 25 * time.Millisecond

// A link puts servers on loopback at a distance. It delays each direction, and a new connection by a
// round trip more. It limits no bandwidth.
type link struct {
	listeners []net.Listener

	mu sync.Mutex
	// trips is the longest row of answers, each to a request that was sent after the one before had come.
	trips int
}

// relay returns the far address of a server.
func (l *link) relay(serverURL string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	l.listeners = append(l.listeners, listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client, strings.TrimPrefix(serverURL, "http://"))
		}
	}()
	return "http://" + listener.Addr().String(), nil
}

func (l *link) close() {
	for _, listener := range l.listeners {
		listener.Close()
	}
}

// takeTrips returns the count of round trips, and starts it anew.
func (l *link) takeTrips() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	trips := l.trips
	l.trips = 0
	return trips
}

func (l *link) carry(client net.Conn, address string) {
	defer client.Close()
	connected := time.Now().Add(2 * oneWay)
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var trip int // of the request that is under way
	asked := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		trip = l.trips + 1
	}
	answered := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.trips = max(l.trips, trip)
	}
	go delay(server, client, connected, asked, func() {})
	delay(client, server, connected, func() {}, answered)
}

// A packet is what one read gave.
type packet struct {
	buffer *[packetSize]byte
	size   int
	due    time.Time
}

const packetSize = 128 << 10

var packetBuffers = sync.Pool{New: func() any { return new([packetSize]byte) }}

// delay copies one direction, in which nothing sets out before start. It calls sent as bytes come in, and
// arrived before they go out.
func delay(to, from net.Conn, start time.Time, sent, arrived func()) {
	defer to.Close()
	underWay := make(chan packet, 1024)
	go func() {
		defer close(underWay)
		for {
			buffer := packetBuffers.Get().(*[packetSize]byte)
			size, err := from.Read(buffer[:])
			if err != nil {
				return
			}
			sent()
			underWay <- packet{buffer, size, time.Now().Add(max(0, time.Until(start)) + oneWay)}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		arrived()
		_, _ = to.Write(p.buffer[:p.size]) // If it has gone, the other direction ends this one.
		packetBuffers.Put(p.buffer)
	}
}
