package httpserver

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// Security says what protects the tokens that come in on a listener.
type Security struct {
	CertFile, KeyFile string
	// BehindProxy says that a proxy in front terminates TLS.
	BehindProxy bool
}

// Secure returns the listener to serve on, and its URL. It refuses plain HTTP beyond loopback
// unless there is a proxy, and then closes the listener.
func (s Security) Secure(listener net.Listener) (_ net.Listener, url string, err error) {
	address := listener.Addr().(*net.TCPAddr)
	switch {
	case (s.CertFile == "") != (s.KeyFile == ""):
		err = errors.New("TLS needs both --tls-cert and --tls-key")
	case s.CertFile != "":
		certificate := &certificate{Security: s}
		if _, err = certificate.get(nil); err == nil {
			return tls.NewListener(listener, &tls.Config{GetCertificate: certificate.get}), "https://" +
				address.String(), nil
		}
	case address.IP.IsLoopback(), s.BehindProxy:
		return listener, "http://" + address.String(), nil
	default:
		err = fmt.Errorf("%s is not loopback, and tokens would cross the network in the clear; "+
			"give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy terminates TLS", address)
	}
	return nil, "", errors.Join(err, listener.Close())
}

// A certificate is read again each minute, so that renewing it needs no restart.
type certificate struct {
	Security
	mu     sync.Mutex
	loaded *tls.Certificate
	read   time.Time
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded == nil || time.Since(c.read) > time.Minute {
		c.read = time.Now()
		if pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile); err == nil {
			c.loaded = &pair
		} else if c.loaded == nil { // Otherwise the files may be halfway through a renewal.
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
	}
	return c.loaded, nil
}
