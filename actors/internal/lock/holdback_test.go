package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

func TestATryThatIsHeldBackIsMadeLaterAndNotRejected(t *testing.T) {
	s := newStory(t)
	c := s.arrive(try)
	s.fail(store.Acquire, heldBack(time.Second))
	s.pass(time.Second - time.Millisecond)
	s.waits(c)
	s.isSilent()

	s.pass(time.Millisecond)
	s.reply(store.Acquire, granted)
	s.answered(c, nil)
}

func TestAnAcquireThatIsHeldBackHoldsUpNoRelease(t *testing.T) {
	s := newStory(t)
	first := s.hold(renewed)
	second := s.arrive(renewed)
	s.pass(maxTurn + time.Millisecond)
	s.unlock(first)
	s.fail(store.Acquire, heldBack(time.Second))
	s.reply(store.Release, freed)
	s.answered(first, nil)

	s.pass(time.Second)
	s.reply(store.Acquire, granted)
	s.answered(second, nil)
}

func TestARenewalThatIsHeldBackIsNoFailure(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.pass(lease30 / 3)
	s.fail(store.Renew, heldBack(50*time.Millisecond))
	s.isSilent()
	s.pass(50 * time.Millisecond)
	s.reply(store.Renew, granted)
	s.pass(lease30/3 - time.Second)
	require.NoError(t, c.err(s.now))
	require.Zero(t, s.incidents[RenewalFailed])
}

func TestHoldsOnAPrimaryThatMayHaveBeenReplacedAreLost(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.pass(lease30 / 3)
	s.fail(store.Renew, errDeposed)
	require.ErrorIs(t, c.err(s.now), errs.ErrLost)
}

func TestAFixedLeaseIsCheckedAsOftenAsTheDefaultOneIsRenewed(t *testing.T) {
	s := newStory(t)
	c := s.hold(fixed(time.Hour))
	s.pass(lease30/3 - time.Millisecond)
	s.isSilent()
	s.pass(time.Millisecond)
	s.reply(store.Renew, store.Reply{Outcome: store.Lost})
	require.ErrorIs(t, c.err(s.now), errs.ErrLost)
}

func TestACallSaysHowLongItsHolderIsValidAndNotItsKey(t *testing.T) {
	s := newStory(t)
	c := s.hold(leased(time.Hour))
	s.pass(20 * time.Minute)
	require.Equal(t, c.deadline.sub(s.now), s.expect(store.Renew).Valid)
}
