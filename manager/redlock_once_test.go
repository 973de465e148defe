package manager_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// Each process reaches one server first, and hears from that one last.
func TestRedlockGivesAFreeLockToOneOfSeveralTries(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	var far, near []*redistest.Trap
	var managers []*manager.Manager
	for nearest := range servers {
		var proxies []*redistest.Proxy
		var urls []string
		for _, server := range servers {
			proxy := redistest.NewProxy(t, server.Addr())
			proxies = append(proxies, proxy)
			urls = append(urls, proxy.URL())
		}
		managers = append(managers, warmEverywhere(t, open(t, manager.Config{Timeout: patience}, urls...), servers))
		for i, proxy := range proxies {
			if i == nearest {
				near = append(near, proxy.Once(acquiring("job"), redistest.HoldReply))
			} else {
				far = append(far, proxy.Once(acquiring("job"), redistest.HoldRequest))
			}
		}
	}

	var tries []<-chan attempt
	for _, m := range managers {
		tries = append(tries, goLock(t.Context(), m, "job", manager.WithWait(0)))
	}
	awaitKey(t, servers, "job", 1)
	for _, trap := range far {
		receive(t, trap.Sprung())
		trap.Release()
	}
	time.Sleep(30 * time.Millisecond) // for the refusals to be heard first. Any other order must work too.
	for _, trap := range near {
		trap.Release()
	}

	holders := 0
	for _, try := range tries {
		if err := receive(t, try).err; err == nil {
			holders++
		} else {
			requireOnly(t, err, manager.ErrNotAcquired)
		}
	}
	require.Equal(t, 1, holders)
}

// The servers are all new, so the rival cannot tell that one has restarted.
func TestRedlockPutsAMinimumHoldAndATransferOnEveryServer(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	m := warmEverywhere(t, open(t, manager.Config{}, servers.URLs()...), servers)
	job := holdOnABareMajority(t, m, servers, "job", manager.WithMinHold(never))
	order := holdOnABareMajority(t, m, servers, "order")
	require.NoError(t, job.Unlock())
	ticket, err := order.Transfer(t.Context(), never)
	require.NoError(t, err)
	awaitKey(t, servers, "job", 1)
	awaitKey(t, servers, "order", 1)

	require.NoError(t, servers[0].Restart())
	rival := open(t, manager.Config{}, servers.URLs()...)
	requireTaken(t, rival, "job")
	requireTaken(t, rival, "order")
	_, err = rival.Resume(t.Context(), "order", ticket)
	require.NoError(t, err)
}

func TestRedlockKeepsAMinimumHoldWhoseLockARestartHasCost(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	m := warmEverywhere(t, open(t, manager.Config{}, servers.URLs()...), servers)
	rival := warmEverywhere(t, open(t, manager.Config{}, servers.URLs()...), servers)
	job := holdOnABareMajority(t, m, servers, "job", manager.WithMinHold(never))

	require.NoError(t, servers[0].Restart())
	_ = job.Extend(t.Context(), never) // finds the key gone, unless a late renewal has put it on the last server
	_ = job.Unlock()
	for _, m := range []*manager.Manager{m, rival} {
		eventually(t, "the lock is still taken", func() bool {
			_, err := m.TryLock(t.Context(), "job")
			require.Error(t, err)
			return errors.Is(err, manager.ErrNotAcquired)
		})
	}
}

func acquiring(name string) func([]string) bool {
	return func(args []string) bool { return running("acquire")(args) && slices.Contains(args, name) }
}

// warmEverywhere is warm, and sees that m has heard from all servers, and not only from a majority.
func warmEverywhere(t *testing.T, m *manager.Manager, servers redistest.Group) *manager.Manager {
	t.Helper()
	for _, server := range servers {
		name := "warm/" + m.Stats().Process + "/" + server.Addr()
		do(t, server, "SET", name, "a stray key", "PX", "3600000") // so the others must both answer
		unlockEach(t, lock(t, m, name))
	}
	return m
}

// holdOnABareMajority takes a lock that the last server lacks, and that no renewal is about to put there.
func holdOnABareMajority(t *testing.T, m *manager.Manager, servers redistest.Group, name string, opts ...manager.Option) *manager.Hold {
	t.Helper()
	last := servers[len(servers)-1]
	do(t, last, "SET", name, "a stray key", "PX", "3600000")
	h := lock(t, m, name, opts...)
	time.Sleep(400 * time.Millisecond) // for the renewals that follow a grant. A late one only makes the test easier.
	do(t, last, "DEL", name)
	return h
}
