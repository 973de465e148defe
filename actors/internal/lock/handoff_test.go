package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

func TestDifferentLeasesShareAGrantAndEachGetsItsOwn(t *testing.T) {
	s := newStory(t)
	first := s.hold(renewed)
	short, long := s.arrive(fixed(10*time.Second)), s.arrive(fixed(35*time.Second))
	s.pass(minTurn)
	s.unlock(first)
	require.Equal(t, 35*time.Second, s.reply(store.Acquire, granted).Want.TTL)
	s.answered(short, nil)
	require.Equal(t, validFor(10*time.Second), short.deadline.sub(s.now))
	s.unlock(short)
	s.answered(long, nil)
	s.pass(time.Millisecond * 100)
	require.Empty(t, s.calls, "the key is already the last holder's")
}

func TestAHoldThatOutlastsItsTurnChecksIn(t *testing.T) {
	s := newStory(t)
	first, second := s.hold(renewed), s.arrive(fixed(time.Second))
	s.unlock(first)
	s.answered(second, nil)
	s.pass(minTurn)
	checkIn := s.fail(store.Renew, errTimeout)
	require.Equal(t, time.Second-minTurn, checkIn.Keep.TTL)
	require.Greater(t, checkIn.Serial, checkIn.Since, "so that no late renewal undoes it")

	// The check-in may have run, so the 30 s no longer count.
	x := s.extend(second, 10*time.Second)
	s.pass(firstPause)
	require.Empty(t, x)
	require.GreaterOrEqual(t, s.reply(store.Renew, granted).Serial, checkIn.Serial, "nor a late check-in this")
	require.NoError(t, <-x)
}

func TestAnHeirStartsOnTheMessageAndCountsFromItsPlace(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	place := s.reply(store.Acquire, refusal)
	s.pass(300 * time.Millisecond)
	s.send(Woken{place.Serial})
	s.answered(c, nil)
	require.Empty(t, s.calls)
	require.Equal(t, place.Made.add(validFor(place.Place.Patience)), c.deadline)

	s.pass(minTurn)
	checkIn := s.reply(store.Renew, granted)
	require.Equal(t, checkIn.Made.add(validFor(lease30)), c.deadline)
}

func TestAnInheritanceAfterAWithdrawalIsOnlyAWake(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	place := s.reply(store.Acquire, refusal)
	s.send(Withdrawn{c.Claim})
	release := s.expect(store.Release) // which passes the key to another process
	next := s.arrive(renewed)
	s.send(Woken{place.Serial})
	s.answer(release, freed, nil)
	require.Empty(t, next.answers)
	s.expect(store.Acquire)
}

func TestAnInheritanceCountsOnce(t *testing.T) {
	s := newStory(t)
	first := s.arrive(renewed)
	place := s.reply(store.Acquire, refusal)
	s.send(Woken{place.Serial})
	s.answered(first, nil)
	s.unlock(first)
	second := s.arrive(renewed)
	s.send(Woken{place.Serial})
	require.Empty(t, second.answers)
}

func TestAnHeirWithLittleLeftAsksWithItsPosition(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	place := s.reply(store.Acquire, refusal)
	s.pass(999 * time.Millisecond)
	s.send(Woken{place.Serial})
	require.Empty(t, c.answers)
	require.Equal(t, refusal.Position, s.expect(store.Acquire).Place.Position)
}

func TestAWaiterHasItsHolderCheckedEveryRecheck(t *testing.T) {
	s := newStory(t)
	holder, waiter := s.hold(fixed(time.Hour)), s.arrive(renewed)
	s.pass(time.Second)
	s.reply(store.Renew, store.Reply{Outcome: store.Lost})
	require.ErrorIs(t, holder.err(s.now), errs.ErrLost)
	s.reply(store.Acquire, granted)
	s.answered(waiter, nil)
}

