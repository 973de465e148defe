package link

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// askView returns what the sentinel at node says of the group. limit is for the questions, once
// there is a connection. It can do without the rights to SENTINEL MYID and SENTINEL MASTER.
func (g *sentinels) askView(ctx context.Context, node *Node, limit time.Duration) (trust.View, error) {
	dialing, cancelDialing := context.WithTimeout(ctx, g.link.Timeout)
	defer cancelDialing()
	c, err := node.Conn(dialing)
	if err != nil {
		return trust.View{}, err
	}

	asking, cancelAsking := context.WithTimeout(ctx, limit)
	defer cancelAsking()
	replies := c.DoMulti(asking,
		c.B().Arbitrary("SENTINEL", "MYID").Build(),
		c.B().Arbitrary("SENTINEL", "MASTER", g.masterSet).Build(),
		c.B().SentinelGetMasterAddrByName().Master(g.masterSet).Build(),
		c.B().SentinelSentinels().Master(g.masterSet).Build(),
	)
	id, _ := replies[0].ToString()
	state, _ := replies[1].AsStrMap()
	primary, errPrimary := replies[2].AsStrSlice()
	others, errOthers := replies[3].ToArray()
	if errOthers != nil || len(primary) != 2 {
		return trust.View{}, cmp.Or(errOthers, errPrimary, errors.New("a sentinel named no primary"))
	}

	view := node.readPrimary(primary[0], primary[1], state)
	view.ID = id
	view.Peers = node.readOtherSentinels(others)
	return view, nil
}

// readPrimary returns the part of a view that is about the primary, which the sentinel n has named
// at host and port. state is its reply to SENTINEL MASTER, or nil if it gave none.
func (n *Node) readPrimary(host, port string, state map[string]string) trust.View {
	view := trust.View{Primary: n.addressOf(host, port)}
	if state == nil {
		return view
	}
	view.DownAfter = millisIn(state, "down-after-milliseconds")
	view.Epoch, _ = strconv.ParseInt(state["config-epoch"], 10, 64)
	view.Replicas, _ = strconv.Atoi(state["num-slaves"])
	if state["ip"] != host || state["port"] != port {
		// SENTINEL MASTER speaks of the old primary until a failover is quite over.
		view.Silence = trust.Unheard
		return view
	}
	view.RunID = state["runid"]
	view.Silence = silenceIn(state)
	view.FailingOver = flagged(state, "failover_in_progress")
	return view
}

// readOtherSentinels reads the rows of n's reply to SENTINEL SENTINELS.
func (n *Node) readOtherSentinels(rows []rueidis.RedisMessage) (peers []trust.Peer) {
	for _, row := range rows {
		state, _ := row.AsStrMap()
		peers = append(peers, trust.Peer{
			ID:      state["runid"],
			Addr:    n.addressOf(state["ip"], state["port"]),
			Silence: silenceIn(state),
		})
	}
	return peers
}

// silenceIn reads for how long a sentinel has not heard from a server, in its state of that server.
func silenceIn(state map[string]string) time.Duration {
	if flagged(state, "disconnected") {
		return trust.Unheard
	}
	return millisIn(state, "last-ok-ping-reply")
}

func flagged(state map[string]string, flag string) bool {
	return slices.Contains(strings.Split(state["flags"], ","), flag)
}

// millisIn reads a field that counts milliseconds. One that is missing gives 0.
func millisIn(state map[string]string, field string) time.Duration {
	n, _ := strconv.ParseInt(state[field], 10, 64)
	return time.Duration(n) * time.Millisecond
}
