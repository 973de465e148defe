package lock

import (
	"fmt"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// How waiters become holders.
//
// accept takes a key, from a reply or by inheritance, and starts a turn. admit then lets
// in the waiters that fit: at once, and again whenever a holder leaves during the turn.

// The turn.
//
// Passing a lock to another process costs a script and a message, and nobody
// works meanwhile. Passing it to another goroutine costs less than a microsecond.
// So a process that has won the lock keeps it for a turn, and its waiters go
// through one after another. This is lock cohorting (Dice, Marathe and Shavit,
// 2012), with Redis as the global lock.
//
// A longer turn wastes less on passing the lock on. But each other process waits
// that much longer for every process ahead of it, and if the key is removed, the
// lock is handed on that much longer before Redis is asked again. Ten round trips
// keep the waste near a tenth on any link. The bounds keep a fast link from
// spending Redis on turns, and a very slow one from stalling the others.
//
// A process's share of the lock is as large as its turn. So the round trip is the
// link's best, which all measure alike. By its own latest replies, a process that is
// short of CPU would take longer turns than the rest.
const (
	turnInRoundTrips = 10
	minTurn          = 4 * time.Millisecond
	maxTurn          = 50 * time.Millisecond
)

const (
	// bareMajority is how long a Redlock grant goes without a renewal, which puts
	// the key on the other servers. A waiter is woken by the first server that a
	// release reaches, and the last may still refuse it.
	bareMajority = 100 * time.Millisecond

	// maxLateGrants is how often a waiter's lease may be over before its grant has
	// come. Once may be a pause; more means that the link is too slow for it.
	maxLateGrants = 3
)

// turn returns the length of a turn. It is negative if there is none.
func (s *step) turn() time.Duration {
	turn := s.cfg.Turn
	if turn == 0 {
		turn = turnInRoundTrips * s.conversation.usualRTT
		turn = min(max(turn, minTurn), maxTurn)
	}
	if s.cfg.Redlock {
		turn = min(turn, bareMajority)
	}
	return turn
}

// accept takes the key that came of the Acquire c, unless that is gone already:
//  1. The Acquire runs, and its reply waits for a replica.
//  2. This manager's ForceUnlock removes the key, and another process takes it.
//  3. The reply comes.
//
// It reports whether it took the key. Either way the process's place is used up. Otherwise a
// process that could use none of its grants would stay first, and keep all others out.
func (s *step) accept(c *Call, key lease) bool {
	s.recordGrant(store.Stake{TTL: key.ttl, Permits: c.Reply.Permits})
	s.place.spend()
	if s.conversation.grantSerial <= s.conversation.removedSerial {
		return false
	}
	t := &s.tenure
	t.grantedAt = s.now
	t.lease = key
	t.shared = c.Want.Shared
	t.permits = c.Reply.Permits
	t.nextToken = c.Reply.FirstToken
	t.lastToken = c.Reply.LastToken
	t.note = c.Note
	if key.inherited {
		t.note = "" // the process that wrote the key did not know it
	}
	if c.Want.Limit > 0 {
		t.limit = c.Want.Limit
	}
	if s.cfg.Redlock {
		t.planExtraRenewal(s.now.add(bareMajority))
	}
	// A turn never runs past a third of the key's time, so that nobody is handed a lease in doubt.
	from := s.now.add(-t.lag())
	third := key.expiry().sub(from) / 3
	t.turnEnd = min(s.now.add(s.turn()), from.add(third))
	return true
}

// onGranted takes the reply to an Acquire that Redis has granted. If nobody is admitted, the tenure
// ends in this same step, and the key is owed.
func (s *step) onGranted(c *Call) {
	if !s.accept(c, leaseOf(c, c.Want.TTL)) {
		return
	}
	askerWaits := c.asker.phase == queued
	servesAsker := askerWaits && s.tenure.serves(s.now, c.asker)
	if askerWaits && !servesAsker {
		s.onLateGrant(c)
	}
	if c.Want.Resume {
		// The key of a transfer is for the claim that had its ticket. If that cannot use it, it goes back.
		if !servesAsker {
			s.owe(s.standInOf(&c.StandIn, store.Release))
			return
		}
		s.enter(c.asker, GrantedByRedis)
	}
	s.admit(GrantedByRedis)
}

// onLateGrant deals with a grant that took so long that its asker's lease is over. That counts as a
// passing fault, with no pause after it.
//
// The asker gives up after maxLateGrants of them, unless it holds up nobody else. Then it may go on
// trying for Timeout.
func (s *step) onLateGrant(call *Call) {
	c := call.asker
	took := s.now.sub(call.sent)
	fault := &errs.Fault{Err: fmt.Errorf("the grant took %v, which used up the lease", took)}
	c.lateGrants = min(c.lateGrants+1, maxLateGrants)
	c.wasted += took

	mayGoOn := c.next == nil && c.wasted < s.cfg.Timeout
	if c.Try || (c.lateGrants == maxLateGrants && !mayGoOn) {
		s.move(c, done, fault)
		return
	}
	call.Err = fault
	s.backoff = backoff{latest: call}
}

// handOff admits waiters while the turn lasts, and ends a tenure that has nobody left.
func (s *step) handOff() {
	if s.now < s.tenure.turnEnd {
		s.admit(HandedOff)
	}
	if s.tenure.holders.head == nil {
		s.tenure = noTenure
	}
}

// admit lets waiters in from the head of the queue, and stops at the first that does not fit.
//
// It stops there even if one further back would fit. Say that readers hold, and a writer waits with
// more readers behind it. If those could pass, there might always be a reader inside, and the writer
// would never get the lock. The same goes for a waiter that needs many permits.
func (s *step) admit(how Incident) {
	for c := range s.queue.all {
		switch {
		case c.Resumes != nil: // the key is ours, so no transfer has it
			s.move(c, done, errNoTicket)
		case s.tenure.hasRoom(c) && s.tenure.serves(s.now, c):
			s.enter(c, how)
		default:
			return
		}
	}
}

// enter makes a waiter a holder. how is what the metrics count it as.
func (s *step) enter(c *Claim, how Incident) {
	s.emit(how)
	s.move(c, holding, nil)
	s.place.served = true
}

// hasRoom reports whether c can hold beside the present holders, on what Redis has granted.
func (t *tenure) hasRoom(c *Claim) bool {
	if c.Shared != t.shared {
		return false
	}
	if c.Shared {
		withinOwnLimit := c.Weight == 0 || c.Limit >= t.limit
		return t.used+c.Weight <= t.permits && withinOwnLimit
	}
	hasToken := t.nextToken > 0 && t.nextToken <= t.lastToken
	return t.holders.head == nil && (hasToken || !c.Fenced)
}
