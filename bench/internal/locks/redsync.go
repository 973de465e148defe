package locks

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
)

var (
	everyMillisecond = redsync.WithRetryDelay(time.Millisecond)
	failFast         = redsync.WithFailFast(true)
)

type redsyncLocker struct {
	clients []io.Closer
	redsync *redsync.Redsync
	options []redsync.Option
}

func openRedsync(options ...redsync.Option) func(Settings) (Locker, error) {
	return func(s Settings) (Locker, error) {
		l := &redsyncLocker{options: append(options, redsync.WithTries(math.MaxInt))} // it would give up after 32
		if s.Lease > 0 {
			l.options = append(l.options, redsync.WithExpiry(s.Lease))
		}
		var pools []redis.Pool
		for _, url := range s.URLs {
			client, err := dialGoRedis(s, url)
			if err != nil {
				return nil, errors.Join(err, l.Close())
			}
			l.clients, pools = append(l.clients, client), append(pools, goredis.NewPool(client))
		}
		l.redsync = redsync.New(pools...)
		return l, nil
	}
}

func (l *redsyncLocker) Close() (err error) {
	for _, client := range l.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}

func (l *redsyncLocker) Lock(ctx context.Context, name string) (Held, error) {
	mutex := l.redsync.NewMutex(name, l.options...)
	return redsyncHeld{mutex}, mutex.LockContext(ctx)
}

type redsyncHeld struct{ mutex *redsync.Mutex }

func (h redsyncHeld) Unlock() error {
	_, err := h.mutex.Unlock() // false comes with an error
	return err
}
