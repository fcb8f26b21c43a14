package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"rlog/internal/words"
)

// rawRequest returns an HTTP request as text. Made beforehand, it costs the load next to nothing.
func rawRequest(method, path, token string, body []byte) string {
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		method, path, token, len(body), body)
}

// A load is how a server fared under a fixed number of requests, all of which it must answer with 200 or 201.
type load struct {
	rate   float64
	median time.Duration
}

func (l load) String() string {
	return fmt.Sprintf("%s/s, median %s", words.Number(int(l.rate)), milliseconds(l.median))
}

// applyLoad sends the requests over the given number of connections. A server may wait for a full
// batch, so the rate is that of the first nine tenths.
func applyLoad(url string, connections int, requests []string, pause time.Duration) (load, error) {
	var next, answered atomic.Int64
	var senders errgroup.Group
	var steady time.Duration
	counted := len(requests) * 9 / 10
	latencies := make([]time.Duration, len(requests))
	started := time.Now()
	for range connections {
		senders.Go(func() error {
			conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			if err != nil {
				return err
			}
			defer conn.Close()
			answers := bufio.NewReader(conn)
			for i := int(next.Add(1)) - 1; i < len(requests); i = int(next.Add(1)) - 1 {
				time.Sleep(pause)
				sent := time.Now()
				if err := exchangeRaw(conn, answers, requests[i], io.Discard); err != nil {
					return err
				}
				latencies[i] = time.Since(sent)
				if answered.Add(1) == int64(counted) {
					steady = time.Since(started)
				}
			}
			return nil
		})
	}
	err := senders.Wait()
	return load{perSecond(counted, steady), middle(latencies)}, err
}

// exchangeRaw sends one request, and copies the answer's body to out.
func exchangeRaw(conn net.Conn, answers *bufio.Reader, request string, out io.Writer) error {
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		body, _ := io.ReadAll(response.Body)
		return fmt.Errorf("the server answered %s: %.300s", response.Status, body)
	}
	_, err = io.Copy(out, response.Body)
	return err
}

// load is applyLoad on the site's log.
func (s *site) load(connections int, requests []string, pause time.Duration) (result load) {
	s.do(func() (err error) {
		result, err = applyLoad(s.url(), connections, requests, pause)
		return err
	})
	return result
}
