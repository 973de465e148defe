package manager

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/internal/telemetry"
	"github.com/actorlock/actorlock/scripts"
)

// maxLongestQueues is the most entries that Stats.LongestQueues has.
const maxLongestQueues = 10

// Stats is what a manager has counted since it was opened, and what it has now.
type Stats struct {
	// Process is how this manager's locks start their Status.Owner.
	Process string

	// These count how waits for a lock have ended. LockAll counts once for each name,
	// LockAny once, and re-entry not at all. A wait that reaches its context's deadline
	// counts like one that ran out, and not as Canceled.
	Acquired    int64
	NotAcquired int64
	Unavailable int64
	Canceled    int64 // by a cancelled context, or one that had already ended
	Refused     int64 // ErrClosed, ErrQueueFull, a spent ticket, or a key that is not a lock

	RedisCalls     int64 // to take, renew or release; on Redlock each goes to every server
	RedisGrants    int64 // locks that came from Redis
	LocalHandoffs  int64 // locks that came from another goroutine, with no round trip
	FailedRenewals int64 // attempts; most are retried in time
	Lost           int64 // holds that ended before their Unlock

	Actors        int // names in use
	Waiters       int // a LockAny that is first in line counts once for each name
	Subscriptions int

	// LongestQueues has up to ten names, the one with the most waiters first.
	LongestQueues []Queue

	// OldestHolds has up to ten of this manager's locks, the one held longest
	// first. A forgotten Unlock or a stuck holder shows here.
	OldestHolds []Holding

	// UnsentCalls is how many calls to Redis wait in this process now, and
	// SendWait is how long all calls so far have waited there, together. When
	// SendWait grows faster for each of RedisCalls, overload is near.
	UnsentCalls int
	SendWait    time.Duration
}

// A Holding is a lock that a manager holds.
type Holding struct {
	// Name is the name of the lock, without Config.Prefix.
	Name string

	// Note is what the holder gave to [WithNote].
	Note string

	// Since is when the hold was granted. Of a shared lock, the oldest hold is shown.
	Since time.Time

	// Caller is the file and line that took the lock. So that it reaches past an adapter,
	// up to three of its own callers follow, as in "/src/app/locks.go:12 < /src/app/job.go:42".
	Caller string
}

// A Queue is the callers that wait for one name in one manager.
type Queue struct {
	Name    string
	Waiters int
}

// Stats returns the manager's counts. It makes no call to Redis, and takes time in
// proportion to the number of names in use.
func (m *Manager) Stats() Stats {
	if !m.opened() {
		return Stats{}
	}
	counts := m.actors.Stats()
	backlog := m.store.Backlog()
	s := Stats{
		Process:        m.process,
		Acquired:       m.telemetry.Waits(telemetry.Acquired),
		NotAcquired:    m.telemetry.Waits(telemetry.NotAcquired),
		Unavailable:    m.telemetry.Waits(telemetry.Unavailable),
		Canceled:       m.telemetry.Waits(telemetry.Canceled),
		Refused:        m.telemetry.Waits(telemetry.Rejected),
		RedisCalls:     counts.Calls,
		RedisGrants:    counts.Grants,
		LocalHandoffs:  counts.Handoffs,
		FailedRenewals: counts.FailedRenewals,
		Lost:           counts.Lost,
		Actors:         counts.Actors,
		Subscriptions:  counts.Subscriptions,
		LongestQueues:  m.longestQueues(counts.Waiters),
		OldestHolds:    m.publicHoldings(counts.Oldest),
		UnsentCalls:    backlog.Unsent,
		SendWait:       backlog.Waited,
	}
	for _, waiters := range counts.Waiters {
		s.Waiters += waiters
	}
	return s
}

// publicHoldings converts the actors' holdings for Stats. It leaves out the turnstiles of pools:
// LockAny takes those locks to keep processes in order, and no user holds them.
func (m *Manager) publicHoldings(all []actors.Holding) []Holding {
	var holdings []Holding
	for _, h := range all {
		if scripts.IsPoolKey(h.Key) {
			continue
		}
		holdings = append(holdings, Holding{
			Name:   m.nameOf(h.Key),
			Note:   h.Note,
			Since:  h.Since,
			Caller: callsite.Text(h.Site),
		})
	}
	return holdings
}

// longestQueues returns Stats.LongestQueues. Queues of equal length are in the order of their names.
func (m *Manager) longestQueues(waitersByKey map[string]int) []Queue {
	var queues []Queue
	for key, waiters := range waitersByKey {
		queues = append(queues, Queue{Name: m.nameOf(key), Waiters: waiters})
	}
	slices.SortFunc(queues, func(a, b Queue) int {
		return cmp.Or(b.Waiters-a.Waiters, strings.Compare(a.Name, b.Name))
	})
	longest := queues[:min(len(queues), maxLongestQueues)]
	return slices.Clone(longest) // a copy, so that the caller does not keep all the others alive
}
