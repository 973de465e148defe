package link

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store/address"
	"github.com/actorlock/actorlock/scripts"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func open(t *testing.T, url string, cfg Config) *Link {
	t.Helper()
	opt, err := address.Parse(url)
	require.NoError(t, err)
	cfg.Timeout, cfg.KeepAlive = cmp.Or(cfg.Timeout, 15*time.Second), time.Hour
	l := Open(opt, cfg)
	t.Cleanup(l.Close)
	return l
}

func script(source string) *scripts.Script {
	return &scripts.Script{Source: source, SHA: fmt.Sprintf("%x", sha1.Sum([]byte(source)))}
}

var set = script(`redis.call('SET', KEYS[1], '1') return KEYS[1]`)

// sets returns n calls, each of which writes a key and replies with its name.
func sets(prefix string, n int) (calls []Call) {
	for i := range n {
		calls = append(calls, Call{Script: set, Keys: []string{prefix + strconv.Itoa(i)}})
	}
	return calls
}

func requireAnswered(t *testing.T, calls []Call, results []Result) {
	t.Helper()
	require.Len(t, results, len(calls))
	for i, result := range results {
		require.NoError(t, result.Err)
		key, _ := result.Message.ToString()
		require.Equal(t, calls[i].Keys[0], key)
	}
}

func sendSingly(ctx context.Context, l *Link, calls []Call, wrote func([]int, Result) bool) []Result {
	results := make([]Result, len(calls))
	b := &Batch{Wrote: wrote, Encode: func(call *Call, names []int) { *call = calls[names[0]] }}
	b.Receive = func(names []int, result Result) {
		for _, i := range names {
			results[i] = result
		}
	}
	for _, call := range calls {
		b.Keys = append(b.Keys, call.Keys[0])
	}
	l.send(ctx, b, attempt{singly: true}, b.number())
	return results
}

func runAll(ctx context.Context, l *Link, calls []Call) []Result {
	return sendSingly(ctx, l, calls, nil)
}

func ping(ctx context.Context, l *Link, key string) error {
	keys, err := l.KeyAtEach(ctx, key)
	for _, key := range keys {
		call := Call{Script: scripts.Ping, Keys: []string{key}, Args: []string{"0"}}
		err = cmp.Or(err, runAll(ctx, l, []Call{call})[0].Err)
	}
	return err
}

// confirmed runs calls, and waits for the replicas if wrote.
func confirmed(ctx context.Context, l *Link, calls []Call, wrote bool) (results []Result, unconfirmed error) {
	results = sendSingly(ctx, l, calls, func([]int, Result) bool { return wrote })
	for _, result := range results {
		unconfirmed = cmp.Or(unconfirmed, result.Unconfirmed)
	}
	return results, unconfirmed
}

func TestAScriptIsSentOnce(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	l, calls := open(t, server.URL(), Config{}), sets("", 100)
	for flushes := 1; flushes <= 2; flushes++ {
		require.NoError(t, server.Do("SCRIPT", "FLUSH").Error())
		requireAnswered(t, calls, runAll(t.Context(), l, calls))
		sent, err := server.Calls("eval")
		require.NoError(t, err)
		require.Equal(t, flushes, sent)
	}
}

func TestADeniedCallDoesNotKeepTheScriptFromTheRest(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	require.NoError(t, server.Do("ACL", "SETUSER", "default", "resetkeys", "~ours*").Error())
	calls := append(sets("BUSY READONLY ", 1), sets("ours", 3)...)
	results := runAll(t.Context(), open(t, server.URL(), Config{}), calls)
	require.ErrorContains(t, results[0].Err, "NOPERM")
	require.True(t, errs.Lasting(results[0].Err))
	requireAnswered(t, calls[1:], results[1:])
}

func TestKeysInTwoSlotsAreAnError(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	l := open(t, redistest.Must(t, redistest.StartOneNodeCluster).URL(), Config{})
	err := runAll(t.Context(), l, []Call{{Script: set, Keys: []string{"a", "b"}}})[0].Err
	require.ErrorIs(t, err, ErrCrossSlot)
	require.ErrorAs(t, err, new(*rueidis.RedisError))
}

func TestACallIsSentAgainOnceAndSaysSo(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	proxy := redistest.NewProxy(t, server.Addr())
	l, calls := open(t, proxy.URL(), Config{}), sets("", 1)
	for _, run := range []func() []Result{
		func() []Result { return runAll(t.Context(), l, calls) },
		func() []Result {
			results, _ := confirmed(t.Context(), l, calls, true)
			return results
		},
	} {
		require.False(t, run()[0].Resent)

		proxy.Once(redistest.Command("EVALSHA"), redistest.DropReply)
		results := run()
		requireAnswered(t, calls, results)
		require.True(t, results[0].Resent)

		for range 2 {
			proxy.Once(redistest.Command("EVALSHA"), redistest.DropReply)
		}
		err := run()[0].Err
		require.ErrorIs(t, err, errs.ErrUnavailable)
		require.False(t, errs.Unsent(err))
	}
}

