package manager_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// A server's clock cannot be set. So this moves each expiry in a lock and its queue into
// the future, which is how a step back leaves them. Positions stay, since their processes restate them.
const stepBackScript = `
local ms = tonumber(ARGV[1])
local function later(micros) return string.format('%.0f', micros + ms * 1000) end
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  local share, expiry = string.match(field, '^(.*/%d+/%d+/)(%d+)$')
  if share then
    redis.call('HSET', KEYS[1], share .. later(expiry), redis.call('HGET', KEYS[1], field))
    redis.call('HDEL', KEYS[1], field)
  end
end
for _, member in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1)) do
  if string.sub(member, 1, 1) == '~' and member ~= '~watched' then
    redis.call('ZADD', KEYS[2], '-' .. later(-redis.call('ZSCORE', KEYS[2], member)), member)
  end
end
for _, key in ipairs(KEYS) do
  local left = redis.call('PTTL', key)
  if left >= 0 then
    redis.call('PEXPIRE', key, string.format('%.0f', left + ms))
  end
end
return 1`

func stepClockBack(t *testing.T, s *redistest.Server, key string, by time.Duration) {
	t.Helper()
	do(t, s, "EVAL", stepBackScript, "2", key, scripts.QueueKey(key), strconv.FormatInt(by.Milliseconds(), 10))
}

func expiryOf(t *testing.T, s *redistest.Server, key string) time.Duration {
	t.Helper()
	return time.Duration(number(t, s, "PTTL", key)) * time.Millisecond
}

func TestARenewalTakesBackWhatAClockStepAdded(t *testing.T) {
	slow(t)
	t.Parallel()
	for title, c := range map[string]struct {
		servers int
		opts    []manager.Option
	}{
		"exclusive": {1, nil},
		"shared":    {1, []manager.Option{manager.WithShared()}},
		"redlock":   {3, nil},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			servers := redistest.Must(t, func() (redistest.Group, error) { return redistest.StartGroup(c.servers) })
			m := open(t, manager.Config{Lease: shortLease}, servers.URLs()...)
			h := lock(t, m, "job", c.opts...)
			for _, s := range servers {
				eventually(t, "the server has the key", func() bool { return expiryOf(t, s, "job") > 0 })
				stepClockBack(t, s, "job", time.Hour)
			}
			eventually(t, "a majority has the lease again", func() bool {
				cut := 0
				for _, s := range servers {
					if expiryOf(t, s, "job") <= shortLease+time.Millisecond {
						cut++
					}
				}
				return cut > len(servers)/2
			})
			require.NoError(t, h.Err())

			crash(t, m)
			require.NoError(t, lock(t, open(t, manager.Config{}, servers.URLs()...), "job").Unlock())
		})
	}
}

func TestNeitherAClockStepNorALateRenewalUndoesAnExtend(t *testing.T) {
	slow(t)
	t.Parallel()
	const extended = 10 * time.Minute
	server, proxy := proxied(t)
	m := warm(t, open(t, manager.Config{Lease: shortLease}, proxy.URL()))
	h := lock(t, m, "job")
	renewal := proxy.Once(redistest.Command("EVALSHA"), redistest.Record)
	receive(t, renewal.Sprung())
	require.NoError(t, h.Extend(t.Context(), extended))
	end := time.Now().Add(extended)

	// To the script, this is a key that a clock step has made too long.
	require.NoError(t, renewal.Replay())
	require.Greater(t, expiryOf(t, server, "job"), time.Until(end))

	stepClockBack(t, server, "job", time.Hour)
	eventually(t, "the key is cut", func() bool { return expiryOf(t, server, "job") < 2*extended })
	require.NoError(t, renewal.Replay())
	require.Greater(t, expiryOf(t, server, "job"), time.Until(end))
	require.NoError(t, h.Unlock())
}

func TestAWaiterThatDiedBeforeAClockStepHoldsNobodyUp(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy := proxied(t)
	cfg := manager.Config{Recheck: 500 * time.Millisecond}
	holder, victim, next := open(t, cfg, server.URL()), open(t, cfg, proxy.URL()), open(t, cfg, server.URL())
	h := lock(t, holder, "job")
	queueUp(t, victim, "job")
	waiter := queueUp(t, next, "job")
	proxy.Refuse() // or it might yet leave the queue as it closes
	crash(t, victim)

	stepClockBack(t, server, "job", time.Hour)
	eventually(t, "the dead place lapses", func() bool { return status(t, holder, "job").WaitingProcesses == 1 })
	require.Less(t, expiryOf(t, server, scripts.QueueKey("job")), time.Minute)
	require.NoError(t, h.Unlock())
	require.NoError(t, granted(t, waiter).Unlock())
}

// The patient waiter's place is cut too. It would not recheck in time to keep it.
func TestALiveWaiterKeepsItsPlaceThroughAClockStep(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	holder := open(t, manager.Config{}, server.URL())
	patient := open(t, manager.Config{Recheck: never}, server.URL())
	hasty := open(t, manager.Config{Recheck: 200 * time.Millisecond}, server.URL())
	h := lock(t, holder, "job", manager.WithFixedLease(never))
	first := queueUp(t, patient, "job")
	second := queueUp(t, hasty, "job")
	require.NoError(t, redistest.AwaitSilence(server))

	calls := patient.Stats().RedisCalls
	stepClockBack(t, server, "job", time.Hour)
	awaitCalls(t, patient, calls+1)
	require.NoError(t, h.Unlock())
	require.NoError(t, granted(t, first).Unlock())
	require.NoError(t, granted(t, second).Unlock())
}
