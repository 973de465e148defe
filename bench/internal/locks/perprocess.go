package locks

import (
	"context"
	"errors"
	"sync"

	"github.com/redis/go-redis/v9"
)

// perProcess waits as Redisson does: a process subscribes once to each name that it waits for,
// all on one connection, and each message lets one of its waiters try.
type perProcess struct {
	*broadcast
	feed *redis.PubSub

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	waiters int
	wake    chan struct{}
}

func openPerProcess(s Settings) (Locker, error) {
	b, err := openBroadcast(s)
	if err != nil {
		return nil, err
	}
	l := &perProcess{broadcast: b, feed: b.Subscribe(context.Background()), entries: map[string]*entry{}}
	go l.listen()
	return l, nil
}

func (l *perProcess) listen() {
	for event := range l.feed.ChannelWithSubscriptions() {
		switch event := event.(type) {
		case *redis.Message:
			l.wake(event.Channel)
		case *redis.Subscription:
			if event.Kind == "subscribe" { // covers a release that came before it
				l.wake(event.Channel)
			}
		}
	}
}

func (l *perProcess) wake(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[name]; e != nil {
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

func (l *perProcess) Lock(ctx context.Context, name string) (Held, error) {
	if held, err := l.try(ctx, name); held != nil || err != nil {
		return held, err
	}
	e, err := l.join(name)
	defer l.leave(name, e)
	if err != nil {
		return nil, err
	}
	for {
		select {
		case <-e.wake:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if held, err := l.try(ctx, name); held != nil || err != nil {
			return held, err
		}
	}
}

func (l *perProcess) join(name string) (e *entry, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e = l.entries[name]; e == nil {
		e = &entry{wake: make(chan struct{}, 1)}
		l.entries[name] = e
		err = l.feed.Subscribe(context.Background(), name)
	}
	e.waiters++
	return e, err
}

func (l *perProcess) leave(name string, e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.waiters--; e.waiters == 0 {
		delete(l.entries, name)
		_ = l.feed.Unsubscribe(context.Background(), name) // a broken connection has no subscriptions
	}
}

func (l *perProcess) Close() error {
	return errors.Join(l.feed.Close(), l.broadcast.Close())
}
