package actors

import (
	"errors"
	"fmt"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// How callers join the queue, and how they leave it without the lock.

// ErrNoAnswer ends a wait during which Redis said neither yes nor no.
var ErrNoAnswer error = &errs.Fault{Err: errors.New("no reply before the wait ended")}

var errNoTicket = fmt.Errorf("%w: the ticket has been used, or has lapsed", errs.ErrLost)

// Taken is an ErrNotAcquired that says who was in the way. With no Owner, the
// lock was reserved for an earlier waiter.
type Taken struct {
	Owner, Note string

	// Of a holder in this process.
	Local bool
	Since time.Time
	Site  uintptr
}

func (t *Taken) Unwrap() error { return errs.ErrNotAcquired }

func (t *Taken) Error() string {
	if t.Local { // the clue to a nested call that was given the wrong context
		return errs.ErrNotAcquired.Error() + " by a caller in this process"
	}
	return errs.ErrNotAcquired.Error()
}

func (l *lock) takenHere() *Taken {
	c, serial := l.tenure.holders.head, l.line.serial
	if l.tenure.shared {
		serial = l.tenure.since
	}
	return &Taken{store.Owner(l.cfg.Process, serial), c.Note, true, l.cfg.epoch.Add(time.Duration(c.since)), c.Site}
}

func (l *lock) arrive(now instant, c *Claim) {
	switch {
	case l.closed:
		c.settle(done, errs.ErrClosed)
	case c.Resumes != nil && l.tenure != nil && l.tenure.anyValid(now): // the key is ours, so no transfer has it
		c.settle(done, errNoTicket)
	case l.queue.len >= l.cfg.MaxWaiters && !c.Try && c.Resumes == nil:
		c.settle(done, fmt.Errorf("%w: Config.MaxWaiters is %d", errs.ErrQueueFull, l.cfg.MaxWaiters))
	default:
		if l.queue.head == nil && l.tenure == nil {
			l.backoff.hurry()
		}
		c.lastCall = l.line.calls
		l.queue.join(c)
	}
}

// withdraw does nothing to a claim that was answered first. If that answer was
// a grant, the caller finds it, and keeps or undoes it.
func (l *lock) withdraw(now instant, c *Claim) {
	switch c.phase {
	case queued:
		l.dismiss(c, l.obstacle(now, c))
	case leaving:
		l.failLeaver(c)
	}
}

// excludes reports whether a hold in this process keeps c out.
func (l *lock) excludes(c *Claim) bool { return l.tenure != nil && (!l.tenure.shared || !c.Shared) }

// obstacle returns why a waiter does not have the lock.
func (l *lock) obstacle(now instant, c *Claim) error {
	switch {
	case l.excludes(c):
		return l.takenHere()
	case l.backoff.fault != nil:
		return l.backoff.fault
	case l.place.standing != unasked && c.Resumes == nil && !l.line.overdue(now):
		return &Taken{Owner: l.place.holder.Owner, Note: l.place.holder.Note}
	}
	if holdup, ok := errors.AsType[*errs.Fault](l.line.holdup()); ok {
		return fmt.Errorf("%w: %w", ErrNoAnswer, holdup.Err)
	}
	return ErrNoAnswer
}

func (l *lock) dismiss(c *Claim, err error) {
	l.queue.remove(c)
	c.settle(done, err)
	if l.queue.head == nil && l.tenure == nil {
		l.backoff.hurry() // leave Redis's queue at once
	}
}

func (l *lock) dismissAll(err error) {
	for l.queue.head != nil {
		l.dismiss(l.queue.head, err)
	}
}

// tidyQueue turns away tries that cannot succeed, and drops what only waiters need.
func (l *lock) tidyQueue(now instant) {
	if len(l.queue.tries) > 0 && l.blocked() {
		l.queue.eachTry(func(c *Claim) {
			if c.Resumes == nil {
				l.dismiss(c, l.obstacle(now, c))
			}
		})
	}
	if l.queue.head == nil {
		l.place.vacate(now, l.host, l.closed)
	} else {
		l.place.occupy()
	}
}

// blocked reports whether a try would have to pass a holder or a waiter. One
// behind a first attempt stays for its outcome: Redis may be away, and then
// "taken" would be untrue.
func (l *lock) blocked() bool {
	head := l.queue.head
	switch {
	case head == nil, l.excludes(head):
		return true
	case head.Try:
		return false
	}
	return l.backoff.fault != nil || l.place.standing == refused || (l.place.standing == served && !head.Shared)
}

func (l *lock) wake(handed int64) {
	if l.queue.head != nil {
		l.place.wake(handed)
		l.backoff.hurry()
	}
}
