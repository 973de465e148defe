package manager_test

import (
	"context"
	"strings"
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

func (s suite) ForceUnlockReachesAnotherProcess(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: never, Recheck: never})
	// The first hold is too new for a notice. The rest find their process listening.
	for _, lease := range []manager.Option{manager.WithFixedLease(never), nil, manager.WithFixedLease(never), manager.WithMinHold(never)} {
		h := lock(t, a, "job", lease)
		s.awaitEverywhere(t, "job")
		forceUnlock(t, b, "job")
		requireEnds(t, h.Context(), manager.ErrLost)
		requireOnly(t, h.Unlock(), manager.ErrLost)
		s.awaitClean(t, a, b)
	}
}

func (s suite) ForceUnlockFreesTheWaitersBehindAStuckHolder(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	lock(t, a, "job", manager.WithFixedLease(never))
	s.awaitEverywhere(t, "job")
	done := make(chan error, 50)
	for range cap(done) {
		go func() { done <- a.Do(t.Context(), "job", nothing) }()
	}
	eventually(t, "they wait", func() bool { return a.Stats().Waiters == cap(done) })
	forceUnlock(t, b, "job")
	for range cap(done) {
		require.NoError(t, receive(t, done))
	}
}

func (s suite) ProcessWithWaitersFindsThatItsKeyHasVanished(t *testing.T) {
	if len(s.urls) > 1 {
		t.Skip("a check that comes between two of the deletions rightly puts the key back")
	}
	m := reachable(t, s.open(t, manager.Config{Recheck: 300 * time.Millisecond}))
	for name, mode := range map[string]manager.Option{"written": nil, "read": manager.WithShared()} {
		h := lock(t, m, name, mode, manager.WithFixedLease(never))
		waiter := queueUp(t, m, name)
		s.remove(t, name)
		granted(t, waiter)
		requireOnly(t, h.Err(), manager.ErrLost)
	}
}

func (s suite) RevokeSparesTheSuccessor(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	revoke := func(m *manager.Manager, owner string) bool {
		removed, err := m.Revoke(t.Context(), "job", owner)
		require.NoError(t, err)
		return removed
	}
	stuck := lock(t, a, "job", manager.WithFixedLease(never))
	s.awaitEverywhere(t, "job") // or a key that came late would be there for the second Revoke
	owner := status(t, b, "job").Owner
	require.False(t, revoke(b, a.Stats().Process), "a part of an owner is not that owner")
	require.True(t, revoke(b, owner+"\n"))
	requireEnds(t, stuck.Context(), manager.ErrLost)
	require.False(t, revoke(b, owner))

	successor := lock(t, a, "job")
	require.False(t, revoke(b, owner))
	for _, empty := range []string{"", " "} {
		requireOnly(t, errorOf(b.Revoke(t.Context(), "job", empty)), manager.ErrInvalid)
	}
	require.NoError(t, successor.Err())
	require.True(t, revoke(a, status(t, a, "job").Owner))
	requireOnly(t, successor.Err(), manager.ErrLost) // at once, in the manager that did it

	ticket := transfer(t, lock(t, a, "job"), never)
	require.True(t, revoke(b, status(t, b, "job").Owner))
	requireOnly(t, errorOf(b.Resume(t.Context(), "job", ticket)), manager.ErrLost)
}

func (s suite) RevokeRemovesOneSharer(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	read, began := manager.WithShared(), time.Now()
	first, second, other := lock(t, a, "job", read), lock(t, a, "job", read), lock(t, b, "job", read)
	s.awaitSharersEverywhere(t, "job", 2)
	before := status(t, b, "job")
	require.Equal(t, 2, before.Sharers)
	require.True(t, strings.HasPrefix(before.Owner, a.Stats().Process), "the one that came first")
	require.WithinDuration(t, began, before.Since, patience)
	require.NoError(t, first.Extend(t.Context(), never), "a renewal does not change who the owner is")

	removed, err := b.Revoke(t.Context(), "job", before.Owner)
	require.NoError(t, err)
	require.True(t, removed)
	requireEnds(t, first.Context(), manager.ErrLost)
	requireEnds(t, second.Context(), manager.ErrLost)
	require.Equal(t, 1, status(t, b, "job").Sharers)
	unlockEach(t, other)
}
