package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Config holds the settings that locks act on, with defaults filled in. All the locks of a
// manager share one, and none changes it.
type Config struct {
	// Process is this manager's name in Redis. Every owner that it writes begins with it.
	Process string
	// Lease is the lease of a caller that asks for no other.
	Lease time.Duration
	// Turn is for how long after a grant waiters are admitted with no call. If it is 0, the
	// turn is scaled to the round trip. If it is negative, there is none.
	Turn time.Duration
	// Recheck is the longest that a waiting process goes without asking Redis again.
	Recheck time.Duration
	// Timeout is how long a caller waits for a reply from Redis.
	Timeout time.Duration
	// MaxWaiters is the most callers that may wait for one name.
	MaxWaiters int
	// Redlock says that the store is a quorum of servers.
	Redlock bool
	// Replicas says that replicas must confirm each grant.
	Replicas bool

	// LeastHeirRecheck is the shortest Recheck with which the process inherits keys. An inherited
	// key may have only half of Recheck left, so with less a moment's pause would cost its holder the lock.
	LeastHeirRecheck time.Duration

	// Epoch is the time from which instants count.
	Epoch time.Time
	// Jitter returns a random duration between half of its argument and all of it.
	Jitter func(time.Duration) time.Duration
	// Blank returns a zero Call. That may be an old one, if [Lock.Keeps] has let it go.
	Blank func() *Call
	// MayAskEarly reports whether the process can afford an early ask, for a wait of that age.
	MayAskEarly func(now Instant, age time.Duration) bool
}

// A Lock is one process's view of one name. Only Step changes it.
type Lock struct {
	// cfg is never nil.
	cfg *Config
	// closed says that the manager is closing. It never becomes false again, and while it is
	// true the queue is empty.
	closed bool

	// queue has the callers that wait for the lock.
	queue queue
	// place is what Redis has told the process about their wait.
	place place
	// tenure is what Redis has granted, and the callers that hold it. It is noTenure if nobody holds.
	tenure tenure
	// debt is what Redis may have of the process, and the callers that are blocked in Unlock.
	debt debt
	// conversation has the call in flight, and the numbers that keep calls in order.
	conversation conversation
	// backoff counts the latest calls, if they have failed.
	backoff backoff
	// holdback says until when the store will not send a call.
	holdback holdback
}

// New returns an idle lock. No earlier lock of that name may have got past serial.
func New(cfg *Config, serial int64) Lock {
	return Lock{cfg: cfg, tenure: noTenure, conversation: conversation{serial: serial}}
}

// A step is a lock while it handles one event.
type step struct {
	*Lock
	// now is the time of the event. It stands still for the whole step.
	now Instant
	// effects collects what the shell must do once the step is over.
	effects *[]Effect
}

func (s *step) emit(e Effect) { *s.effects = append(*s.effects, e) }

// Step appends the effects of an event, and returns by when the lock needs Ticked.
//
// The event only changes the state. What is due then follows from the state
// alone, so no event has to know what else it sets off, and a tick too many is harmless.
func (l *Lock) Step(now Instant, e Event, effects *[]Effect) (alarm Instant) {
	s := step{Lock: l, now: now, effects: effects}
	s.handle(e)

	// Holders whose time is up leave, and waiters come in.
	if now >= l.tenure.firstExpiry {
		s.review()
	}
	s.inherit()
	s.handOff()

	// Callers that can be answered with no call to Redis are answered.
	s.answerUnlocks()
	s.rejectBlockedTries()

	// The next call to Redis is chosen.
	s.tendPlace()
	s.tendTenure()
	earlyAt := s.askEarly()
	callAt := s.makeCall()
	lateAt := s.noteLateRenewal()

	return min(earlyAt, callAt, lateAt, l.tenure.firstExpiry, l.tenure.checkInAt, s.unlockDue(), l.place.listenEndDue())
}

