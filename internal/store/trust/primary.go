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
	// old connection. A silent one takes 3 s to notice, and an uptime has whole seconds.
	noticingABreak = 5 * time.Second

	// findingLosses is how long after a restart, a failover or a flush a missing key is put down to that.
	findingLosses = 5 * time.Second
)

var errEvicting = &errs.Fault{Lasting: true, Unsent: true, Err: errors.New("the server has just evicted a held lock, " +
	"and its maxmemory-policy, volatile-ttl, takes locks first; set noeviction, or give locks a server of their own")}

// A Contact is a new connection to a primary.
type Contact struct {
	Addr    string
	RunID   string    // "" if the server will not say
	Started time.Time // when that run began
	Broke   time.Time // when the connection before this one ended; zero if there was none
}

// A Primary is what a process remembers of whoever serves some keys: the only primary of a
// deployment, or one address of a Cluster.
type Primary struct {
	// Lease is Config.Lease. A lock that was forgotten longer ago has no holder left.
	Lease time.Duration

	last Contact // the latest; zero if there has been none

	succeeded   bool      // it has taken over from another, and the pause has yet to begin
	pausedUntil time.Time // no new lock is taken before then
	forgotAt    time.Time // when it last may have forgotten its keys

	evictions     int64     // how many keys this run had evicted when it was last asked
	examining     bool      // a lock has vanished, and that count is being asked for
	evictingUntil time.Time // new locks are refused until then
}

// Reach notes a new connection, and reports whether the holds there must be checked. A
// server that will not say which run it is may have restarted whenever a connection broke.
func (p *Primary) Reach(now time.Time, c Contact) (mayHaveForgotten bool) {
	last := p.last
	p.last = c
	if last.Addr == "" || (c.RunID != "" && c.RunID == last.RunID) {
		return p.succeeded
	}
	p.forgotAt = now
	p.evictions = 0
	// A promoted replica is old too, but it was running beside the earlier primary.
	restarted := c.RunID != "" && c.Addr == last.Addr && c.Started.After(c.Broke.Add(-noticingABreak))
	if !restarted || now.Sub(c.Started) <= p.Lease {
		p.pausedUntil = now.Add(Pause)
	}
	return true
}

// Succeed notes a failover that a new run would not show: another address has taken over,
// or this server has been a replica in between. The pause begins when it is next used.
func (p *Primary) Succeed(now time.Time) {
	p.succeeded = true
	p.forgotAt = now
}

// Flushed notes that the server has been emptied.
func (p *Primary) Flushed(now time.Time) { p.forgotAt = now }

// Admit returns why a call may not be sent now, or nil. Ask it only with a connection in hand.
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
		return holdBack(p.pausedUntil.Sub(now), "the primary may have restarted or changed, so new locks wait a second for the holders to hear of that")
	case p.examining:
		return holdBack(lookAgain, "a held lock has vanished, and may have been evicted")
	}
	return nil
}

// Vanished is told of a valid lock that was gone, and not broken, on a server that evicts
// by volatile-ttl. If it reports true, ask how many keys that has evicted, and call Examined.
func (p *Primary) Vanished(now time.Time) (examine bool) {
	if p.examining || now.Sub(p.forgotAt) < findingLosses {
		return false
	}
	p.examining = true
	return true
}

// Examined takes the server's count of evicted keys, or 0 if it gave none. If that has
// risen, the lock is taken to have been evicted, and so would the next ones be.
func (p *Primary) Examined(now time.Time, evictions int64) {
	if evictions > p.evictions {
		p.evictingUntil = now.Add(p.Lease)
	}
	p.examining = false
	p.Counted(evictions)
}

// Counted takes that count at a time when no lock has vanished.
func (p *Primary) Counted(evictions int64) { p.evictions = max(p.evictions, evictions) }
