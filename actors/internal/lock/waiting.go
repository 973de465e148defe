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
	// Owner is the holder's name in Redis.
	Owner string
	// Note is the text that the holder stored, or "".
	Note string

	// Local says that the holder is in this process. Only then are the next two set.
	Local bool
	// Since is when its hold began.
	Since time.Time
	// Site is where it called from.
	Site Site
}

func (t *Taken) Unwrap() error { return errs.ErrNotAcquired }

func (t *Taken) Error() string {
	if t.Local { // the clue to a nested call that was given the wrong context
		return errs.ErrNotAcquired.Error() + " by a caller in this process"
	}
	return errs.ErrNotAcquired.Error()
}

// arrive puts a caller in the queue, or rejects it. Even a free lock is granted only from the queue.
func (s *step) arrive(c *Claim) {
	switch {
	case s.closed:
		s.move(c, done, errs.ErrClosed)
	case c.Resumes != nil && s.now < s.tenure.lease.deadline(): // the key is ours, so no transfer has it
		s.move(c, done, errNoTicket)
	case s.queue.countedWaiters() >= s.cfg.MaxWaiters && !c.Try && c.Resumes == nil:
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

// whyNotGranted returns why a waiter does not have the lock. That is "taken" only on good
// evidence: a Redis that is silent must not pass for a lock that is busy.
func (s *step) whyNotGranted(c *Claim) error {
	if s.excludes(c) {
		return s.takenHere()
	}
	if fault := s.backoff.fault(); fault != nil {
		return fault
	}
	if s.excludes(s.queue.head) { // c is a reader, and may not pass a writer that waits for readers here
		return s.takenHere()
	}

	// What Redis has told other waiters says nothing about a ticket, and it is stale once a
	// later call has gone unanswered.
	p := &s.place
	hasEvidence := p.refusal != nil || p.served
	if !hasEvidence || c.Resumes != nil || s.conversation.overdue(s.now) {
		return s.withHoldbackReason(ErrNoAnswer)
	}
	if p.refusal != nil {
		holder := p.refusal.Reply.Holder
		return &Taken{Owner: holder.Owner, Note: holder.Note}
	}
	return s.takenHere()
}

// takenHere names the oldest holder in this process, if there is one.
func (s *step) takenHere() *Taken {
	holder := s.Oldest()
	if holder == nil {
		return &Taken{}
	}
	return &Taken{
		Owner: s.owner(),
		Note:  holder.Note,
		Local: true,
		Since: s.cfg.Epoch.Add(time.Duration(holder.Since)),
		Site:  holder.Site,
	}
}

// withHoldbackReason adds to ErrNoAnswer or ErrNoRelease that the store is holding calls back, if it is.
func (s *step) withHoldbackReason(err error) error {
	if fault, ok := errors.AsType[*errs.Fault](s.holdback.why); ok && s.holdback.lasts(s.now) {
		return fmt.Errorf("%w: %w", err, fault.Err)
	}
	return err
}

// rejectBlockedTries rejects the tries that cannot succeed, with no call to Redis.
func (s *step) rejectBlockedTries() {
	if s.queue.trying == 0 || !s.triesAreBlocked() {
		return
	}
	// The last goes first, so that each is still behind whoever blocks it when it is told why.
	for _, c := range slices.Backward(s.queue.waitingTries()) {
		if c.Resumes == nil {
			s.move(c, done, s.whyNotGranted(c))
		}
	}
}

// triesAreBlocked reports whether a try would have to pass a holder or a waiter. The queue must
// have a try.
//
// A try behind a caller that has had no answer yet, or whose next answer is overdue, is not blocked.
// It stays for that answer. If Redis is away, "taken" would be untrue. If it is only slow,
// "unavailable" would be.
func (s *step) triesAreBlocked() bool {
	head := s.queue.head
	switch {
	case s.excludes(head):
		return true
	case head.Try:
		return false
	case s.backoff.fault() != nil:
		return true
	case s.conversation.overdue(s.now):
		return false
	}
	behindOwnHolder := s.place.served && !head.Shared
	return s.place.refusal != nil || behindOwnHolder
}

// onAsked takes Redis's reply to an Acquire.
func (s *step) onAsked(c *Call) {
	outcome := c.Reply.Outcome
	tries := s.queue.waitingTries()

	// An Acquire gives up all that it does not keep. Only a Resume that fails leaves things as they were.
	if outcome == store.Done || !c.Want.Resume {
		s.pay(c, c.Reply.Found)
	}

	hasNoPlace := c.Place.Patience == 0 // it is a try's or a Resume's
	switch {
	case outcome == store.Done:
		s.onGranted(c)
	case outcome == store.Split && hasNoPlace && s.backoff.setbacks <= maxSplits:
		// It votes again after its pause. The undoing of a split wakes all who split it, and they
		// must not all come back at once.
		s.place.woken = false
	case c.Want.Resume:
		// One split may be a race between callers with the same ticket. A series of them is
		// what is left of a used ticket on a minority of the servers.
		if c.asker.phase == queued {
			s.move(c.asker, done, errNoTicket)
		}
	case outcome == store.Lost:
		// What it was to keep is gone, and onKept has ended those holds. The waiters ask again.
	default:
		s.onRefused(c)
		for _, try := range tries {
			if try.predates(c) && try.sameRoom(c.asker) {
				s.move(try, done, s.whyNotGranted(try))
			}
		}
	}
}

// rejectWaiters rejects those who cannot sit out a failed call: the tries, and everyone if
// the fault will last or has lasted. Any call counts, since a renewal or a release that keeps
// failing may leave no room for an Acquire.
func (s *step) rejectWaiters(c *Call) {
	if s.heldAlone() {
		return // they wait for the holder, and not for Redis
	}
	lasting := errs.Lasting(c.Err)
	hasLasted := s.now.sub(s.backoff.began) >= maxOutage
	waiters := slices.Values(s.queue.waitingTries())
	if lasting || hasLasted {
		waiters = s.queue.all
	}

	// Fencing has lasting faults of its own, such as no right to the counter. They need not
	// trouble the waiters that want no token.
	mayBeOfFencing := lasting && c.Want.Tokens > 0
	for _, w := range slices.Collect(waiters) {
		if w.predates(c) && (w.Fenced || !mayBeOfFencing) {
			s.move(w, done, c.Err)
		}
	}
	// Everyone to whom the fault applies has been told, so those who are left start afresh.
	if lasting && c.Op == store.Acquire {
		s.backoff = backoff{}
	}
}
