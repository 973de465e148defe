package manager_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// semaphoreUsers returns three managers, whose waiters only a message or an expiry can wake.
func (s suite) semaphoreUsers(t *testing.T) (a, b, c *manager.Manager) {
	s.skipOnRedlock(t)
	cfg := manager.Config{Recheck: never}
	return s.open(t, cfg), s.open(t, cfg), s.open(t, cfg)
}

func (s suite) PermitsInUseNeverPassTheLimit(t *testing.T) {
	a, b, c := s.semaphoreUsers(t)
	inside := witness{capacity: 5}
	crowd(30, 450, func(i int) {
		m, weight := []*manager.Manager{a, b, c}[i%3], 1+i%7/3
		assert.NoError(t, m.Do(t.Context(), "job", inside.visitAs(int64(weight), 200*time.Microsecond), permits(weight, 5, manager.WithWait(patience))...))
	})
	require.Zero(t, inside.overlaps.Load())
	s.awaitClean(t, a, b, c)
}

func (s suite) PermitsAreFreeWhenUnlockReturnsAndReadersUseNone(t *testing.T) {
	a, b, c := s.semaphoreUsers(t)
	kept, reader := lock(t, a, "job", permits(1, 3)...), lock(t, c, "job", manager.WithShared())
	for range 20 {
		h := lock(t, a, "job", permits(2, 3)...)
		require.Equal(t, 3, status(t, b, "job").Permits)
		requireTaken(t, a, "job", permits(1, 3)...)
		requireTaken(t, b, "job", permits(1, 3)...)
		requireFree(t, b, "job", manager.WithShared())
		unlockEach(t, h)
		requireFree(t, b, "job", permits(2, 3)...)
	}
	unlockEach(t, kept, reader)
	s.awaitClean(t, a, b, c)
}

func (s suite) DeadProcessGivesItsPermitsBack(t *testing.T) {
	slow(t)
	dead, live, c := s.semaphoreUsers(t)
	lease := manager.WithRenewedLease(shortLease)
	lost, h := lock(t, dead, "job", permits(2, 3, lease)...), lock(t, live, "job", permits(1, 3, lease)...)
	waiter := queueUp(t, c, "job", permits(2, 3)...)
	crash(t, dead)
	next := granted(t, waiter)
	requireOnly(t, lost.Err(), manager.ErrLost)
	unlockEach(t, h, next)
	s.awaitClean(t, live, c)
}

func (s suite) CancelledCallersOrphanNoPermit(t *testing.T) {
	a, b, c := s.semaphoreUsers(t)
	kept, inside := lock(t, a, "job", permits(1, 3)...), witness{capacity: 2}
	crowd(8, 2000, func(i int) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(rand.N(2*time.Millisecond), cancel)
		if err := []*manager.Manager{a, b}[i%2].Do(ctx, "job", inside.visitAs(1, 0), permits(1, 3)...); err != nil {
			assert.ErrorIs(t, err, context.Canceled)
		}
	})
	require.Zero(t, inside.overlaps.Load())
	unlockEach(t, lock(t, c, "job", permits(2, 3)...), kept)
	s.awaitClean(t, a, b, c)
}

func (s suite) LimitNeedsNoSettingUp(t *testing.T) {
	a, b, _ := s.semaphoreUsers(t)
	one := permits(1, 3)
	fill := func() []*manager.Hold {
		return []*manager.Hold{lock(t, a, "job", one...), lock(t, a, "job", one...), lock(t, b, "job", one...)}
	}
	holds := fill()
	for range 10 {
		requireTaken(t, s.open(t, manager.Config{}), "job", one...)
	}
	s.remove(t, "job") // as when Redis loses its data
	for _, h := range holds {
		requireOnly(t, h.Unlock(), manager.ErrLost)
	}
	holds = fill()
	requireTaken(t, b, "job", one...)
	unlockEach(t, holds...)
}

func (s suite) EachCallerIsAdmittedByItsOwnLimit(t *testing.T) {
	a, b, c := s.semaphoreUsers(t)
	three, one := lock(t, a, "job", permits(3, 5)...), lock(t, a, "job", permits(1, 5)...)
	strict := queueUp(t, b, "job", permits(1, 2)...)
	generous := queueUp(t, c, "job", permits(1, 5)...) // it would fit, but came later
	require.Equal(t, 4, status(t, c, "job").Permits)
	require.Empty(t, generous)
	require.NoError(t, three.Extend(t.Context(), time.Minute), "a lower limit evicts nobody")
	unlockEach(t, three)
	unlockEach(t, granted(t, generous), granted(t, strict), one)

	s.awaitClean(t, a, b, c)
	unlockEach(t, lock(t, c, "job", permits(7, 7)...))
}

