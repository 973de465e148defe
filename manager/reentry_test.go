package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// inBubble runs f on a virtual clock, where synctest.Wait tells when a caller is blocked.
func inBubble(t *testing.T, f func(t *testing.T, server *miniredis.Miniredis, m *manager.Manager)) {
	synctest.Test(t, func(t *testing.T) {
		server := miniredis.NewMiniRedis()
		t.Cleanup(server.Close)
		// The clock stands still, so a turn would never end.
		f(t, server, open(t, manager.Config{Turn: -1, ClientOption: func(opt *rueidis.ClientOption) {
			single(opt)
			opt.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) { return server.Dial() }
		}}, "127.0.0.1:1"))
	})
}

// crowdedHold returns a hold, one inside it, and a caller that waits to be next.
func crowdedHold(t *testing.T, m *manager.Manager, derive func(context.Context) context.Context) (outer, inner *manager.Hold, sibling <-chan attempt) {
	outer = lock(t, m, "job")
	inner, err := m.Lock(outer.Context(), "job")
	require.NoError(t, err)
	sibling = goLock(derive(outer.Context()), m, "job", manager.WithWait(time.Second))
	synctest.Wait()
	return outer, inner, sibling
}

func TestWaitingToReenterIsNotHolding(t *testing.T) {
	inBubble(t, func(t *testing.T, server *miniredis.Miniredis, m *manager.Manager) {
		began := time.Now()
		outer, inner, sibling := crowdedHold(t, m, context.WithoutCancel)
		server.SetError("LOADING")
		require.NoError(t, outer.Unlock())
		unlocked := make(chan error, 1)
		go func() { unlocked <- inner.Unlock() }()

		requireOnly(t, receive(t, sibling).err, manager.ErrUnavailable)
		require.Equal(t, time.Second, time.Since(began), "its budget, to the nanosecond")
		requireOnly(t, receive(t, unlocked), manager.ErrUnavailable)
	})
}

func TestWaitingToReenterEndsWithTheHold(t *testing.T) {
	for want, end := range map[error]func(*manager.Manager){
		manager.ErrLost:   func(m *manager.Manager) { _, _ = m.ForceUnlock(context.Background(), "job") },
		manager.ErrClosed: func(m *manager.Manager) { _ = m.Close(cancelled()) },
	} {
		inBubble(t, func(t *testing.T, _ *miniredis.Miniredis, m *manager.Manager) {
			_, _, sibling := crowdedHold(t, m, func(ctx context.Context) context.Context { return ctx })
			end(m)
			requireOnly(t, receive(t, sibling).err, want)
		})
	}
}

func TestNestedReadersEnterTogetherBehindAWriterThatGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, read := managertest.NewServer(t).Manager(manager.Config{}), manager.WithShared()
		outer := lock(t, m, "job")
		nest(t, m, outer, read)
		writer := goLock(outer.Context(), m, "job", manager.WithWait(time.Second))
		synctest.Wait()
		first, second := goLock(outer.Context(), m, "job", read), goLock(outer.Context(), m, "job", read)
		synctest.Wait()
		require.Zero(t, len(first)+len(second))

		requireOnly(t, receive(t, writer).err, manager.ErrNotAcquired)
		granted(t, first)
		granted(t, second)
	})
}

func TestDeepNestingUnwindsFromTheOutside(t *testing.T) {
	srv := managertest.NewServer(t)
	m := srv.Manager(manager.Config{})
	holds := []*manager.Hold{lock(t, m, "job")}
	for i := range 70_000 { // more than one select can watch
		inner, err := m.TryLock(context.WithoutCancel(holds[i].Context()), "job")
		require.NoError(t, err)
		holds = append(holds, inner)
	}
	deepest := holds[len(holds)-1]
	wanted := deepest.Wanted()
	unlockEach(t, holds[:len(holds)-1]...)
	require.Equal(t, []string{"job"}, srv.Held())

	next := goLock(t.Context(), m, "job")
	receive(t, wanted)
	unlockEach(t, deepest)
	unlockEach(t, granted(t, next))
}

func (s suite) ReentrySharesTheLock(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never}) // or holds on a server that may evict are checked meanwhile
	outer := lock(t, reachable(t, a), "job", manager.WithFence())
	other, err := a.Lock(outer.Context(), "other")
	require.NoError(t, err)
	calls := a.Stats().RedisCalls

	inner, err := a.TryLock(other.Context(), "job", manager.WithFence(), manager.WithFixedLease(10*time.Millisecond))
	require.NoError(t, err)
	deepest, err := a.TryLock(inner.Context(), "job")
	require.NoError(t, err)
	require.Equal(t, outer.Fence(), deepest.Fence())
	require.Same(t, deepest, manager.FromContext(deepest.Context(), "job"))
	require.Same(t, other, manager.FromContext(deepest.Context(), "other"))
	require.Nil(t, manager.FromContext(deepest.Context(), "third"))

	_, err = b.TryLock(inner.Context(), "job")
	requireOnly(t, err, manager.ErrNotAcquired) // another manager is another process
	_, err = a.Lock(other.Context(), "other", manager.WithFence())
	requireOnly(t, err, manager.ErrInvalid)

	require.NoError(t, outer.Unlock())
	require.NoError(t, deepest.Unlock())
	requireOnly(t, deepest.Unlock(), manager.ErrReleased)
	if len(s.urls) == 1 { // Redlock renews once, early
		require.Equal(t, calls, a.Stats().RedisCalls)
	}
	requireTaken(t, b, "job")
	require.NoError(t, inner.Err())
	require.NoError(t, inner.Unlock())
	requireFree(t, b, "job")
}

