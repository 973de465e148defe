package manager_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func (s suite) SharersOverlapEachOtherAndNeverAWriter(t *testing.T) {
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		a, b := s.pair(t, manager.Config{Recheck: never})
		first, second := lock(t, a, "job", share), lock(t, a, "job", share)
		third, err := b.TryLock(t.Context(), "job", share)
		require.NoError(t, err)
		requireTaken(t, a, "job")
		requireTaken(t, b, "job")

		unlockEach(t, first, third)
		requireEnds(t, first.Context(), manager.ErrReleased)
		requireOnly(t, first.Unlock(), manager.ErrReleased)
		require.NoError(t, second.Context().Err())
		requireTaken(t, b, "job")
		unlockEach(t, second)

		writer := lock(t, b, "job")
		requireTaken(t, a, "job", share)
		requireTaken(t, b, "job", share)
		unlockEach(t, writer)
		s.awaitClean(t, a, b)
	})
}

func (s suite) ReadersAndWritersMixWithNoLostWakeUp(t *testing.T) {
	slow(t)
	var log logbook
	cfg := manager.Config{Recheck: never, Logger: log.logger()}
	managers := []*manager.Manager{s.open(t, cfg), s.open(t, cfg), s.open(t, cfg)}
	c := witness{capacity: 1000}
	crowd(30, 300, func(i int) {
		weight, mode := c.capacity, manager.Option(nil)
		if i%5 != 0 {
			weight, mode = 1, manager.WithShared()
		}
		assert.NoError(t, managers[i%3].Do(t.Context(), "job", c.visitAs(weight, 100*time.Microsecond), mode, manager.WithWait(patience)))
	})
	require.Zero(t, c.overlaps.Load())
	s.awaitClean(t, managers...)
	require.Empty(t, log.String())
}

func (s suite) NeitherReadersNorWritersStarve(t *testing.T) {
	cfg := manager.Config{Recheck: never}
	a, b := s.pair(t, cfg)
	outsider, c := s.open(t, cfg), witness{capacity: 1000}
	read, write := c.visitAs(1, 20*time.Millisecond), c.visitAs(c.capacity, time.Millisecond)

	stop := stream(t, []*manager.Manager{a, b}, read, manager.WithShared())
	for _, m := range []*manager.Manager{outsider, a, outsider} {
		require.NoError(t, m.Do(t.Context(), "job", write, manager.WithWait(patience)))
	}
	stop()
	stop = stream(t, []*manager.Manager{a, b}, write)
	for _, m := range []*manager.Manager{outsider, a, outsider} {
		require.NoError(t, m.Do(t.Context(), "job", read, manager.WithShared(), manager.WithWait(patience)))
	}
	stop()
	require.Zero(t, c.overlaps.Load())
}

func (s suite) WaitingWriterHoldsBackLaterReadersWhoThenEnterTogether(t *testing.T) {
	cfg, read := manager.Config{Recheck: never, Turn: -1}, manager.WithShared()
	a, b := s.pair(t, cfg)
	c := s.open(t, cfg)
	h := lock(t, a, "job", read)
	writer := queueUp(t, b, "job")
	s.awaitQueueEverywhere(t, "job")
	requireTaken(t, c, "job", read)
	readers := []<-chan attempt{queueUp(t, c, "job", read), queueUp(t, c, "job", read), queueUp(t, a, "job", read)}
	awaitWaitingProcesses(t, a, 3)
	lastWriter, lastReader := queueUp(t, a, "job"), queueUp(t, a, "job", read)

	unlockEach(t, h)
	h = granted(t, writer)
	for _, reader := range readers {
		require.Empty(t, reader)
	}
	unlockEach(t, h)
	together := []*manager.Hold{granted(t, readers[0]), granted(t, readers[1]), granted(t, readers[2])}
	require.Empty(t, lastWriter)
	require.Empty(t, lastReader)
	unlockEach(t, together...)
	unlockEach(t, granted(t, lastWriter))
	unlockEach(t, granted(t, lastReader))
	s.awaitClean(t, a, b, c)
}

