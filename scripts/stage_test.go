package scripts_test

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

//go:embed testdata/stage.lua
var stageSource string

func staged(source string) *rueidis.Lua {
	return rueidis.NewLuaScript(strings.Replace(stageSource, "--#script", source, 1))
}

var (
	allTiers        = staged(scripts.Tiered())
	operationsAlone = staged(scripts.OperationsAlone())
	adminScript     = staged(scripts.Admin.Source)
	oneCommand      = staged(`return redis.call(unpack(ARGV))`)

	// As in Redis, a key lives through the millisecond in which its PTTL is 0.
	dropExpired = staged(`
for _, key in ipairs(server.call('HKEYS', DEADLINES)) do
  if server.call('PTTL', key) > 0 and server.call('HGET', DEADLINES, key) + 0 < clock_ms then
    server.call('DEL', key)
  end
end
return 1`)

	describeKeys = staged(`
local lines = {}
for _, key in ipairs(server.call('KEYS', '*')) do
  local kind = server.call('TYPE', key).ok
  local pairs = kind == 'hash' and server.call('HGETALL', key)
    or kind == 'zset' and server.call('ZRANGE', key, '0', '-1', 'WITHSCORES')
    or { kind, server.call('GET', key) }
  local entries = {}
  for i = 1, #pairs, 2 do
    table.insert(entries, pairs[i] .. '=' .. pairs[i + 1])
  end
  table.sort(entries)
  if key ~= DEADLINES then
    table.insert(lines, key .. ' for ' .. text(run('PTTL', key)) .. ' ms: ' .. table.concat(entries, ' '))
  end
end
return lines`)
)

// opening is the time at which a stage's clock starts.
var opening = time.UnixMicro(1_798_232_400_000_000)

// A stage is one database of a real server, whose clock stands still until the test moves it.
// So a test can state each expiry exactly, and two stages can be compared.
type stage struct {
	t      *testing.T
	server *redistest.Server
	client rueidis.Client

	locks   *rueidis.Lua // serves the processes' requests
	now     time.Time    // on the server's clock
	denied  []string     // commands that the scripts may not run
	sharded bool         // messages go by SPUBLISH

	last trace // of the latest request, batch or operator's call
}

// A trace is what the scripts did, beside changing keys.
type trace struct {
	messages  []string // each is the command, the channel and the payload
	commands  []string // each is the command and its first argument
	bytesRead int      // in the replies to those commands
	tier      int      // the last that a call of allTiers reached, from 1 to 3
}

func newStage(t *testing.T) *stage { return stageOn(t, redistest.NewServer(t), 0) }

func stageOn(t *testing.T, server *redistest.Server, database int) *stage {
	t.Helper()
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{server.Addr()}, SelectDB: database, ForceSingleClient: true, DisableCache: true, PipelineMultiplex: -1,
	})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return &stage{t: t, server: server, client: client, locks: allTiers, now: opening}
}

// reset empties the stage for another test.
func (s *stage) reset(t *testing.T) {
	*s = stage{t: t, server: s.server, client: s.client, locks: s.locks, now: opening}
	require.NoError(t, s.client.Do(t.Context(), s.client.B().Flushdb().Build()).Error())
}

// eval runs a staged script, as a user who is denied some commands.
func (s *stage) eval(script *rueidis.Lua, denied, keys, args []string) (rueidis.RedisMessage, trace) {
	s.t.Helper()
	setting := []string{strconv.FormatInt(s.now.UnixMicro(), 10), " " + strings.Join(denied, " ") + " "}
	report, err := script.Exec(s.t.Context(), s.client, keys, slices.Concat(setting, args)).ToArray()
	require.NoError(s.t, err)
	return report[0], trace{
		messages:  s.texts(report[1]),
		commands:  s.texts(report[2]),
		bytesRead: int(s.number(report[3])),
		tier:      int(s.number(report[4])),
	}
}

func (s *stage) texts(message rueidis.RedisMessage) []string {
	texts, err := message.AsStrSlice()
	require.NoError(s.t, err)
	return texts
}

func (s *stage) number(message rueidis.RedisMessage) int64 {
	n, err := message.AsInt64()
	require.NoError(s.t, err)
	return n
}

func (s *stage) call(script *rueidis.Lua, call link.Call) link.Result {
	s.t.Helper()
	result := link.Result{Peer: &store.Peer{Keeps: true}}
	result.Message, s.last = s.eval(script, s.denied, call.Keys, call.Args)
	return result
}

func (s *stage) codec(process string) wire.Codec {
	return wire.Codec{Process: scripts.OwnerPrefix + process, Traits: link.Traits{Sharded: s.sharded}}
}

