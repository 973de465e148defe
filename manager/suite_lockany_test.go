package manager_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func poolOf(n int) (names []string) {
	for i := range n {
		names = append(names, "id:"+strconv.Itoa(i))
	}
	return names
}

func lockAny(t testing.TB, m *manager.Manager, names []string, opts ...manager.Option) *manager.Hold {
	t.Helper()
	h, err := m.LockAny(context.Background(), names, append([]manager.Option{manager.WithWait(patience)}, opts...)...)
	require.NoError(t, err)
	require.Contains(t, names, h.Name())
	return h
}

func goLockAny(ctx context.Context, m *manager.Manager, names []string, opts ...manager.Option) <-chan attempt {
	c := make(chan attempt, 1)
	go func() {
		h, err := m.LockAny(ctx, names, opts...)
		c <- attempt{h, err}
	}()
	return c
}

func requirePoolTaken(t testing.TB, m *manager.Manager, names []string, opts ...manager.Option) {
	t.Helper()
	_, err := m.LockAny(t.Context(), names, append(opts, manager.WithWait(0))...)
	requireOnly(t, err, manager.ErrNotAcquired)
}

// awaitFirstInLine waits until another process has a place for each of the names.
func awaitFirstInLine(t testing.TB, m *manager.Manager, names []string) {
	t.Helper()
	for _, name := range names {
		eventually(t, "the caller queues", func() bool { return status(t, m, name).WaitingProcesses == 1 })
	}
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

func (s suite) LockAnyTakesEachNameOnceAndThenWaits(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	exerciseLockAny(t, a, b)
	s.awaitClean(t, a, b)
}

func (s suite) LockAnyLeavesNothingOnNamesThatCameTogether(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	names := poolOf(8)
	all, err := a.LockAll(t.Context(), names)
	require.NoError(t, err)
	require.Empty(t, all.Name())
	waiter := goLockAny(t.Context(), b, names, manager.WithMinHold(never))
	awaitFirstInLine(t, a, names)
	require.Len(t, listed(t, a, ""), len(names), "the turnstile is no lock of the user's")
	require.Empty(t, b.Stats().OldestHolds)

	unlockEach(t, all)
	h := granted(t, waiter)
	unlockEach(t, h)
	awaitIdle(t, a, b)
	eventually(t, "only the minimum hold is left", func() bool {
		return slices.Equal(slices.Compact(s.keys()), []string{s.prefix + h.Name()})
	})
	requireTaken(t, a, h.Name())
	require.EqualValues(t, 1, b.Stats().Acquired)
}

func (s suite) LockAnyThatGivesUpLeavesNothing(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	names := poolOf(3)
	all, err := a.LockAll(t.Context(), names)
	require.NoError(t, err)
	ctx, giveUp := context.WithCancel(t.Context())
	first := goLockAny(ctx, b, names)
	awaitFirstInLine(t, a, names)
	second := goLockAny(ctx, b, names)
	eventually(t, "the second waits too", func() bool { return b.Stats().Waiters == len(names)+1 })
	giveUp()
	require.ErrorIs(t, receive(t, first).err, context.Canceled)
	require.ErrorIs(t, receive(t, second).err, context.Canceled)
	unlockEach(t, all)
	s.awaitClean(t, a, b)
}

func (s suite) LockAnyDoesNotReenter(t *testing.T) {
	m := s.open(t, manager.Config{})
	for _, mode := range []manager.Option{nil, manager.WithShared()} {
		outer := lock(t, m, "a", mode)
		_, err := m.LockAny(outer.Context(), []string{"a"}, mode)
		requireOnly(t, err, manager.ErrNotAcquired)
		for range 8 {
			h, err := m.LockAny(outer.Context(), []string{"a", "b", "a"}, mode)
			require.NoError(t, err)
			require.Equal(t, "b", h.Name())
			require.Same(t, outer, manager.FromContext(h.Context(), "a"))
			unlockEach(t, h)
		}
		unlockEach(t, outer)
	}
}

func (s suite) LockAnyUnderContentionGivesNoNameTwice(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	names, witnesses := poolOf(3), map[string]*witness{}
	for _, name := range names {
		witnesses[name] = new(witness)
	}
	var callers sync.WaitGroup
	for _, m := range []*manager.Manager{a, b} {
		callers.Go(func() {
			crowd(4, 24, func(int) {
				h, err := m.LockAny(t.Context(), names, manager.WithWait(patience))
				if assert.NoError(t, err) {
					assert.NoError(t, witnesses[h.Name()].visit(t.Context()))
					time.Sleep(time.Millisecond)
					assert.NoError(t, h.Unlock())
				}
			})
		})
	}
	callers.Wait()
	for _, w := range witnesses {
		require.Zero(t, w.overlaps.Load())
	}
	s.awaitClean(t, a, b)
}
