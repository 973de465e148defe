package manager

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/scripts"
)

const longestQueues = 10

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
	a, backlog, outcomes := m.actors.Stats(), m.store.Backlog(), &m.telemetry.outcomes
	s := Stats{
		Process:        m.process,
		Acquired:       outcomes[acquired].Load(),
		NotAcquired:    outcomes[notAcquired].Load(),
		Unavailable:    outcomes[unavailable].Load(),
		Canceled:       outcomes[canceled].Load(),
		Refused:        outcomes[refused].Load(),
		RedisCalls:     a.Calls,
		RedisGrants:    a.Grants,
		LocalHandoffs:  a.Handoffs,
		FailedRenewals: a.FailedRenewals,
		Lost:           a.Lost,
		Actors:         a.Actors,
		Subscriptions:  a.Subscriptions,
		UnsentCalls:    backlog.Unsent,
		SendWait:       backlog.Waited,
	}
	for _, h := range a.Oldest {
		if !scripts.IsPoolKey(h.Key) {
			s.OldestHolds = append(s.OldestHolds, Holding{Name: m.nameOf(h.Key), Note: h.Note, Since: h.Since, Caller: callsite.Text(h.Site)})
		}
	}
	var queues []Queue
	for key, waiters := range a.Waiters {
		s.Waiters += waiters
		queues = append(queues, Queue{Name: m.nameOf(key), Waiters: waiters})
	}
	slices.SortFunc(queues, func(a, b Queue) int { return cmp.Or(b.Waiters-a.Waiters, strings.Compare(a.Name, b.Name)) })
	s.LongestQueues = slices.Clone(queues[:min(len(queues), longestQueues)])
	return s
}
