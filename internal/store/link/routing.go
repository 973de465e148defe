package link

import (
	"context"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
	"github.com/actorlock/actorlock/scripts"
)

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

// primary returns the node that was last known to serve key.
func (s *session) primary(key string) *Node {
	if s.Cluster {
		return s.node(s.lookUp(key))
	}
	return s.home
}

// lookUp returns the address of key's primary in a Cluster.
func (s *session) lookUp(key string) string { return s.routes.Load().Primary(scripts.Slot(key)) }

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
