package trust

import (
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// When Redis may have forgotten, holders hear first.
//
// A restart or a failover can lose a lock, and tells nobody. Each process that notices one
// checks its holds at once, and takes no new lock there for a second. Without that pause:
//
//  1. A holds a lock, and the server restarts empty.
//  2. B connects again first, and takes the lock.
//  3. A connects 100 ms later, and only then hears that it has lost.
//
// A process that never knew the earlier primary cannot tell, and does not pause.

const (
	// Pause is how long a process takes no new lock on a primary that may have forgotten some.
	Pause = time.Second

	// noticingABreak is the most by which a restart can seem to come before the end of the
	// old connection. A silent break takes 3 s to notice, and an uptime has whole seconds.
	noticingABreak = 5 * time.Second

	// findingLosses is how long after a restart, a failover or a flush a missing key is put down
	// to that event, and not to eviction.
	findingLosses = 5 * time.Second
)

var errEvicting = &errs.Fault{
	Lasting: true,
	Unsent:  true,
	Err: errors.New("the server has just evicted a held lock, " +
		"and its maxmemory-policy, volatile-ttl, takes locks first; set noeviction, or give locks a server of their own"),
}

// A Contact is a new connection to a primary.
type Contact struct {
	// Addr is the address that was dialed. It is "" only in the zero Contact.
	Addr string
	// RunID identifies the server's incarnation, and changes when it restarts. It is "" if the
	// server will not say.
	RunID string
	// Started is the latest time at which that incarnation can have begun. It is read only if there is a RunID.
	Started time.Time
	// Broke is when the connection before this one ended. It is zero if there was none.
	Broke time.Time
}

// isRestartOf reports whether c, which is not known to have reached the same incarnation as last,
// has reached that server after a restart. A promoted replica has another run id too, and may be
// behind the same address. But it was running beside the earlier primary, before the connection broke.
func (c Contact) isRestartOf(last Contact) bool {
	startedAfterBreak := c.Started.After(c.Broke.Add(-noticingABreak))
	return c.RunID != "" && c.Addr == last.Addr && startedAfterBreak
}

// A Primary is what a process remembers of whoever serves some keys: the only primary of a
// deployment, or one address of a Cluster.
type Primary struct {
	// Lease is Config.Lease, and never changes. A lock that was forgotten longer ago has no holder left.
	Lease time.Duration

	// last is the latest connection. It is zero if there has been none.
	last Contact

	// succeeded says that the primary has taken over from another, and that the pause for that has
	// yet to begin. The next Admit begins it, and clears this.
	succeeded bool
	// pausedUntil is the end of the latest pause, before which new locks are held back. It is zero
	// if there has been none.
	pausedUntil time.Time
	// forgotAt is when the primary last may have forgotten its keys. It is zero if it never has.
	forgotAt time.Time

	// evictions is this incarnation's count of evicted keys, as of the first connection to it or the
	// latest Examined. It is 0 for a new one.
	evictions int64
	// reconnected says that the latest connection is not the first to its incarnation.
	reconnected bool
	// examining says that a lock has vanished, and that the count is being asked for. It is true
	// from a Vanished that reports true until Examined, and new locks are held back meanwhile.
	examining bool
	// evictingUntil is one Lease after a lock was last found to be evicted, and new locks are
	// rejected until then. It is zero if none has been.
	evictingUntil time.Time
}

// Reach notes a new connection, and reports whether the holds there must be checked. A server
// that will not give its run id may have restarted whenever a connection broke.
func (p *Primary) Reach(now time.Time, c Contact) (mayHaveForgotten bool) {
	last := p.last
	p.last = c
	isFirst := last.Addr == ""
	sameIncarnation := c.RunID != "" && c.RunID == last.RunID
	p.reconnected = sameIncarnation
	if isFirst || sameIncarnation {
		return p.succeeded
	}
	p.forgotAt = now
	p.evictions = 0
	// The locks that a restart lost more than a lease ago have no holder left to wait for.
	restartedLongAgo := c.isRestartOf(last) && now.Sub(c.Started) > p.Lease
	if !restartedLongAgo {
		p.pausedUntil = now.Add(Pause)
	}
	return true
}

// Succeed notes a failover that a new run id would not show: another address has taken over,
// or this server has been a replica in between. The pause begins when the primary is next used.
func (p *Primary) Succeed(now time.Time) {
	p.succeeded = true
	p.forgotAt = now
}

// Flushed notes that the server has been emptied.
func (p *Primary) Flushed(now time.Time) { p.forgotAt = now }

// Admit returns why a call may not be sent now, or nil. Ask it only with a connection in hand,
// since it begins the pause that Succeed has called for.
func (p *Primary) Admit(now time.Time, need Need) error {
	if p.succeeded {
		p.succeeded = false
		p.pausedUntil = now.Add(Pause)
		p.forgotAt = now
	}
	switch {
	case need != Lock && need != Ping:
		return nil
	case now.Before(p.evictingUntil):
		return errEvicting
	case need == Ping:
		return nil
	case now.Before(p.pausedUntil):
		return holdBack(p.pausedUntil.Sub(now),
			"the primary may have restarted or changed, so new locks wait a second for the holders to hear of that")
	case p.examining:
		return holdBack(lookAgain, "a held lock has vanished, and may have been evicted")
	}
	return nil
}

// Vanished notes that a valid lock was gone, and not broken, on a server that evicts by volatile-ttl.
// If it reports true, the caller must ask the server how many keys it has evicted, and call Examined.
func (p *Primary) Vanished(now time.Time) (examine bool) {
	if p.examining || now.Sub(p.forgotAt) < findingLosses {
		return false
	}
	p.examining = true
	return true
}

// Examined takes the server's count of evicted keys, or 0 if it gave none. If that has
// changed, the lock is taken to have been evicted, and so would the next ones be. A count that has
// fallen was reset, and has risen since.
func (p *Primary) Examined(now time.Time, evictions int64) {
	if evictions > 0 && evictions != p.evictions {
		p.evictingUntil = now.Add(p.Lease)
		p.evictions = evictions
	}
	p.examining = false
}

// Counted takes the server's count of evicted keys on a new connection. After a reconnection it is
// dropped: it may include a lock that was evicted meanwhile, and Examined would then see no change.
func (p *Primary) Counted(evictions int64) {
	if !p.reconnected {
		p.evictions = max(p.evictions, evictions)
	}
}
