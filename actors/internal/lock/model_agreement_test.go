package lock

import (
	"crypto/sha1"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/scripts"
)

// A server's clock cannot be set. So time passes in whole hours, by moving what
// the server has stored into the past, and no duration is a whole hour. The queue
// is left its expiry, which compareState checks.
const ageScript = `
local hour = 3600000
local left = redis.call('PTTL', KEYS[1])
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  local rest, expiry = string.match(field, '^(.*/%d+/%d+/)(%d+)$')
  if rest then
    redis.call('HSET', KEYS[1], rest .. string.format('%.0f', expiry - hour * 1000), redis.call('HGET', KEYS[1], field))
    redis.call('HDEL', KEYS[1], field)
  end
end
if left > 0 then redis.call('PEXPIRE', KEYS[1], left - hour) end
for _, member in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', '-1e15')) do
  redis.call('ZINCRBY', KEYS[2], hour * 1000, member)
end
return 1`

// A comparison runs each operation on the model and on a real server.
type comparison struct {
	*testing.T
	rand     *rand.Rand
	client   rueidis.Client
	stores   map[string]store.Store
	messages chan rueidis.PubSubMessage
	seen     map[string]bool // which outcomes of which operations

	key       string
	now       time.Duration
	model     model
	published []string // by the model
	serial    int64
	positions map[string][2]int64 // by process: the model's, and the server's
	sent      []func()            // to be run again, late
	lastToken int64
}

var comparedProcesses = []string{"actorlock/a", "actorlock/b", "actorlock/c", "actorlock/d"}

const comparedStandIn = "actorlock/a:X/transfer"

// comparedGrace replaces the half second of a broken stake, which would pass by itself.
const comparedGrace = 20 * time.Minute

// strictLua fails a script that would go wrong only on some servers: where an integer
// format has 32 bits, or where a round number reaches a command with an exponent.
const strictLua = `
local function textual(call)
  return function(...)
    for _, argument in ipairs({ ... }) do
      assert(type(argument) == 'string', 'a command was given a number')
    end
    return call(...)
  end
end
local format = string.format
local redis = setmetatable({ call = textual(redis.call), pcall = textual(redis.pcall) }, { __index = redis })
local string = setmetatable({ format = function(text, ...)
  assert(not string.find(text, '%%[diu]'), 'an integer format')
  return format(text, ...)
end }, { __index = string })
`

func adapt(t *testing.T, script *scripts.Script) {
	original := *script
	t.Cleanup(func() { *script = original })
	script.Source = strictLua + strings.Replace(script.Source, "GRACE = 500", fmt.Sprint("GRACE = ", comparedGrace.Milliseconds()), 1)
	script.SHA = fmt.Sprintf("%x", sha1.Sum([]byte(script.Source))) //nolint:gosec // Redis's name for a script
}

func TestModelAgreesWithTheScripts(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	adapt(t, scripts.Locks)
	adapt(t, scripts.Admin)
	server := redistest.NewServer(t)
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr()}, DisableCache: true})
	require.NoError(t, err)
	defer client.Close()
	stores := map[string]store.Store{}
	for _, process := range comparedProcesses {
		stores[process], err = deployment.New(client, link.Config{Process: process, Timeout: time.Minute, Logger: slog.Default()})
		require.NoError(t, err)
		defer stores[process].Close()
	}

	messages := make(chan rueidis.PubSubMessage, 16)
	listener, _ := client.Dedicate()
	defer listener.Close()
	listener.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) { messages <- m }})
	require.NoError(t, listener.Do(t.Context(), listener.B().Psubscribe().Pattern("[^r]*", "redisson*{heard*").Build()).Error())

	seen := map[string]bool{}
	for seed := range uint64(120) {
		ok := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c := &comparison{
				T: t, rand: rand.New(rand.NewPCG(seed, 0)), client: client, stores: stores, messages: messages, seen: seen,
				key: fmt.Sprint([]string{"heard", "job", "job"}[seed%3], seed), positions: map[string][2]int64{},
			}
			c.model = model{now: &c.now, publish: c.publish}
			for range 100 {
				c.now += time.Millisecond
				c.operate(seed%2 == 0)
				c.compareState()
			}
		})
		require.True(t, ok)
	}
	// Acquire has five outcomes and the other six have two, and there are two special messages.
	require.Len(t, seen, 5+6*2+2)
}

