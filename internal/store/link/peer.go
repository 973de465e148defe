package link

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// enterpriseBuild is the build id that Redis Enterprise and Redis Cloud give. They answer
// INFO at a proxy, whose uptime goes on when the server behind it restarts empty.
const enterpriseBuild = "0000000000000000000000000000000000000000"

// kindByMode maps the mode in a reply to HELLO. Any other mode gives store.Unknown.
var kindByMode = map[string]store.Kind{"standalone": store.OneServer, "cluster": store.ClusterNode}

// identify asks the peer of a new connection what it is, and sets c's mode, role and Peer. A peer
// that will not say is no error, but one that is too busy to say is.
func (n *Node) identify(ctx context.Context, c *Conn) error {
	// INFO goes before HELLO, so that its reply shows which protocol the client chose.
	replies := c.DoMulti(ctx,
		c.B().Info().Section("server").Build(),
		helloCommand(c),
		c.B().ClientId().Build(),
		evictionPolicyCommand(c),
	)
	for _, reply := range replies {
		err := reply.Error()
		if reply.NonRedisError() != nil || notReady.MatchString(errorReply(err)) {
			return err
		}
	}
	info, _ := replies[0].ToString()
	hello, _ := replies[1].AsMap()
	clientID := replies[2]
	evictionPolicy := replies[3]

	c.mode = text(hello["mode"])
	c.role = text(hello["role"])
	if infoField(info, "kvrocks_version") != "" {
		return identifyKvrocks(ctx, c, info, clientID)
	}
	// A proxy stays the zero Peer, since its INFO is one shard's, or a sum over them.
	var peer store.Peer
	hasRunID := infoField(info, "run_id") != ""
	if isDirect(hello, clientID, hasRunID) {
		peer = describe(kindByMode[c.mode], info)
	}
	n.learnEvictionPolicy(c, peer, evictionPolicy)
	return nil
}

// describe reads a reply to INFO server. It gives a RunID only together with that incarnation's
// true age, since Redlock assumes that it would have noticed the restart of a server that has a RunID.
func describe(kind store.Kind, info string) store.Peer {
	runID := infoField(info, "run_id")
	seconds, err := strconv.Atoi(infoField(info, "uptime_in_seconds"))
	if err != nil || infoField(info, "redis_build_id") == enterpriseBuild {
		return store.Peer{Kind: kind, Front: runID}
	}
	started := time.Now().Add(-time.Duration(seconds) * time.Second)
	return store.Peer{Kind: kind, RunID: runID, Started: started}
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
// take CLIENT away, and for them RESP3 and a run id will do.
func isDirect(hello map[string]rueidis.RedisMessage, clientID rueidis.RedisResult, hasRunID bool) bool {
	name := text(hello["server"])
	if name != "redis" && name != "valkey" {
		return name == "miniredis"
	}
	id := hello["id"]
	claimedID, err := id.ToInt64()
	if err != nil {
		return false
	}
	actualID, err := clientID.ToInt64()
	if err == nil {
		return actualID == claimedID
	}
	proto := hello["proto"]
	version, _ := proto.ToInt64()
	return denied(err) || (version == 3 && hasRunID)
}
