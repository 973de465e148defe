package link

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
)

// minSession spaces the redials of an address that keeps leading to a replica.
const minSession = time.Second

// A session is a client, and what was learnt of its servers. rueidis redials
// broken connections within it. It ends when sound connections lead to the wrong
// server, and takes them all with it.
type session struct {
	rueidis.Client
	Traits
	link  *Link
	began time.Time

	ctx    context.Context
	cancel context.CancelFunc

	servers sync.Map // *server, by route

	layout     atomic.Pointer[layout]
	refreshing job
}

// connect returns the session, and makes one if there is none.
func (l *Link) connect(ctx context.Context) (*session, error) {
	for {
		if s := l.session.Load(); s != nil {
			return s, nil
		}
		if err := l.opening.do(ctx, l, l.open); err != nil {
			return nil, l.source.explain(unsent(err))
		}
	}
}

func (l *Link) open() error {
	if l.session.Load() != nil {
		return nil
	}
	s := &session{link: l, refreshing: job{pause: layoutPause}}
	s.ctx, s.cancel = context.WithCancel(l.ctx)
	err := l.source.connect(s)
	if err == nil {
		err = s.probe()
	}
	if err != nil {
		s.cancel()
		return err
	}
	s.began = time.Now()
	l.session.Store(s)
	l.crew.atEnd(s.ctx, s.end)
	return nil
}

// end has the next caller make a new session.
func (s *session) end() {
	s.link.session.CompareAndSwap(s, nil)
	s.cancel()
}

// leaveReplica ends a session whose server has said that it is no primary, and
// reports whether it has ended. The address may lead to the new primary by now.
func (s *session) leaveReplica() bool {
	if !s.Cluster && time.Since(s.began) >= minSession {
		s.end()
		s.link.cfg.Logger.Debug("actorlock: the server is a replica, so its address is dialled again")
	}
	return s.ctx.Err() != nil
}

func (s *session) probe() (err error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.link.cfg.Timeout)
	defer cancel()
	if s.Peer, err = identify(ctx, s.Client); err != nil {
		return err
	}
	if s.Cluster = s.Mode() == rueidis.ClientModeCluster; s.Cluster {
		// Redisson decides by the same command, so the two agree.
		err := Classify(s.Do(ctx, s.B().PubsubShardnumsub().Build()).Error())
		if err != nil && !errs.Lasting(err) {
			return err
		}
		s.Sharded = err == nil
	}
	if vet := s.link.cfg.Vet; vet != nil {
		return vet(ctx, s.Client)
	}
	return nil
}
