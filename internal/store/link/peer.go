package link

import (
	"context"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// identify asks a peer what it is. One that will not say is no error.
func identify(ctx context.Context, client rueidis.Client) (peer store.Peer, err error) {
	reply := client.Do(ctx, client.B().Hello().Build())
	hello, _ := reply.AsMap()
	mode := hello["mode"]
	switch text, _ := mode.ToString(); text {
	case "standalone":
		peer.Kind = store.OneServer
	case "cluster":
		peer.Kind = store.ClusterNode
	}
	return peer, reply.NonRedisError()
}
