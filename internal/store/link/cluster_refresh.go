package link

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// layoutRefresh is the age at which a call has the layout refreshed. It bounds how long a link
	// in use overlooks a failover.
	layoutRefresh = 2 * time.Second
	// layoutLife is the age at which a call waits for that refresh, since a node can be reset and
	// join another Cluster in so long. If the refresh fails, the old layout is all there is.
	layoutLife = time.Minute
	// layoutPause spaces the refreshes, each of which may dial a node that is down.
	layoutPause = 500 * time.Millisecond
)

// RefreshLayout starts a refresh of a Cluster's layout, and does not wait for it. Call it when a
// node fails, or turns down a key or a channel that it was thought to serve.
func (l *Link) RefreshLayout() {
	if s := l.session.Load(); s != nil && s.Cluster {
		s.troubled.Store(true)
		s.refreshing.start()
	}
}

// refresh asks some node for the layout, and adopts that. While all is well it dials nothing, and
// closes the connections that were made only to ask for the layout in a time of trouble.
func (s *session) refresh() error {
	if troubled := s.troubled.Swap(false); troubled {
		return s.askAnyNode()
	}
	if answered := s.askNodesInUse(); !answered {
		return s.askAnyNode()
	}
	for node := range s.eachNode {
		if !node.used.Load() && node.connected() {
			node.shared.Load().Close()
		}
	}
	return nil
}

// askNodesInUse asks the nodes that are in use and connected, and reports whether one of them has
// given the layout without delay.
func (s *session) askNodesInUse() (answered bool) {
	var addrs []string
	for node := range s.eachNode {
		if node.used.Load() && node.connected() {
			addrs = append(addrs, node.Addr)
		}
	}
	shuffle(addrs)
	ctx, cancel := context.WithTimeout(s.ctx, min(layoutPause, s.link.Timeout))
	defer cancel()
	found, err := s.firstLayout(ctx, addrs)
	if err != nil {
		return false
	}
	s.adoptLayout(found)
	return true
}

// askAnyNode asks every known node and seed, until one gives the layout. If none does, and the URL
// leads to another Cluster, it may end the session. [trust.Cluster.Miss] decides that.
func (s *session) askAnyNode() error {
	limit := s.link.Timeout
	for node := range s.eachNode {
		limit = max(limit, node.tolerance())
	}
	ctx, cancel := context.WithTimeout(s.ctx, limit)
	defer cancel()

	var strangers atomic.Int64 // how many seeds have answered as nodes of another Cluster
	ask := func(ctx context.Context, addr string) (layoutReport, error) {
		found, err := s.node(addr).askLayout(ctx)
		if errors.Is(err, errOtherCluster.Err) && slices.Contains(s.seeds, addr) {
			strangers.Add(1)
		}
		return found, err
	}
	found, err := firstAnswer(ctx, s.link, s.addrsToAsk(), ask)
	if err == nil {
		s.adoptLayout(found)
		return nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if replaced := s.cluster.Miss(time.Now(), int(strangers.Load())); replaced {
		s.link.Logger.Warn("actorlock: no known node of the Cluster answers, " +
			"and the URL leads to another Cluster, which is used from now on")
		s.cancel()
	}
	return err
}

// addrsToAsk returns the known nodes, and then the other seeds. The nodes have a new order each
// time, since one may be cut off from the rest.
func (s *session) addrsToAsk() []string {
	addrs := slices.Clone(s.routes.Load().Addrs)
	shuffle(addrs)
	for _, seed := range s.seeds {
		if !slices.Contains(addrs, seed) {
			addrs = append(addrs, seed)
		}
	}
	return addrs
}

func shuffle(addrs []string) {
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
}

// adoptLayout has the session route by a new layout, unless [trust.Cluster.Hear] finds that it is another Cluster's.
func (s *session) adoptLayout(found layoutReport) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.cluster.Routes()
	isServing := func(addr string) bool { return s.node(addr).serving() }
	tookOver, ours := s.cluster.Hear(found.layout, isServing)
	if !ours {
		return
	}
	latest := s.cluster.Routes()

	// A primary that has taken over may lack some locks. Its pause is set before any call can find
	// it, and the holds are checked once their calls can.
	s.noteTakeovers(tookOver)
	s.publishRoutes(found.from)
	if len(tookOver) > 0 {
		s.link.checking.start()
	}

	// A node that has left may still be up. A subscription there would hear nothing, for ever.
	for _, addr := range old.Addrs {
		if !slices.Contains(latest.Addrs, addr) {
			s.forget(addr)
			s.link.records.Delete(addr)
		}
	}
	for _, addr := range latest.Ceded(old) {
		if entry, known := s.nodes.Load(addr); known {
			node := entry.(*Node)
			node.cededAt.Store(new(time.Now()))
			node.leaveIfSuperseded()
		}
	}
}

// leaveIfSuperseded ends a node that does not answer, and has lately lost slots, and so ends its calls.
// A renewal would otherwise wait there until its hold had ended, while its key is served elsewhere.
func (n *Node) leaveIfSuperseded() {
	cededAt := n.cededAt.Load()
	lostSlotsLately := cededAt != nil && time.Since(*cededAt) < layoutLife
	if lostSlotsLately && !n.connected() {
		n.session.nodes.CompareAndDelete(n.Addr, n)
		n.cancel()
	}
}

// publishRoutes has calls use the Cluster's latest routes. from is the node that gave them.
func (s *session) publishRoutes(from *Node) {
	s.routes.Store(&routes{Routes: s.cluster.Routes(), seen: time.Now(), namedBy: from.Addr})
}

// noteTakeovers notes that the primaries at addrs have taken over from others.
func (s *session) noteTakeovers(addrs []string) {
	for _, addr := range addrs {
		s.link.recordOf(addr).noteTakeover()
	}
}
