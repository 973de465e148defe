package manager_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// exercise runs every script, and a change of process that only a message or a recheck can make.
func exercise(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	require.NoError(t, a.Ping(t.Context()))
	h := lock(t, a, "job", manager.WithFence())
	require.NoError(t, h.Extend(t.Context(), never))
	waiter := queueUp(t, b, "job", manager.WithFence())
	require.NoError(t, h.Unlock())
	granted(t, waiter)
	removed, err := a.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	require.True(t, removed)
}

func exerciseAt(t *testing.T, cfg manager.Config, urls ...string) {
	t.Helper()
	exercise(t, open(t, cfg, urls...), open(t, cfg, urls...))
}

// exerciseLockAny has a empty a pool, and b wait for it.
func exerciseLockAny(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	names, holds := poolOf(5), map[string]*manager.Hold{}
	for range names {
		h := lockAny(t, a, names)
		require.NotContains(t, holds, h.Name())
		holds[h.Name()] = h
	}
	requirePoolTaken(t, a, names)
	requirePoolTaken(t, b, names)

	waiter := goLockAny(t.Context(), b, names, manager.WithNote("mine"))
	awaitFirstInLine(t, a, names)
	unlockEach(t, holds["id:3"])
	holds["id:3"] = granted(t, waiter)
	require.Equal(t, "id:3", holds["id:3"].Name())
	eventually(t, "the note shows", func() bool { return status(t, a, "id:3").Note == "mine" })
	for name, h := range holds {
		eventually(t, "no place is left", func() bool { return status(t, a, name).WaitingProcesses == 0 })
		unlockEach(t, h)
	}
}

// exerciseWatch has b see each kind of change that a makes.
func exerciseWatch(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sights := watch(ctx, b, "seen")
	require.Zero(t, awaitSight(t, sights, isFree))

	h := lock(t, a, "seen", manager.WithNote("first"))
	require.True(t, strings.HasPrefix(awaitSight(t, sights, noted("first")).Owner, a.Stats().Process))
	unlockEach(t, h)
	awaitSight(t, sights, isFree)

	h = lock(t, a, "seen", manager.WithShared())
	awaitSight(t, sights, func(s manager.Status) bool { return s.Sharers == 1 })
	second := lock(t, b, "seen", manager.WithShared())
	awaitSight(t, sights, func(s manager.Status) bool { return s.Sharers == 2 })
	unlockEach(t, h, second)
	awaitSight(t, sights, isFree)
	cancel()
	requireWatchEnds(t, sights)
}

// exerciseParties has b see a's hold and its own wait.
func exerciseParties(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	h := lock(t, a, "party")
	waiter := queueUp(t, b, "party")
	got := awaitParties(t, b, "party", 2)
	require.Equal(t, status(t, b, "party").Owner, got[0].Owner)
	require.Equal(t, b.Stats().Process, got[1].Owner)
	unlockEach(t, h)
	unlockEach(t, granted(t, waiter))
}
