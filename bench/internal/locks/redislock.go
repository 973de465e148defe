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
		client, err := dialGoRedis(s)
		if err != nil {
			return nil, err
		}
		options := &redislock.Options{RetryStrategy: redislock.LinearBackoff(retry)}
		return &redislockLocker{client, redislock.New(client), cmp.Or(s.Lease, 30*time.Second), options}, nil
	}
}

func (l *redislockLocker) Lock(ctx context.Context, name string) (Held, error) {
	for {
		lock, err := l.client.Obtain(ctx, name, l.lease, l.options)
		// Obtain gives up after one lease.
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return redislockHeld{lock}, err
		}
	}
}

type redislockHeld struct{ lock *redislock.Lock }

func (h redislockHeld) Unlock() error {
	return h.lock.Release(context.Background())
}
