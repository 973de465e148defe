package actors

import (
	"cmp"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// oldestHolds is how many holds Stats.Oldest has at most.
const oldestHolds = 10

// counts are what a registry's actors count together.
type counts struct {
	incidents     [lock.Incidents]atomic.Int64 // so far, by lock.Incident
	calls         atomic.Int64                 // that have been answered or have failed so far
	subscriptions atomic.Int64                 // that actors have now
}

// Stats is what a registry has counted, and what it has now.
type Stats struct {
	// These count from the registry's start.
	Calls          int64 // locks' requests that were answered or failed
	Grants         int64 // by Redis
	Handoffs       int64 // admissions that needed no call
	FailedRenewals int64
	Lost           int64 // times that a lease ran out, or a key was removed

	// These are of the present.
	Actors        int            // one for each name in use
	Subscriptions int            // to the channels on which waiters hear of a release
	Waiters       map[string]int // by key, where there are any
	Oldest        []Holding      // up to ten, oldest first
}

// A Holding is the oldest hold of a key.
type Holding struct {
	Key   string
	Note  string    // as its caller gave it
	Since time.Time // when it was granted
	Site  lock.Site // where its caller called from
	Holds int       // how many the key has, of which this is one
}

// Stats returns the counts and the present state. It takes time in proportion to the number of
// actors, and sends them no message.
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

// insertByAge puts h in its place in oldest, and keeps only the first oldestHolds.
func insertByAge(oldest []Holding, h Holding) []Holding {
	i, _ := slices.BinarySearchFunc(oldest, h, func(a, b Holding) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key))
	})
	oldest = slices.Insert(oldest, i, h)
	return oldest[:min(len(oldest), oldestHolds)]
}

// holding describes c, which was read from a.oldest. Any goroutine may call it.
func (a *lockActor) holding(c *lock.Claim) Holding {
	return Holding{
		Key:   a.key,
		Note:  c.Note,
		Since: a.registry.timeOf(c.Since),
		Site:  c.Site,
		Holds: int(a.holders.Load()),
	}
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

// recordIncident counts an incident, and logs it if it is a loss.
func (r *Registry) recordIncident(key string, what lock.Incident) {
	mayBeHarmless := what == lock.FixedLeaseRanOut || what == lock.KeyRemoved
	if mayBeHarmless && r.onlyKeepsOrder(key) {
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
