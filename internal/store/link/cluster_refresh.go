package link

import (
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
	// layoutRefresh bounds how long a link in use overlooks a failover.
	layoutRefresh = 2 * time.Second
	// layoutLife is the age at which a layout is not used before it has been refreshed. A node
	// can be reset and join another Cluster in that time, and its connections stay open.
	layoutLife = time.Minute
	// layoutPause spaces the looks at a Cluster's layout, each of which may dial a
	// node that is down.
	layoutPause = 500 * time.Millisecond
)

var (
	// errNoSlots comes from a node that has been removed from its Cluster, or has yet to join one.
	errNoSlots = &errs.Fault{Err: errors.New("the Cluster node knows of no slots"), Unsent: true}
	// errOtherCluster is no lasting fault, since the address may soon drop out of the layout.
	errOtherCluster = &errs.Fault{Err: errors.New("the server is a node of another Cluster"), Unsent: true}
	// errNoNode is likewise what a server without CLUSTER SLOTS is, at the address of a node.
	errNoNode = &errs.Fault{Err: errors.New("the server is no node of a Cluster"), Unsent: true}
)

// A layoutReport is a layout, with the node that gave it.
type layoutReport struct {
	layout trust.Layout
	from   *Node
}

// routes are the latest that a session has learnt.
type routes struct {
	*trust.Routes
	seen    time.Time
	namedBy string // the address of the node that gave them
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
	node := s.primary(key)
	if !s.Cluster {
		return node, nil
	}
	node.use()
	// An idle link does not watch the layout. If that is out of date, a node that is
	// there says so, but one that has gone cannot.
	age := time.Since(s.routes.Load().seen)
	if age > layoutRefresh {
		s.refreshing.start()
		if (age > layoutLife || !node.shared.Load().alive()) && s.refreshing.do(ctx) == nil {
			node = s.primary(key).use()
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
	if !s.Cluster {
		return []*Node{s.home}, nil
	}
	if time.Since(s.routes.Load().seen) > layoutPause {
		err = s.refreshing.do(ctx)
	}
	var primaries []*Node
	for _, addr := range s.routes.Load().Primaries {
		primaries = append(primaries, s.node(addr).use())
	}
	return primaries, err
}

// RefreshLayout starts a new look at a Cluster's layout. Call it when a node fails,
// or turns down a key or a channel that it was thought to serve.
func (l *Link) RefreshLayout() {
	if s := l.session.Load(); s != nil && s.Cluster {
		s.troubled.Store(true)
		s.refreshing.start()
	}
}

// primary returns the node that was last known to serve key.
func (s *session) primary(key string) *Node {
	if s.Cluster {
		return s.node(s.lookUp(key))
	}
	return s.home
}

// lookUp returns the address of key's primary in a Cluster.
func (s *session) lookUp(key string) string { return s.routes.Load().Primary(scripts.Slot(key)) }

// refresh looks at the layout. While all is well it dials nothing for that, and closes the
// connections that a time of trouble has left behind.
func (s *session) refresh() error {
	if s.troubled.Swap(false) || !s.askNodesInUse() {
		return s.askAnyNode()
	}
	for node := range s.eachNode {
		if !node.used.Load() && node.connected() {
			node.shared.Load().Close()
		}
	}
	return nil
}

// askNodesInUse reports whether one of them has given the layout without delay.
func (s *session) askNodesInUse() bool {
	var addrs []string
	for node := range s.eachNode {
		if node.used.Load() && node.connected() {
			addrs = append(addrs, node.Addr)
		}
	}
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	ctx, cancel := context.WithTimeout(s.ctx, min(layoutPause, s.link.Timeout))
	defer cancel()
	found, err := firstAnswer(ctx, s.link, addrs, func(ctx context.Context, addr string) (layoutReport, error) {
		return s.node(addr).askLayout(ctx)
	}, func(layoutReport) {})
	if err == nil {
		s.adoptLayout(found)
	}
	return err == nil
}

// askAnyNode asks the nodes in a new order each time, since one may be cut off from the rest.
// If none of them is there, and the URL leads to another Cluster, the session may end.
func (s *session) askAnyNode() error {
	limit := s.link.Timeout
	for node := range s.eachNode {
		limit = max(limit, node.tolerance())
	}
	ctx, cancel := context.WithTimeout(s.ctx, limit)
	defer cancel()
	addrs := slices.Clone(s.routes.Load().Addrs)
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	for _, seed := range s.seeds {
		if !slices.Contains(addrs, seed) {
			addrs = append(addrs, seed)
		}
	}
	var strangers atomic.Int64 // at the URL's addresses
	found, err := firstAnswer(ctx, s.link, addrs, func(ctx context.Context, addr string) (layoutReport, error) {
		found, err := s.node(addr).askLayout(ctx)
		if errors.Is(err, errOtherCluster.Err) && slices.Contains(s.seeds, addr) {
			strangers.Add(1)
		}
		return found, err
	}, func(layoutReport) {})
	if err == nil {
		s.adoptLayout(found)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster.Miss(time.Now(), int(strangers.Load())) {
		s.link.Logger.Warn("actorlock: no known node of the Cluster answers, and the URL leads to another Cluster, which is used from now on")
		s.cancel()
	}
	return err
}

// hear has the session route by a new layout.
func (s *session) adoptLayout(found layoutReport) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.cluster.Routes()
	successors, ours := s.cluster.Hear(found.layout, func(addr string) bool { return s.node(addr).serving() })
	if !ours {
		return
	}
	// Their pause is set before any call can find them, and their holds are checked once those can.
	s.noteTakeovers(successors)
	s.publish(found.from)
	if len(successors) > 0 {
		s.link.checking.start()
	}
	// A node that has left may still be up. A subscription there would hear nothing, for ever.
	for _, addr := range old.Addrs {
		if !slices.Contains(s.cluster.Routes().Addrs, addr) {
			s.forget(addr)
			s.link.records.Delete(addr)
		}
	}
	for _, addr := range s.cluster.Routes().Ceded(old) {
		if node, known := s.nodes.Load(addr); known {
			node.(*Node).cededAt.Store(new(time.Now()))
			node.(*Node).leaveIfSuperseded()
		}
	}
}

// leaveIfSuperseded ends the calls to a node that does not answer, and has lately lost slots.
// A renewal would otherwise wait there until its hold had ended, while its key is served elsewhere.
func (n *Node) leaveIfSuperseded() {
	if ceded := n.cededAt.Load(); ceded != nil && time.Since(*ceded) < layoutLife && !n.connected() {
		n.session.nodes.CompareAndDelete(n.Addr, n)
		n.cancel()
	}
}

// publish has calls use the Cluster's latest routes.
func (s *session) publish(from *Node) {
	s.routes.Store(&routes{Routes: s.cluster.Routes(), seen: time.Now(), namedBy: from.Addr})
}

// noteTakeovers notes that the primaries at addrs have taken over from others.
func (s *session) noteTakeovers(addrs []string) {
	for _, addr := range addrs {
		s.link.recordOf(addr).tell((*trust.Primary).Succeed)
	}
}

// followMove returns where to send what has been redirected to target for good. If that is
// not known as a primary, it may just have taken over, which only its layout can tell. The
// result is then nil, for whichever serves each name by that layout.
func (s *session) followMove(ctx context.Context, target *Node) *Node {
	if slices.Contains(s.routes.Load().Primaries, target.Addr) {
		return target
	}
	found, err := target.askLayout(ctx)
	if err != nil {
		return target // which will fail likewise, and say why
	}
	s.adoptLayout(found)
	return nil
}

// askLayout asks on the shared connection.
func (n *Node) askLayout(ctx context.Context) (layoutReport, error) {
	conn, err := n.Conn(ctx)
	if err != nil {
		return layoutReport{}, err
	}
	layout, err := n.askLayoutOn(ctx, conn)
	if n.session.routes.Load() != nil && (errors.Is(err, errOtherCluster) || errors.Is(err, errNoSlots)) {
		n.drop(conn) // it has left our Cluster since it proved itself
	}
	return layoutReport{layout, n}, err
}

// askLayoutOn fails unless the peer of conn belongs to the session's Cluster, if it has one yet.
func (n *Node) askLayoutOn(ctx context.Context, conn *Conn) (trust.Layout, error) {
	rows, err := conn.Do(ctx, conn.B().ClusterSlots().Build()).ToArray()
	found, known := n.readLayout(rows), n.session.routes.Load()
	switch {
	case err != nil:
		return nil, Classify(err)
	case len(found) == 0:
		return nil, errNoSlots
	case known != nil && !known.Layout.SameCluster(found):
		return nil, errOtherCluster
	}
	return found, nil
}

// proveMembership has the peer of a new connection show that it belongs to the session's Cluster.
func (n *Node) proveMembership(ctx context.Context, conn *Conn) error {
	if n.session.routes.Load() == nil {
		return nil
	}
	_, err := n.askLayoutOn(ctx, conn)
	if err != nil && errs.Lasting(err) && !denied(err) {
		return errNoNode
	}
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
		slots := trust.Range{First: int(first), Last: int(last)}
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

// addressOf returns the address to dial for a host and a port that n has announced.
func (n *Node) addressOf(host, port string) string {
	if _, lent := n.session.link.source.(lentSource); lent && host != "" && host != "?" {
		return net.JoinHostPort(host, port) // a lent client knows its nodes only as they were announced
	}
	return net.JoinHostPort(trust.Host(host, hostOf(n.Addr)), port)
}
