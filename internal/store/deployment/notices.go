package deployment

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/feed"
	"github.com/actorlock/actorlock/internal/store/link"
)

const (
	// pollPeriod is half of the time that a broken lock waits for its holder to let go.
	pollPeriod = 250 * time.Millisecond
	// pollRest is the least pause for each key that was read, so that polling leaves Redis time
	// for other work. It lengthens the period from about 7,000 held locks.
	pollRest = 25 * time.Microsecond
)

// Serve implements store.Store.
func (s *Store) Serve(holders store.Holders) {
	s.holders = holders
	s.link.Serve(holders)
}

// WatchNotices implements store.Store.
func (s *Store) WatchNotices() {
	p := &poller{store: s}
	s.feed.Watch(s.link.Process, feed.Notices, feed.Listener{Hear: s.holders.Notice, Deaf: p.run})
}

// Vanished implements store.Store.
func (s *Store) Vanished(key string) { s.link.Vanished(key) }

// A poller stands in for notices while their subscription does not stand. It reads the
// held keys, and makes a notice of each that is broken or gone.
type poller struct {
	store *Store

	mu   sync.Mutex
	stop context.CancelFunc // nil unless it is polling
}

// run starts or stops the polling.
func (p *poller) run(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		p.stop()
		p.stop = nil
	}
	if on {
		ctx, stop := context.WithCancel(p.store.link.Context())
		p.stop = stop
		p.store.link.Go(func() { p.poll(ctx) })
	}
}

// poll gives each primary a loop of its own, so that a silent one holds up no other.
func (p *poller) poll(ctx context.Context) {
	l := p.store.link
	var polled sync.Map // has each route that has a loop as a key
	for ctx.Err() == nil {
		for route := range p.heldByRoute() {
			if _, running := polled.LoadOrStore(route, nil); !running {
				l.Go(func() {
					defer polled.Delete(route)
					p.pollRoute(ctx, route)
				})
			}
		}
		link.Sleep(ctx, pollPeriod)
	}
}

// pollRoute returns when nothing is held there.
func (p *poller) pollRoute(ctx context.Context, route string) {
	for ctx.Err() == nil {
		began, keys := time.Now(), p.heldByRoute()[route]
		if len(keys) == 0 {
			return
		}
		p.read(ctx, keys)
		link.Sleep(ctx, max(pollPeriod-time.Since(began), time.Duration(len(keys))*pollRest))
	}
}

func (p *poller) heldByRoute() map[string][]string {
	held := map[string][]string{}
	for _, key := range p.store.holders.Held() {
		route := p.store.link.Route(key)
		held[route] = append(held[route], key)
	}
	return held
}

// read returns when each of keys has been answered for, so that rounds never pile up.
func (p *poller) read(ctx context.Context, keys []string) {
	r := &round{holders: p.store.holders, done: make(chan struct{})}
	r.left.Store(int64(len(keys)))
	for _, key := range keys {
		c := &check{store.Request{Op: store.Check, Key: key}, r}
		p.store.Submit(&c.Request, store.Checking, c)
	}
	select {
	case <-r.done:
	case <-ctx.Done():
	}
}

// A round is one read of the keys that are held on one primary.
type round struct {
	holders store.Holders
	left    atomic.Int64  // checks that have had no answer
	done    chan struct{} // closed when there are none
}

type check struct {
	store.Request
	round *round
}

// Receive passes over an error, since the next round asks again.
func (c *check) Receive(reply store.Reply, _ error) {
	if reply.Outcome == store.Lost {
		c.round.holders.Notice(c.Key)
	}
	if c.round.left.Add(-1) == 0 {
		close(c.round.done)
	}
}
