package link

import "time"

// A source is where a link's connections come from: an *ownSource or a lentSource.
type source interface {
	// seeds returns the addresses at which s may begin, and whether they may be nodes
	// of a Cluster. It sees to it that s ends if they go out of date.
	seeds(s *session) (addrs []string, mayBeCluster bool, err error)
	// dial gives c its client within limit, and has c closed when that client breaks. A lent client
	// has its own limit, and shows a failed dial only by failing every command.
	dial(c *Conn, limit time.Duration) error
	// explain adds the likely cause to a failure to connect.
	explain(err error) error
}
