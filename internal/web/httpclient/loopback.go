package httpclient

import "net/netip"

// IsLoopback reports whether a host, without its port, is loopback. It resolves no name, since whoever
// answers for a name could point it elsewhere.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}