func TestReadersJoinFreeOfChargeOnlyDuringTheTurn(t *testing.T) {
	s := newStory(t)
	s.hold(reader)
	s.answered(s.arrive(reader), nil)
	s.pass(minTurn)
	late, later := s.arrive(reader), s.arrive(reader)
	require.True(t, s.reply(store.Acquire, refusal).Keep.Any(), "a writer waits elsewhere")
	require.Empty(t, late.answers)
	s.send(Woken{})
	s.reply(store.Acquire, granted)
	s.answered(late, nil)
	s.answered(later, nil)
}

func TestPermitsAreGivenUpWhenTheRequestIsMade(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Turn = time.Second
	first := s.hold(permit(1, 3))
	second := s.arrive(permit(2, 3))
	s.reply(store.Acquire, permits(3))
	s.answered(second, nil)

	s.unlock(second)
	require.Equal(t, 1, s.fail(store.Release, errTimeout).Keep.Permits)
	next := s.arrive(permit(1, 3))
	require.Empty(t, next.answers, "the release may have run")
	require.Empty(t, second.answers)
	s.pass(firstPause)
	s.reply(store.Acquire, permits(2))
	s.answered(second, nil)
	s.answered(next, nil)
	require.NoError(t, first.err(s.now))
}

func TestAPermitPassesOnlyToAnEqualOrHigherLimit(t *testing.T) {
	s := newStory(t)
	first := s.hold(permit(1, 3))
	higher, lower := s.arrive(permit(1, 5)), s.arrive(permit(1, 2))
	ask := s.expect(store.Acquire)
	s.unlock(first)
	s.answered(higher, nil)
	s.unlock(higher)
	require.Empty(t, lower.answers)
	s.answer(ask, refusal, nil)
	require.Equal(t, 2, s.expect(store.Acquire).Want.Limit)
}

func TestAShortShareDoesNotCutALongOne(t *testing.T) {
	s := newStory(t)
	long, short := reader, reader
	long.Lease, long.Fixed = time.Hour, true
	short.Lease = time.Second
	s.hold(long)
	s.answered(s.arrive(short), nil)
	s.pass(time.Second / 3)
	require.Greater(t, s.expect(store.Renew).Keep.TTL, 59*time.Minute)
}

func TestAMinHoldThatStartsLateIsWrittenAtOnce(t *testing.T) {
	s := newStory(t)
	req := fixed(time.Second)
	req.MinHold, req.Unstarted = 5*time.Second, true
	c := s.hold(req)
	s.pass(200 * time.Millisecond)
	s.send(Started{c.Claim})
	require.Equal(t, req.MinHold, s.expect(store.Renew).Keep.TTL)
}

func TestAnAlertIsRenewedAfterAShareHasGrownLonger(t *testing.T) {
	s := newStory(t)
	short, long := reader, reader
	short.Lease, short.Fixed = 10*time.Second, true
	long.Lease, long.Fixed = time.Hour, true
	s.send(AlertAsked{s.hold(short).Claim})
	s.reply(store.Renew, granted)
	s.send(AlertAsked{s.hold(long).Claim})
	s.pass(time.Second)
	renewal := s.expect(store.Renew)
	require.True(t, renewal.Alert)
	require.Greater(t, renewal.Keep.TTL, 59*time.Minute)
}

func TestAResumeWaitsForAHoldThatIsOverButNotYetGone(t *testing.T) {
	s := newStory(t)
	s.hold(fixed(time.Second))
	s.pass(validFor(time.Second))
	resume := renewed
	resume.Resumes = &store.StandIn{Owner: "another's transfer", TTL: time.Minute}
	c := s.arrive(resume)
	s.pass(time.Second - validFor(time.Second))
	require.True(t, s.reply(store.Acquire, granted).Want.Resume)
	s.answered(c, nil)
}

func TestTheTurnAllowsForTheWaitForReplicas(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Replicas = true
	first, _ := s.refuse(renewed) // at once, since a refusal waits for no replica
	second := s.arrive(renewed)
	s.send(Woken{})
	s.pass(50 * time.Millisecond)
	s.reply(store.Acquire, granted)
	s.answered(first, nil)
	s.pass(maxTurn - time.Millisecond)
	s.unlock(first)
	s.answered(second, nil)
	s.isSilent()
}