func (c *comparison) publish(m message) {
	channel, payload := scripts.WakeChannel(c.key, m.process), strconv.FormatInt(m.inherited, 10)
	switch {
	case m.process == "" && !strings.HasPrefix(c.key, "heard"):
		return // a release that nobody hears on Redisson's channel takes a shorter way
	case m.process == "":
		channel = scripts.RedissonChannel(c.key)
	case m.notice:
		channel, payload, c.seen["notice"] = m.process, c.key, true
	case m.inherited != 0:
		c.seen["inheritance"] = true
	}
	c.published = append(c.published, channel+" "+payload)
}

func (c *comparison) run(args ...string) rueidis.RedisResult {
	result := c.client.Do(c.Context(), c.client.B().Arbitrary(args...).Build())
	require.NoError(c, result.Error())
	return result
}

func (c *comparison) duration() time.Duration {
	return time.Duration(c.rand.IntN(3))*time.Hour + 30*time.Minute
}

// sometimes returns v one time in n, and otherwise zero.
func sometimes[T int | int64 | string | time.Duration | store.StandIn | store.Place](r *rand.Rand, n int, v T) (zero T) {
	if r.IntN(n) == 0 {
		return v
	}
	return zero
}

func (c *comparison) operate(sharing bool) {
	process := comparedProcesses[c.rand.IntN(len(comparedProcesses))]
	switch n := c.rand.IntN(40); {
	case n < 30:
		c.request(process, c.randomRequest(process, sharing))
	case n < 34 && len(c.sent) > 0:
		c.sent[len(c.sent)-1-c.rand.IntN(min(len(c.sent), 10))]()
	case n < 36:
		c.remove(process)
	case n < 38:
		c.Log("an hour passes")
		c.now += time.Hour
		c.run("EVAL", ageScript, "2", c.key, scripts.QueueKey(c.key))
	case n < 39:
		c.Log("the key and the counter vanish")
		c.model.stakes, c.model.counter, c.lastToken = nil, 0, 0
		c.run("DEL", c.key, scripts.CounterKey(c.key))
	case c.model.free():
		owner, ttl := []string{foreignProcess, silentProcess}[c.rand.IntN(2)], c.duration()
		c.Log(owner, "locks")
		c.model.stakes = []modelStake{{process: owner, expiry: c.now + ttl}}
		c.run("HSET", c.key, owner, "1")
		c.run("PEXPIRE", c.key, strconv.FormatInt(ttl.Milliseconds(), 10))
	}
}

