package link

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// A lentSource takes dedicated connections from a client that belongs to the user.
type lentSource struct{ client rueidis.Client }

func (lentSource) explain(err error) error { return err }

func (src lentSource) seeds(*session) (addrs []string, cluster bool, err error) {
	known := slices.Sorted(maps.Keys(src.client.Nodes()))
	if src.client.Mode() == rueidis.ClientModeCluster {
		return known, true, nil
	}
	return []string{strings.Join(known, ",")}, false, nil
}

func (src lentSource) dial(c *Conn, _ time.Duration) error {
	client := src.client
	if client.Mode() == rueidis.ClientModeCluster {
		client = client.Nodes()[c.addr]
		if client == nil {
			return fmt.Errorf("the client knows no working node at %s", c.addr)
		}
	}
	c.DedicatedClient, _ = client.Dedicate()
	// Only to one who has set hooks does rueidis tell that a connection has broken.
	broken := c.SetPubSubHooks(rueidis.PubSubHooks{OnSubscription: func(rueidis.PubSubSubscription) {}})
	go func() {
		if <-broken != nil { // nil if its user has set other hooks, and so watches by itself
			c.Close()
		}
	}()
	return nil
}

// meet makes a lent client learn of the node that has key. It does not know a new
// one until it has followed a redirection by itself.
func (src lentSource) meet(ctx context.Context, to *Node, key string) {
	if src.client.Nodes()[to.Addr] == nil {
		src.client.Do(ctx, src.client.B().Exists().Key(key).Build())
	}
}
