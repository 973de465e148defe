package feed

import (
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A tracking is a subscriber that tracks keys on a real server.
type tracking struct {
	*testing.T
	*Subscriber
	server *redistest.Server
	hints  atomic.Int64
}

func track(t *testing.T, args ...string) *tracking {
	t.Parallel()
	server := redistest.NewServer(t, args...)
	return &tracking{T: t, server: server, Subscriber: subscribe(t, rueidis.ClientOption{InitAddress: []string{server.Addr()}}, slog.Default())}
}

// listen returns once the keys prefix0 to prefix<n-1> are tracked.
func (tr *tracking) listen(prefix string, n int) (stop func()) {
	want := tr.hints.Load() + int64(n)
	var stops []func()
	for i := range n {
		stops = append(stops, tr.Subscribe(prefix+strconv.Itoa(i), Key, Listener{Hear: func(string) { tr.hints.Add(1) }}))
	}
	tr.await("they are tracked", func() bool { return tr.hints.Load() >= want })
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (tr *tracking) await(what string, f func() bool) {
	tr.Helper()
	for deadline := time.Now().Add(15 * time.Second); !f(); time.Sleep(5 * time.Millisecond) {
		require.True(tr, time.Now().Before(deadline), "timed out until %s", what)
	}
}

func (tr *tracking) do(args ...string) rueidis.RedisResult {
	tr.Helper()
	reply := tr.server.Do(args...)
	require.NoError(tr, reply.Error())
	return reply
}

func (tr *tracking) entries() int {
	stats, err := tr.server.Info("stats")
	require.NoError(tr, err)
	n, err := strconv.Atoi(stats["tracking_total_items"])
	require.NoError(tr, err)
	return n
}

// connections returns the ids of those that track.
func (tr *tracking) connections() (ids []string) {
	clients, err := tr.do("CLIENT", "LIST").ToString()
	require.NoError(tr, err)
	for client := range strings.Lines(clients) {
		if strings.Contains(client, "flags=t") {
			ids = append(ids, strings.TrimPrefix(strings.Fields(client)[0], "id="))
		}
	}
	return ids
}

func (tr *tracking) cut() {
	for _, id := range tr.connections() {
		tr.do("CLIENT", "KILL", "ID", id)
	}
}

func TestShortSubscriptionsAreSweptInBatchesOnTheSameConnection(t *testing.T) {
	tr := track(t)
	tr.listen("steady", 1)
	before := tr.connections()
	tr.listen("short", 1000)()
	tr.await("the entries are freed", func() bool { return tr.entries() == 1 })
	calls, err := tr.server.Calls("eval")
	require.NoError(t, err)
	require.LessOrEqual(t, calls, 10)
	require.Equal(t, before, tr.connections())

	hints := tr.hints.Load()
	tr.do("SET", "steady0", "data")
	tr.await("the change is heard", func() bool { return tr.hints.Load() > hints })
	tr.listen("short", 1)
	require.Equal(t, 2, tr.entries(), "a key that was swept is read again")
	tr.locked(func() { require.Len(t, tr.feeds[feedKey{kind: Key}].current.channels, 2, "and the rest are forgotten") })
}

func TestSteadySubscriptionsGainNoEntriesFromNewConnections(t *testing.T) {
	tr := track(t)
	tr.listen("steady", 100)
	for range 2 {
		hints := tr.hints.Load()
		tr.cut()
		tr.await("they are tracked again", func() bool { return tr.hints.Load() >= hints+100 })
	}
	tr.await("only the last connection has entries", func() bool { return tr.entries() == 100 })
}

func TestAbsentKeysAreSweptThoughTheirConnectionBrokeFirst(t *testing.T) {
	tr := track(t)
	tr.listen("short", 100)()
	tr.cut()
	tr.await("the entries are freed", func() bool { return tr.entries() == 0 })
}

func TestCloseSweepsAtOnce(t *testing.T) {
	tr := track(t)
	tr.listen("short", sweptPerTrip+1)()
	tr.Close()
	require.Zero(t, tr.entries())
}

func TestASweepLeavesAKeyThatExistsAndNothingOnAReplica(t *testing.T) {
	tr := track(t, "--repl-diskless-sync-delay", "0")
	replica := redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartReplica(tr.server.Addr()) })
	stop := tr.listen("job", 3)
	// These are made while no connection tracks, so they still count as absent.
	tr.do("ACL", "SETUSER", "default", "-pttl")
	tr.cut()
	tr.do("SET", "job0", "data")
	tr.do("HSET", "job1", "owner", "1")
	stop()
	tr.await("the entries are freed", func() bool { return tr.entries() == 0 })

	tr.do("SET", "last", "")
	tr.await("the replica has all", func() bool { return replica.Do("GET", "last").Error() == nil })
	for _, server := range []*redistest.Server{tr.server, replica} {
		keys, err := server.Do("KEYS", "job*").AsStrSlice()
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"job0", "job1"}, keys)
		value, err := server.Do("GET", "job0").ToString()
		require.NoError(t, err)
		require.Equal(t, "data", value)
		ttl, err := server.Do("TTL", "job1").AsInt64()
		require.NoError(t, err)
		require.EqualValues(t, -1, ttl)
	}
}

func TestAUserWhoMayNotSweepLeavesNoKeyAndGivesUp(t *testing.T) {
	for _, denied := range []string{"-set", "-del", "-eval"} {
		t.Run(denied, func(t *testing.T) {
			tr := track(t)
			tr.do("ACL", "SETUSER", "default", denied)
			tr.listen("job", 10)()
			tr.Close()
			require.Empty(t, tr.absentKeys)
			tr.await("no key is left", func() bool {
				keys, err := tr.do("KEYS", "*").AsStrSlice()
				return err == nil && len(keys) == 0
			})
		})
	}
}

func TestCloseGivesUpOnASilentServer(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	tr := track(t)
	tr.listen("job", 10)()
	tr.server.Freeze()
	defer tr.server.Thaw()
	closed := make(chan string)
	go func() {
		tr.Close()
		close(closed)
	}()
	next(t, closed)
}
