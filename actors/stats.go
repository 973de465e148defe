package actors

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// faultLogPause keeps an outage to a few lines, however many names it touches.
const faultLogPause = 10 * time.Second

type counts struct {
	incidents     [incidents]atomic.Int64
	calls         atomic.Int64
	subscriptions atomic.Int64
	nextFaultLog  atomic.Int64 // the registry's age
}

// Stats is what a registry has counted, and what it has now.
type Stats struct {
	Calls, Grants, Handoffs, FailedRenewals, Lost int64
	Actors, Subscriptions                         int
	Waiters                                       map[string]int // by key, where there are any
}

// Stats takes time in proportion to the number of actors.
func (r *Registry) Stats() Stats {
	count := func(what incident) int64 { return r.incidents[what].Load() }
	actors := r.snapshot()
	s := Stats{
		Calls:          r.calls.Load(),
		Grants:         count(grantedByRedis),
		Handoffs:       count(handedOff),
		FailedRenewals: count(renewalFailed),
		Lost:           count(fixedLeaseRanOut) + count(renewedLeaseRanOut) + count(keyRemoved),
		Actors:         len(actors),
		Subscriptions:  int(r.subscriptions.Load()),
		Waiters:        map[string]int{},
	}
	for _, a := range actors {
		if n := a.waiters.Load(); n > 0 {
			s.Waiters[a.key] = int(n)
		}
	}
	return s
}

// Waiters returns how many claims wait for a key.
func (r *Registry) Waiters(key string) int {
	if a := r.find(key); a != nil {
		return int(a.waiters.Load())
	}
	return 0
}

func (r *Registry) report(key string, what incident) {
	r.incidents[what].Add(1)
	switch what {
	case fixedLeaseRanOut: // may be just what the caller meant
		r.log(slog.LevelDebug, "a fixed lease ran out before Unlock", key)
	case renewedLeaseRanOut:
		r.log(slog.LevelWarn, "lock lost: it could not be renewed in time", key)
	case keyRemoved:
		r.log(slog.LevelWarn, "lock lost: its key was removed", key)
	}
}

func (r *Registry) logFault(key string, err error) {
	if !errors.Is(err, errs.ErrUnavailable) || r.ctx.Err() != nil {
		return
	}
	age, next := time.Since(r.born), r.nextFaultLog.Load()
	if int64(age) >= next && r.nextFaultLog.CompareAndSwap(next, int64(age+faultLogPause)) {
		r.log(slog.LevelWarn, "a call to Redis failed", key, slog.Any("error", err))
	}
}

// log writes from a goroutine of its own: the handler is the user's, and may block.
func (r *Registry) log(level slog.Level, message, key string, attrs ...slog.Attr) {
	r.workers.Go(func() {
		r.logger.LogAttrs(context.Background(), level, "actorlock: "+message, append(attrs, slog.String("key", key))...)
	})
}
