package manager_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestBadConfigIsRefusedByFieldAndBound(t *testing.T) {
	for want, cfg := range map[string]manager.Config{
		"Config.Lease is 3ms; the minimum is 10ms":    {Lease: 3 * time.Millisecond},
		"Config.Lease is 30ns; the minimum is 10ms":   {Lease: 30},
		"the maximum is 8760h0m0s":                    {Lease: math.MaxInt64},
		"Config.Grace is 5ns; the minimum is 1ms":     {Grace: 5},
		"Config.Turn is 5ns; the minimum is 1µs":      {Turn: 5},
		"Config.Recheck is -1s; the minimum is 10ms":  {Recheck: -time.Second},
		"Config.Timeout is 2h0m0s; the maximum is 1h": {Timeout: 2 * time.Hour},
		"Config.MaxWaiters is -1; the minimum is 1":   {MaxWaiters: -1},
		"Config.Replicas is -1; the minimum is 0":     {Replicas: -1},
		"Config.Prefix is 1025; the maximum is 1024":  {Prefix: strings.Repeat("p", 1025)},
	} {
		_, err := manager.Open("127.0.0.1:1", cfg)
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	_, err := manager.New(nil, manager.Config{})
	requireOnly(t, err, manager.ErrInvalid)
}

func TestBadCallsNeverReachRedis(t *testing.T) {
	server := miniredis.RunT(t)
	m, ctx := open(t, manager.Config{}, server.Addr()), t.Context()
	refused := func(err error, want string) {
		t.Helper()
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, want)
		require.Less(t, len(err.Error()), 300)
	}
	for name, want := range map[string]string{"": "empty", strings.Repeat("n", 4097): "is 4097; the maximum is 4096"} {
		refused(m.Do(ctx, name, nothing), want)
		_, err := m.LockAll(ctx, []string{"fine", name})
		refused(err, want)
		_, err = m.Status(ctx, name)
		refused(err, want)
		_, err = m.ForceUnlock(ctx, name)
		refused(err, want)
	}
	senseless := []time.Duration{0, -1, 500 * time.Microsecond, math.MaxInt64}
	for _, d := range senseless {
		refused(m.Do(ctx, "job", nothing, manager.WithFixedLease(d)), "the lease is")
		refused(m.Do(ctx, "job", nothing, manager.WithRenewedLease(d)), "the lease is")
	}
	refused(m.Do(ctx, "job", nothing, manager.WithMinHold(-time.Second)), "the minimum hold is")
	refused(m.Do(ctx, "job", nil), "fn is nil")
	_, err := m.LockAll(ctx, nil)
	refused(err, "the number of names is 0")
	require.Zero(t, server.TotalConnectionCount())

	h := lock(t, m, "job", nil, manager.WithWait(math.MaxInt64-1))
	for _, d := range senseless {
		refused(h.Extend(ctx, d), "the lease is")
	}
	require.NoError(t, h.Unlock())
}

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

func TestRedlockNeedsThreeDifferentServers(t *testing.T) {
	const a, b = "127.0.0.1:1", "127.0.0.1:2"
	for want, urls := range map[string][]string{
		"at least 3 URLs, and got 2":             {a, b},
		"URLs 1 and 3 name the same server":      {a, b, "redis://:secret@LOCALHOST:1/4"},
		"URL 3 must name one standalone server":  {a, b, "redis://127.0.0.1:3?master_set=main"},
		"URL 2: invalid: the Redis URL is empty": {a, "", b},
	} {
		_, err := manager.OpenRedlock(urls, manager.Config{})
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
}
