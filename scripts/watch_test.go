package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

func TestAStatusIsStableUntilTheFirstShareExpires(t *testing.T) {
	s := newStage(t)
	require.Zero(t, s.status(job, wire.Reading{}).Stable)
	long, brief := share(2, 0, 0), share(2, 0, 0)
	long.Want.TTL = time.Hour
	brief.Want.TTL = 10 * time.Minute
	s.expect(store.Done, "a", long)
	s.expect(store.Done, "b", brief)
	status := s.status(job, wire.Reading{})
	require.InDelta(t, time.Hour, status.TTL, float64(time.Minute))
	require.InDelta(t, 10*time.Minute, status.Stable, float64(time.Minute))
}

func TestASweepWritesOnlyKeysThatAreAbsentAndLeavesNone(t *testing.T) {
	server := redistest.NewServer(t)
	changes := func() string {
		stats, err := server.Info("persistence")
		require.NoError(t, err)
		return stats["rdb_changes_since_last_save"]
	}
	require.NoError(t, server.Do("SET", "data", "value").Error())
	require.NoError(t, server.Do("HSET", "lock", "owner", "1").Error())

	before := changes()
	require.NoError(t, server.Do("EVAL", scripts.Sweep.Source+" return 1", "2", "data", "lock").Error())
	require.Equal(t, before, changes())
	keys, err := server.Do("EVAL", scripts.Sweep.Source+" return redis.call('KEYS', '*')", "3", "data", "free", "lock").AsStrSlice()
	require.NoError(t, err)
	require.NotEqual(t, before, changes())
	require.ElementsMatch(t, []string{"data", "lock"}, keys)
}
