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
type lentSource struct {
	// client is the user's. The link never closes it.
	client rueidis.Client
}

// explain adds nothing, since the link does not know the client's options.
func (lentSource) explain(err error) error { return err }

// seeds returns the nodes that the client knows. Outside a Cluster the client picks the server
// itself, so there is one seed, which is only a label.
func (src lentSource) seeds(*session) (addrs []string, mayBeCluster bool, err error) {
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
	// rueidis tells that a connection has broken only to one who has set hooks.
	broken := c.SetPubSubHooks(rueidis.PubSubHooks{OnSubscription: func(rueidis.PubSubSubscription) {}})
	go func() {
		// The error is nil if the user of c has set other hooks, and so hears of a break by itself.
		if err := <-broken; err != nil {
			c.Close()
		}
	}()
	return nil
}

// introduce makes the client learn of node, which has key. The client does not know a new
// node until it has followed a redirection by itself.
func (src lentSource) introduce(ctx context.Context, node *Node, key string) {
	if src.client.Nodes()[node.Addr] == nil {
		src.client.Do(ctx, src.client.B().Exists().Key(key).Build())
	}
}
