package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestDeadlineIsWhenAFixedLeaseEnds(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		h := lock(t, m.Manager, "job", manager.WithFixedLease(10*time.Second))
		require.InDelta(t, 9898*time.Millisecond, time.Until(h.Deadline()), float64(time.Millisecond))
		require.NoError(t, h.Extend(t.Context(), time.Minute))
		require.InDelta(t, time.Minute, time.Until(h.Deadline()), float64(time.Second))

		time.Sleep(time.Until(h.Deadline()) - 1)
		require.NoError(t, h.Err())
		time.Sleep(time.Nanosecond)
		requireOnly(t, h.Err(), manager.ErrLost)
		require.Zero(t, h.Deadline())
	})
}

func TestDeadlineMovesWithRenewalsAndStandsInAnOutage(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		h := lock(t, m.Manager, "job")
		first := h.Deadline()
		time.Sleep(15 * time.Second)
		renewed := h.Deadline()
		require.True(t, renewed.After(first))

		m.server.Down()
		time.Sleep(time.Until(renewed) - 1)
		require.Equal(t, renewed, h.Deadline())
		time.Sleep(time.Nanosecond)
		require.Zero(t, h.Deadline())
	})
}

func TestDeadlineOfEachKindOfHold(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		outer := lock(t, m.Manager, "job")
		inner := granted(t, goLock(outer.Context(), m.Manager, "job"))
		require.Equal(t, outer.Deadline(), inner.Deadline())
		unlockEach(t, outer)
		require.Zero(t, outer.Deadline())
		require.NotZero(t, inner.Deadline())

		all := granted(t, goLockAll(t.Context(), m.Manager, []string{"a", "b", "c"}))
		member := func(name string) *manager.Hold { return manager.FromContext(all.Context(), name) }
		require.NoError(t, member("a").Extend(t.Context(), never))
		require.NoError(t, member("c").Extend(t.Context(), never))
		require.Equal(t, member("b").Deadline(), all.Deadline())
		m.server.Lose("c")
		require.Zero(t, all.Deadline())
	})
}