func (s suite) ReadersResumeBehindAWriterThatGivesUp(t *testing.T) {
	cfg, read := manager.Config{Recheck: never, Turn: -1}, manager.WithShared()
	// The processes of the writer and of the later reader. The first reader is in 0.
	for _, in := range [][2]int{{1, 2}, {1, 0}, {0, 0}, {0, 2}, {1, 1}} {
		s := s.within(fmt.Sprint(in))
		managers := []*manager.Manager{s.open(t, cfg), s.open(t, cfg), s.open(t, cfg)}
		lock(t, managers[0], "job", read)
		ctx, giveUp := context.WithCancel(t.Context())
		writer := goLock(ctx, managers[in[0]], "job")
		s.awaitQueueEverywhere(t, "job")
		reader := queueUp(t, managers[in[1]], "job", read)
		giveUp()
		require.ErrorIs(t, receive(t, writer).err, context.Canceled)
		granted(t, reader)
	}
}

func (s suite) WatchdogKeepsEverySharerUnderOneEntry(t *testing.T) {
	slow(t)
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		a, b := s.pair(t, manager.Config{Lease: shortLease})
		var holds []*manager.Hold
		for range 20 {
			holds = append(holds, lock(t, a, "job", share))
		}
		inner := nest(t, a, holds[1], share)
		holds = append(holds, nest(t, a, inner, share), inner)
		unlockEach(t, holds[0])
		requireKeptOut(t, b, "job", shortLease*3/2)

		fields, err := s.do(t, "HKEYS", "job").AsStrSlice()
		require.NoError(t, err)
		require.Len(t, slices.DeleteFunc(fields, func(f string) bool { return f == "mode" }), 1)
		require.Equal(t, 1, a.Stats().Actors)
		unlockEach(t, holds[1:]...)
		require.False(t, status(t, b, "job").Locked)
	})
}

func (s suite) WaitingSharersHaveOneActorPlaceAndSubscription(t *testing.T) {
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		a, b := s.pair(t, manager.Config{Recheck: never})
		h := lock(t, b, "job")
		waiters := []<-chan attempt{queueUp(t, a, "job", share)}
		for range 199 {
			waiters = append(waiters, goLock(t.Context(), a, "job", share))
		}
		eventually(t, "they wait, on a channel", func() bool { return a.Stats().Waiters == 200 && len(s.channels()) > 0 })
		require.Len(t, slices.Compact(s.channels()), 1)
		require.Equal(t, []int{1, 1, 1}, []int{a.Stats().Actors, a.Stats().Subscriptions, status(t, a, "job").WaitingProcesses})

		calls := a.Stats().RedisCalls
		unlockEach(t, h)
		for _, waiter := range waiters {
			granted(t, waiter)
		}
		require.Less(t, a.Stats().RedisCalls-calls, int64(20), "they share a grant")
		require.Equal(t, 1, status(t, b, "job").Sharers)
	})
}

func (s suite) EachSharerHasItsOwnLease(t *testing.T) {
	slow(t)
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		a, b := s.pair(t, manager.Config{Recheck: never})
		short := manager.WithFixedLease(shortLease)
		extended := lock(t, a, "job", share, short)
		require.NoError(t, extended.Extend(t.Context(), never))
		for _, h := range []*manager.Hold{lock(t, a, "job", share, short), lock(t, b, "job", share, short)} {
			requireEnds(t, h.Context(), manager.ErrLost)
			requireOnly(t, h.Extend(t.Context(), never), manager.ErrLost)
			requireOnly(t, h.Unlock(), manager.ErrLost)
		}
		require.NoError(t, extended.Context().Err())
		require.Greater(t, status(t, b, "job").TTL, never-time.Minute, "a short lease does not cut a long one")

		last := lock(t, a, "job", share, manager.WithFixedLease(time.Minute))
		unlockEach(t, extended)
		awaitTTL(t, b, "job", time.Minute)
		require.Greater(t, status(t, b, "job").TTL, time.Minute-patience)
		unlockEach(t, last)
		s.awaitClean(t, a, b)
	})
}

