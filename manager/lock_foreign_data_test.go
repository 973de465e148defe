package manager_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// With no Prefix, a name can be a key of the application.

func (s suite) ForceUnlockSparesWhatMayBeData(t *testing.T) {
	m := s.open(t, manager.Config{})
	for name, write := range map[string][]string{
		"string":  {"SET", "precious"},
		"session": {"HSET", "user", "42", "mode", "dark"},
		"field":   {"HSET", "user:42", "1"},
		"list":    {"RPUSH", "precious"},
		"stream":  {"XADD", "*", "event", "precious"},
	} {
		s.do(t, write[0], name, write[1:]...)
		s.do(t, "PEXPIRE", name, "600000")
		_, err := m.ForceUnlock(t.Context(), name)
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, "Revoke")
		s.awaitEverywhere(t, name)

		removed, err := m.Revoke(t.Context(), name, status(t, m, name).Owner)
		require.NoError(t, err)
		require.True(t, removed, "whoever has looked first may remove it")
		require.False(t, status(t, m, name).Locked)
	}

	const java = "0b8f3c1e-52a7-4d09-9c64-7e1f2a3b4c5d:17"
	for _, fields := range [][]string{{java, "1"}, {"mode", "write", java + ":write", "1", java, "1"}} {
		s.do(t, "HSET", "redisson", fields...)
		s.do(t, "PEXPIRE", "redisson", "600000")
		forceUnlock(t, m, "redisson")
		require.False(t, status(t, m, "redisson").Locked)
	}
}

func TestAHashThatIsWrittenUnderItsOwnLockIsKept(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, documentedACL(t)...)
	for user, url := range map[string]string{"all rights": server.URL(), "smallest ACL": "redis://locks:PASSWORD@" + server.Addr()} {
		cfg := manager.Config{Prefix: "app:", Recheck: 200 * time.Millisecond}
		a, b := open(t, cfg, url), open(t, cfg, url)
		for how, c := range map[string]struct {
			option    manager.Option
			rival     *manager.Manager
			outlasted bool
		}{
			"unlocked":     {},
			"shared":       {option: manager.WithShared()},
			"minimum hold": {option: manager.WithMinHold(never)},
			"renewed":      {option: manager.WithRenewedLease(shortLease), outlasted: true},
			"handed over":  {rival: b},
		} {
			t.Run(user+"/"+how, func(t *testing.T) {
				t.Parallel()
				var rival <-chan attempt
				err := a.Do(t.Context(), t.Name(), func(ctx context.Context) error {
					if c.rival != nil {
						rival = queueUp(t, c.rival, t.Name())
					}
					do(t, server, "HSET", "app:"+t.Name(), "balance", "100")
					if c.outlasted {
						receive(t, ctx.Done())
					}
					return nil
				}, c.option)
				requireOnly(t, err, manager.ErrLost)
				if rival != nil {
					requireOnly(t, receive(t, rival).err, manager.ErrInvalid)
				}
				require.Equal(t, []string{"balance"}, list(t, server, "HKEYS", "app:"+t.Name()))
				ttl, err := server.Do("PTTL", "app:"+t.Name()).AsInt64()
				require.NoError(t, err)
				require.True(t, ttl == -1 || ttl > (100*365*24*time.Hour).Milliseconds(), "it expires in %d ms", ttl)
				requireOnly(t, errorOf(b.TryLock(t.Context(), t.Name())), manager.ErrInvalid)
			})
		}
	}
}

// fillHash writes more fields than a script would read.
func fillHash(t *testing.T, server *redistest.Server, key string) {
	t.Helper()
	fill := []string{"HSET", key}
	for i := range 40_000 {
		fill = append(fill, strconv.Itoa(i), "x")
	}
	do(t, server, fill...)
}

func TestAHugeHashThatIsWrittenUnderItsOwnLockIsKeptAtTheEndOfATurn(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := open(t, manager.Config{Turn: -1, Lease: time.Hour, Recheck: time.Minute}, server.URL())
	h := lock(t, m, "users")
	next := queueUp(t, m, "users")
	fillHash(t, server, "users")
	_ = h.Unlock() // it may return before Redis has answered
	requireOnly(t, receive(t, next).err, manager.ErrInvalid)
	require.EqualValues(t, -1, number(t, server, "PTTL", "users"))
}

func TestAHugeHashIsNotRead(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	fillHash(t, server, "users")
	m := open(t, manager.Config{}, server.URL())
	requireOnly(t, errorOf(m.TryLock(t.Context(), "users")), manager.ErrInvalid)
	requireOnly(t, errorOf(m.Lock(t.Context(), "users")), manager.ErrInvalid)
	awaitIdle(t, m)

	do(t, server, "PEXPIRE", "users", "600000")
	requireTaken(t, m, "users")
	requireKeptOut(t, m, "users", 0)
	require.Equal(t, status(t, m, "users").Owner, status(t, m, "users").Owner)
	requireOnly(t, errorOf(m.ForceUnlock(t.Context(), "users")), manager.ErrInvalid)
	reads, err := server.Calls("hkeys", "hgetall")
	require.NoError(t, err)
	require.Zero(t, reads)
}

// Redisson's read-write lock walks into ours. It must still expire if its holder dies.
func TestAJavaLockInsideOursIsNoData(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	h := lock(t, open(t, manager.Config{}, server.URL()), "job")
	do(t, server, "HSET", "job", "mode", "read", "0b8f3c1e-52a7-4d09-9c64-7e1f2a3b4c5d:17", "1")
	requireOnly(t, h.Unlock(), manager.ErrLost)
	require.Positive(t, number(t, server, "PTTL", "job"))
}

func TestARivalTakesNothingFromAHolderThatWritesIntoItsLock(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	a, b := reachable(t, open(t, manager.Config{}, server.URL())), open(t, manager.Config{}, server.URL())
	h := lock(t, a, "job", manager.WithFixedLease(never))
	do(t, server, "HSET", "job", "state", "running")
	requireOnly(t, errorOf(b.TryLock(t.Context(), "job")), manager.ErrInvalid)
	do(t, server, "HDEL", "job", "state")
	requireTaken(t, b, "job")
	require.NoError(t, h.Unlock())
}
