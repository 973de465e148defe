package link

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
	"github.com/actorlock/actorlock/scripts"
)

const (
	slotCount = 16384

	// topologyRefresh bounds how long a link in use overlooks a failover.
	topologyRefresh = 2 * time.Second
	// layoutPause spaces the looks at a Cluster's layout, each of which may dial a
	// node that is down.
	layoutPause = 500 * time.Millisecond
)

var (
	// errNoSlots comes from a node that has been removed from its Cluster, or has yet to join one.
	errNoSlots = &errs.Fault{Err: errors.New("the Cluster node knows of no slots"), Unsent: true}
	// errStranger is no lasting fault, since the address may soon drop out of the layout.
	errStranger = &errs.Fault{Err: errors.New("the server is a node of another Cluster"), Unsent: true}
)

// A layout says which primary serves each slot of a Cluster. One that has failed stays
// in it until a replica takes over, so that its keys are not taken for absent.
type layout struct {
	trust.Layout
	bySlot    [slotCount]uint16 // positions in primaries. A slot that has none gets the first, which will say what is wrong.
	primaries []string
	addrs     []string // of primaries and replicas
	seen      time.Time
}

// Route returns the address of the primary that was last known to serve key. That
// is "" before the link has connected, and outside a Cluster. It never waits.
func (l *Link) Route(key string) string {
	if s := l.session.Load(); s != nil && s.Cluster {
		return s.lookUp(key)
	}
	return ""
}

// Primary returns the node that serves a key or a sharded channel.
func (l *Link) Primary(ctx context.Context, key string) (*Node, error) {
	s, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	if !s.Cluster {
		return s.home, nil
	}
	// An idle link does not watch the layout. If that is out of date, a node that is
	// there says so, but one that has gone cannot.
	node := s.node(s.lookUp(key))
	if time.Since(s.layout.Load().seen) > topologyRefresh {
		if s.refreshing.start(); !node.connected() && s.refreshing.do(ctx) == nil {
			node = s.node(s.lookUp(key))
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
	if !s.Cluster {
		return []*Node{s.home}, nil
	}
	var primaries []*Node
	for _, addr := range s.layout.Load().primaries {
		primaries = append(primaries, s.node(addr))
	}
	return primaries, err
}

// RefreshLayout starts a new look at a Cluster's layout. Call it when a node fails,
// or turns down a key or a channel that it was thought to serve.
func (l *Link) RefreshLayout() {
	if s := l.session.Load(); s != nil && s.Cluster {
		s.refreshing.start()
	}
}

// lookUp returns the address of key's primary in a Cluster.
func (s *session) lookUp(key string) string {
	known := s.layout.Load()
	return known.primaries[known.bySlot[scripts.Slot(key)]]
}

// refresh asks the nodes in a new order each time, since one may be cut off from the rest.
// If none of them is there, and the URL leads to another Cluster, the session ends.
func (s *session) refresh() error {
	ctx, cancel := context.WithTimeout(s.ctx, s.link.Timeout)
	defer cancel()
	old := s.layout.Load()
	addrs := slices.Clone(old.addrs)
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	var replaced atomic.Bool
	found, err := first(ctx, s.link, append(addrs, s.seeds...), func(ctx context.Context, addr string) (trust.Layout, error) {
		found, err := s.node(addr).askLayout(ctx)
		if errors.Is(err, errStranger.Err) && slices.Contains(s.seeds, addr) {
			replaced.Store(true)
		}
		return found, err
	}, func(trust.Layout) {})
	if err != nil {
		if replaced.Load() {
			s.cancel()
		}
		return err
	}
	s.adopt(found)
	// A node that has left may still be up. A subscription there would hear nothing, for ever.
	for _, addr := range old.addrs {
		if !slices.Contains(s.layout.Load().addrs, addr) {
			s.forget(addr)
		}
	}
	return nil
}

// askLayout asks on the shared connection.
func (n *Node) askLayout(ctx context.Context) (trust.Layout, error) {
	conn, err := n.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return n.askLayoutOn(ctx, conn)
}

// askLayoutOn fails unless the peer of conn belongs to the session's Cluster, if it has one yet.
func (n *Node) askLayoutOn(ctx context.Context, conn *Conn) (trust.Layout, error) {
	rows, err := conn.Do(ctx, conn.B().ClusterSlots().Build()).ToArray()
	found, known := n.readLayout(rows), n.session.layout.Load()
	switch {
	case err != nil:
		return nil, Classify(err)
	case len(found) == 0:
		return nil, errNoSlots
	case known != nil && !known.SameCluster(found):
		return nil, errStranger
	}
	return found, nil
}

// prove has the peer of a new connection show that it belongs to the session's Cluster.
func (n *Node) prove(conn *Conn) error {
	if n.session.layout.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, n.session.link.Timeout)
	defer cancel()
	_, err := n.askLayoutOn(ctx, conn)
	return err
}

// readLayout reads the rows of CLUSTER SLOTS, which are: first, last, [host, port, id], ...
func (n *Node) readLayout(rows []rueidis.RedisMessage) (found trust.Layout) {
	for _, row := range rows {
		cells, _ := row.ToArray()
		if len(cells) < 3 {
			continue
		}
		first, _ := cells[0].AsInt64()
		last, _ := cells[1].AsInt64()
		slots := trust.Range{First: int(max(first, 0)), Last: int(min(last, slotCount-1))}
		for _, cell := range cells[2:] {
			endpoint, _ := cell.ToArray()
			if len(endpoint) < 2 {
				break
			}
			port, _ := endpoint[1].AsInt64()
			node := trust.Node{Addr: n.addressOf(text(endpoint[0]), strconv.FormatInt(port, 10))}
			if len(endpoint) > 2 {
				node.ID = text(endpoint[2])
			}
			slots.Nodes = append(slots.Nodes, node)
		}
		if len(slots.Nodes) > 0 {
			found = append(found, slots)
		}
	}
	return found
}

// adopt has the session route by a layout.
func (s *session) adopt(found trust.Layout) {
	y := &layout{Layout: found, seen: time.Now()}
	for _, slots := range found {
		primary := slots.Nodes[0].Addr
		if !slices.Contains(y.primaries, primary) {
			y.primaries = append(y.primaries, primary)
		}
		position := uint16(slices.Index(y.primaries, primary))
		for slot := slots.First; slot <= slots.Last; slot++ {
			y.bySlot[slot] = position
		}
		for _, node := range slots.Nodes {
			if !slices.Contains(y.addrs, node.Addr) {
				y.addrs = append(y.addrs, node.Addr)
			}
		}
	}
	s.layout.Store(y)
}

// addressOf returns the address that n has named. With no host, it means its own.
func (n *Node) addressOf(host, port string) string {
	return net.JoinHostPort(cmp.Or(host, hostOf(n.Addr)), port)
}
