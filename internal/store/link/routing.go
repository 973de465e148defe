package link

import (
	"context"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
	"github.com/actorlock/actorlock/scripts"
)

// routes say which node of a Cluster serves each slot, by one layout. They never change: a session
// replaces them as a whole.
type routes struct {
	// Routes are the layout in the form for looking things up. They are never nil.
	*trust.Routes
	// seen is when the session adopted the layout.
	seen time.Time
	// namedBy is the address of the node that gave the layout.
	namedBy string
}

// Route returns the address of the primary that was last known to serve key. That
// is "" before the link has connected, and outside a Cluster. It never waits.
func (l *Link) Route(key string) string {
	if s := l.session.Load(); s != nil && s.Cluster {
		return s.addrOfSlot(scripts.Slot(key))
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
	node.markUsed()

	// An idle link does not refresh the layout, so a call that finds it old does.
	age := time.Since(s.routes.Load().seen)
	if age <= layoutRefresh {
		return node, nil
	}
	s.refreshing.start()
	// The call need not wait for that if the node is there, since the node will redirect it if the
	// layout is out of date. A node that has gone cannot.
	if age <= layoutLife && node.shared.Load().alive() {
		return node, nil
	}
	if err := s.refreshing.do(ctx); err == nil {
		node = s.primary(key)
		node.markUsed()
	}
	return node, nil
}

// Primaries returns the nodes that serve keys. If a Cluster's layout is old and cannot be
// refreshed, it returns the last known ones together with the error.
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
		node := s.node(addr)
		node.markUsed()
		primaries = append(primaries, node)
	}
	return primaries, err
}

// primary returns the node that was last known to serve key.
func (s *session) primary(key string) *Node {
	if s.Cluster {
		return s.node(s.addrOfSlot(scripts.Slot(key)))
	}
	return s.home
}

// addrOfSlot returns the address of the primary that was last known to serve a slot of a Cluster.
func (s *session) addrOfSlot(slot int) string { return s.routes.Load().Primary(slot) }

// followMove returns where to send what MOVED has redirected to target.
//
// If target is not known as a primary, it may just have taken over, which only its layout can tell.
// So followMove adopts that layout and returns nil, which stands for whichever node serves each name.
func (s *session) followMove(ctx context.Context, target *Node) *Node {
	if slices.Contains(s.routes.Load().Primaries, target.Addr) {
		return target
	}
	found, err := target.askLayout(ctx)
	if err != nil {
		return target // the call will fail there likewise, and say why
	}
	s.adoptLayout(found)
	return nil
}
