// Package loopback tells the hosts whose traffic never leaves this machine.
package loopback

import "net/netip"

// IsHost reports whether a host, without its port, is loopback. It resolves no name, since whoever
// answers for a name could point it elsewhere.
func IsHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}
