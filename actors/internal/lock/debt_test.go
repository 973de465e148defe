package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

func TestALockIsNotIdleWhileRedisMayHaveItsKeyOrItsPlace(t *testing.T) {
	s := newStory(t)
	s.arrive(try)
	s.fail(store.Acquire, errTimeout)
	s.fail(store.Release, errRefused)
	require.False(t, s.lock.Idle())

	s = newStory(t)
	c, _ := s.refuse(renewed)
	s.send(Withdrawn{c.Claim})
	s.pass(linger)
	s.fail(store.Release, errRefused)
	require.False(t, s.lock.Idle())
}

func TestAKeyThatAnUnansweredCallMayHaveFreedIsNoLoss(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.unlock(c)
	s.fail(store.Release, errTimeout)
	s.pass(firstPause)
	s.reply(store.Release, gone)
	s.answered(c, nil)

	c = s.hold(renewed)
	s.send(Noticed{})
	s.fail(store.Renew, errTimeout) // which frees nothing
	s.unlock(c)
	s.reply(store.Release, gone)
	s.answered(c, errs.ErrLost)
}

func TestAnUnlockWaitsForACallMadeAfterIt(t *testing.T) {
	s := newStory(t)
	first, second := s.hold(permit(1, 2)), s.arrive(permit(1, 2))
	s.reply(store.Acquire, permits(2))
	s.answered(second, nil)
	s.unlock(first)
	s.unlock(second)
	s.reply(store.Release, freed)
	s.answered(first, nil)
	s.waits(second)
}

func TestAnUnlockAfterTheDeadlineIsOneLoss(t *testing.T) {
	for _, after := range []time.Duration{validFor(time.Second), time.Second} {
		s := newStory(t)
		c := s.hold(fixed(time.Second))
		s.pass(after)
		s.unlock(c)
		s.answered(c, errs.ErrLost)
		require.Equal(t, [Incidents]int{GrantedByRedis: 1, FixedLeaseRanOut: 1}, s.incidents)
		require.Len(t, s.extend(c, time.Minute), 1)
	}
}

func TestAHoldThatWasNeverUsedLeavesNoMinHold(t *testing.T) {
	unstarted := minHold
	unstarted.Unstarted = true
	s := newStory(t)
	s.unlock(s.hold(unstarted))
	require.Zero(t, s.reply(store.Release, freed).StandIn)
	s.send(Undone{s.hold(minHold).Claim})
	require.Zero(t, s.reply(store.Release, freed).StandIn)
}

func TestATransferPassesNoWaiterTheKey(t *testing.T) {
	s := newStory(t)
	c, next := s.hold(renewed), s.arrive(renewed)
	s.transfer(c)
	require.Equal(t, "its note", s.reply(store.Transfer, freed).Note)
	s.answered(c, nil)
	s.waits(next)
	s.expect(store.Acquire)
}

func TestATransferThatFailsIsTakenBack(t *testing.T) {
	for want, fail := range map[error]func(*story, *caller){
		errs.ErrLost: func(s *story, _ *caller) {
			s.pass(time.Second) // and even the end of the lease is no excuse
			s.reply(store.Transfer, gone)
		},
		ErrNoRelease: func(s *story, c *caller) {
			s.send(Withdrawn{c.Claim})
			s.reply(store.Transfer, freed)
		},
	} {
		s := newStory(t)
		c := s.hold(fixed(time.Second))
		s.transfer(c)
		fail(s, c)
		s.answered(c, want)
		require.Equal(t, store.StandIn{Owner: "a transfer"}, s.reply(store.Release, freed).StandIn)
		s.isIdle()
	}
}

func TestATicketIsPutBackUnlessItsCallerGetsTheKey(t *testing.T) {
	s := newStory(t)
	s.arrive(trying(resuming))
	s.fail(store.Acquire, errTimeout)
	require.Equal(t, *resuming.Resumes, s.reply(store.Release, freed).StandIn)

	c, next := s.arrive(resuming), s.arrive(renewed)
	s.send(Withdrawn{c.Claim})
	s.reply(store.Acquire, granted)
	require.Equal(t, *resuming.Resumes, s.fail(store.Release, errTimeout).StandIn)
	s.pass(maxPause)
	require.Equal(t, resuming.Resumes.Owner, s.expect(store.Release).StandIn.Owner, "a retry has the same stand-in")
	s.waits(next)
}