// randomRequest is mostly about the stake that process has, and sometimes wrong about it.
func (c *comparison) randomRequest(process string, sharing bool) store.Request {
	r := c.rand
	c.serial += 2
	req := store.Request{Key: c.key, Serial: c.serial, Since: c.serial - 1, Note: sometimes(r, 2, fmt.Sprint("\"\\\n\xff", c.serial))}
	kept := store.Stake{TTL: c.duration(), Shared: sharing && r.IntN(2) == 0}
	if ours := c.model.stakeOf(process); ours != nil && r.IntN(8) > 0 {
		req.Since, kept.Shared, kept.Permits = ours.since, ours.shared, r.IntN(ours.permits+1)
		if ours.broken { // its process does not know
			req.Since = c.serial - 1
		} else if !ours.shared && r.IntN(2) == 0 {
			req.Serial = ours.serial
		}
	}
	if kept.Shared {
		kept.Permits += sometimes(r, 10, 1)
	}
	// Patience never equals a lease, since the scripts compare the two.
	place := store.Place{Patience: c.duration() + 10*time.Minute, Heir: r.IntN(2) == 0}
	standIn := store.StandIn{Owner: comparedStandIn, TTL: c.duration()}

	switch n := r.IntN(21); {
	case n == 20:
		req.Op = store.Check
	case n < 1:
		req.Op, req.Serial, req.StandIn = store.Acquire, c.serial, standIn
		req.Want = store.Want{Stake: store.Stake{TTL: c.duration()}, Resume: true}
	case n < 9:
		req.Op, req.Serial, req.Want.TTL = store.Acquire, c.serial, c.duration()
		if r.IntN(4) > 0 {
			req.Place = place
		}
		if kept.Shared && r.IntN(3) > 0 {
			req.Keep, req.Place.Heir = kept, false
		}
		req.Yields, req.Deaf = r.IntN(4) == 0, r.IntN(4) == 0
		if w := &req.Want; sharing && r.IntN(4) > 0 {
			weight := r.IntN(3)
			req.Place.Heir = false
			w.Shared, w.Least, w.TTL = true, req.Keep.Permits+weight, max(w.TTL, req.Keep.TTL)
			if w.Permits = w.Least; weight > 0 {
				w.Limit, w.Permits = w.Least+r.IntN(4), w.Least+r.IntN(3)
			}
		} else {
			w.Tokens = sometimes(r, 2, int64(tokensPerGrant))
		}
	case n < 13:
		req.Op, req.Place = store.Release, sometimes(r, 5, store.Place{Patience: place.Patience})
		if kept.Shared && r.IntN(2) == 0 {
			req.Keep = kept
		} else {
			req.StandIn = sometimes(r, 6, store.StandIn{Owner: comparedStandIn, TTL: sometimes(r, 2, standIn.TTL)})
		}
	case n < 15:
		req.Op, req.StandIn = store.Transfer, standIn
	case n < 18:
		req.Op, req.Keep, req.Alert = store.Renew, kept, r.IntN(2) == 0
	case n < 19 && r.IntN(3) == 0:
		req.Op, req.StandIn = store.Restore, standIn
	case n < 19:
		req.Op, req.Keep = store.Restore, kept
	case c.model.counter > 0:
		req.Op = store.Fence
	default:
		req.Op = store.Release
	}
	return req
}

func (c *comparison) remove(process string) {
	stakes := c.model.live()
	if len(stakes) == 0 {
		return
	}
	seen, all := stakes[c.rand.IntN(len(stakes))], c.rand.IntN(2) == 0
	all = all && seen.process != silentProcess // its key may be data
	if seen.serial != 0 {
		seen.since -= sometimes(c.rand, 4, int64(1))
	}
	c.Logf("remove %q, all: %v", seen.owner(), all)
	removal, err := c.stores[process].Remove(c.Context(), c.key, seen.owner(), all)
	require.NoError(c, err)
	require.Len(c, removal.Fields, len(c.model.remove(seen, all, comparedGrace)))
	require.Equal(c, slices.ContainsFunc(c.model.live(), func(s modelStake) bool { return s.broken }), removal.Unfinished)
}

func (s modelStake) owner() string {
	if s.serial == 0 && !s.broken {
		return s.process
	}
	return store.Owner(s.process, s.since)
}

type replied struct {
	reply store.Reply
	err   error
}

type answers chan replied

func (a answers) Receive(reply store.Reply, err error) { a <- replied{reply: reply, err: err} }

