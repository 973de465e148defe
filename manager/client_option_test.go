package manager_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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
