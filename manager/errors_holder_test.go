package manager_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func requireNote(t *testing.T, err error, note string) {
	t.Helper()
	e, _ := errors.AsType[*manager.Error](err)
	require.Equal(t, note, e.Note)
}

func (s suite) FailedTryNamesAHolderInThisProcess(t *testing.T) {
	m := s.open(t, manager.Config{})
	for i, mode := range []manager.Option{nil, manager.WithShared()} {
		name := strconv.Itoa(i)
		_, err := m.Lock(t.Context(), name, manager.WithNote("why\n\x1b[2J"), mode)
		site := lineAbove()
		require.NoError(t, err)
		err = errorOf(m.TryLock(t.Context(), name))
		requireBlames(t, err, status(t, m, name).Owner, "in this process at "+site, "held for", `"why\n\x1b[2J"`)
	}
}

func (s suite) FailedReentryNamesTheHoldThatItIsInside(t *testing.T) {
	m := s.open(t, manager.Config{})
	outer, _ := m.Lock(t.Context(), "job", manager.WithNote("outer"))
	site := lineAbove()
	granted(t, goLock(outer.Context(), m, "job"))
	for _, wait := range []time.Duration{0, time.Millisecond} {
		requireBlames(t, errorOf(m.Lock(outer.Context(), "job", manager.WithWait(wait))), "", "inside the hold from "+site, `"outer"`)
	}
	requireNote(t, errorOf(m.TryLock(outer.Context(), "job")), "") // there is no owner for it to be of
}

// exerciseTakenError has b fail to get what a holds.
func exerciseTakenError(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	for i, mode := range []manager.Option{nil, manager.WithShared()} {
		name := "way:" + strconv.Itoa(i)
		h := lock(t, a, name, manager.WithNote("why\n\x1b[2J"), mode)
		owner, parts := status(t, a, name).Owner, []string{"held for", `"why\n\x1b[2J"`}
		requireBlames(t, errorOf(b.TryLock(t.Context(), name)), owner, parts...)
		requireNote(t, errorOf(b.TryLock(t.Context(), name)), "why\n\x1b[2J")
		requireNote(t, errorOf(a.TryLock(t.Context(), name)), "why\n\x1b[2J")
		requireBlames(t, errorOf(b.LockAll(t.Context(), []string{"a", name}, manager.WithWait(0))), owner, parts...)
		unlockEach(t, h)
	}
}

func (s suite) FailedTryNamesAHolderElsewhere(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	exerciseTakenError(t, a, b)
	s.do(t, "HSET", "foreign", "java\n:1", "1")
	s.do(t, "PEXPIRE", "foreign", "3600000")
	requireBlames(t, errorOf(b.TryLock(t.Context(), "foreign")), "java\n:1")
}

func TestFailedTryNamesTheHolderOnAwkwardLinks(t *testing.T) {
	t.Parallel()
	onAwkwardLinks(t, exerciseTakenError)
}

func TestFailedTryNamesTheHolderUnderTheSmallestACL(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, documentedACL(t)...)
	url, cfg := "redis://locks:PASSWORD@"+server.Addr(), manager.Config{Prefix: "app:"}
	a, b := open(t, cfg, url), open(t, cfg, url)
	lock(t, a, "job", manager.WithNote("why"))
	requireBlames(t, errorOf(b.TryLock(t.Context(), "job")), status(t, b, "job").Owner, "held for")
}

func TestFailedWaitSaysWhoWasInTheWayWithNoFurtherRoundTrip(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg := manager.Config{Recheck: never}
		a, b := w.open(cfg), w.open(cfg)
		began := time.Now()
		lock(t, a, "job", manager.WithNote("schema 118"))
		owner := status(t, a, "job").Owner
		time.Sleep(time.Until(began.Add(time.Minute)))

		require.Equal(t, time.Second, timed(func() {
			err := errorOf(b.Lock(t.Context(), "job", manager.WithWait(time.Second)))
			requireBlames(t, err, owner)
			require.EqualError(t, err, `actorlock: lock "job": lock is taken by "`+owner+`", held for 1m1s, with the note "schema 118"`)
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Equal(t, time.Second, timed(func() {
			err := errorOf(b.Lock(ctx, "job"))
			requireBlames(t, err, owner, "held for 1m2s", `"schema 118"`)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}))
		time.Sleep(time.Second)
		require.Equal(t, roundTrip, timed(func() { requireBlames(t, errorOf(b.TryLock(t.Context(), "job")), owner) }))
	})
}

func TestFailedTrySaysThatTheLockIsReserved(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, slow, late := w.open(manager.Config{}), w.open(manager.Config{}), w.open(manager.Config{})
		h := lock(t, a, "job")
		waiter := w.queueUp(slow, "job", manager.WithFence()) // it must ask, and is handed nothing
		w.cutOff(slow, 500*time.Millisecond)
		unlockEach(t, h)
		requireBlames(t, errorOf(late.TryLock(t.Context(), "job")), "", "reserved for an earlier waiter")
		granted(t, waiter)
	})
}

func TestFullSemaphoreNamesAHolderInThisProcess(t *testing.T) {
	t.Parallel()
	m := open(t, manager.Config{}, redistest.NewServer(t).URL())
	_, _ = m.Lock(t.Context(), "vendor", manager.WithLimit(1))
	site := lineAbove()
	err := errorOf(m.TryLock(t.Context(), "vendor", manager.WithLimit(1)))
	requireBlames(t, err, status(t, m, "vendor").Owner, "in this process at "+site)
}
