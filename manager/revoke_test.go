package manager_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// TestABrokenHolderIsOutBeforeTheNextIsIn gives the holder the slower link, so that it
// would lose the race to a waiter that was woken at the same time.
func TestABrokenHolderIsOutBeforeTheNextIsIn(t *testing.T) {
	t.Parallel()
	for name, servers := range map[string]int{"one server": 1, "Redlock": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := startGroup(t, servers)
			var slow []string
			for _, server := range group {
				proxy := redistest.NewProxy(t, server.Addr())
				proxy.SetDelay(5 * time.Millisecond)
				slow = append(slow, proxy.URL())
			}
			cfg := manager.Config{Lease: never, Recheck: never}
			a, b := reachable(t, open(t, cfg, slow...)), open(t, cfg, group.URLs()...)
			for _, kind := range []manager.Option{nil, manager.WithFixedLease(never), manager.WithShared(), manager.WithMinHold(never)} {
				h := lock(t, a, "job", kind)
				awaitKey(t, group, "job", 1)
				next := make(chan error, 1)
				go func() { next <- b.Do(t.Context(), "job", func(context.Context) error { return h.Context().Err() }) }()
				eventually(t, "the next waits", func() bool { return status(t, b, "job").WaitingProcesses == 1 })

				forceUnlock(t, b, "job")
				require.NotContains(t, status(t, b, "job").Owner, a.Stats().Process, "the lock is free or has passed on")
				require.ErrorIs(t, receive(t, next), context.Canceled, "two holders")
				requireOnly(t, h.Unlock(), manager.ErrLost)
			}
		})
	}
}

func TestABreakWhoseReplyIsLostStillTellsTheHolder(t *testing.T) {
	t.Parallel()
	_, proxy, operator, holder := faulty(t, manager.Config{Lease: never, Recheck: never})
	h := lock(t, reachable(t, holder), "job")
	status(t, operator, "job") // loads the script
	trap := proxy.Once(running("remove"), redistest.DropReply)
	forceUnlock(t, operator, "job")
	receive(t, trap.Sprung())
	requireEnds(t, h.Context(), manager.ErrLost)
}

func (s suite) ADeadHoldersLockIsFreeWhenForceUnlockReturns(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: never, Recheck: never})
	lock(t, a, "alone")
	lock(t, a, "awaited", manager.WithShared())
	s.awaitEverywhere(t, "alone")
	s.awaitEverywhere(t, "awaited")
	crash(t, a)
	waiter := queueUp(t, b, "awaited")
	forceUnlock(t, b, "alone")
	require.False(t, status(t, b, "alone").Locked)
	forceUnlock(t, b, "awaited")
	granted(t, waiter)
}

func TestUnlockOfABrokenLockFailsThoughNoNoticeCame(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{Lease: never, Recheck: never})
	h := lock(t, reachable(t, a), "job")
	proxy.DropMessages()
	owner, broken := status(t, b, "job").Owner, make(chan error, 1)
	go func() { broken <- errorOf(b.Revoke(t.Context(), "job", owner)) }()
	eventually(t, "the lock is broken", func() bool { return status(t, b, "job").Owner != owner })
	require.Zero(t, status(t, b, "job").Since)
	requireOnly(t, h.Unlock(), manager.ErrLost)
	require.NoError(t, receive(t, broken))
}