func (s suite) SiblingsTakeTurns(t *testing.T) {
	m := s.open(t, manager.Config{})
	parent := lock(t, m, "job")
	var w witness
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			assert.NoError(t, m.Do(parent.Context(), "job", func(ctx context.Context) error {
				return m.Do(ctx, "job", w.visit)
			}))
		})
	}
	group.Wait()
	require.Zero(t, w.overlaps.Load())

	child, err := m.Lock(parent.Context(), "job")
	require.NoError(t, err)
	grandchild, err := m.Lock(child.Context(), "job")
	require.NoError(t, err)
	require.NoError(t, child.Unlock())
	for _, wait := range []time.Duration{0, 10 * time.Millisecond} {
		_, err = m.Lock(parent.Context(), "job", manager.WithWait(wait))
		requireOnly(t, err, manager.ErrNotAcquired)
	}
	sibling := goLock(parent.Context(), m, "job")
	require.NoError(t, grandchild.Unlock())
	require.NoError(t, granted(t, sibling).Unlock())
	require.NoError(t, parent.Unlock())
	s.awaitClean(t, m)
}

func (s suite) EndedHoldGrantsNoReentry(t *testing.T) {
	m := s.open(t, manager.Config{})
	released := lock(t, m, "job")
	require.NoError(t, released.Unlock())
	lost := lock(t, m, "job")
	_, err := m.TryLock(released.Context(), "job")
	require.ErrorIs(t, err, context.Canceled)
	_, err = m.TryLock(context.WithoutCancel(released.Context()), "job")
	requireOnly(t, err, manager.ErrNotAcquired)

	inner, err := m.Lock(context.WithoutCancel(lost.Context()), "job")
	require.NoError(t, err)
	sibling := goLock(context.WithoutCancel(lost.Context()), m, "job")
	_, err = m.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	requireOnly(t, receive(t, sibling).err, manager.ErrLost)
	requireEnds(t, inner.Context(), manager.ErrLost)
	for _, ctx := range []context.Context{lost.Context(), context.WithoutCancel(lost.Context())} {
		_, err = m.Lock(ctx, "job")
		requireOnly(t, err, manager.ErrLost)
	}
	requireOnly(t, inner.Unlock(), manager.ErrLost)
	requireOnly(t, lost.Unlock(), manager.ErrLost)
}

func (s suite) RefusedReentryHoldsUpNoSibling(t *testing.T) {
	m := s.open(t, manager.Config{})
	outer := lock(t, m, "job")
	ctx := context.WithoutCancel(outer.Context())
	requireOnly(t, errorOf(m.Lock(ctx, "job", manager.WithFence())), manager.ErrInvalid)
	inner, err := m.TryLock(ctx, "job")
	require.NoError(t, err)

	// The hold is released while they wait to enter it, so each has to queue for the lock itself.
	done := make(chan error, 3)
	for range cap(done) {
		go func() { done <- m.Do(ctx, "job", nothing) }()
	}
	receive(t, inner.Wanted())
	unlockEach(t, outer, inner)
	for range cap(done) {
		require.NoError(t, receive(t, done))
	}
	s.awaitClean(t, m)
}

func (s suite) DetachKeepsOnlyValues(t *testing.T) {
	type key struct{}
	m := s.open(t, manager.Config{})
	h, err := m.Lock(context.WithValue(t.Context(), key{}, "kept"), "job")
	require.NoError(t, err)
	ctx := manager.Detach(h.Context())
	require.Equal(t, "kept", ctx.Value(key{}))
	require.Nil(t, manager.FromContext(ctx, "job"))
	_, err = m.TryLock(ctx, "job")
	requireOnly(t, err, manager.ErrNotAcquired)

	later := goLock(ctx, m, "job")
	require.NoError(t, h.Unlock())
	require.NoError(t, granted(t, later).Context().Err())
}

func (s suite) ReentryLooksPastAReleasedHold(t *testing.T) {
	m := s.open(t, manager.Config{})
	for _, option := range []manager.Option{nil, manager.WithDetached()} {
		outer := lock(t, m, "job")
		var leftOver context.Context
		require.NoError(t, m.Do(outer.Context(), "job", func(ctx context.Context) error {
			leftOver = context.WithoutCancel(ctx)
			return nil
		}, option))

		require.NoError(t, m.Do(leftOver, "job", nothing, manager.WithWait(0)))
		_, err := m.LockAny(leftOver, []string{"job"}, manager.WithWait(patience))
		require.ErrorContains(t, err, "the context holds each name")

		require.NoError(t, outer.Unlock())
		grants := m.Stats().RedisGrants
		require.NoError(t, m.Do(leftOver, "job", nothing))
		require.Equal(t, grants+1, m.Stats().RedisGrants, "with no hold left, it queues")
	}
}

func requireNoNesting(t *testing.T, kind error, m *manager.Manager, h *manager.Hold, opts ...manager.Option) {
	t.Helper()
	if kind == manager.ErrNotAcquired { //nolint:errorlint // the sentinel itself
		opts = append(opts, manager.WithWait(0))
	}
	requireOnly(t, receive(t, goLock(h.Context(), m, "job", opts...)).err, kind)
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
