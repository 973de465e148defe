package manager_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func (s suite) LockerLocksAndUnlocksByName(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	ours, theirs := a.Locker(manager.WithNote("why")), b.Locker()
	require.NoError(t, ours.Lock(t.Context(), "job"))
	require.Equal(t, "job", ours.Hold("job").Name())
	s.awaitEverywhere(t, "job")
	require.Equal(t, "why", status(t, b, "job").Note)
	requireLockerTaken(t, ours, "job")
	requireLockerTaken(t, theirs, "job")
	requireOnly(t, theirs.Unlock(t.Context(), "job"), manager.ErrInvalid)

	next := goLocker(t.Context(), theirs, "job")
	require.NoError(t, ours.Unlock(cancelled(), "job"))
	require.NoError(t, receive(t, next))
	requireOnly(t, ours.Unlock(t.Context(), "job"), manager.ErrInvalid)
	require.Nil(t, ours.Hold("job"))
	require.NoError(t, theirs.Unlock(t.Context(), "job"))

	got, err := ours.TryLock(t.Context(), "free")
	require.NoError(t, err)
	require.True(t, got)
	require.NoError(t, ours.Unlock(t.Context(), "free"))
	s.awaitClean(t, a, b)
}

func (s suite) LockerLetsOthersGoOnWhileALostHoldAwaitsItsUnlock(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	l := a.Locker()
	require.NoError(t, l.Lock(t.Context(), "job"))
	second := goLocker(t.Context(), l, "job")
	eventually(t, "the second caller queues", func() bool { return a.Stats().Waiters == 1 })

	s.awaitEverywhere(t, "job")
	require.NoError(t, errorOf(a.ForceUnlock(t.Context(), "job")))
	requireEnds(t, l.Hold("job").Context(), manager.ErrLost)
	s.awaitClean(t, a)
	unlockEach(t, lock(t, b, "job"))
	require.Empty(t, second)

	requireOnly(t, l.Unlock(t.Context(), "job"), manager.ErrLost)
	require.NoError(t, receive(t, second))
	requireTaken(t, b, "job")
	require.NoError(t, l.Unlock(t.Context(), "job"))
}

func (s suite) LockersExcludeEachOther(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	lockers := []*manager.Locker{a.Locker(), a.Locker(), b.Locker()}
	var w witness
	crowd(9, 90, func(i int) {
		l := lockers[i%len(lockers)]
		if assert.NoError(t, l.Lock(t.Context(), "job")) {
			_ = w.visit(t.Context())
			assert.NoError(t, l.Unlock(t.Context(), "job"))
		}
	})
	require.Zero(t, w.overlaps.Load())
}