func (s suite) DeadSharerLapsesAlone(t *testing.T) {
	slow(t)
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		dead, live := s.pair(t, manager.Config{Lease: shortLease})
		lost, h := lock(t, dead, "job", share), lock(t, live, "job", share)
		crash(t, dead)
		eventually(t, "its share lapses", func() bool { return strings.HasPrefix(status(t, live, "job").Owner, live.Stats().Process) })
		requireOnly(t, lost.Err(), manager.ErrLost)
		require.Equal(t, 1, status(t, live, "job").Sharers)
		unlockEach(t, h)
		s.awaitClean(t, live)
	})
}

func (s suite) ForceUnlockEndsEverySharer(t *testing.T) {
	slow(t)
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		a, b := s.pair(t, manager.Config{Lease: never, Recheck: never})
		c := s.open(t, manager.Config{Recheck: never})
		own := lock(t, a, "job", share)
		others := []*manager.Hold{lock(t, b, "job", share), lock(t, b, "job", share, manager.WithFixedLease(never))}
		s.awaitSharersEverywhere(t, "job", 2)
		require.Equal(t, 2, status(t, c, "job").Sharers)
		writer := queueUp(t, c, "job")
		forceUnlock(t, a, "job")
		requireOnly(t, own.Err(), manager.ErrLost)
		for _, h := range others {
			requireEnds(t, h.Context(), manager.ErrLost)
		}
		unlockEach(t, granted(t, writer))
		s.awaitClean(t, a, b, c)
	})
}

func (s suite) SharersAreWantedByAWriterAndNotByEachOther(t *testing.T) {
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		for _, where := range []string{"beside a sharer", "elsewhere"} {
			s, cfg := s.within(where), manager.Config{Lease: never, Recheck: never, Turn: -1}
			a, b := s.pair(t, cfg)
			writer := a
			if where == "elsewhere" {
				writer = s.open(t, cfg)
			}
			var holds []*manager.Hold
			for _, m := range []*manager.Manager{a, b, a, b} {
				h := lock(t, m, "job", share)
				h.Wanted()
				holds = append(holds, h)
			}
			for _, h := range holds {
				awaitAsked(t, h)
				require.False(t, closed(h.Wanted()))
			}
			waiter := goLock(t.Context(), writer, "job")
			for _, h := range holds {
				receive(t, h.Wanted())
			}
			unlockEach(t, holds...)
			unlockEach(t, granted(t, waiter))
		}
	})
}

func (s suite) LockAllSharesEachName(t *testing.T) {
	slow(t)
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		a, b := s.pair(t, manager.Config{Recheck: never})
		names, writer := []string{"first", "job", "last"}, lock(t, b, "job")
		requireOnly(t, errorOf(a.LockAll(t.Context(), names, share, manager.WithWait(0))), manager.ErrNotAcquired)
		awaitIdle(t, a)
		require.False(t, status(t, b, "first").Locked)

		waiter := goLockAll(t.Context(), a, names, share)
		awaitWaitingProcesses(t, b, 1)
		unlockEach(t, writer)
		ours, theirs := granted(t, waiter), granted(t, goLockAll(t.Context(), b, names, share))
		for _, name := range names {
			s.awaitSharersEverywhere(t, name, 2)
			require.Equal(t, 2, status(t, b, name).Sharers)
		}
		unlockEach(t, ours, theirs)
		s.awaitClean(t, a, b)
	})
}

func (s suite) CloseSeesSharersOut(t *testing.T) {
	s.inEachSharedMode(t, func(t *testing.T, s suite, share manager.Option) {
		a, b := s.pair(t, manager.Config{})
		holds := []*manager.Hold{lock(t, a, "job", share), lock(t, a, "job", share)}
		waiters := []<-chan attempt{queueUp(t, a, "job"), queueUp(t, a, "job", share)}
		done := make(chan error, 1)
		go func() { done <- a.Close(context.Background()) }()
		for _, waiter := range waiters {
			requireOnly(t, receive(t, waiter).err, manager.ErrClosed)
		}
		for _, h := range holds {
			requireEnds(t, h.Context(), manager.ErrClosed)
			requireTaken(t, b, "job")
			require.Empty(t, done)
			unlockEach(t, h)
		}
		require.NoError(t, receive(t, done))
		s.awaitClean(t, b)
	})
}
