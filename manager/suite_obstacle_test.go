package manager_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// requireBlames checks that err is a refusal that names owner, and has each of parts.
func requireBlames(t *testing.T, err error, owner string, parts ...string) {
	t.Helper()
	requireOnly(t, err, manager.ErrNotAcquired)
	e, _ := errors.AsType[*manager.Error](err)
	require.Equal(t, owner, e.Owner)
	if owner != "" {
		require.ErrorContains(t, err, strconv.Quote(owner))
	}
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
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
}

func (s suite) NoteFollowsATransfer(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "job", manager.WithNote("order 42"))
	s.awaitEverywhere(t, "job")
	ticket := transfer(t, h, never)
	require.Equal(t, "order 42", status(t, b, "job").Note)
	require.NoError(t, errorOf(b.Resume(t.Context(), "job", ticket)))
	require.Empty(t, status(t, b, "job").Note)
}

func TestResumeThatIsUndonePutsTheNoteBack(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		ticket := transfer(t, lock(t, a, "job", manager.WithNote("order 42")), never)
		before := status(t, a, "job")
		for _, cutOff := range []time.Duration{0, 5 * time.Second} { // the grant comes late, or never
			ctx, cancel := context.WithTimeout(t.Context(), roundTrip*3/2)
			time.AfterFunc(roundTrip*5/4, func() { w.cutOff(b, cutOff) })
			calls := b.Stats().RedisCalls
			require.ErrorIs(t, errorOf(b.Resume(ctx, "job", ticket, manager.WithNote("resumed"))), context.DeadlineExceeded)
			cancel()
			time.Sleep(10 * time.Second)
			require.GreaterOrEqual(t, b.Stats().RedisCalls, calls+2, "it took the key, and gave it back")
			after := status(t, a, "job")
			require.Equal(t, []string{before.Owner, "order 42"}, []string{after.Owner, after.Note})
		}
	})
}
