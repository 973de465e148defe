package wire_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

// stage runs a script between a set-up and a report of all that came of it. Time stands
// still at 1,000 s, and so do expiries: each is noted, and not set.
const stage = `
local real, told, ttls = redis, {}, {}
local function staged(call)
  return function(command, key, value, ...)
    if command == 'TIME' then return { '1000', '0' } end
    if command == 'PUBLISH' then table.insert(told, key .. ' ' .. value) end
    if command == 'PEXPIRE' then ttls[key] = value + 0 return 1 end
    if command == 'PTTL' then return real.call('EXISTS', key) == 0 and -2 or ttls[key] or -1 end
    return call(unpack({ command, key, value, ... }))
  end
end
local redis = { call = staged(real.call), pcall = staged(real.pcall), sha1hex = real.sha1hex }
local function hold(field, ttl) real.call('HSET', KEYS[1], field, 'note:why') ttls[KEYS[1]] = ttl end
local function member(name, score) real.call('ZADD', KEYS[2], score, name) ttls[KEYS[2]] = ttls[KEYS[2]] or 5000 end
local function place(who, position, life, heir)
  member('actorlock/' .. who, position)
  member('~actorlock/' .. who, -1e9 - life * 1000)
  if heir then member('#actorlock/' .. who, -21) end
end
real.call('DEL', KEYS[1], KEYS[2])
%s
local reply = (function() %s end)()
table.sort(told)
return cjson.encode({ reply, told, real.call('HGETALL', KEYS[1]), redis.call('PTTL', KEYS[1]),
  real.call('ZRANGE', KEYS[2], 0, -1, 'WITHSCORES'), redis.call('PTTL', KEYS[2]) })`

func busyStates() (states []string) {
	keys := []string{
		"", "hold('actorlock/me:8', 900)", "hold('actorlock/x:2', 900)", "hold('actorlock/x:2/min-hold', 900)",
		"hold('actorlock/x:2', 200 * 365 * 86400000)", "hold('actorlock/x:2', -1)", "hold('a-b-c-d-e:1', 900)",
		"hold('actorlock/x:2', 900) hold('data', 900)",
	}
	queues := []string{
		"", "place('y', 50, 3000)", "place('y', 50, 3000, true)", "place('y', 50, -1, true) place('z', 60, 3000, true)",
		"place('y', 2e9, 3000)", "place('y', 50, 3000, true) place('me', 55, 3000, true)",
		"place('me', 45, 3000, true) place('y', 50, 3000)", "place('me', 55, -1) place('y', 60, 3000)",
		"place('y', 50, 9000, true) place('me', 55, 9000, true) ttls[KEYS[2]] = 9100", // the clock has stepped back
	}
	for _, key := range keys {
		for _, queue := range queues {
			states = append(states, key+" "+queue, key+" "+queue+" member('~redisson', -1e9 - 7000)")
			if queue == "" || key == "" || key == keys[1] { // a waiter that finds a holder takes this member away
				states = append(states, key+" "+queue+" member('~watched', -1)")
			}
		}
	}
	return states
}

func busyRequests() []store.Request {
	requests := []store.Request{{Op: store.Release, Serial: 8}}
	for _, position := range []int64{0, 45, 55} {
		plain := store.Request{Op: store.Acquire, Serial: 10, Want: lasting(time.Minute), Place: store.Place{Position: position, Patience: 6 * time.Second}}
		heir, short := plain, plain
		heir.Place.Heir, heir.Note, short.Want.TTL = true, "mine", time.Second
		requests = append(requests, plain, heir, short)
	}
	return requests
}

// busy.lua repeats parts of the operations, and must not drift from them.
func TestTheShortWaysDoWhatTheOperationsWould(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	server := redistest.NewServer(t)
	shortWays := regexp.MustCompile(`pcall\((pass|ask),`)
	require.Len(t, shortWays.FindAllString(scripts.Locks.Source, -1), 2)
	without := shortWays.ReplaceAllString(scripts.Locks.Source, "pcall(function() end,")
	// A number may come as text, and DONE stands for a grant with nothing to tell.
	quoted, bareGrant := regexp.MustCompile(`"(\d+)"`), regexp.MustCompile(`^\[(1|\[1\]|\[\[1,0,0,0,0\]\]),`)

	for _, state := range busyStates() {
		for _, req := range busyRequests() {
			req.Key = "job"
			var call link.Call
			wire.Codec{Process: "actorlock/me"}.Encode(&call, []*store.Request{&req})
			outcome := func(source string) string {
				eval := []string{"EVAL", fmt.Sprintf(stage, state, source), strconv.Itoa(len(call.Keys))}
				report, err := server.Do(slices.Concat(eval, call.Keys, call.Args)...).ToString()
				require.NoError(t, err)
				return bareGrant.ReplaceAllString(quoted.ReplaceAllString(report, "$1"), "[DONE,")
			}
			require.Equal(t, outcome(without), outcome(scripts.Locks.Source), "%s: %v", state, call.Args)
		}
	}
}
