package locks

import (
	"context"
	"io"
	"math"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
)

type redsyncLocker struct {
	io.Closer
	redsync *redsync.Redsync
	options []redsync.Option
}

// openRedsync keeps redsync's own delay if retry is 0.
func openRedsync(retry time.Duration) func(Settings) (Locker, error) {
	return func(s Settings) (Locker, error) {
		client, err := dialGoRedis(s)
		if err != nil {
			return nil, err
		}
		options := []redsync.Option{redsync.WithTries(math.MaxInt)} // it would give up after 32
		if retry > 0 {
			options = append(options, redsync.WithRetryDelay(retry))
		}
		if s.Lease > 0 {
			options = append(options, redsync.WithExpiry(s.Lease))
		}
		return &redsyncLocker{client, redsync.New(goredis.NewPool(client)), options}, nil
	}
}

func (l *redsyncLocker) Lock(ctx context.Context, name string) (Held, error) {
	mutex := l.redsync.NewMutex(name, l.options...)
	return redsyncHeld{mutex}, mutex.LockContext(ctx)
}

type redsyncHeld struct{ mutex *redsync.Mutex }

func (h redsyncHeld) Unlock() error {
	_, err := h.mutex.Unlock() // with one server, false comes with an error
	return err
}
