package actors

import (
	"cmp"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

const oldestHolds = 10

type counts struct {
	incidents     [lock.Incidents]atomic.Int64
	calls         atomic.Int64
	subscriptions atomic.Int64
}

// Stats is what a registry has counted, and what it has now.
type Stats struct {
	Calls, Grants, Handoffs, FailedRenewals, Lost int64
	Actors, Subscriptions                         int
	Waiters                                       map[string]int // by key, where there are any
	Oldest                                        []Holding      // up to ten, oldest first
}

// A Holding is the oldest hold of a key.
type Holding struct {
	Key, Note string
	Since     time.Time
	Site      lock.Site
	Holds     int // how many the key has, of which this is one
}

// Stats takes time in proportion to the number of actors.
func (r *Registry) Stats() Stats {
	count := func(what lock.Incident) int64 { return r.incidents[what].Load() }
	actors := r.snapshot()
	s := Stats{
		Calls:          r.calls.Load(),
		Grants:         count(lock.GrantedByRedis),
		Handoffs:       count(lock.HandedOff),
		FailedRenewals: count(lock.RenewalFailed),
		Lost:           count(lock.FixedLeaseRanOut) + count(lock.RenewedLeaseRanOut) + count(lock.KeyRemoved),
		Actors:         len(actors),
		Subscriptions:  int(r.subscriptions.Load()),
		Waiters:        map[string]int{},
	}
	for _, a := range actors {
		if n := a.waiters.Load(); n > 0 {
			s.Waiters[a.key] = int(n)
		}
		if c := a.oldest.Load(); c != nil {
			s.Oldest = insertByAge(s.Oldest, a.holding(c))
		}
	}
	return s
}

func insertByAge(oldest []Holding, h Holding) []Holding {
	i, _ := slices.BinarySearchFunc(oldest, h, func(a, b Holding) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key))
	})
	oldest = slices.Insert(oldest, i, h)
	return oldest[:min(len(oldest), oldestHolds)]
}

func (a *lockActor) holding(c *lock.Claim) Holding {
	return Holding{Key: a.key, Note: c.Note, Since: a.registry.timeOf(c.Since), Site: c.Site, Holds: int(a.holders.Load())}
}

// Holdings returns the oldest hold of each key that has one, in no order.
func (r *Registry) Holdings() (all []Holding) {
	for _, a := range r.snapshot() {
		if c := a.oldest.Load(); c != nil {
			all = append(all, a.holding(c))
		}
	}
	return all
}

// Holder returns the oldest hold of a key in this process, if there is one.
func (r *Registry) Holder(key string) (Holding, bool) {
	if a := r.find(key); a != nil {
		if c := a.oldest.Load(); c != nil {
			return a.holding(c), true
		}
	}
	return Holding{}, false
}

// Waiters returns how many claims wait for a key.
func (r *Registry) Waiters(key string) int {
	if a := r.find(key); a != nil {
		return int(a.waiters.Load())
	}
	return 0
}

func (r *Registry) report(key string, what lock.Incident) {
	if (what == lock.FixedLeaseRanOut || what == lock.KeyRemoved) && r.onlyKeepsOrder(key) {
		return
	}
	r.incidents[what].Add(1)
	switch what {
	case lock.FixedLeaseRanOut: // may be just what the caller meant
		r.log(slog.LevelDebug, "a fixed lease ran out before Unlock", key)
	case lock.RenewedLeaseRanOut:
		r.logLoss("it could not be renewed in time", key)
	case lock.KeyRemoved:
		r.logLoss("its key was removed", key)
	}
}