func TestOnlyAResumeThatSucceedsPaysTheDebt(t *testing.T) {
	for _, reply := range []store.Reply{granted, gone, split} {
		s := newStory(t)
		c := s.hold(renewed)
		s.unlock(c)
		s.fail(store.Release, errRefused)
		s.arrive(resuming)
		s.reply(store.Acquire, reply)
		require.Equal(t, reply.Outcome == store.Done, len(c.answers) == 1)
	}
}

func TestAShareThatIsGoneIsStillOwed(t *testing.T) {
	s := newStory(t)
	first, second := s.hold(permit(1, 2)), s.arrive(permit(1, 2))
	s.reply(store.Acquire, permits(2))
	s.unlock(first)
	s.reply(store.Release, gone)
	s.answered(first, errs.ErrLost)
	require.ErrorIs(t, second.err(s.now), errs.ErrLost)
	s.expect(store.Release)
}

func TestCloseRetriesAReleaseForTimeout(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.send(Closing{})
	require.True(t, c.closed)
	s.unlock(c)
	for !s.lock.Idle() {
		s.pass(maxPause)
		s.fail(store.Release, errRefused)
	}
	require.Equal(t, s.lock.cfg.Timeout, s.now.sub(dawn))
}

func TestOnlyCloseGivesUpOnAReleaseThatIsNotSent(t *testing.T) {
	s := newStory(t)
	s.queueing = true
	s.unlock(s.hold(renewed))
	s.pass(time.Minute)
	require.Zero(t, s.recalls)
	s.send(Closing{})
	s.isIdle()

	s = newStory(t)
	s.unlock(s.hold(renewed))
	s.send(Closing{})
	require.Zero(t, s.recalls)
	s.pass(time.Minute)
	require.Equal(t, 1, s.recalls, "it had been sent")
}

func TestCloseForgivesNothingWhileThereAreHolders(t *testing.T) {
	s := newStory(t)
	first, _ := s.hold(permit(1, 2)), s.arrive(permit(1, 2))
	s.reply(store.Acquire, permits(2))
	s.send(Closing{})
	s.unlock(first)
	s.pass(2 * s.lock.cfg.Timeout)
	require.Zero(t, s.recalls)
	s.fail(store.Release, errTimeout)
	s.pass(firstPause)
	s.expect(store.Release)
}

func TestAHoldThatCloseAbandonsStaysValid(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.send(Abandoned{})
	require.NoError(t, c.err(s.now))
	s.waits(c)
	s.unlock(c)
	s.answered(c, errs.ErrClosed)
}

func TestARecallFromBeforeAPanicLeavesTheNextCallAlone(t *testing.T) {
	s := newStory(t)
	s.queueing = true
	s.arrive(renewed)
	s.send(Panicked{Arrived{newCaller(renewed).Claim}, errDenied})
	s.expect(store.Acquire)
}

func TestAClosedLockReleasesThoughItsCheckWasNeverSent(t *testing.T) {
	s := newStory(t)
	c := s.arrive(fixed(time.Hour))
	s.reply(store.Acquire, evictable)
	s.queueing = true
	s.send(Closing{})
	s.pass(time.Minute)
	s.unlock(c)
	s.expect(store.Release)
}

func TestABarRestsOnTheGrantThoughACheckInMayNotHaveRun(t *testing.T) {
	s := newStory(t)
	first, second := s.hold(renewed), s.arrive(noted(renewed))
	grant := s.lock.Serial()
	s.unlock(first)
	s.pass(minTurn)
	s.fail(store.Renew, errTimeout)
	s.transfer(second)
	require.Equal(t, grant, s.expect(store.Transfer).Since)
}

func TestAResumedKeyThatIsMissingIsALossWhateverFailedBefore(t *testing.T) {
	s := newStory(t)
	s.unlock(s.hold(renewed))
	s.fail(store.Release, errTimeout)
	c := s.hold(resuming)
	s.unlock(c)
	s.reply(store.Release, gone)
	s.answered(c, errs.ErrLost)
}

func TestABrokenKeyIsReleasedUnlessItsHolderIsSlowToStop(t *testing.T) {
	for _, slow := range []bool{false, true} {
		s, req := newStory(t), renewed
		req.SlowToStop = slow
		s.hold(req)
		s.send(Noticed{})
		s.reply(store.Renew, gone)
		require.Equal(t, slow, s.lock.Idle())
	}
}