func (s *step) handle(e Event) {
	switch e := e.(type) {
	case Arrived:
		s.arrive(e.Claim)
	case Withdrawn:
		s.withdraw(e.Claim)
	case Started:
		s.start(e.Claim)
	case AlertAsked:
		s.askAlert(e.Claim)
	case Lapsed:
		e.Deadline = LongAgo
	case Extended:
		s.extend(e.Extension)
	case Unlocked:
		s.unlock(e.Claim, s.minHoldOf(e.Claim))
	case Undone:
		// If the claim had resumed a transfer, that is put back, so that its ticket stays good.
		s.unlock(e.Claim, s.standInOf(e.Resumes, store.Release))
	case Transferred:
		s.unlock(e.Claim, s.standInOf(e.StandIn, store.Transfer))
	case Replied:
		s.receive(e.Call)
	case Recalled:
		s.onRecalled(e.Call)
	case Woken:
		s.place.wake(e.Inherited)
	case Deafened:
		s.place.early.deaf[e.Channel] = e.Deaf
	case Noticed:
		// A notice never means "you have lost", since it may be late, or about another tenure.
		s.conversation.doubt()
	case Removed:
		s.remove(e.Serial)
	case Closing:
		s.close()
	case Abandoned:
		s.close()
		s.reset(errs.ErrClosed, errs.ErrClosed)
	case Panicked:
		s.reset(e.Err, errs.ErrLost)
		// The event's sender may have been in no list yet, in which case reset has not answered it.
		s.handle(e.During)
	}
}

// receive takes the reply to a call, or its error.
func (s *step) receive(c *Call) {
	if c != s.conversation.call {
		return // it was made before a reset
	}
	s.recordReply(c)
	if wait := errs.HeldBack(c.Err); wait > 0 {
		s.onHeldBack(c, wait)
		return
	}
	s.countIfLate(c)
	s.backOff(c)
	s.recordDebt(c)

	// A tenure begins with a reply, or by inheritance, and in neither case is a call in flight.
	// So if there is a tenure, c was made during it, to keep its key.
	if s.held() {
		s.onKept(c)
	}
	if c.Err != nil {
		s.rejectWaiters(c)
	}
	switch {
	case c.releases():
		s.onReleased(c)
	case c.Op == store.Acquire && c.Err == nil:
		s.onAsked(c)
	}
}

// close rejects the waiters, and asks the holders to finish. Their holds stay valid.
func (s *step) close() {
	s.closed = true
	s.moveAll(&s.queue.list, done, errs.ErrClosed)
	for c := range s.tenure.holders.all {
		s.emit(Cancel{c, errs.ErrClosed})
	}
}

// reset ends every claim with an error, and forgets the key, which will expire.
func (s *step) reset(toWaiters, toHolders error) {
	s.moveAll(&s.queue.list, done, toWaiters)
	s.moveAll(&s.debt.unlocking, done, toWaiters)
	s.moveAll(&s.tenure.holders, lost, toHolders)
	s.recall()
	closed := s.closed
	*s.Lock = New(s.cfg, s.conversation.serial)
	s.closed = closed
}

// Idle reports whether the lock can be dropped. Only its Serial then needs to be kept.
func (l *Lock) Idle() bool {
	return l.conversation.call == nil && l.queue.head == nil && !l.debt.exists() && !l.Listens(store.Own)
}

// Keeps reports whether the lock still needs a call that has been answered.
func (l *Lock) Keeps(c *Call) bool { return c == l.place.refusal || c == l.backoff.latest }

// Serial returns the highest that the lock has used.
func (l *Lock) Serial() int64 { return l.conversation.serial }

// Waiters returns how many claims wait.
func (l *Lock) Waiters() int { return l.queue.len }

// Holders returns how many claims hold.
func (l *Lock) Holders() int { return l.tenure.holders.len }

// Oldest returns the holder that came first, or nil.
func (l *Lock) Oldest() *Claim { return l.tenure.holders.head }

// Claims calls f with each holder and each waiter.
func (l *Lock) Claims(f func(c *Claim, holds bool)) {
	for _, claims := range []*list{&l.tenure.holders, &l.queue.list} {
		for c := range claims.all {
			f(c, c.phase == holding)
		}
	}
}
