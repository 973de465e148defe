package recipes

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

var sixShards = []string{"shard:0", "shard:1", "shard:2", "shard:3", "shard:4", "shard:5"}

// A fleet sees who serves each shard, and fails the test if two ever do.
type fleet struct {
	t *testing.T

	mu      sync.Mutex
	servers map[string]string // by shard
	starts  int               // how often a shard has begun to be served
}

func newFleet(t *testing.T) *fleet { return &fleet{t: t, servers: map[string]string{}} }

func (f *fleet) join(m *manager.Manager, who string) (leave func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		ShareShards(ctx, m, sixShards, func(ctx context.Context, shard string) {
			f.begin(shard, who)
			defer f.end(shard)
			<-ctx.Done()
		})
	})
	f.t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

func (f *fleet) begin(shard, who string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	assert.NotContains(f.t, f.servers, shard, "it has two servers")
	f.servers[shard] = who
	f.starts++
}

func (f *fleet) end(shard string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.servers, shard)
}

// settled returns the server of each shard, sorted, and checks that no shard moves any more.
func (f *fleet) settled() []string {
	look := func() ([]string, int) {
		time.Sleep(3 * (rebalanceEvery + shardWait))
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.Sorted(maps.Values(f.servers)), f.starts
	}
	_, before := look()
	servers, after := look()
	assert.Equal(f.t, before, after, "shards still move")
	return servers
}

func TestShardsFollowTheProcesses(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		f := newFleet(t)
		leaveA := f.join(redis.Manager(manager.Config{}), "a")
		require.Equal(t, []string{"a", "a", "a", "a", "a", "a"}, f.settled())
		leaveB := f.join(redis.Manager(manager.Config{}), "b")
		require.Equal(t, []string{"a", "a", "a", "b", "b", "b"}, f.settled())
		c := redis.Manager(manager.Config{})
		f.join(c, "c")
		require.Equal(t, []string{"a", "a", "b", "b", "c", "c"}, f.settled())
		leaveA()
		require.Equal(t, []string{"b", "b", "b", "c", "c", "c"}, f.settled())

		leaveB()
		require.NoError(t, c.Close(t.Context()))
		require.Empty(t, redis.Held())
	})
}

func TestShardsThatDoNotDivideEvenlyComeToRest(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		f := newFleet(t)
		for _, who := range []string{"a", "b", "c", "d"} {
			f.join(redis.Manager(manager.Config{}), who)
		}
		servers := f.settled()
		require.Len(t, servers, len(sixShards))
		for i := range len(servers) - 2 {
			require.NotEqual(t, servers[i], servers[i+2], "it has more than its quota")
		}
	})
}

func TestShardsAreServedAgainAfterALoss(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		f := newFleet(t)
		f.join(redis.Manager(manager.Config{}), "a")
		f.join(redis.Manager(manager.Config{}), "b")
		even := []string{"a", "a", "a", "b", "b", "b"}
		require.Equal(t, even, f.settled())
		for _, name := range []string{"shard:2", members} {
			time.Sleep(rebalanceEvery / 3) // so that the holder hears of it before any process looks
			redis.Lose(name)
			require.Equal(t, even, f.settled(), name)
		}
	})
}

func TestTheShardsOfACrashedProcessPassOnWithinALease(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		f, crashed := newFleet(t), redis.Manager(manager.Config{})
		f.join(redis.Manager(manager.Config{}), "a")
		_, err := crashed.Lock(t.Context(), members, manager.WithShared())
		require.NoError(t, err)
		for range 3 {
			_, err = crashed.LockAny(t.Context(), sixShards)
			require.NoError(t, err)
		}
		now, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, crashed.Close(now), context.Canceled, "it leaves its locks to expire")

		require.Equal(t, []string{"a", "a", "a"}, f.settled())
		time.Sleep(10 * time.Second)
		require.Equal(t, []string{"a", "a", "a", "a", "a", "a"}, f.settled())
	})
}

func TestTwoCallsInOneProcessServeNoShardTwice(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		f, m := newFleet(t), redis.Manager(manager.Config{})
		f.join(m, "first")
		f.join(m, "second")
		require.Len(t, f.settled(), len(sixShards))
	})
}
