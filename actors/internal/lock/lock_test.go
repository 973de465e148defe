package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

func TestNoContentionIsTwoCalls(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.unlock(c)
	require.Empty(t, c.answers, "Unlock waits until the lock is free")
	s.reply(store.Release, freed)
	s.answered(c, nil)
	s.isIdle()
}

func TestValidityCountsFromTheRequest(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.pass(time.Second)
	s.reply(store.Acquire, granted)
	require.Equal(t, dawn.add(lease30-302*time.Millisecond), c.deadline)

	s.pass(10 * time.Second)
	renewal := s.reply(store.Renew, granted)
	require.Equal(t, dawn.add(lease30/3), renewal.Made)
	require.Equal(t, renewal.Made.add(lease30-302*time.Millisecond), c.deadline)
}

func TestALostHoldNeverComesBack(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.pass(validFor(lease30))
	s.reply(store.Renew, granted)
	require.ErrorIs(t, c.err(s.now), errs.ErrLost)

	s.pass(lease30 - validFor(lease30))
	s.reply(store.Release, freed)
	s.isIdle()
}

func TestRenewalOutlastsAFaultThatEndsJustInTime(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	for c.deadline.sub(s.now) > 20*time.Millisecond {
		if s.pass(time.Millisecond); len(s.calls) > 0 {
			s.fail(store.Renew, errRefused)
		}
	}
	s.pass(15 * time.Millisecond)
	s.reply(store.Renew, granted)
	s.pass(time.Second)
	require.NoError(t, c.err(s.now))
}

func TestATurnIsHandoffsAndThenOneCall(t *testing.T) {
	s := newStory(t)
	first := s.hold(renewed)
	second, third := s.arrive(renewed), s.arrive(renewed)
	s.pass(minTurn - 1)
	s.unlock(first)
	s.answered(first, nil)
	s.answered(second, nil)
	require.Empty(t, s.calls)

	s.pass(1)
	s.unlock(second)
	pass := s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Found: true, Wait: lease30, Position: 9})
	require.Zero(t, pass.Place.Position, "it goes to the back")
	s.answered(second, nil)
	require.Empty(t, third.answers)
}

func TestATurnGrowsWithTheRoundTrip(t *testing.T) {
	for rtt, turn := range map[time.Duration]time.Duration{0: minTurn, 2 * time.Millisecond: 20 * time.Millisecond, time.Second: maxTurn} {
		s := newStory(t)
		s.arrive(renewed)
		s.pass(rtt)
		s.reply(store.Acquire, granted)
		require.Equal(t, turn, s.lock.tenure.turnEnd.sub(s.now))
	}
}

func TestSlowRepliesBuyNoLongerTurnThanOtherProcessesGet(t *testing.T) {
	s := newStory(t)
	s.arrive(renewed)
	s.pass(100 * time.Microsecond)
	for range 50 {
		s.reply(store.Acquire, refusal)
		s.send(Woken{})
		s.pass(20 * time.Millisecond)
	}
	s.reply(store.Acquire, granted)
	require.Equal(t, minTurn, s.lock.tenure.turnEnd.sub(s.now))
}

func TestNoHandoffOfALeaseInDoubt(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Turn = time.Hour
	first, second := s.hold(renewed), s.arrive(renewed)
	s.pass(validFor(lease30) - 1)
	first.surrender(s.now)
	s.now = s.now.add(1) // the process is paused on the way to the mailbox
	s.send(Unlocked{first.Claim})
	require.Empty(t, second.answers)
}

func TestAHandoffNeedsATokenToGive(t *testing.T) {
	s := newStory(t)
	first, second, third := s.arrive(fenced), s.arrive(fenced), s.arrive(fenced)
	s.reply(store.Acquire, store.Reply{Outcome: store.Done, FirstToken: 10, LastToken: 11})
	s.answered(first, nil)
	s.unlock(first)
	s.answered(second, nil)
	s.unlock(second)
	s.reply(store.Acquire, store.Reply{Outcome: store.Done, Found: true, FirstToken: 50, LastToken: 60})
	require.Equal(t, []int64{10, 11, 50}, []int64{first.Token, second.Token, third.Token})
}

func TestAGrantThatNobodyWantsIsUndone(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.send(Withdrawn{c.Claim})
	s.answered(c, ErrNoAnswer)
	acquire := s.reply(store.Acquire, granted)
	require.Equal(t, acquire.Serial, s.reply(store.Release, freed).Serial)
	s.isIdle()
}

func TestAReplyToAnEarlierCallIsIgnored(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	first := s.expect(store.Acquire)
	s.answer(first, store.Reply{}, errTimeout)
	s.pass(time.Second)
	require.Greater(t, s.expect(store.Acquire).Serial, first.Serial)
	s.answer(first, granted, nil)
	require.Empty(t, c.answers)
}

func TestAWakeDuringAnAttemptIsNotForgotten(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.reply(store.Acquire, refusal)
	require.Equal(t, [2]bool{store.Own: true}, s.listening())
	s.send(Woken{}) // subscribed
	s.send(Woken{}) // released, after the attempt in flight ran
	s.reply(store.Acquire, refusal)
	require.Equal(t, refusal.Position, s.reply(store.Acquire, granted).Place.Position)
	s.answered(c, nil)

	s.pass(linger)
	require.Zero(t, s.listening(), "nobody waits")
}

