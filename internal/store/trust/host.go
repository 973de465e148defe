package trust

import (
	"net/netip"
	"strings"
)

// Host returns the host to dial for one that a server has announced. asked is the host of that server.
//
// A server that names no host, or its own loopback, means its own machine. To dial our
// loopback instead could reach some other Redis, which would grant every lock.
func Host(announced, asked string) string {
	ip, _ := netip.ParseAddr(announced)
	switch {
	case announced == "", announced == "?", ip.IsUnspecified():
		return asked
	case isLoopback(announced) && !isLoopback(asked):
		return asked
	}
	return announced
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
