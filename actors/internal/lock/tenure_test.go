package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func TestAKeyIsHandedOffOnlyInItsOwnModeAndForAWholeLease(t *testing.T) {
	for _, pair := range [][2]Request{{renewed, reader}, {reader, renewed}, {renewed, fixed(35 * time.Second)}, {renewed, leased(time.Minute)}} {
		s := newStory(t)
		first, next := s.hold(pair[0]), s.arrive(pair[1])
		s.unlock(first)
		s.waits(next)
	}
	s := newStory(t)
	s.hold(permit(1, 3))
	s.answered(s.arrive(reader), nil)
}

func TestACheckInComesAfterATurnOrAtOnceIfTheKeyIsFarTooLong(t *testing.T) {
	s := newStory(t)
	first, _ := s.hold(renewed), s.arrive(noted(renewed))
	require.Equal(t, Never, s.lock.tenure.checkInAt)
	s.unlock(first)
	s.isSilent()
	s.pass(minTurn)
	require.Equal(t, "a note", s.expect(store.Renew).Note)

	s = newStory(t)
	first, _ = s.hold(fixed(time.Hour)), s.arrive(renewed)
	s.unlock(first)
	require.Equal(t, lease30, s.expect(store.Renew).Keep.TTL)
}

func TestAShareShrinksOnceItsLongestReaderHasLeft(t *testing.T) {
	s, req := newStory(t), fixed(time.Hour)
	req.Shared = true
	long := s.hold(req)
	s.answered(s.arrive(reader), nil)
	s.unlock(long)
	s.pass(maxTurn + reviewRest)
	require.Equal(t, lease30, s.expect(store.Renew).Keep.TTL)
}

// A review would work the bounds out afresh, and so wipe the mark that this test leaves on them.
func TestAReaderThatComesAndGoesCausesNoWalkOverTheOthers(t *testing.T) {
	s := newStory(t)
	s.hold(reader)
	s.pass(time.Second)
	s.lock.tenure.firstExpiry--
	mark := s.lock.tenure.firstExpiry
	s.unlock(s.hold(reader))
	require.Equal(t, mark, s.lock.tenure.firstExpiry)

	s.pass(lease30 / 2) // nor does any event while a renewal is overdue
	s.lock.tenure.firstExpiry--
	mark = s.lock.tenure.firstExpiry
	s.send(Ticked{})
	s.fail(store.Renew, errRefused)
	require.Equal(t, mark, s.lock.tenure.firstExpiry)

	s = newStory(t) // or while it waits for the reply to a check
	s.arrive(reader)
	s.reply(store.Acquire, evictable)
	s.pass(lease30 / 2)
	s.lock.tenure.firstExpiry--
	mark = s.lock.tenure.firstExpiry
	s.send(Ticked{})
	require.Equal(t, mark, s.lock.tenure.firstExpiry)
}

func TestAnUnstartedFixedLeaseIsRenewed(t *testing.T) {
	s, req := newStory(t), fixed(3*time.Second)
	req.Unstarted = true
	s.hold(req)
	s.pass(time.Second)
	require.Equal(t, req.Lease, s.expect(store.Renew).Keep.TTL)
}

func TestAnExtensionEndsTheTurnAndSitsOutFaultsForTimeout(t *testing.T) {
	s := newStory(t)
	c, next := s.hold(renewed), s.arrive(renewed)
	x := s.extend(c, 40*time.Second)
	s.reply(store.Renew, granted)
	require.NoError(t, <-x)
	require.Greater(t, c.deadline, s.now.add(40*time.Second))
	s.unlock(c)
	s.waits(next)

	s = newStory(t)
	c = s.hold(renewed)
	x = s.extend(c, time.Hour)
	s.fail(store.Renew, errRefused)
	require.Empty(t, x)
	s.pass(s.lock.cfg.Timeout)
	s.fail(store.Renew, errRefused)
	require.Len(t, x, 1)
	s.pass(maxPause)
	x = s.extend(c, time.Hour)
	s.fail(store.Renew, errDenied)
	require.Len(t, x, 1)
}

func TestAHolderHearsOfLocalWaitersThatWantWhatItHas(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.arrive(renewed)
	s.send(AlertAsked{c.Claim})
	require.Equal(t, 1, c.wanted)
	s.isSilent()

	s = newStory(t)
	c = s.hold(reader)
	other := s.arrive(reader)
	s.send(AlertAsked{c.Claim})
	s.reply(store.Renew, granted)
	s.pass(minTurn)
	s.arrive(trying(reader))
	s.arrive(trying(reader))
	s.reply(store.Acquire, refusal)
	s.reply(store.Acquire, granted)
	s.pass(minTurn)
	s.arrive(reader)
	require.Zero(t, c.wanted, "by tries, or by a reader that only waits for a turn")
	s.reply(store.Acquire, refusal)
	require.Equal(t, []int{1, 0}, []int{c.wanted, other.wanted})
}

func TestAlertsShareOneQuestionToRedis(t *testing.T) {
	s := newStory(t)
	require.Equal(t, Never, s.lock.NoticesDue())
	first, second, left := s.hold(reader), s.arrive(reader), s.arrive(reader)
	s.unlock(left)
	s.send(AlertAsked{left.Claim})
	s.send(AlertAsked{first.Claim})
	require.Equal(t, LongAgo, s.lock.NoticesDue())
	require.True(t, s.reply(store.Renew, granted).Alert)
	s.send(AlertAsked{second.Claim})
	s.pass(2 * time.Second)
	s.isSilent()

	s.send(Noticed{})
	s.fail(store.Renew, errRefused)
	s.pass(firstPause)
	require.False(t, s.reply(store.Renew, granted).Alert, "which may be what failed")
	s.pass(time.Second)
	s.reply(store.Renew, store.Reply{Outcome: store.Done, Wanted: true})
	require.Equal(t, []int{1, 1}, []int{first.wanted, second.wanted})

	s.send(Noticed{})
	s.reply(store.Renew, granted)
	s.pass(2 * time.Second)
	s.isSilent()
}
