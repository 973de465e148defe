package lock

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// How callers join the queue, and how they leave it without the lock.

const (
	// maxOutage is how long waiters sit out passing faults.
	maxOutage = 30 * time.Second

	// maxSplits is how often a try or a Resume votes again. A split is no refusal: if
	// all who split the vote gave up, nobody would get a free lock.
	maxSplits = 5
)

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
	Site  Site
}

func (t *Taken) Unwrap() error { return errs.ErrNotAcquired }

func (t *Taken) Error() string {
	if t.Local { // the clue to a nested call that was given the wrong context
		return errs.ErrNotAcquired.Error() + " by a caller in this process"
	}
	return errs.ErrNotAcquired.Error()
}

func (s *step) arrive(c *Claim) {
	switch {
	case s.closed:
		s.move(c, done, errs.ErrClosed)
	case c.Resumes != nil && s.now < s.tenure.lease.deadline(): // the key is ours, so no transfer has it
		s.move(c, done, errNoTicket)
	case s.queue.len >= s.cfg.MaxWaiters && !c.Try && c.Resumes == nil:
		s.move(c, done, fmt.Errorf("%w: Config.MaxWaiters is %d", errs.ErrQueueFull, s.cfg.MaxWaiters))
	default:
		s.move(c, queued, nil)
	}
}

// withdraw does nothing to a claim that was answered first. If that answer was
// a grant, the caller finds it, and keeps or undoes it.
func (s *step) withdraw(c *Claim) {
	switch c.phase {
	case queued:
		s.move(c, done, s.whyNotGranted(c))
	case unlocking:
		s.failUnlock(c)
	}
}

// excludes reports whether a hold in this process keeps c out.
func (s *step) excludes(c *Claim) bool { return s.heldAlone() || (s.held() && !c.Shared) }

// obstacle returns why a waiter does not have the lock. That is "taken" only on good
// evidence: a Redis that is silent must not pass for a lock that is busy.
func (s *step) whyNotGranted(c *Claim) error {
	p, holder := &s.place, s.Oldest()
	switch {
	case s.excludes(c):
	case s.backoff.fault() != nil:
		return s.backoff.fault()
	case (p.refusal == nil && !p.served) || c.Resumes != nil || s.conversation.overdue(s.now):
		return s.withHoldbackReason(ErrNoAnswer)
	case p.refusal != nil:
		return &Taken{Owner: p.refusal.Reply.Holder.Owner, Note: p.refusal.Reply.Holder.Note}
	case holder == nil:
		return &Taken{}
	}
	return &Taken{s.owner(), holder.Note, true, s.cfg.Epoch.Add(time.Duration(holder.Since)), holder.Site}
}

// silence adds to ErrNoAnswer or ErrNoRelease that the store is holding calls back, if it is.
func (s *step) withHoldbackReason(err error) error {
	if fault, ok := errors.AsType[*errs.Fault](s.holdback.why); ok && s.holdback.lasts(s.now) {
		return fmt.Errorf("%w: %w", err, fault.Err)
	}
	return err
}

// tidyQueue turns away tries that cannot succeed, and drops what only waiters need.
func (s *step) tidyQueue() {
	if len(s.queue.tries) > 0 && s.blocked() {
		for _, c := range s.queue.waitingTries() {
			if c.Resumes == nil {
				s.move(c, done, s.whyNotGranted(c))
			}
		}
	}
	s.tendPlace()
}

// blocked reports whether a try would have to pass a holder or a waiter. One
// behind a first attempt stays for its outcome: Redis may be away, and then
// "taken" would be untrue.
func (s *step) blocked() bool {
	head := s.queue.head
	return head == nil || s.excludes(head) ||
		(!head.Try && (s.backoff.fault() != nil || s.place.refusal != nil || (s.place.served && !head.Shared)))
}

func (s *step) onAsked(c *Call) {
	outcome, tries := c.Reply.Outcome, s.queue.waitingTries()
	if outcome == store.Done || !c.Want.Resume { // a Resume that fails clears nothing
		s.pay(c, c.Reply.Found)
	}
	switch {
	case outcome == store.Done:
		s.onGranted(c)
	case outcome == store.Split && c.Place.Patience == 0 && s.backoff.setbacks <= maxSplits:
		s.place.woken = false // the undoing of a split wakes all who split it, and they must not all come back at once
	case c.Want.Resume:
		// One split may be a race between callers with the same ticket. A run of them is
		// what is left of a used ticket on a minority of the servers.
		if c.asker.phase == queued {
			s.move(c.asker, done, errNoTicket)
		}
	case outcome != store.Lost:
		s.onRefused(c)
		for _, try := range tries {
			if try.predates(c) && try.sameRoom(c.asker) {
				s.move(try, done, s.whyNotGranted(try))
			}
		}
	}
}

// failWaiters turns away those who cannot sit out a failed call: tries, and everyone if
// the fault will last or has lasted. Any call counts, since a renewal or a bar that keeps
// failing may leave no room for an Acquire.
func (s *step) rejectWaiters(c *Call) {
	if s.heldAlone() {
		return // they wait for the holder, and not for Redis
	}
	lasting, waiters := errs.Lasting(c.Err), slices.Values(s.queue.waitingTries())
	if lasting || s.now.sub(s.backoff.began) >= maxOutage {
		waiters = s.queue.all
	}
	// Fencing has lasting faults of its own, which need not trouble other waiters.
	ofFencing := lasting && c.Want.Tokens > 0
	for _, w := range slices.Collect(waiters) {
		if w.predates(c) && (w.Fenced || !ofFencing) {
			s.move(w, done, c.Err)
		}
	}
	if lasting && c.Op == store.Acquire {
		s.backoff = backoff{}
	}
}
