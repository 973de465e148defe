package link

import "time"

// A source is where a link's connections come from.
type source interface {
	// seeds returns the addresses at which s may begin, and whether they may be nodes
	// of a Cluster. It sees to it that s ends if they go out of date.
	seeds(s *session) (addrs []string, cluster bool, err error)
	// dial gives c its client, and has c closed when that breaks. If the dial fails, so
	// does every command of that client. A lent client has its own limit.
	dial(c *Conn, limit time.Duration) error
	// explain adds the likely cause to a failure to connect.
	explain(err error) error
}
