package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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

func TestPingGivesTheServersOwnWords(t *testing.T) {
	t.Parallel()
	t.Run("maxclients", func(t *testing.T) {
		t.Parallel()
		server := redistest.NewServer(t)
		m := open(t, manager.Config{}, server.URL())
		require.NoError(t, open(t, manager.Config{}, server.URL()).Ping(t.Context()))
		do(t, server, "CONFIG", "SET", "maxclients", "1")
		for range 3 {
			requirePingSays(t, m, "max number of clients")
		}
	})
	t.Run("protected mode", func(t *testing.T) {
		t.Parallel()
		server := redistest.NewServer(t, "--protected-mode", "yes")
		stranger := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
		var first [1]byte
		if conn, err := stranger.DialContext(t.Context(), "tcp", server.Addr()); err == nil {
			_, _ = conn.Write([]byte("PING\r\n"))
			_, _ = conn.Read(first[:])
			_ = conn.Close()
		}
		if first[0] != '-' {
			t.Skip("of the servers that are tested, only Redis 7.0 takes a loopback address for a stranger's")
		}
		m := open(t, manager.Config{ClientOption: func(opt *rueidis.ClientOption) { opt.Dialer.LocalAddr = stranger.LocalAddr }}, server.URL())
		requirePingSays(t, m, "protected mode")
	})
	t.Run("no client certificate", func(t *testing.T) {
		t.Parallel()
		var trust *tls.Config
		server := redistest.Must(t, func() (s *redistest.Server, err error) {
			s, trust, err = redistest.StartTLSServer()
			return s, err
		})
		certificate := list(t, server, "CONFIG", "GET", "tls-cert-file")
		require.NotEmpty(t, certificate)
		m := open(t, manager.Config{ClientOption: func(opt *rueidis.ClientOption) { opt.TLSConfig = trust }}, server.URL())
		configure(t, server, "tls-ca-cert-file", certificate[1], "tls-auth-clients", "yes")
		select {
		case a := <-goLock(t.Context(), m, "job"):
			requireOnly(t, a.err, manager.ErrUnavailable)
			require.ErrorContains(t, a.err, "certificate required")
		case <-time.After(10 * time.Second):
			t.Fatal("it is still being tried again")
		}
	})
}

func TestPingSaysWhatFailsWithoutTime(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, "ACL", "SETUSER", "default", "-time")
	m := open(t, manager.Config{}, server.URL())
	requirePingSays(t, m, "a free lock can be taken, but waiting, fencing")
	requireFree(t, m, "job")
	_, err := m.TryLock(t.Context(), "job", manager.WithFence())
	requireOnly(t, err, manager.ErrUnavailable)
}

func TestPingFailsWhileTheReplicaIsFrozen(t *testing.T) {
	t.Parallel()
	server, replica, _ := replicated(t)
	m := open(t, manager.Config{Replicas: 1, Timeout: time.Second}, server.URL())
	eventually(t, "it passes", func() bool { return m.Ping(t.Context()) == nil })
	replica.Freeze()
	requirePingSays(t, m, "0 of 1 replicas")
}

func TestMistakenSentinelURLsGetAHint(t *testing.T) {
	t.Parallel()
	primary := redistest.NewServer(t, "--requirepass", "data-secret")
	sentinel, guarded := sentinelFor(t, primary, 0), redistest.NewServer(t, "--requirepass", "watch-secret", "--sentinel")
	for url, hint := range map[string]string{
		sentinel.URL() + "/1": "master_set",
		sentinel.URL() + "?master_set=mymaster&sentinel_password=data-secret": "the primary's password goes before the @",
		"redis://:watch-secret@" + guarded.Addr() + "?master_set=mymaster":    "sentinel_password",
	} {
		err := open(t, manager.Config{}, url).Ping(t.Context())
		require.ErrorContains(t, err, hint, url)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestPingDoesNotWaitForAnotherCallersDial(t *testing.T) {
	t.Parallel()
	_, proxy, a, _ := faulty(t, manager.Config{Timeout: never})
	proxy.Refuse() // first, or it might cut the very dial that the trap has caught
	trap := proxy.Once(redistest.Command("HELLO"), redistest.HoldRequest)
	defer trap.Release()
	proxy.Heal()
	goLock(t.Context(), a, "job")
	receive(t, trap.Sprung())

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	pinged := make(chan error, 1)
	go func() { pinged <- a.Ping(ctx) }()
	require.ErrorIs(t, receive(t, pinged), context.DeadlineExceeded)
}