func TestAFailedRedialDoesNotHideThatTheFirstCopyRan(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	proxy := redistest.NewProxy(t, server.Addr())
	l, calls := open(t, proxy.URL(), Config{}), sets("", 1)
	requireAnswered(t, calls, runAll(t.Context(), l, calls))
	trap := proxy.Once(redistest.Command("EVALSHA"), redistest.HoldReply)
	go func() {
		<-trap.Sprung()
		proxy.Refuse()
	}()
	err := runAll(t.Context(), l, calls)[0].Err
	require.Error(t, err)
	require.False(t, errs.Unsent(err))
	require.True(t, errs.Unsent(runAll(t.Context(), l, calls)[0].Err), "the next call is held back")
}

func TestAReplicaIsLeftThoughAScriptCaughtItsErrorReply(t *testing.T) {
	t.Parallel()
	old, promoted := redistest.NewServer(t), redistest.NewServer(t)
	var network redistest.Network
	l := open(t, old.URL(), Config{ClientOption: network.Carry})
	calls := []Call{{Script: script(`return {1, redis.pcall('SET', KEYS[1], '1')}`), Keys: []string{"key"}}}
	require.NoError(t, runAll(t.Context(), l, calls)[0].Err)
	_, err := old.Refuse("READONLY")
	require.NoError(t, err)
	network.Move(old.Addr(), promoted.Addr())
	time.Sleep(minSession)

	result := runAll(t.Context(), l, calls)[0]
	require.NoError(t, result.Err)
	require.False(t, result.Resent, "a call that a replica rejected has not run")
	require.NoError(t, promoted.Do("GET", "key").Error())
}

func replicaOf(t *testing.T, primary string) *redistest.Server {
	return redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartReplica(primary) })
}

func TestWaitFollowsTheWritesOnTheirOwnConnection(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	replicaOf(t, server.Addr())
	var network redistest.Network
	l := open(t, server.URL(), Config{Replicas: 1, ClientOption: network.Carry})
	runAll(t.Context(), l, sets("shared", 1))
	makeReserve(t, l)
	calls := sets("confirmed", 50)
	for _, wrote := range []bool{true, false, true} {
		results, unconfirmed := confirmed(t.Context(), l, calls, wrote)
		require.NoError(t, unconfirmed)
		requireAnswered(t, calls, results)
	}
	sent := network.Sent("WAIT")
	require.Len(t, sent, 1, "the connection is kept")
	require.Equal(t, 2, strings.Count(sent[0], "WAIT"))
	require.Equal(t, 3, strings.Count(sent[0], "confirmed49"))
	require.NotContains(t, sent[0], "shared")
}

func TestEveryReplicaThatIsAskedForMustConfirm(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	replicaOf(t, server.Addr())
	second := replicaOf(t, server.Addr())
	l := open(t, server.URL(), Config{Replicas: 2, Timeout: 2 * time.Second})
	_, unconfirmed := confirmed(t.Context(), l, sets("", 1), true)
	require.NoError(t, unconfirmed)

	second.Freeze()
	_, unconfirmed = confirmed(t.Context(), l, sets("", 1), true)
	require.ErrorContains(t, unconfirmed, "1 of 2 replicas")
}

func TestConfirmationKeepsToItsConnections(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	replicaOf(t, server.Addr())
	var network redistest.Network
	l := open(t, server.URL(), Config{Replicas: 1, ClientOption: network.Carry})
	var callers sync.WaitGroup
	for range 5 * maxWaits {
		callers.Go(func() {
			for range 10 {
				results, unconfirmed := confirmed(t.Context(), l, sets("", 1), true)
				assert.NoError(t, cmp.Or(results[0].Err, unconfirmed))
			}
		})
	}
	callers.Wait()
	require.LessOrEqual(t, network.Dials(server.Addr()), 2+maxWaits, "the shared one, the reserve, and those that are borrowed")
}

func TestAClosedLinkRejectsCallsAtOnce(t *testing.T) {
	t.Parallel()
	l := open(t, redistest.NewServer(t).URL(), Config{})
	require.NoError(t, ping(t.Context(), l, "key"))
	l.Close()
	err := ping(context.Background(), l, "key")
	require.ErrorIs(t, err, rueidis.ErrClosing)
	require.True(t, errs.Lasting(err))
}
