package lock

import (
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// When Unlock returns, and with which error.
//
// An unlock ends the hold at once. Its caller then waits until what it had is free in Redis, or
// has passed to the next holder. The release itself follows from the debt, and goes on even
// after the caller has stopped waiting.

// ErrNoRelease ends an unlock to which Redis said neither yes nor no.
var ErrNoRelease error = &errs.Fault{Err: errors.New("the release has had no reply yet")}

// unlock ends c's hold, and leaves a stand-in in its place, if one is given.
func (s *step) unlock(c *Claim, leaves standIn) {
	if c.phase == holding && c.Deadline == LongAgo { // the caller saw its deadline pass
		s.runOut(c)
	}
	if c.phase != holding {
		s.move(c, done, c.whyEnded())
		return
	}
	s.owe(leaves)
	s.move(c, unlocking, errs.ErrReleased)
}

// answerUnlocks lets Unlock return without a reply from Redis. It succeeds if nothing is owed, as
// after a handoff, and fails once it has waited for Timeout.
func (s *step) answerUnlocks() {
	if !s.owesKey() {
		s.moveAll(&s.debt.unlocking, done, nil)
	}
	for s.now >= s.unlockDue() {
		s.failUnlock(s.debt.unlocking.head)
	}
}

// unlockDue returns when the oldest caller in Unlock has waited long enough.
func (s *step) unlockDue() Instant {
	if c := s.debt.unlocking.head; c != nil {
		return c.unlockedAt.add(s.cfg.Timeout)
	}
	return Never
}

// failUnlock ends c's wait for a release that Redis has not confirmed.
func (s *step) failUnlock(c *Claim) {
	s.debt.takeBackTransfer()
	err := s.backoff.fault()
	if err == nil {
		err = s.withHoldbackReason(ErrNoRelease)
	}
	s.move(c, done, err)
}

// answerUnlocksBefore answers the callers that unlocked before call was made. found says whether
// it met the key. If not, the lock had been lost, unless the hold's deadline has passed by now:
//  1. A hold with 100 ms left is unlocked.
//  2. The release takes 150 ms, and the key expires meanwhile.
//
// A transfer that found no key has failed either way.
func (s *step) answerUnlocksBefore(call *Call, found bool) {
	for c := range s.debt.unlocking.all {
		if !c.predates(call) {
			return
		}
		expiredOnTheWay := s.now >= c.Deadline && call.Op != store.Transfer
		if found || expiredOnTheWay {
			s.move(c, done, nil)
		} else {
			s.emit(KeyRemoved)
			s.move(c, done, errs.ErrLost)
		}
	}
}
