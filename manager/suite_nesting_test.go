package manager_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// nest re-enters "job" inside h, with no wait.
func nest(t *testing.T, m *manager.Manager, h *manager.Hold, opts ...manager.Option) *manager.Hold {
	t.Helper()
	inner, err := m.TryLock(h.Context(), "job", opts...)
	require.NoError(t, err)
	return inner
}

func requireNoNesting(t *testing.T, kind error, m *manager.Manager, h *manager.Hold, opts ...manager.Option) {
	t.Helper()
	if kind == manager.ErrNotAcquired { //nolint:errorlint // the sentinel itself
		opts = append(opts, manager.WithWait(0))
	}
	requireOnly(t, receive(t, goLock(h.Context(), m, "job", opts...)).err, kind)
}

func unlockEach(t *testing.T, holds ...*manager.Hold) {
	t.Helper()
	for _, h := range holds {
		require.NoError(t, h.Unlock())
	}
}

func (s suite) skipOnRedlock(t *testing.T) {
	if len(s.urls) > 1 {
		t.Skip("Redlock has no limits")
	}
}

func (s suite) NestedReadersAndWritersShareAnExclusiveHold(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	read := manager.WithShared()
	outer := lock(t, a, "job")
	first, second := nest(t, a, outer, read), nest(t, a, outer, read)
	requireOnly(t, errorOf(b.TryLock(t.Context(), "job", read)), manager.ErrNotAcquired)
	requireNoNesting(t, manager.ErrInvalid, a, first)

	writer := goLock(outer.Context(), a, "job")
	receive(t, first.Wanted())
	requireNoNesting(t, manager.ErrNotAcquired, a, outer, read) // a sibling does not pass the writer
	deeper := nest(t, a, first, read)                           // but a reader's own call does
	unlockEach(t, deeper, first)
	require.Empty(t, writer)
	unlockEach(t, second)

	inner := granted(t, writer)
	requireNoNesting(t, manager.ErrNotAcquired, a, outer, read)
	unlockEach(t, inner, outer)
	s.awaitClean(t, a, b)
}

func (s suite) NestedReadPassesAWaitingWriter(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	read := manager.WithShared()
	outer := lock(t, a, "job", read)
	writer := queueUp(t, b, "job")
	first, second := nest(t, a, outer, read), nest(t, a, outer, read)
	deeper := nest(t, a, first, read)
	all, err := a.LockAll(deeper.Context(), []string{"job", "other"}, read, manager.WithWait(patience))
	require.NoError(t, err)

	unlockEach(t, all, first, second, outer)
	require.NoError(t, deeper.Err())
	require.Empty(t, writer)
	unlockEach(t, deeper)
	unlockEach(t, granted(t, writer))
}

func (s suite) NestedCallCannotUpgrade(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	reader := lock(t, a, "job", manager.WithShared())
	requireNoNesting(t, manager.ErrInvalid, a, reader)
	requireNoNesting(t, manager.ErrInvalid, a, reader, manager.WithLimit(5))
	requireOnly(t, errorOf(a.LockAll(reader.Context(), []string{"before", "job", "later"})), manager.ErrInvalid)

	require.NoError(t, reader.Err())
	require.NoError(t, b.Do(t.Context(), "job", nothing, manager.WithShared(), manager.WithWait(0)), "nothing queued to hold readers back")
	unlockEach(t, reader)
	s.awaitClean(t, a, b)
}

func (s suite) NestedReadOutlastsItsWrite(t *testing.T) {
	slow(t)
	a, b := s.pair(t, manager.Config{Lease: shortLease})
	write := lock(t, a, "job")
	writer := queueUp(t, b, "job")
	read, err := a.TryLock(context.WithoutCancel(write.Context()), "job", manager.WithShared())
	require.NoError(t, err)
	unlockEach(t, write)

	requireKeptOut(t, b, "job", shortLease*3/2)
	require.NoError(t, read.Context().Err(), "it was renewed")
	require.Empty(t, writer)
	unlockEach(t, read)
	unlockEach(t, granted(t, writer))
}

func (s suite) NestingAddsNoPermits(t *testing.T) {
	s.skipOnRedlock(t)
	m := s.open(t, manager.Config{})
	limit, two := manager.WithLimit(10), manager.WithWeight(2)
	outer := lock(t, m, "job", limit, manager.WithWeight(3))
	requireNoNesting(t, manager.ErrInvalid, m, outer)
	requireNoNesting(t, manager.ErrInvalid, m, outer, limit, manager.WithWeight(4))

	first := nest(t, m, outer, limit, two)
	requireNoNesting(t, manager.ErrInvalid, m, first, limit, manager.WithWeight(3))
	requireNoNesting(t, manager.ErrNotAcquired, m, outer, manager.WithLimit(2)) // its own limit counts too
	unlockEach(t, nest(t, m, outer, limit))

	heavy := goLock(outer.Context(), m, "job", limit, two)
	receive(t, first.Wanted())
	requireNoNesting(t, manager.ErrNotAcquired, m, outer, limit) // it would fit, but came later
	reader := nest(t, m, outer, manager.WithShared())
	require.False(t, closed(reader.Wanted()), "it has no permit to give up")
	require.Equal(t, 3, status(t, m, "job").Permits)

	unlockEach(t, first)
	unlockEach(t, granted(t, heavy), reader, outer)
	s.awaitClean(t, m)
}

func (s suite) NestedLimitHoldsInsideAnExclusiveHold(t *testing.T) {
	s.skipOnRedlock(t)
	m, limit := s.open(t, manager.Config{}), manager.WithLimit(2)
	outer := lock(t, m, "job")
	first, second := nest(t, m, outer, limit), nest(t, m, outer, limit)
	requireNoNesting(t, manager.ErrNotAcquired, m, outer, limit)
	require.Zero(t, status(t, m, "job").Sharers)
	unlockEach(t, first, second, outer)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s suite) InnerAndGroupHoldsAreWantedToo(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	all := granted(t, goLockAll(t.Context(), a, []string{"first", "job", "last"}))
	inner := nest(t, a, all)
	deeper := nest(t, a, inner)
	require.False(t, closed(all.Wanted()) || closed(deeper.Wanted()))

	ctx, giveUp := context.WithCancel(all.Context())
	sibling := goLock(ctx, a, "job")
	receive(t, deeper.Wanted())
	require.False(t, closed(all.Wanted()), "a call inside does not wait for it")
	giveUp()
	require.ErrorIs(t, receive(t, sibling).err, context.Canceled)
	unlockEach(t, deeper, inner)

	inner = nest(t, a, all)
	require.False(t, closed(inner.Wanted()), "that sibling has gone")
	stranger := goLock(t.Context(), b, "job")
	receive(t, inner.Wanted())
	receive(t, all.Wanted())
	unlockEach(t, inner, all)
	unlockEach(t, granted(t, stranger))
}
