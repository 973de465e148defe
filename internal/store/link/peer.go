package link

import (
	"context"
	"strconv"
	"strings"
	"time"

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
	if err := reply.NonRedisError(); err != nil {
		return peer, err
	}
	reply = client.Do(ctx, client.B().Info().Build())
	text, _ := reply.ToString()
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	peer.Run, peer.Keeps = info["run_id"], info["maxmemory"] == "0" || info["maxmemory_policy"] == "noeviction"
	if seconds, err := strconv.Atoi(info["uptime_in_seconds"]); err == nil {
		peer.Started = time.Now().Add(-time.Duration(seconds) * time.Second)
	}
	return peer, reply.NonRedisError()
}
