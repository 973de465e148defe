package manager_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestOnlyAnUnbrokenRunOfFaultsIsAnOutage(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const away = "LOADING Redis is loading the dataset in memory"
		m := w.open(manager.Config{Timeout: 100 * time.Millisecond})
		h := lock(t, m, "job", manager.WithFixedLease(never))
		w.SetError(away)
		requireOnly(t, h.Extend(t.Context(), 2*never), manager.ErrUnavailable)
		w.SetError("")
		time.Sleep(10 * time.Minute)

		w.SetError(away)
		waiter := w.queueUp(m, "job")
		requireOnly(t, h.Unlock(), manager.ErrUnavailable)
		w.SetError("")
		require.NoError(t, granted(t, waiter).Unlock())

		w.SetError(away)
		waiter = goLock(t.Context(), m, "job")
		time.Sleep(29 * time.Second)
		require.Empty(t, waiter)
		requireOnly(t, receive(t, waiter).err, manager.ErrUnavailable)
		w.SetError("")
	})
}

func TestAcquireWhoseReplyIsLost(t *testing.T) {
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Recheck: never})

	trap := proxy.Once(running("acquire"), redistest.DropReply)
	h := lock(t, a, "job")
	receive(t, trap.Sprung())
	require.NoError(t, h.Unlock())
	requireFree(t, b, "job") // it counted once, and did not block on itself

	for range 2 { // the first copy, and the one that is sent again
		proxy.Once(running("acquire"), redistest.DropReply)
	}
	_, err := a.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrUnavailable)
	awaitClean(t, server, a)
}

func TestGrantAfterTheCallerLeftIsUndone(t *testing.T) {
	t.Parallel()
	server, proxy, a, _ := faulty(t, manager.Config{})
	for _, fault := range []redistest.Fault{redistest.HoldReply, redistest.HoldRequest} {
		trap := proxy.Once(running("acquire"), fault)
		ctx, cancel := context.WithCancel(t.Context())
		caller := goLock(ctx, a, "job")
		receive(t, trap.Sprung())
		cancel()
		requireOnly(t, receive(t, caller).err, context.Canceled)
		trap.Release()
		awaitClean(t, server, a)
	}
}

func TestFrozenServerIsNotCalledBusy(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := warm(t, open(t, manager.Config{Timeout: never}, server.URL())) // so only the budget can end a wait
	server.Freeze()
	var callers []<-chan attempt
	for _, m := range []*manager.Manager{m, m, m, open(t, manager.Config{Timeout: never}, server.URL())} {
		callers = append(callers, goLock(t.Context(), m, "job", manager.WithWait(200*time.Millisecond)))
	}
	for _, caller := range callers {
		err := receive(t, caller).err
		requireOnly(t, err, manager.ErrUnavailable)
		require.NotErrorIs(t, err, context.DeadlineExceeded, "its context is alive")
		require.ErrorContains(t, err, "200ms")
	}
	server.Thaw()
	awaitClean(t, server, m)
}

func TestLateCopiesLeaveALaterHoldAlone(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{})
	var copies []*redistest.Trap
	for _, op := range []string{"acquire", "renew", "remove", "release"} {
		copies = append(copies, proxy.Once(running(op), redistest.Record))
	}
	require.NoError(t, lock(t, a, "job", manager.WithFixedLease(time.Second)).Extend(t.Context(), 2*time.Second))
	_, err := a.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	awaitIdle(t, a)

	for _, m := range []*manager.Manager{a, b} {
		h := lock(t, m, "job", manager.WithFixedLease(never))
		owner := status(t, b, "job").Owner
		for _, late := range copies {
			require.NoError(t, late.Replay())
			after := status(t, b, "job")
			require.Equal(t, owner, after.Owner)
			require.Greater(t, after.TTL, never/2)
		}
		require.NoError(t, h.Unlock())
	}
}

func TestGrantSlowerThanItsLeaseIsNoGrant(t *testing.T) {
	t.Parallel()
	server, proxy, a, _ := faulty(t, manager.Config{})
	proxy.SetDelay(25 * time.Millisecond)
	requireFree(t, a, "job") // slow is not failed
	_, err := a.TryLock(t.Context(), "job", manager.WithFixedLease(20*time.Millisecond))
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "used up the lease")
	awaitClean(t, server, a)
}

func TestGrantsSlowerThanTheirLeaseAreRetriedUntilTheWaitEnds(t *testing.T) {
	t.Parallel()
	const lease, wait = 100 * time.Millisecond, time.Second
	server, proxy, a, _ := faulty(t, manager.Config{})
	proxy.SetDelay(lease / 2)
	began := time.Now()
	_, err := a.Lock(t.Context(), "job", manager.WithFixedLease(lease), manager.WithWait(wait))
	require.GreaterOrEqual(t, time.Since(began), wait)
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "used up the lease")
	awaitClean(t, server, a)
}