func (c *comparison) request(process string, req store.Request) {
	positions := c.positions[process]
	if c.rand.IntN(2) == 0 || req.Want.Resume {
		positions = [2]int64{}
	}
	send := func() {
		c.Logf("%s %+v positions %v", process, req, positions)
		theirs := req
		req.Place.Position, theirs.Place.Position = positions[0], positions[1]
		if req.Op == store.Fence {
			req.Token, theirs.Token = max(c.model.counter, 1), max(c.lastToken, 1)
		}
		var holder string
		if c.model.exclusive() {
			holder = c.model.stakes[0].process
		}
		want, answer := c.model.do(process, &req), make(answers, 1)
		c.stores[process].Submit(&theirs, store.Arriving, answer)
		e := <-answer
		require.NoError(c, e.err)
		got := e.reply
		c.seen[fmt.Sprint(req.Op, got.Outcome)] = true

		// Positions and tokens are times, so only their order can agree.
		require.Equal(c, []int{int(want.Outcome), want.Permits, want.Ahead}, []int{int(got.Outcome), got.Permits, got.Ahead})
		require.Equal(c, want.First, got.First)
		require.Equal(c, want.Broken, got.Broken)
		require.Equal(c, []bool{want.Found, want.Wanted, want.Overlong, want.Position == positions[0], want.FirstToken > 0},
			[]bool{got.Found, got.Wanted, got.Overlong, got.Position == positions[1], got.FirstToken > 0})
		require.InDelta(c, want.Wait, got.Wait, float64(time.Minute))
		if got.Holder.Owner != "" {
			require.True(c, slices.ContainsFunc(c.model.live(), func(s modelStake) bool {
				return got.Holder == store.Holder{Owner: s.owner(), Note: s.note}
			}), "%+v has no stake", got.Holder)
		} else if got.Outcome == store.Refused && got.Wait > 0 && c.model.exclusive() {
			require.True(c, c.model.stakes[0].process != holder, "a refusal names the holder")
		}
		if got.Position != 0 {
			c.positions[process] = [2]int64{want.Position, got.Position}
		}
		if got.FirstToken > 0 {
			require.Greater(c, got.FirstToken, c.lastToken)
			require.Equal(c, want.FirstToken == want.LastToken, got.FirstToken == got.LastToken)
			require.Less(c, got.LastToken-got.FirstToken, req.Want.Tokens)
			c.lastToken = got.LastToken
		}
	}
	c.sent = append(c.sent, send)
	send()
}

func (c *comparison) compareState() {
	want := store.Status{Key: c.key, Waiting: c.model.waiting()}
	for i, s := range c.model.live() {
		if i == 0 {
			want.Owner, want.Note = s.owner(), s.note
		}
		if s.shared {
			want.Sharers, want.Permits = want.Sharers+1, want.Permits+s.permits
		}
	}
	all, err := c.stores[comparedProcesses[0]].Statuses(c.Context(), []string{c.key}, store.Operating)
	require.NoError(c, err)
	got := all[0]
	require.InDelta(c, c.model.ttl(), got.TTL, float64(time.Minute))
	got.TTL, got.Stable = 0, 0
	require.Equal(c, want, got)

	queueTTL, err := c.run("PTTL", scripts.QueueKey(c.key)).AsInt64()
	require.NoError(c, err)
	require.NotEqualValues(c, -1, queueTTL, "the queue expires")
	for _, place := range c.model.queue {
		require.Greater(c, time.Duration(queueTTL)*time.Millisecond, place.death-c.now-time.Minute, "but not before its places")
		heir, _ := c.client.Do(c.Context(), c.client.B().Zscore().Key(scripts.QueueKey(c.key)).Member("#"+place.process).Build()).AsFloat64()
		require.EqualValues(c, place.heir, -2*heir, "a place has the serial that last wrote it")
	}

	c.run("PUBLISH", "end", "")
	var heard []string
	for m := <-c.messages; m.Channel != "end"; m = <-c.messages {
		heard = append(heard, m.Channel+" "+m.Message)
	}
	require.Equal(c, strings.Join(slices.Sorted(slices.Values(c.published)), "\n"), strings.Join(slices.Sorted(slices.Values(heard)), "\n"))
	c.published = nil
}