func TestAWaiterSleepsUntilTheRecheckOrTheExpiry(t *testing.T) {
	s := newStory(t)
	s.arrive(renewed)
	s.reply(store.Acquire, refusal)
	require.Equal(t, s.now.add(time.Second), s.alarm)
	s.pass(time.Second)
	c := s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: 5 * time.Millisecond})
	require.Equal(t, s.now.add(5*time.Millisecond), s.alarm)
	require.Less(t, c.Place.Patience, 2*time.Second, "a dead process blocks others for less than two rechecks")
}

func TestTriesShareOneAttemptAndItsOutcome(t *testing.T) {
	s := newStory(t)
	first, second, third := s.arrive(try), s.arrive(try), s.arrive(try)
	require.Zero(t, s.reply(store.Acquire, refusal).Place.Patience, "a try does not queue")
	s.answered(first, errs.ErrNotAcquired)
	s.fail(store.Acquire, errRefused) // they came after the first was sent, so they get their own
	s.answered(second, errs.ErrUnavailable)
	s.answered(third, errs.ErrUnavailable)
	s.isIdle()
}

func TestWaitersSitOutThirtySecondsOfFaults(t *testing.T) {
	s := newStory(t)
	first, second := s.arrive(renewed), s.arrive(renewed)
	for len(first.answers) == 0 {
		s.pass(500 * time.Millisecond)
		s.fail(store.Acquire, errRefused)
	}
	require.Equal(t, maxOutage, s.now.sub(dawn))
	s.answered(first, errRefused)
	s.answered(second, errRefused)
	s.isIdle()
}

func TestASilentRedisIsNotCalledBusy(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.reply(store.Acquire, refusal)
	s.pass(1500 * time.Millisecond) // the recheck has had no reply for half a second
	s.send(Withdrawn{c.Claim})
	s.answered(c, errs.ErrUnavailable)
}

func TestUnlockGivesUpButTheReleaseDoesNot(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.unlock(c)
	s.pass(s.lock.cfg.Timeout)
	s.answered(c, errs.ErrUnavailable)
	for !s.lock.Idle() {
		s.fail(store.Release, errTimeout)
		s.pass(time.Second)
	}
	require.InDelta(t, lease30, s.now.sub(dawn), float64(time.Second))
}

func TestAMinHoldSurvivesADeniedRelease(t *testing.T) {
	s := newStory(t)
	c := s.hold(Request{Lease: lease30, MinHold: time.Minute})
	s.unlock(c)
	s.fail(store.Release, errDenied)
	s.arrive(renewed)
	require.Equal(t, store.Release, s.fail(store.Release, errRefused).Op)
	require.Empty(t, s.calls, "an Acquire would take the key over")
	s.pass(20 * time.Millisecond)
	require.Equal(t, time.Minute-20*time.Millisecond, s.reply(store.Release, freed).StandIn.TTL)
	s.expect(store.Acquire)
}

func TestAMinHoldGoesWithARemovedKey(t *testing.T) {
	s := newStory(t)
	s.hold(Request{Lease: lease30, MinHold: time.Hour})
	s.send(Removed{s.lock.Serial()})
	require.Zero(t, s.reply(store.Release, freed).StandIn.TTL)
}

func TestTTLForIsEnough(t *testing.T) {
	for d := time.Duration(0); d < 400*24*time.Hour; d = d*3/2 + 7 {
		require.GreaterOrEqual(t, validFor(ttlFor(d)), d)
	}
}

func TestAReleaseIsRetriedWhateverTheError(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.unlock(c)
	s.fail(store.Release, errDenied)
	s.pass(firstPause)
	s.reply(store.Release, freed)
	s.answered(c, nil)
}

func TestOnlyAnUnbrokenRunOfFaultsIsAnOutage(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Recheck = time.Hour
	s.arrive(renewed)
	s.fail(store.Acquire, errRefused)
	s.now = s.now.add(10 * time.Minute) // the process is paused
	s.send(Ticked{})
	s.fail(store.Acquire, errRefused)
	require.Equal(t, 1, s.lock.queue.len)
}

func TestALeaseThatIsTooShortForTheLinkFailsOnlyItsCaller(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Turn = -1
	short, next := s.arrive(fixed(20*time.Millisecond)), s.arrive(renewed)
	for range maxLateGrants + 1 {
		s.pass(50 * time.Millisecond)
		s.reply(store.Acquire, granted)
	}
	s.answered(short, errs.ErrUnavailable)
	s.answered(next, nil)
}

func TestARemovalIsRememberedForAGrantOnItsWay(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.send(Removed{s.lock.Serial()})
	s.reply(store.Acquire, granted)
	require.Empty(t, c.answers)
	s.expect(store.Acquire)
}

func TestAnUnsentCallIsDroppedOrPromoted(t *testing.T) {
	s := newStory(t)
	s.queueing = true
	c := s.arrive(renewed)
	s.send(Withdrawn{c.Claim})
	s.answered(c, ErrNoAnswer)
	s.isIdle()

	s.arrive(renewed)
	require.Equal(t, store.Arriving, s.reply(store.Acquire, refusal).Class)
	s.pass(time.Second)
	require.Equal(t, store.Checking, s.calls[0].Class)
	s.send(Woken{})
	require.Equal(t, store.Passing, s.expect(store.Acquire).Class)
}

func TestAPanicEndsTheHoldAndAnswersItsUnlock(t *testing.T) {
	s := newStory(t)
	holder, waiter := s.hold(renewed), s.arrive(renewed)
	s.send(Panicked{Unlocked{holder.Claim}, errDenied})
	require.ErrorIs(t, holder.err(s.now), errs.ErrLost)
	s.answered(holder, errs.ErrLost)
	s.answered(waiter, errDenied)
	s.isIdle()
}
