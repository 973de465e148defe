package link

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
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

// RefreshLayout starts a new look at a Cluster's layout. Call it when a node fails,
// or turns down a key or a channel that it was thought to serve.
func (l *Link) RefreshLayout() {
	if s := l.session.Load(); s != nil && s.Cluster {
		s.troubled.Store(true)
		s.refreshing.start()
	}
}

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
