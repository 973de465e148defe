package manager_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestBehindAShardingProxyEachLockIsOnItsOwnShard(t *testing.T) {
	slow(t)
	t.Parallel()
	names := make([]string, 200)
	for i := range names {
		names[i] = "{one-slot}" + strconv.Itoa(i) // the proxy has a hash of its own
	}
	for how, take := range map[string]func(*testing.T, *manager.Manager){
		"many callers": func(t *testing.T, m *manager.Manager) {
			crowd(len(names), len(names), func(i int) {
				_, err := m.Lock(t.Context(), names[i-1])
				assert.NoError(t, err)
			})
		},
		"LockAll": func(t *testing.T, m *manager.Manager) {
			_, err := m.LockAll(t.Context(), names)
			require.NoError(t, err)
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			proxy := redistest.Must(t, redistest.StartSharder)
			cfg := manager.Config{Timeout: patience}
			a, b := open(t, cfg, proxy.URL()), open(t, cfg, proxy.URL())
			require.NoError(t, a.Ping(t.Context()))
			take(t, a)
			for _, name := range names {
				requireTaken(t, b, name)
				require.Equal(t, 1, number(t, proxy.Shard(name), "EXISTS", name))
			}
		})
	}
}
