// Package tracking tells when a key may have changed, by Redis's CLIENT TRACKING.
// So the scripts do nothing for a watcher, and no channel is subscribed to.
//
// Redis remembers that a connection has read a key, and tells it of the next write,
// once. The key is then read again to hear of the one after. A hint follows each
// such read, and not the message, or else:
//
//  1. A message comes, and the watcher looks at the lock.
//  2. The lock changes again. Nothing is tracked, so no message comes.
//  3. The key is read, and the watcher is left with the older state.
//
// There are no hints of changes under RESP2, behind most proxies, or without the
// right to CLIENT TRACKING.
package tracking

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/store/link"
)

const (
	// pace spaces the hints for a key that changes all the time. It is the shortest turn.
	pace = 4 * time.Millisecond
	// The pause doubles with each fault in a row. A server that refuses to track is seldom asked again.
	firstPause, maxPause, refusalPause = 100 * time.Millisecond, 5 * time.Second, time.Minute
	// routeCheck is how often a key's primary is looked up again, which keeps a Cluster's
	// layout fresh. If a key is absent when its slot moves, the old primary says nothing.
	routeCheck = time.Second
)

// A Tracker has a connection to each primary on which a key is tracked, and no other.
type Tracker struct {
	link    *link.Link
	timeout time.Duration

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	conns map[string]*conn // by address
}

// New returns a tracker that connects when it must. Close it before l.
func New(l *link.Link, timeout time.Duration) *Tracker {
	t := &Tracker{link: l, timeout: timeout, conns: map[string]*conn{}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// Track calls hint once key is tracked, and after each change or gap. Neither
// Track nor stop waits, and hint must not.
func (t *Tracker) Track(key string, hint func()) (stop func()) {
	ctx, stop := context.WithCancel(t.ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx.Err() == nil {
		t.workers.Go(func() { t.run(ctx, key, hint) })
	}
	return stop
}

// Close returns when the tracker's goroutines have ended.
func (t *Tracker) Close() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.workers.Wait()
}

func (t *Tracker) run(ctx context.Context, key string, hint func()) {
	for pause := time.Duration(0); link.Sleep(ctx, pause); {
		switch err := t.follow(ctx, key, hint); {
		case err == nil:
			pause = firstPause
		case errors.Is(err, errRefused):
			pause = refusalPause
		default:
			pause = min(max(2*pause, firstPause), maxPause)
		}
	}
}

// follow tracks key on its primary for as long as that works. It returns an error if it never did.
func (t *Tracker) follow(ctx context.Context, key string, hint func()) error {
	node, err := t.primary(ctx, key)
	if err != nil {
		return err
	}
	c := t.join(node)
	defer t.leave(c)
	changed, forget := c.listen(key)
	defer forget()

	checks := time.NewTicker(routeCheck)
	defer checks.Stop()
	await := func() bool {
		for {
			select {
			case <-changed:
				return true
			case <-checks.C:
				if now, err := t.primary(ctx, key); err == nil && now != node {
					return false
				}
			case <-c.ctx.Done():
				return false
			case <-ctx.Done():
				return false
			}
		}
	}

	if err := c.read(ctx, key); err != nil {
		return err
	}
	for hint(); link.Sleep(ctx, pace) && await() && c.read(ctx, key) == nil; {
		hint()
	}
	hint() // the server may be gone, which is news too
	return nil
}

func (t *Tracker) primary(ctx context.Context, key string) (*link.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	return t.link.Primary(ctx, key)
}
