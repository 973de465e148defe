package link

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// enterpriseBuild is the build id that Redis Enterprise and Redis Cloud give. They answer
// INFO at a proxy, whose uptime goes on when the server behind it restarts empty.
const enterpriseBuild = "0000000000000000000000000000000000000000"

var kinds = map[string]store.Kind{"standalone": store.OneServer, "cluster": store.ClusterNode}

// identify asks the peer of a new connection what it is. One that will not say is
// no error, but one that is too busy to say is.
func (n *Node) identify(ctx context.Context, c *Conn) error {
	// INFO goes before HELLO, so that its reply shows which protocol the client chose.
	replies := c.DoMulti(ctx, c.B().Info().Section("server").Build(), helloCommand(c), c.B().ClientId().Build(), evictionPolicyCommand(c))
	for _, reply := range replies {
		if err := reply.Error(); reply.NonRedisError() != nil || notReady.MatchString(errorReply(err)) {
			return err
		}
	}
	server, greeting, clientID, policy := replies[0], replies[1], replies[2], replies[3]
	info := fields(server)
	hello, _ := greeting.AsMap()
	c.mode = text(hello["mode"])
	c.role = text(hello["role"])
	if info["kvrocks_version"] != "" {
		return identifyKvrocks(ctx, c, server, clientID)
	}
	var peer store.Peer // a proxy's INFO is one shard's, or a sum over them
	if isDirect(hello, clientID, info["run_id"] != "") {
		peer = describe(kinds[c.mode], info)
	}
	n.learnEvictionPolicy(c, peer, policy)
	return nil
}

// describe reads the fields of INFO server. It names a run only together with that run's
// true age, since Redlock takes a run for one whose restart it would have noticed.
func describe(kind store.Kind, info map[string]string) store.Peer {
	seconds, err := strconv.Atoi(info["uptime_in_seconds"])
	if err != nil || info["redis_build_id"] == enterpriseBuild {
		return store.Peer{Kind: kind, Front: info["run_id"]}
	}
	started := time.Now().Add(-time.Duration(seconds) * time.Second)
	return store.Peer{Kind: kind, RunID: info["run_id"], Started: started}
}

// helloCommand repeats the version that rueidis asked for, so that the question changes nothing.
// Dragonfly takes a HELLO with no version for HELLO 2, and rueidis then panics at a message.
//
// A lent client does not tell its version, and is asked with 3. If it speaks RESP2 it can
// read RESP3 all the same, and it subscribes on another connection.
func helloCommand(c *Conn) rueidis.Completed {
	if c.resp2 {
		return c.B().Hello().Protover(2).Build()
	}
	return c.B().Hello().Protover(3).Build()
}

// isDirect reports whether a reply to HELLO is that of a server at the end of this very
// connection. Its "standalone" is no proof, since proxies say that too:
//
//   - Envoy answers under a name of its own, or passes on its servers' answer without the id.
//   - Camellia answers as Redis does, in RESP2, with a made-up id.
//
// So CLIENT ID must agree, or be denied as only a server's ACL does. Some services
// borrowForWait CLIENT away, and for them RESP3 and a run id will do.
func isDirect(hello map[string]rueidis.RedisMessage, clientID rueidis.RedisResult, hasRunID bool) bool {
	name, id, proto := text(hello["server"]), hello["id"], hello["proto"]
	claimed, errClaimed := id.ToInt64()
	if errClaimed != nil || !slices.Contains([]string{"redis", "valkey"}, name) {
		return name == "miniredis"
	}
	actual, err := clientID.ToInt64()
	if err == nil {
		return actual == claimed
	}
	version, _ := proto.ToInt64()
	return denied(err) || (version == 3 && hasRunID)
}
