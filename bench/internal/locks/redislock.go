package locks

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/bsm/redislock"
)

type redislockLocker struct {
	io.Closer
	client  *redislock.Client
	lease   time.Duration
	options *redislock.Options
}

func openRedislock(retry time.Duration) func(Settings) (Locker, error) {
	return func(s Settings) (Locker, error) {
		client, err := dialGoRedis(s, s.URLs[0])
		if err != nil {
			return nil, err
		}
		options := &redislock.Options{RetryStrategy: redislock.LinearBackoff(retry)}
		return &redislockLocker{client, redislock.New(client), cmp.Or(s.Lease, 30*time.Second), options}, nil
	}
}

func (l *redislockLocker) Lock(ctx context.Context, name string) (Held, error) {
	return l.LockAll(ctx, []string{name}) // as its own Obtain does
}

func (l *redislockLocker) LockAll(ctx context.Context, names []string) (Held, error) {
	for {
		lock, err := l.client.ObtainMulti(ctx, names, l.lease, l.options)
		// It gives up after one lease.
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return redislockHeld{lock}, err
		}
	}
}

type redislockHeld struct{ lock *redislock.Lock }

func (h redislockHeld) Unlock() error {
	return h.lock.Release(context.Background())
}
