package manager_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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

func TestRedlockResumeDoesNotOvertakeItsTransfer(t *testing.T) {
	t.Parallel()
	slow(t)
	servers, giver := openWithAFarServer(t, 100*time.Millisecond)
	do(t, servers[1], "SET", "first", "a stray key", "PX", "3600000")
	unlockEach(t, lock(t, giver, "first")) // needs the far server, and so measures its round trip
	taker := warm(t, open(t, manager.Config{}, servers.URLs()...))

	h := lock(t, giver, "job")
	awaitKey(t, servers, "job", 1)
	ticket, err := h.Transfer(t.Context(), never)
	require.NoError(t, err)
	h, err = taker.Resume(t.Context(), "job", ticket)
	require.NoError(t, err)
	unlockEach(t, h)
	awaitKey(t, servers, "job", 0)
}

func TestRedlockTakesNoOutageForAUsedTicket(t *testing.T) {
	t.Parallel()
	slow(t)
	servers := startGroup(t, 3)
	ticket, err := holdOnTwoOfThree(t, servers, "job").Transfer(t.Context(), never)
	require.NoError(t, err)

	away := redistest.NewProxy(t, servers[1].Addr())
	away.Refuse()
	taker := open(t, manager.Config{}, servers[0].URL(), away.URL(), servers[2].URL())
	ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond) // enough for every vote after a split
	defer cancel()
	_, err = taker.Resume(ctx, "job", ticket)
	requireOnly(t, err, manager.ErrUnavailable)

	away.Heal()
	eventually(t, "the ticket works", func() bool {
		_, err = taker.Resume(t.Context(), "job", ticket)
		require.NotErrorIs(t, err, manager.ErrLost)
		return err == nil
	})
}
