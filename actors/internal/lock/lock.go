package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Config holds the settings that locks act on, with defaults filled in.
type Config struct {
	Process    string
	Lease      time.Duration
	Turn       time.Duration // 0: scaled to the round trip; negative: none
	Recheck    time.Duration
	Timeout    time.Duration
	MaxWaiters int
	Redlock    bool
	Replicas   bool // must confirm each grant

	// LeastHeirRecheck is the shortest Recheck with which the process takes handovers. A key that is handed
	// over may have only half of Recheck left, so with less a moment's pause would cost its holder the lock.
	LeastHeirRecheck time.Duration

	Epoch  time.Time                         // from which instants count
	Jitter func(time.Duration) time.Duration // a random duration between half its argument and all of it
	Blank  func() *Call                      // a zero Call, which may be an old one: see Keeps

	// MayAskEarly reports whether the process can afford an early ask, for a wait of that age.
	MayAskEarly func(now Instant, age time.Duration) bool
}

// A Lock is one process's view of one name.
type Lock struct {
	cfg    *Config
	closed bool

	queue        queue        // the callers that wait
	place        place        // what Redis has told them
	tenure       tenure       // what Redis has granted, and the callers that hold it
	debt         debt         // what Redis may have of us, and the callers that wait in Unlock
	conversation conversation // the call in flight
	backoff      backoff      // the calls that have failed

	holdback holdback // the calls that the store would not send yet
}

// New returns an idle lock. No earlier lock of that name may have got past serial.
func New(cfg *Config, serial int64) Lock {
	return Lock{cfg: cfg, tenure: noTenure, conversation: conversation{serial: serial}}
}

// A step is a lock while it handles one event.
type step struct {
	*Lock
	now     Instant
	effects *[]Effect
}

func (s *step) emit(e Effect) { *s.effects = append(*s.effects, e) }

// Step appends the effects of an event, and returns by when the lock needs Ticked.
//
// The event only changes the state. What is due then follows from the state
// alone, so no event has to know what else it sets off, and a tick too many is harmless.
func (l *Lock) Step(now Instant, e Event, effects *[]Effect) (alarm Instant) {
	s := step{l, now, effects}
	s.handle(e)

	if now >= l.tenure.firstExpiry {
		s.review()
	}
	s.inherit()
	s.handOff()
	s.answerUnlocks()
	s.tidyQueue()
	s.tendTenure()
	earlyAt := s.askEarly()
	callAt := s.makeCall()
	return min(callAt, s.noteLateRenewal(), earlyAt, l.tenure.firstExpiry, l.tenure.checkInAt, s.unlockDue(), l.place.listenEndDue())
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
	case Noticed: // never "you lost": it may be late, or about another tenure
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
		s.handle(e.During) // its sender may not have been recorded, and so not answered
	}
}

func (s *step) receive(c *Call) {
	if c != s.conversation.call {
		return // from before a reset
	}
	s.recordReply(c)
	if wait := errs.HeldBack(c.Err); wait > 0 {
		s.onHeldBack(c, wait)
		return
	}
	s.backOff(c)
	s.recordDebt(c)
	if s.held() { // and so c kept the key, since no tenure begins while a call is in flight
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

func (s *step) close() {
	s.closed = true
	s.moveAll(&s.queue.list, done, errs.ErrClosed)
	for c := range s.tenure.holders.all {
		s.emit(Cancel{c, errs.ErrClosed})
	}
}

// reset tells everyone why, and forgets the key, which will expire.
func (s *step) reset(toWaiters, toHolders error) {
	s.moveAll(&s.queue.list, done, toWaiters)
	s.moveAll(&s.debt.unlocking, done, toWaiters)
	s.moveAll(&s.tenure.holders, lost, toHolders)
	s.recall()
	closed := s.closed
	*s.Lock = New(s.cfg, s.conversation.serial)
	s.closed = closed
}

// Idle reports whether nothing but its Serial would be lost with the lock.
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
