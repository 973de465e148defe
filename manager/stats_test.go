package manager_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func TestStatsNameTheHottestLocks(t *testing.T) {
	t.Parallel()
	m := managertest.NewServer(t).Manager(manager.Config{Prefix: "app:"})
	for waiters := range 13 {
		lock(t, m, strconv.Itoa(waiters))
		for range waiters {
			goLock(t.Context(), m, strconv.Itoa(waiters))
		}
	}
	eventually(t, "they all wait", func() bool { return m.Stats().Waiters == 78 })
	queues := m.Stats().LongestQueues
	require.Len(t, queues, 10)
	require.Equal(t, []manager.Queue{{Name: "12", Waiters: 12}, {Name: "3", Waiters: 3}}, []manager.Queue{queues[0], queues[9]})
}

func (s suite) StatsNameTheOldestHolds(t *testing.T) {
	m, began := s.open(t, manager.Config{}), time.Now()
	names := numbered(12)
	slices.Reverse(names)
	var holds []*manager.Hold
	for _, name := range names {
		holds = append(holds, lock(t, m, name, manager.WithNote("for "+name)))
	}
	unlockEach(t, holds[0])

	oldest := m.Stats().OldestHolds
	require.Len(t, oldest, 10)
	for i, h := range oldest {
		require.Equal(t, manager.Holding{Name: names[i+1], Note: "for " + names[i+1], Since: h.Since, Caller: h.Caller}, h)
		require.WithinRange(t, h.Since, began.Add(-time.Millisecond), time.Now())
	}
	unlockEach(t, holds[1:]...)
	awaitIdle(t, m)
	require.Empty(t, m.Stats().OldestHolds)
}
