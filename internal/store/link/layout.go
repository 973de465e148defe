package link

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/scripts"
)

const (
	// topologyRefresh bounds how long a link in use overlooks a failover.
	topologyRefresh = 2 * time.Second
	// layoutPause spaces the looks at a Cluster's layout, each of which may dial a
	// node that is down.
	layoutPause = 500 * time.Millisecond
)

// errNoSlots comes from a node that has been removed from its Cluster, or has yet to join one.
var errNoSlots = &errs.Fault{Err: errors.New("the Cluster node knows of no slots"), Unsent: true}

// A layout says which primary serves each slot of a Cluster. One that has failed stays
// in it until a replica takes over, so that its keys are not taken for absent.
type layout struct {
	bySlot    [16384]*Node
	primaries []*Node
	addrs     []string // of primaries and replicas
	seen      time.Time
}

// Route returns the address of the primary that was last known to serve key. That
// is "" before the link has connected, and outside a Cluster. It never waits.
func (l *Link) Route(key string) string {
	if s := l.session.Load(); s != nil && s.Cluster {
		return s.lookUp(key).Addr
	}
	return ""
}

// Primary returns the node that serves a key or a sharded channel.
func (l *Link) Primary(ctx context.Context, key string) (*Node, error) {
	s, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	// An idle link does not watch the layout. If that is out of date, a node that is
	// there says so, but one that has gone cannot.
	node := s.lookUp(key)
	if s.Cluster && time.Since(s.layout.Load().seen) > topologyRefresh {
		if s.refreshing.start(); !node.connected() && s.refreshing.do(ctx) == nil {
			node = s.lookUp(key)
		}
	}
	return node, nil
}

// Primaries returns the nodes that serve keys.
func (l *Link) Primaries(ctx context.Context) ([]*Node, error) {
	s, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	if s.Cluster && time.Since(s.layout.Load().seen) > layoutPause {
		err = s.refreshing.do(ctx)
	}
	if known := s.layout.Load(); known != nil {
		return known.primaries, err
	}
	return []*Node{s.home}, err
}

// RefreshLayout starts a new look at a Cluster's layout. Call it when a node fails,
// or turns down a key or a channel that it was thought to serve.
func (l *Link) RefreshLayout() {
	if s := l.session.Load(); s != nil && s.Cluster {
		s.refreshing.start()
	}
}

// lookUp returns key's primary. If it has none, any node will say what is wrong.
func (s *session) lookUp(key string) *Node {
	if known := s.layout.Load(); known != nil {
		return cmp.Or(known.bySlot[scripts.Slot(key)], known.primaries[0])
	}
	return s.home
}

// refresh asks the nodes in a new order each time, since one may be cut off from the rest.
func (s *session) refresh() error {
	ctx, cancel := context.WithTimeout(s.ctx, s.link.Timeout)
	defer cancel()
	old := s.layout.Load()
	addrs := slices.Clone(old.addrs)
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	found, err := s.askAnyLayout(ctx, append(addrs, s.seeds...))
	if err != nil {
		return err
	}
	s.layout.Store(found)
	// A node that has left may still be up. A subscription there would hear nothing, for ever.
	for _, addr := range old.addrs {
		if left := s.node(addr); !slices.Contains(found.addrs, addr) {
			s.nodes.Delete(addr)
			left.cancel()
		}
	}
	return nil
}

func (s *session) askAnyLayout(ctx context.Context, addrs []string) (*layout, error) {
	return first(ctx, s.link, addrs, func(ctx context.Context, addr string) (*layout, error) {
		return s.node(addr).askLayout(ctx)
	}, func(*layout) {})
}

// askLayout reads CLUSTER SLOTS, whose rows are: first, last, [host, port, ...], ...
func (n *Node) askLayout(ctx context.Context) (*layout, error) {
	conn, err := n.Conn(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := conn.Do(ctx, conn.B().ClusterSlots().Build()).ToArray()
	found := &layout{seen: time.Now()}
	for _, row := range rows {
		cells, _ := row.ToArray()
		for i := 2; i < len(cells); i++ {
			endpoint, _ := cells[i].ToArray()
			if len(endpoint) < 2 {
				continue
			}
			port, _ := endpoint[1].AsInt64()
			node := n.neighbour(text(endpoint[0]), strconv.FormatInt(port, 10))
			if !slices.Contains(found.addrs, node.Addr) {
				found.addrs = append(found.addrs, node.Addr)
			}
			if i == 2 {
				found.assign(cells[0], cells[1], node)
			}
		}
	}
	if err == nil && len(found.primaries) == 0 {
		err = errNoSlots
	}
	return found, Classify(err)
}

func (y *layout) assign(from, to rueidis.RedisMessage, primary *Node) {
	first, _ := from.AsInt64()
	last, _ := to.AsInt64()
	for slot := max(first, 0); slot <= min(last, int64(len(y.bySlot)-1)); slot++ {
		y.bySlot[slot] = primary
	}
	if !slices.Contains(y.primaries, primary) {
		y.primaries = append(y.primaries, primary)
	}
}

// neighbour returns the node that n has named. With no host, it means its own.
func (n *Node) neighbour(host, port string) *Node {
	return n.session.node(net.JoinHostPort(cmp.Or(host, hostOf(n.Addr)), port))
}