func (s suite) PermitPassesToNoLowerLimit(t *testing.T) {
	s.skipOnRedlock(t)
	a, b := s.pair(t, manager.Config{Recheck: never, Lease: never, Turn: time.Minute})
	theirs, ours := lock(t, b, "job", permits(2, 5)...), lock(t, a, "job", permits(1, 5)...)
	strict := queueUp(t, a, "job", permits(1, 2)...)
	unlockEach(t, ours)
	require.Equal(t, 2, status(t, b, "job").Permits)
	require.Empty(t, strict)
	unlockEach(t, theirs)
	granted(t, strict)
}

func (s suite) WaiterForSeveralPermitsIsWokenWhenTheyFit(t *testing.T) {
	a, b, c := s.semaphoreUsers(t)
	for _, m := range []*manager.Manager{b, a} {
		for _, weights := range [][]int{{2}, {1}, {1, 1}} {
			var holds []*manager.Hold
			for _, weight := range weights {
				holds = append(holds, lock(t, a, "job", permits(weight, 2)...))
			}
			heavy := queueUp(t, m, "job", permits(2, 2)...)
			for _, h := range holds {
				require.Empty(t, heavy)
				unlockEach(t, h)
			}
			h := granted(t, heavy)
			light := []<-chan attempt{goLock(t.Context(), c, "job", permits(1, 2)...), goLock(t.Context(), b, "job", permits(1, 2)...)}
			awaitWaitingProcesses(t, a, 2)
			unlockEach(t, h)
			unlockEach(t, granted(t, light[0]), granted(t, light[1]))
			awaitWaitingProcesses(t, a, 0)
		}
	}
	s.awaitClean(t, a, b, c)
}

func (s suite) LightCallersDoNotPassAHeavyOne(t *testing.T) {
	a, b, c := s.semaphoreUsers(t)
	h := lock(t, a, "job", permits(1, 3)...)
	heavy := queueUp(t, b, "job", permits(3, 3)...)
	for _, m := range []*manager.Manager{a, b, c} {
		requireTaken(t, m, "job", permits(1, 3)...)
	}
	unlockEach(t, h)
	unlockEach(t, granted(t, heavy))

	inside := witness{capacity: 3}
	stop := stream(t, []*manager.Manager{a, b}, inside.visitAs(1, 2*time.Millisecond), permits(1, 3)...)
	for _, m := range []*manager.Manager{c, a, c} {
		require.NoError(t, m.Do(t.Context(), "job", inside.visitAs(3, time.Millisecond), permits(3, 3, manager.WithWait(patience))...))
	}
	stop()
	require.Zero(t, inside.overlaps.Load())
}

func (s suite) FullSemaphoreIsWantedAndEndsAWait(t *testing.T) {
	slow(t)
	a, b, c := s.semaphoreUsers(t)
	for _, m := range []*manager.Manager{c, a} {
		holds := []*manager.Hold{lock(t, a, "job", permits(1, 2)...), lock(t, b, "job", permits(1, 2)...)}
		for _, h := range holds {
			h.Wanted()
			awaitAsked(t, h)
		}
		requireOnly(t, errorOf(m.Lock(t.Context(), "job", permits(1, 2, manager.WithWait(time.Second))...)), manager.ErrNotAcquired)
		for _, h := range holds {
			receive(t, h.Wanted())
		}
		unlockEach(t, holds...)
		s.awaitClean(t, a, b, c)
	}
}

func (s suite) AnotherCallersLeaseDoesNotExpireAPermit(t *testing.T) {
	a, b, _ := s.semaphoreUsers(t)
	h := lock(t, a, "job", permits(1, 1, manager.WithFixedLease(never))...)
	_, err := b.Lock(t.Context(), "job", permits(1, 1, manager.WithRenewedLease(200*time.Millisecond), manager.WithWait(time.Second))...)
	requireOnly(t, err, manager.ErrNotAcquired)
	require.Greater(t, status(t, b, "job").TTL, never-time.Minute)
	unlockEach(t, h)
}
