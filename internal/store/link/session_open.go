package link

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// These say that the URL or the client does not fit what it leads to.
var (
	errSentinel = &errs.Fault{
		Err:     errors.New("the server is a sentinel, so the URL needs ?master_set=NAME"),
		Lasting: true,
	}
	errCluster = &errs.Fault{
		Err: errors.New("the server is a node of a Cluster, but the client takes it for the only server; " +
			"the user must be allowed CLUSTER SLOTS, and for a client of your own CLUSTER SHARDS"),
		Lasting: true,
	}
	errSeveral = &errs.Fault{
		Err: errors.New("several addresses mean a Cluster, which these servers are not; " +
			"sentinels need ?master_set=NAME, and independent servers OpenRedlock"),
		Lasting: true,
	}
)

// connect returns the session, and opens one if there is none.
func (l *Link) connect(ctx context.Context) (*session, error) {
	for !l.connected() {
		if err := l.opening.doForCall(ctx); err != nil {
			return nil, l.source.explain(err)
		}
	}
	return l.session.Load(), nil
}

// connected reports whether the link has a session that has not ended.
func (l *Link) connected() bool {
	s := l.session.Load()
	return s != nil && s.ctx.Err() == nil
}

// open makes a new session the link's. Only l.opening calls it.
func (l *Link) open() error {
	s := newSession(l, l.source.dial)
	if err := s.begin(); err != nil {
		s.cancel()
		l.dialPolicy.failed(time.Now(), Classify(err), rand.Float64())
		return err
	}
	l.dialPolicy.succeeded()
	s.openedAt = time.Now()

	// A Cluster that follows an earlier session is another Cluster, which has none of our locks.
	isOtherCluster := s.Cluster && l.session.Load() != nil
	if isOtherCluster {
		s.noteTakeovers(s.cluster.Routes().Primaries)
	}
	l.session.Store(s)
	if isOtherCluster {
		l.checking.start()
	}
	s.home.markUsed()
	s.home.recordConnection(s.home.primaryRecord(), s.home.shared.Load())
	return nil
}

// begin connects to a seed, and learns from it whether there are more servers.
func (s *session) begin() error {
	seeds, mayBeCluster, err := s.link.source.seeds(s)
	if err != nil {
		return err
	}
	s.seeds = seeds
	s.home, err = firstAnswer(s.ctx, s.link, s.seeds, s.connectTo)
	if err != nil {
		return err
	}

	conn := s.home.shared.Load()
	if conn.mode == "sentinel" {
		return errSentinel
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.link.dialPolicy.stepLimit(conn.took))
	defer cancel()
	found, isCluster, err := s.detectCluster(ctx, conn, mayBeCluster)
	if err != nil || !isCluster {
		return err
	}
	found, err = s.askOtherSeeds(ctx, found)
	if err != nil {
		return err
	}
	return s.joinCluster(ctx, found)
}

// connectTo returns the node at addr once that has its shared connection.
func (s *session) connectTo(ctx context.Context, addr string) (*Node, error) {
	node := s.node(addr)
	return node, node.replacing.do(ctx)
}

// detectCluster reports whether the session must route by slot, and if so returns a first layout.
// conn is the home node's shared connection, and mayBeCluster is what the source has said of the seeds.
func (s *session) detectCluster(
	ctx context.Context, conn *Conn, mayBeCluster bool,
) (found layoutReport, isCluster bool, err error) {
	isNode := conn.Peer().Kind == store.ClusterNode
	if !mayBeCluster && !isNode {
		return layoutReport{}, false, nil
	}

	found, err = s.home.askLayout(ctx)
	if errors.Is(err, errNoSlots) {
		if !isNode {
			return layoutReport{}, false, nil
		}
		// This node is in no Cluster now, but another seed may be.
		found, err = s.firstLayout(ctx, s.seeds)
	}

	severalPrimaries := hasSeveralPrimaries(found.layout)
	switch {
	case err != nil && !errs.Lasting(err):
		return layoutReport{}, false, err
	case isNode && denied(err), isNode && severalPrimaries && !mayBeCluster:
		return layoutReport{}, false, errCluster
	case err != nil && len(s.seeds) > 1:
		return layoutReport{}, false, errSeveral
	case err != nil, !mayBeCluster:
		return layoutReport{}, false, nil
	case conn.mode == "standalone" && !severalPrimaries: // miniredis answers as a Cluster of one
		return layoutReport{}, false, nil
	}
	return found, true, nil
}

func hasSeveralPrimaries(layout trust.Layout) bool {
	return slices.ContainsFunc(layout, func(slots trust.Range) bool { return slots.Nodes[0] != layout[0].Nodes[0] })
}

// joinCluster takes the Cluster of found for ours. From then on, each new connection must prove
// that its node belongs to it.
func (s *session) joinCluster(ctx context.Context, found layoutReport) error {
	s.home = found.from
	conn := s.home.shared.Load()

	// Redisson decides by the same command whether pub/sub is sharded, so the two agree.
	err := Classify(conn.Do(ctx, conn.B().PubsubShardnumsub().Build()).Error())
	if err != nil && !errs.Lasting(err) {
		return err
	}
	s.Traits = Traits{Cluster: true, Sharded: err == nil}
	s.cluster = trust.NewCluster(len(s.seeds), found.layout)
	s.publishRoutes(found.from)

	// The other seeds were dialed before there was a layout, so they have proved nothing.
	for _, addr := range s.seeds {
		if s.node(addr) != found.from {
			s.forget(addr)
		}
	}
	return nil
}