// An answer is a reply, or the error that came in its place.
type answer struct {
	store.Reply
	err error
}

// batch sends a process's requests in one call.
func (s *stage) batch(process string, requests ...store.Request) []answer {
	s.t.Helper()
	var pointers []*store.Request
	for i := range requests {
		pointers = append(pointers, &requests[i])
	}
	var call link.Call
	s.codec(process).Encode(&call, pointers)
	answers := make([]answer, len(requests))
	require.NoError(s.t, wire.Decode(pointers, s.call(s.locks, call), func(i int, reply store.Reply, err error) {
		reply.Peer = nil
		answers[i] = answer{reply, err}
	}))
	return answers
}

// try sends one request, for the key job.
func (s *stage) try(process string, request store.Request) answer {
	s.t.Helper()
	request.Key = job
	return s.batch(process, request)[0]
}

// expect is try for a request that must have the outcome.
func (s *stage) expect(outcome store.Outcome, process string, request store.Request) store.Reply {
	s.t.Helper()
	got := s.try(process, request)
	require.NoError(s.t, got.err)
	require.Equal(s.t, outcome, got.Outcome, "%s of %s", request.Op, process)
	return got.Reply
}

// query sends one query of the admin script.
func (s *stage) query(query wire.Query) (answer link.Result) {
	s.t.Helper()
	var call link.Call
	s.codec("operator").EncodeQueries(&call, []*wire.Query{&query})
	wire.Split(query.Form, 1, s.call(adminScript, call), func(_ int, part link.Result) { answer = part })
	return answer
}

func (s *stage) status(key string, how wire.Reading) store.Status {
	return wire.DecodeStatus(key, s.query(wire.Status(key, how)))
}

func (s *stage) parties(key string) ([]store.Party, error) {
	return wire.DecodeParties(s.query(wire.Parties(key)))
}

func (s *stage) remove(key, owner string, all bool) (store.Removal, error) {
	return wire.DecodeRemove(s.query(wire.Remove(key, owner, all)))
}

// command runs a command as another client would.
func (s *stage) command(args ...string) rueidis.RedisMessage {
	s.t.Helper()
	reply, _ := s.eval(oneCommand, nil, nil, args)
	return reply
}

// pass moves the clock, which may go back.
func (s *stage) pass(d time.Duration) {
	s.now = s.now.Add(d)
	s.eval(dropExpired, nil, nil, nil)
}

// keys describes all that is stored, in a line for each key.
func (s *stage) keys() []string {
	lines, _ := s.eval(describeKeys, nil, nil, nil)
	return slices.Sorted(slices.Values(s.texts(lines)))
}

// The PTTL of a key that has no expiry, and of one that does not exist.
const (
	permanent = -1 * time.Millisecond
	absent    = -2 * time.Millisecond
)

func (s *stage) ttl(key string) time.Duration {
	return time.Duration(s.number(s.command("PTTL", key))) * time.Millisecond
}

func (s *stage) expire(key string, ttl time.Duration) {
	s.command("PEXPIRE", key, strconv.FormatInt(ttl.Milliseconds(), 10))
}

// fields returns those of the lock job, sorted.
func (s *stage) fields() []string {
	return slices.Sorted(slices.Values(s.texts(s.command("HKEYS", job))))
}

// members returns those of job's queue, by score.
func (s *stage) members() []string {
	return s.texts(s.command("ZRANGE", scripts.QueueKey(job), "0", "-1"))
}

// listen subscribes to channels until the test ends.
func (s *stage) listen(command string, channels ...string) {
	s.t.Helper()
	listener, _ := s.client.Dedicate()
	s.t.Cleanup(listener.Close)
	listener.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(rueidis.PubSubMessage) {}})
	for _, channel := range channels {
		subscribe := map[string]func() rueidis.Completed{
			"SUBSCRIBE":  func() rueidis.Completed { return listener.B().Subscribe().Channel(channel).Build() },
			"PSUBSCRIBE": func() rueidis.Completed { return listener.B().Psubscribe().Pattern(channel).Build() },
			"SSUBSCRIBE": func() rueidis.Completed { return listener.B().Ssubscribe().Channel(channel).Build() },
		}[command]
		require.NoError(s.t, listener.Do(s.t.Context(), subscribe()).Error())
	}
}

// canShard reports whether the server has SPUBLISH, which came with Redis 7.
func (s *stage) canShard() bool { return s.server.Do("SPUBLISH", "nobody", "0").Error() == nil }

// score returns that of a member of job's queue.
func (s *stage) score(member string) int64 {
	reply := s.command("ZSCORE", scripts.QueueKey(job), member)
	score, err := reply.AsFloat64()
	require.NoError(s.t, err)
	return int64(score)
}
