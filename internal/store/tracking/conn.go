package tracking

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/link"
)

// A conn tracks keys on one primary. It ends when it breaks, or when its last user leaves.
type conn struct {
	addr    string
	timeout time.Duration
	users   int // the tracker's mutex guards it

	ctx    context.Context // its cause says why it has ended
	cancel context.CancelCauseFunc
	ready  chan struct{} // closed once wire is set
	wire   *link.Conn

	mu        sync.Mutex
	listeners map[string]map[chan struct{}]bool // by key
}

// join returns the connection to node, which may not be ready yet.
func (t *Tracker) join(node *link.Node) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.conns[node.Addr]
	if c == nil || c.ctx.Err() != nil {
		c = &conn{addr: node.Addr, timeout: t.timeout, ready: make(chan struct{}), listeners: map[string]map[chan struct{}]bool{}}
		c.ctx, c.cancel = context.WithCancelCause(t.ctx)
		t.conns[node.Addr] = c
		t.workers.Go(func() { c.cancel(c.serve(node)) })
	}
	c.users++
	return c
}

func (t *Tracker) leave(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.users--; c.users == 0 {
		c.cancel(nil)
		if t.conns[c.addr] == c {
			delete(t.conns, c.addr)
		}
	}
}

// serve returns when the connection has ended.
func (c *conn) serve(node *link.Node) error {
	wire, err := node.Dial(c.ctx)
	if err != nil {
		return err
	}
	defer wire.Close()
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	// A lent client's connections may come tracking already, and only what they are told to.
	replies := wire.DoMulti(ctx, wire.B().ClientTracking().Off().Build(), wire.B().ClientTracking().On().Build())
	if err := link.Classify(replies[1].Error()); err != nil {
		if errs.Lasting(err) {
			return errRefused
		}
		return err
	}
	broken := wire.SetOnInvalidations(c.invalidated)
	c.wire = wire
	close(c.ready)
	select {
	case err = <-broken:
	case <-c.ctx.Done():
	}
	return err
}

var errRefused = errors.New("the server does not track keys")

// read has the server tell of the next change to key.
func (c *conn) read(ctx context.Context, key string) error {
	select {
	case <-c.ready:
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.wire.Do(ctx, c.wire.B().Pttl().Key(key).Build()).Error()
}

// listen returns a channel that yields after key has changed.
func (c *conn) listen(key string) (_ <-chan struct{}, forget func()) {
	changed := make(chan struct{}, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listeners[key] == nil {
		c.listeners[key] = map[chan struct{}]bool{}
	}
	c.listeners[key][changed] = true
	return changed, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if delete(c.listeners[key], changed); len(c.listeners[key]) == 0 {
			delete(c.listeners, key)
		}
	}
}

// invalidated runs on the socket's reader. nil stands for all keys, as after FLUSHALL.
func (c *conn) invalidated(keys []rueidis.RedisMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if keys == nil {
		for key := range c.listeners {
			c.tell(key)
		}
	}
	for _, message := range keys {
		key, _ := message.ToString()
		c.tell(key)
	}
}

func (c *conn) tell(key string) {
	for changed := range c.listeners[key] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
