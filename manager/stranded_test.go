package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestReleaseOutlastsAWrongPassword(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, "ACL", "SETUSER", "locks", "on", ">right", "~*", "&*", "+@all")
	m := open(t, manager.Config{Lease: never, Timeout: time.Second}, "redis://locks:right@"+server.Addr())
	h := lock(t, m, "job")
	do(t, server, "ACL", "SETUSER", "locks", "resetpass", ">rotated")
	do(t, server, "CLIENT", "KILL", "USER", "locks")
	err := h.Unlock()
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "WRONGPASS")

	do(t, server, "ACL", "SETUSER", "locks", ">right")
	awaitClean(t, server, m)
}

func TestReleaseOutlastsEveryRefusal(t *testing.T) {
	t.Parallel()
	for _, code := range redistest.Refusals {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			server := redistest.NewServer(t)
			m := open(t, manager.Config{Lease: never, Timeout: time.Second}, server.URL())
			h := lock(t, m, "job")
			end := refuse(t, server, code)
			if err := h.Unlock(); err != nil { // a server that is out of memory still deletes
				requireOnly(t, err, manager.ErrUnavailable)
			}
			end()
			awaitClean(t, server, m)
		})
	}
}

func TestLockAllThatAnOutageEndsLeavesNoMinimumHold(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Lease: shortLease})
	blocker := lock(t, b, "y", manager.WithFixedLease(never))
	all := goLockAll(t.Context(), a, []string{"x", "y"}, manager.WithMinHold(never))
	eventually(t, "it has x and waits for y", func() bool { return status(t, b, "y").WaitingProcesses == 1 })
	require.True(t, status(t, b, "x").Locked)

	proxy.Refuse()
	require.Error(t, receive(t, all).err) // once the lease of x is over
	proxy.Heal()
	require.NoError(t, blocker.Unlock())
	awaitClean(t, server, a, b)
}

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

func TestLeaseThatTheLinkCannotMeetFailsOnlyItsCaller(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		h := lock(t, b, "job")
		hasty := w.queueUp(a, "job", manager.WithFixedLease(roundTrip/2))
		behind := w.queueUp(a, "job", manager.WithFixedLease(never)) // too long for one grant to serve both
		require.NoError(t, h.Unlock())
		require.Less(t, timed(func() { granted(t, behind) }), 10*roundTrip)
		err := receive(t, hasty).err
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, "used up the lease")
	})
}
