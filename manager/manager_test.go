package manager_test

import (
	"net"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestOpenWorksOnPlainMiniredis(t *testing.T) {
	server := miniredis.RunT(t)
	server.RequireAuth("p@ss/word")
	for db, url := range map[int]string{
		0: " :p%40ss%2Fword@" + server.Addr() + "\n",
		3: "redis://:p%40ss%2Fword@" + server.Addr() + "/3",
	} {
		a, b := open(t, manager.Config{Recheck: never}, url), open(t, manager.Config{Recheck: never}, url)
		h := lock(t, a, "job")
		require.True(t, server.DB(db).Exists("job"))
		waiter := queueUp(t, b, "job")
		require.NoError(t, h.Unlock())
		require.NoError(t, granted(t, waiter).Unlock())
	}
}

func TestNewLeavesTheClientOpen(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr()}})
	require.NoError(t, err)
	defer client.Close()
	var pair [2]*manager.Manager
	for i := range pair {
		pair[i], err = manager.New(client, manager.Config{Recheck: never})
		require.NoError(t, err)
	}
	exercise(t, pair[0], pair[1])
	for _, m := range pair {
		_ = m.Close(cancelled()) // one has a hold that was forced
		require.NoError(t, m.Close(t.Context()))
	}
	awaitChannels(t, server, 0)
	require.NoError(t, client.Do(t.Context(), client.B().Ping().Build()).Error())
}

func TestOpenConnectsLazily(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	server.Kill()
	m := open(t, manager.Config{}, server.URL())
	requireOnly(t, m.Ping(t.Context()), manager.ErrUnavailable)
	_, err := m.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorAs(t, err, new(*net.OpError), "it wraps the cause")

	waiter := goLock(t.Context(), m, "job")
	require.NoError(t, server.Restart())
	granted(t, waiter)
}

// Some managed services are a Cluster behind an endpoint that looks like one server.
func TestNoNameCrossesSlots(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.Must(t, redistest.StartOneNodeCluster)
	for _, option := range []func(*rueidis.ClientOption){single, nil} {
		cfg := manager.Config{Recheck: never, ClientOption: option}
		a, b := open(t, cfg, server.URL()), open(t, cfg, server.URL())
		for _, name := range oddNames {
			h := lock(t, a, name)
			require.NoError(t, h.Extend(t.Context(), never))
			waiter := queueUp(t, b, name)
			require.NoError(t, h.Unlock())
			require.NoError(t, granted(t, waiter).Unlock())
		}
		require.NoError(t, a.Do(t.Context(), "a{b}c", nothing, manager.WithFence()))
		for _, name := range []string{"a}b", "a{b", "a{}b"} {
			err := a.Do(t.Context(), name, nothing, manager.WithFence())
			requireOnly(t, err, manager.ErrInvalid)
			require.ErrorContains(t, err, "hash tag")
		}
	}
}
