package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/overlap"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestThousandsOfGoroutinesInSeveralProcessesNeverOverlap(t *testing.T) {
	server := redistest.NewServer(t)
	log := overlap.NewLog(t)
	var processes []process
	for range 4 {
		processes = append(processes, startProcess(t, "crowd", server.URL(), string(log)))
	}
	for _, p := range processes {
		require.NoError(t, p.Wait())
	}
	visits, err := log.Visits()
	require.NoError(t, err)
	require.Len(t, visits, 4*crowdSize*5)
	awaitClean(t, server)
}

func TestKilledHolderIsSucceededAsItsLeaseEnds(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	holder := startProcess(t, "holder", server.URL(), "")
	holder.awaitReady(t)
	m := open(t, manager.Config{Recheck: never}, server.URL()) // so only the TTL can wake it
	waiter := queueUp(t, m, "job")

	holder.kill(t)
	asked := time.Now()
	expiry := asked.Add(status(t, m, "job").TTL)
	h := granted(t, waiter)
	require.False(t, time.Now().Before(expiry.Add(-time.Millisecond)))
	require.Less(t, time.Since(expiry), time.Second, "well within another lease")
	require.NoError(t, h.Unlock())
}

func TestKilledWaitersDoNotBlockTheQueue(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	a, c := open(t, manager.Config{}, server.URL()), open(t, manager.Config{}, server.URL())
	h := lock(t, a, "job")
	var doomed []process
	for range 3 {
		doomed = append(doomed, startProcess(t, "waiters", server.URL(), ""))
	}
	eventually(t, "they queue", func() bool { return status(t, a, "job").WaitingProcesses == 3 })
	waiter := goLock(t.Context(), c, "job")
	eventually(t, "it queues behind them", func() bool { return status(t, a, "job").WaitingProcesses == 4 })
	for _, p := range doomed {
		p.kill(t)
	}
	require.NoError(t, h.Unlock())
	require.NoError(t, granted(t, waiter).Unlock())
	awaitClean(t, server, a, c)
}
