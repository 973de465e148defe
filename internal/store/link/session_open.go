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

var (
	errSentinel = &errs.Fault{Lasting: true, Err: errors.New("the server is a sentinel, so the URL needs ?master_set=NAME")}
	errCluster  = &errs.Fault{Lasting: true, Err: errors.New("the server is a node of a Cluster, but the client takes it " +
		"for the only server; the user must be allowed CLUSTER SLOTS, and for a client of your own CLUSTER SHARDS")}
	errSeveral = &errs.Fault{Lasting: true, Err: errors.New("several addresses mean a Cluster, which these " +
		"servers are not; sentinels need ?master_set=NAME, and independent servers OpenRedlock")}
)

// connect returns the session, and makes one if there is none.
func (l *Link) connect(ctx context.Context) (*session, error) {
	for !l.connected() {
		if err := l.opening.doForCall(ctx); err != nil {
			return nil, l.source.explain(err)
		}
	}
	return l.session.Load(), nil
}

func (l *Link) connected() bool { return l.session.Load() != nil && l.session.Load().ctx.Err() == nil }

func (l *Link) open() error {
	s := newSession(l, l.source.dial)
	if err := s.begin(); err != nil {
		s.cancel()
		l.dialPolicy.failed(time.Now(), Classify(err), rand.Float64())
		return err
	}
	l.dialPolicy.succeeded()
	s.began = time.Now()
	replaces := s.Cluster && l.session.Load() != nil // and so it is another Cluster
	if replaces {
		s.noteTakeovers(s.cluster.Routes().Primaries)
	}
	l.session.Store(s)
	if replaces {
		l.checking.start()
	}
	s.home.use().recordConnection(s.home.primaryRecord(), s.home.shared.Load())
	return nil
}

// begin connects to a seed, and learns from it whether there are more servers.
func (s *session) begin() (err error) {
	var mayBeCluster bool
	if s.seeds, mayBeCluster, err = s.link.source.seeds(s); err != nil {
		return err
	}
	s.home, err = firstAnswer(s.ctx, s.link, s.seeds, func(ctx context.Context, addr string) (*Node, error) {
		return s.node(addr), s.node(addr).replacing.do(ctx)
	}, func(*Node) {})
	if err != nil {
		return err
	}
	conn := s.home.shared.Load()
	ctx, cancel := context.WithTimeout(s.ctx, s.link.dialPolicy.stepLimit(conn.took))
	defer cancel()
	isNode := conn.Peer().Kind == store.ClusterNode
	switch {
	case conn.mode == "sentinel":
		return errSentinel
	case !mayBeCluster && !isNode:
		return nil
	}

	found, err := s.home.askLayout(ctx)
	if errors.Is(err, errNoSlots) {
		if !isNode {
			return nil
		}
		found, err = firstAnswer(ctx, s.link, s.seeds, func(ctx context.Context, addr string) (layoutReport, error) {
			return s.node(addr).askLayout(ctx)
		}, func(layoutReport) {})
	}
	several := slices.ContainsFunc(found.layout, func(r trust.Range) bool { return r.Nodes[0] != found.layout[0].Nodes[0] })
	switch {
	case err != nil && !errs.Lasting(err):
		return err
	case isNode && (denied(err) || (several && !mayBeCluster)):
		return errCluster
	case err != nil && len(s.seeds) > 1:
		return errSeveral
	case !mayBeCluster || err != nil || (conn.mode == "standalone" && !several): // miniredis answers as a Cluster of one
		return nil
	}
	if found, err = s.askOtherSeeds(ctx, found); err != nil {
		return err
	}
	s.home, conn = found.from, found.from.shared.Load()
	// Redisson decides by the same command, so the two agree.
	if err = Classify(conn.Do(ctx, conn.B().PubsubShardnumsub().Build()).Error()); err != nil && !errs.Lasting(err) {
		return err
	}
	s.Traits = Traits{Cluster: true, Sharded: err == nil}
	s.cluster = trust.NewCluster(len(s.seeds), found.layout)
	s.publish(found.from)
	// The other seeds were dialled before there was a layout, so they have proved nothing.
	for _, addr := range s.seeds {
		if s.node(addr) != found.from {
			s.forget(addr)
		}
	}
	return nil
}
