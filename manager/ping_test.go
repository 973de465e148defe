package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func requirePingSays(t *testing.T, m *manager.Manager, cause string) {
	t.Helper()
	err := m.Ping(t.Context())
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, cause)
}

func TestPingWritesNothing(t *testing.T) {
	t.Parallel()
	server, _, _ := replicated(t)
	changes := func() string { return infoOf(t, server, "persistence")["rdb_changes_since_last_save"] }
	before := changes()
	require.NotEmpty(t, before)
	require.NoError(t, open(t, manager.Config{}, server.URL()).Ping(t.Context()))
	require.Equal(t, before, changes())

	// Replicas can only confirm a write, but it is undone in the same script.
	require.NoError(t, open(t, manager.Config{Replicas: 1}, server.URL()).Ping(t.Context()))
	require.Zero(t, number(t, server, "DBSIZE"))
}

func TestPingFailsWhileTheServerRefusesWrites(t *testing.T) {
	t.Parallel()
	for _, code := range redistest.Refusals {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			server := redistest.NewServer(t)
			m := open(t, manager.Config{}, server.URL())
			require.NoError(t, m.Ping(t.Context()))
			end := refuse(t, server, code)
			requirePingSays(t, m, causeOf(code))
			end()
			eventually(t, "it passes again", func() bool { return m.Ping(t.Context()) == nil })
		})
	}
}

func TestPingNamesAMissingCommand(t *testing.T) {
	t.Parallel()
	for command, cfg := range map[string]manager.Config{"EVAL": {}, "EVALSHA": {}, "TIME": {}, "WAIT": {Replicas: 1}} {
		requirePingSays(t, open(t, cfg, redistest.NewServer(t, "--rename-command", command, "").URL()), command)
	}
	server := redistest.NewServer(t)
	requirePingSays(t, open(t, manager.Config{Replicas: 1, Timeout: 3 * time.Second}, server.URL()), "0 of 1 replicas")
	if server.Do("EVAL", "return redis.acl_check_cmd('PING')", "0").Error() == nil { // from Redis 7
		do(t, server, "ACL", "SETUSER", "default", "-hset")
		requirePingSays(t, open(t, manager.Config{}, server.URL()), "HSET")
	}
}

func TestMistakenURLsGetAHint(t *testing.T) {
	slow(t)
	t.Parallel()
	plain, other := redistest.NewServer(t, "--requirepass", "hunter2"), redistest.NewServer(t, "--requirepass", "hunter2")
	secure := redistest.Must(t, func() (s *redistest.Server, err error) {
		s, _, err = redistest.StartTLSServer()
		return s, err
	})
	sentinel, second := redistest.NewServer(t, "--sentinel"), redistest.NewServer(t, "--sentinel")
	for url, hint := range map[string]string{
		"redis://" + secure.Addr():                              "use rediss://",
		"rediss://" + plain.Addr():                              "use redis://",
		"redis://hunter2@" + plain.Addr():                       "redis://:password@host",
		"redis://:hunter2@" + plain.Addr() + "," + other.Addr(): "OpenRedlock",
		sentinel.URL():                                          "master_set",
		sentinel.URL() + "," + second.Addr():                    "master_set",
	} {
		err := open(t, manager.Config{}, url).Ping(t.Context())
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, hint, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
