package manager_test

import (
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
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

func TestClientOptionsThatAreMeantForACacheDoNotReachLocks(t *testing.T) {
	t.Parallel()
	// The user may not do what a cache or a choice among replicas would need.
	server := redistest.NewServer(t, strings.Fields("--user locks on >secret ~* &* +@all -client -info")...)
	elsewhere := redistest.NewServer(t)
	always := func(rueidis.Completed) bool { return true }
	var invalidations atomic.Int64

	for name, change := range map[string]func(*rueidis.ClientOption){
		"EnableRedirect": func(opt *rueidis.ClientOption) { opt.Standalone.EnableRedirect = true },
		"ReplicaAddress": func(opt *rueidis.ClientOption) {
			opt.Standalone.ReplicaAddress = []string{elsewhere.Addr()}
			opt.SendToReplicas = always
		},
		"ReplicaOnly":       func(opt *rueidis.ClientOption) { opt.ReplicaOnly = true },
		"PipelineMultiplex": func(opt *rueidis.ClientOption) { opt.PipelineMultiplex = 16 },
		"DisableCache":      func(opt *rueidis.ClientOption) { opt.DisableCache = false },
		"ClientNoTouch":     func(opt *rueidis.ClientOption) { opt.ClientNoTouch = true },
		"AZFromInfo": func(opt *rueidis.ClientOption) {
			opt.EnableReplicaAZInfo = true
			opt.AZFromInfo = true
		},
		"OnInvalidations": func(opt *rueidis.ClientOption) {
			opt.OnInvalidations = func([]rueidis.RedisMessage) { invalidations.Add(1) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			exerciseAt(t, manager.Config{Recheck: never, Prefix: name, ClientOption: change}, "redis://locks:secret@"+server.Addr())
		})
	}
	require.Zero(t, invalidations.Load())
	scripts, err := elsewhere.Calls("eval", "evalsha")
	require.NoError(t, err)
	require.Zero(t, scripts)
}

func TestClientOptionsThatDescribeAConnectionReachTheServer(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, strings.Fields("--user locks on >secret ~* &* +@all")...)
	m := open(t, manager.Config{ClientOption: func(opt *rueidis.ClientOption) {
		opt.Username = "locks"
		opt.Password = "secret"
		opt.ClientName = "checkout"
		opt.SelectDB = 3
	}}, server.URL())
	require.NoError(t, m.Ping(t.Context()))
	clients, err := do(t, server, "CLIENT", "LIST").ToString()
	require.NoError(t, err)
	require.Regexp(t, `name=checkout .* db=3 .* user=locks`, clients)
}
