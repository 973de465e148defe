package link

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// ask returns what the sentinel at node says of the group. It can do without the rights to
// SENTINEL MYID and SENTINEL MASTER.
func (g *sentinels) ask(ctx context.Context, node *Node, limit time.Duration) (trust.View, error) {
	dialling, cancel := context.WithTimeout(ctx, g.link.Timeout)
	defer cancel()
	c, err := node.Conn(dialling)
	if err != nil {
		return trust.View{}, err
	}
	ctx, cancel = context.WithTimeout(ctx, limit)
	defer cancel()
	replies := c.DoMulti(ctx, c.B().Arbitrary("SENTINEL", "MYID").Build(), c.B().Arbitrary("SENTINEL", "MASTER", g.set).Build(),
		c.B().SentinelGetMasterAddrByName().Master(g.set).Build(), c.B().SentinelSentinels().Master(g.set).Build())
	id, _ := replies[0].ToString()
	state, _ := replies[1].AsStrMap()
	primary, errPrimary := replies[2].AsStrSlice()
	others, err := replies[3].ToArray()
	if err != nil || len(primary) != 2 {
		return trust.View{}, cmp.Or(err, errPrimary, errors.New("a sentinel named no primary"))
	}

	view := trust.View{ID: id, Primary: node.addressOf(primary[0], primary[1]), DownAfter: millisIn(state, "down-after-milliseconds")}
	view.Epoch, _ = strconv.ParseInt(state["config-epoch"], 10, 64)
	view.Replicas, _ = strconv.Atoi(state["num-slaves"])
	switch {
	case state == nil:
	case state["ip"] == primary[0] && state["port"] == primary[1]:
		view.RunID = state["runid"]
		view.Silence = silenceIn(state)
		view.FailingOver = flagged(state, "failover_in_progress")
	default: // MASTER speaks of the old primary until a failover is quite over
		view.Silence = trust.Unheard
	}
	for _, other := range others {
		peer, _ := other.AsStrMap()
		view.Peers = append(view.Peers, trust.Peer{ID: peer["runid"], Addr: node.addressOf(peer["ip"], peer["port"]), Silence: silenceIn(peer)})
	}
	return view, nil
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

func millisIn(state map[string]string, field string) time.Duration {
	n, _ := strconv.ParseInt(state[field], 10, 64)
	return time.Duration(n) * time.Millisecond
}
