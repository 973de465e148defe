package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

func TestOnlyCallersThatWaitFillTheQueue(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.MaxWaiters = 1
	s.arrive(renewed)
	s.answered(s.arrive(renewed), errs.ErrQueueFull)
	s.waits(s.arrive(try))
	s.waits(s.arrive(resuming))

	s = newStory(t)
	s.lock.cfg.MaxWaiters = 2
	s.arrive(renewed)
	s.waits(s.arrive(try))
	s.waits(s.arrive(renewed))
	s.answered(s.arrive(renewed), errs.ErrQueueFull)
}

func TestATicketIsNoGoodWhileTheKeyIsOurs(t *testing.T) {
	s := newStory(t)
	s.hold(renewed)
	s.pass(minTurn)
	s.answered(s.arrive(resuming), errNoTicket)

	s = newStory(t)
	first, resume := s.arrive(renewed), s.arrive(resuming)
	s.reply(store.Acquire, granted)
	s.answered(resume, errNoTicket)
	s.answered(first, nil)
}

func TestAResumeWaitsForReadersWhoseLeaseIsOver(t *testing.T) {
	s, req := newStory(t), fixed(time.Second)
	req.Shared = true
	s.hold(req)
	s.pass(validFor(time.Second))
	s.arrive(resuming)
	s.isSilent()
}

func TestAWaitEndsAsTakenOnlyOnEvidence(t *testing.T) {
	passing := func(s *story) *caller { // the turn is over, and the next has been asked for
		s.lock.cfg.Turn = -1
		first, next := s.arrive(renewed), s.arrive(renewed)
		s.reply(store.Acquire, granted)
		s.unlock(first)
		return next
	}
	behindAWaitingWriter := func(s *story) *caller {
		s.hold(reader)
		s.pass(minTurn)
		s.arrive(renewed)
		return s.arrive(reader)
	}
	here, elsewhere := "lock is taken by a caller in this process", "lock is taken"
	for name, tt := range map[string]struct {
		waiter func(*story) *caller
		want   string
	}{
		"behind a writer":   {func(s *story) *caller { s.hold(renewed); return s.arrive(reader) }, here},
		"behind a reader":   {func(s *story) *caller { s.hold(reader); return s.arrive(renewed) }, here},
		"beside a reader":   {func(s *story) *caller { s.hold(reader); s.pass(minTurn); return s.arrive(reader) }, ErrNoAnswer.Error()},
		"behind a waiter":   {behindAWaitingWriter, here},
		"between two turns": {passing, elsewhere},
		"a recheck":         {func(s *story) *caller { c, _ := s.refuse(renewed); s.send(Woken{}); return c }, elsewhere},
		"a ticket":          {func(s *story) *caller { s.refuse(renewed); return s.arrive(resuming) }, ErrNoAnswer.Error()},
		"a fault":           {func(s *story) *caller { c := s.arrive(renewed); s.fail(store.Acquire, errRefused); return c }, errRefused.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c := tt.waiter(s)
			s.send(Withdrawn{c.Claim})
			require.EqualError(t, <-c.answers, tt.want)
		})
	}
	s := newStory(t)
	passing(s)
	s.answered(s.arrive(try), errs.ErrNotAcquired)
}

func TestATryBehindAWaiterStaysOnlyForAnOutcomeThatIsOpen(t *testing.T) {
	s := newStory(t)
	s.arrive(renewed)
	c := s.arrive(try)
	s.waits(c)
	s.fail(store.Acquire, errRefused)
	s.answered(c, errRefused)
	s.pass(firstPause)
	s.reply(store.Acquire, refusal)
	s.answered(s.arrive(try), errs.ErrNotAcquired)

	s = newStory(t)
	s.arrive(permit(1, 3))
	s.arrive(permit(1, 3))
	s.reply(store.Acquire, permits(1))
	s.waits(s.arrive(trying(permit(1, 3))))
}

func TestATryStaysForARecheckThatIsLate(t *testing.T) {
	s := newStory(t)
	s.refuse(renewed)
	s.send(Woken{})
	s.answered(s.arrive(try), errs.ErrNotAcquired)
	s.pass(200 * time.Millisecond)
	c := s.arrive(try)
	s.waits(c)
	s.reply(store.Acquire, refusal)
	s.answered(c, errs.ErrNotAcquired)
}

func TestATryThatIsRejectedWithTheTryAheadOfItIsToldWhy(t *testing.T) {
	s := newStory(t)
	s.hold(reader)
	s.pass(minTurn)
	first, writer, behind := s.arrive(reader), s.arrive(try), s.arrive(trying(reader))
	s.waits(behind)
	s.send(Withdrawn{first.Claim})
	s.answered(writer, errs.ErrNotAcquired)
	s.answered(behind, errs.ErrNotAcquired)
}

func TestARefusalEndsOnlyTriesLikeItsOwn(t *testing.T) {
	s := newStory(t)
	tries := s.behindARelease(try, trying(reader))
	s.reply(store.Acquire, refusal)
	s.answered(tries[0], errs.ErrNotAcquired)
	s.waits(tries[1])
}

func TestALastingFaultEndsTheWaitsThatItSpeaksFor(t *testing.T) {
	s := newStory(t)
	waiters := s.behindARelease(fenced, renewed)
	s.fail(store.Acquire, errDenied)
	s.answered(waiters[0], errDenied)
	later := s.arrive(renewed)
	s.fail(store.Acquire, errDenied)
	s.answered(waiters[1], errDenied)
	s.waits(later)

	s = newStory(t)
	waiters = s.behindARelease(trying(fenced), try)
	s.fail(store.Acquire, errRefused) // which is no fault of fencing
	s.answered(waiters[1], errRefused)
}

func TestAFailedRenewalEndsWaitsForRedisButNotForAHolder(t *testing.T) {
	for _, req := range []Request{renewed, reader} {
		s := newStory(t)
		s.hold(req)
		s.pass(minTurn)
		s.send(Noticed{})
		waiter := s.arrive(req)
		s.send(Noticed{})
		s.reply(store.Renew, granted)
		s.fail(store.Renew, errDenied)
		require.Equal(t, req.Shared, len(waiter.answers) == 1)
	}
}

func TestALoneWaiterOutlastsSlowGrantsForTimeout(t *testing.T) {
	for req, misses := range map[Request]int{trying(fixed(50 * time.Millisecond)): 1, fixed(50 * time.Millisecond): 20} {
		s := newStory(t)
		c := s.arrive(req)
		for range misses {
			s.waits(c)
			s.pass(100 * time.Millisecond)
			s.reply(store.Acquire, granted)
		}
		s.answered(c, errs.ErrUnavailable)
	}
}

func TestAGrantWhoseAskerHasLeftIsNoFault(t *testing.T) {
	s := newStory(t)
	first, _ := s.arrive(renewed), s.arrive(fenced)
	s.send(Withdrawn{first.Claim})
	s.reply(store.Acquire, granted)
	require.NoError(t, s.lock.backoff.fault())
}
