package wire_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/scripts"
)

// The actors' model test covers the scripts at large. These are the cases that
// it leaves out, or that it must never lose.

func TestMain(m *testing.M) { leakcheck.Main(m) }

func openAs(t *testing.T, server *redistest.Server, process string) *deployment.Store {
	t.Helper()
	d, err := deployment.Open(server.URL(), link.Config{Process: scripts.OwnerPrefix + process, Timeout: time.Minute, Logger: slog.Default()})
	require.NoError(t, err)
	t.Cleanup(d.Close)
	return d
}

type answer struct {
	store.Reply
	err error
}

type answers chan answer

func (a answers) Receive(reply store.Reply, err error) { a <- answer{reply, err} }

func run(t *testing.T, d *deployment.Store, req store.Request) store.Reply {
	t.Helper()
	req.Key = "job"
	to := make(answers, 1)
	d.Submit(&req, store.Arriving, to)
	got := <-to
	require.NoError(t, got.err)
	return got.Reply
}

func await(t *testing.T, wakes <-chan struct{}) {
	t.Helper()
	select {
	case <-wakes:
	case <-time.After(15 * time.Second):
		require.FailNow(t, "no wake came")
	}
}

// watch returns the wakes that follow the subscription's own.
func watch(t *testing.T, d *deployment.Store, channel store.Channel) <-chan struct{} {
	t.Helper()
	wakes := make(chan struct{}, 10)
	t.Cleanup(d.Watch("job", channel, store.Waiter{Wake: func(int64) { wakes <- struct{}{} }}))
	await(t, wakes)
	return wakes
}

var patient = store.Request{Op: store.Acquire, Serial: 1, Want: lasting(time.Hour), Place: store.Place{Patience: time.Hour}}

func lasting(ttl time.Duration) store.Want { return store.Want{Stake: store.Stake{TTL: ttl}} }

func TestWhatIsStored(t *testing.T) {
	server := redistest.NewServer(t)
	fenced := patient
	fenced.Want.Tokens = 100
	grant := run(t, openAs(t, server, "a"), fenced)
	refusal := run(t, openAs(t, server, "b"), patient)

	lock, err := server.Do("HGETALL", "job").AsStrMap()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"actorlock/a:1": "1"}, lock)
	counter, err := server.Do("INCR", "redisson_lock_token:{job}").AsInt64()
	require.NoError(t, err)
	require.Equal(t, grant.LastToken+1, counter)
	queue, err := server.Do("ZRANGE", scripts.QueueKey("job"), "0", "-1", "WITHSCORES").AsZScores()
	require.NoError(t, err)
	require.Len(t, queue, 2)
	require.Equal(t, []string{"~actorlock/b", "actorlock/b"}, []string{queue[0].Member, queue[1].Member})
	require.EqualValues(t, refusal.Position, queue[1].Score)
	require.EqualValues(t, -refusal.Position-time.Hour.Microseconds(), queue[0].Score)
	ttl, err := server.Do("PTTL", scripts.QueueKey("job")).AsInt64()
	require.NoError(t, err)
	require.Positive(t, ttl)
}

func TestNobodyWaitsForALockThatHasLostItsExpiry(t *testing.T) {
	server := redistest.NewServer(t)
	run(t, openAs(t, server, "a"), patient)
	require.NoError(t, server.Do("PERSIST", "job").Error())

	req, to := patient, make(answers, 1)
	req.Key = "job"
	openAs(t, server, "b").Submit(&req, store.Arriving, to)
	require.ErrorContains(t, (<-to).err, "no expiry")
}

func TestTheNextInLineHearsOfAShortLease(t *testing.T) {
	server := redistest.NewServer(t)
	a, b, c := openAs(t, server, "a"), openAs(t, server, "b"), openAs(t, server, "c")
	for _, d := range []*deployment.Store{a, b, c} {
		run(t, d, patient)
	}
	wakes := watch(t, c, store.Own)
	run(t, a, store.Request{Op: store.Release, Serial: 1})
	require.Equal(t, store.Done, run(t, b, store.Request{Op: store.Acquire, Serial: 2, Want: lasting(time.Minute)}).Outcome)
	await(t, wakes) // or c would sleep for a's hour
}

func TestARedissonWaiterGetsAHeadStart(t *testing.T) {
	server := redistest.NewServer(t)
	d := openAs(t, server, "a")
	run(t, d, patient)
	java := watch(t, openAs(t, server, "java"), store.Redisson)

	again := patient
	again.Serial, again.HeadStart = 2, time.Minute
	reply := run(t, d, again)
	require.Equal(t, store.Refused, reply.Outcome, "the turn ends, though nobody is in the queue")
	require.InDelta(t, time.Minute, reply.Wait, float64(30*time.Second))
	await(t, java)

	require.NoError(t, server.Do("SET", "job", "java", "PX", "60000").Error())
	again.Serial++
	require.Equal(t, store.Unannounced, run(t, d, again).Outcome)
	require.NoError(t, server.Do("DEL", "job").Error())
	again.Serial++
	require.Equal(t, store.Done, run(t, d, again).Outcome, "the head start was used")
}

func TestWhatAShareAndAnHeirStore(t *testing.T) {
	server := redistest.NewServer(t)
	share, heir := patient, patient
	share.Note, share.Want.Shared, share.Want.Permits, share.Want.Limit = "42", true, 2, 5
	heir.Serial, heir.Place.Heir = 1798232400000002, true
	a := openAs(t, server, "a")
	run(t, a, share)
	run(t, openAs(t, server, "b"), heir)

	lock, err := server.Do("HGETALL", "job").AsStrMap()
	require.NoError(t, err)
	require.Regexp(t, `^map\[actorlock/a:1/1/2/\d{16}:note:42 mode:shared\]$`, fmt.Sprint(lock))
	run(t, a, store.Request{Op: store.Release, Serial: 1})
	lock, err = server.Do("HGETALL", "job").AsStrMap()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"actorlock/b:1798232400000002": "1"}, lock)
}

func TestAReleaseSweepsWhatFormatOneLeftOfADeadHeir(t *testing.T) {
	server := redistest.NewServer(t)
	a, heir := openAs(t, server, "a"), patient
	heir.Serial, heir.Place.Heir = 2, true
	run(t, a, patient)
	run(t, openAs(t, server, "b"), heir)
	require.NoError(t, server.Do("ZREM", scripts.QueueKey("job"), "actorlock/b", "~actorlock/b").Error())
	run(t, a, store.Request{Op: store.Release, Serial: 1})
	keys, err := server.Do("KEYS", "*").AsStrSlice()
	require.NoError(t, err)
	require.Empty(t, keys)
}

func TestAShorterPlaceNeverShortensTheQueue(t *testing.T) {
	server := redistest.NewServer(t)
	brief := patient
	brief.Place.Patience = time.Minute
	run(t, openAs(t, server, "a"), patient)
	run(t, openAs(t, server, "b"), patient)
	run(t, openAs(t, server, "c"), brief)
	ttl, err := server.Do("PTTL", scripts.QueueKey("job")).AsInt64()
	require.NoError(t, err)
	require.Greater(t, ttl, (30 * time.Minute).Milliseconds())
}

func TestSharersStandBackForARedissonWaiter(t *testing.T) {
	server := redistest.NewServer(t)
	reader := patient
	reader.Want.Shared = true
	run(t, openAs(t, server, "a"), reader)
	watch(t, openAs(t, server, "java"), store.Redisson)
	require.Equal(t, store.Refused, run(t, openAs(t, server, "b"), reader).Outcome)
}
