package locks

import (
	"context"
	"time"

	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"
)

type rueidisLocker struct{ locker rueidislock.Locker }

func openRueidislock(s Settings) (Locker, error) {
	client, err := rueidis.ParseURL(s.URLs[0])
	if err != nil {
		return nil, err
	}
	s.applyToRueidis(&client)
	locker, err := rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption:   client,
		KeyMajority:    1,
		KeyValidity:    s.Lease,
		NoLoopTracking: s.NoLoop,
		// An attempt that outlasts this leaves its caller waiting for a notice that NOLOOP
		// suppresses. On a busy machine the default, 20 ms, would strand goroutines for good.
		TryNextAfter: 5 * time.Second,
	})
	return rueidisLocker{locker}, err
}

func (l rueidisLocker) Lock(ctx context.Context, name string) (Held, error) {
	ctx, release, err := l.locker.WithContext(ctx, name)
	return &rueidisHeld{ctx, release}, err
}

func (l rueidisLocker) Close() error {
	l.locker.Close()
	return nil
}

type rueidisHeld struct {
	context.Context
	release context.CancelFunc
}

func (h *rueidisHeld) Unlock() error {
	h.release()
	return nil
}
