package manager_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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
