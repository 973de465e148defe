//go:build released

package released_test

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/released"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// format3Stories are those for a pair in which both have pools, Watch and Parties.
func (p pair) format3Stories() map[string]func(*testing.T, string) {
	return map[string]func(*testing.T, string){"pool": p.pool, "busy pool": p.busyPool, "parties": p.parties, "watch": p.watch}
}

// Callers of both versions must find the same turnstile, in whatever order they give the names.
func (p pair) pool(t *testing.T, prefix string) {
	x, y := prefix+"/x", prefix+"/y"
	forward, backward := request{Pool: []string{x, y}}, request{Pool: []string{y, x}}
	turnstile := scripts.PoolKey(forward.Pool)
	one, other := p.a.lock(t, forward), p.a.lock(t, forward)
	p.b.requireRefused(t, backward)

	first := p.b.ask(backward)
	p.awaitSleep(t, p.a, x, 1)
	p.awaitSleep(t, p.a, y, 1)
	require.Contains(t, p.a.status(t, turnstile).Owner, p.b.mark)
	second := p.a.ask(forward)
	p.awaitSleep(t, p.b, turnstile, 1)

	require.NoError(t, one.unlock())
	one = granted(t, first)
	require.NoError(t, other.unlock())
	other = granted(t, second)
	p.b.requireRefused(t, backward)
	require.NoError(t, one.unlock())
	require.NoError(t, other.unlock())
	for _, name := range []string{x, y, turnstile} {
		p.a.awaitIdle(t, name)
	}
}

// Each side keeps more callers at the pool than it has names, until both have been served many times.
// A side that starved would run out of its wait.
func (p pair) busyPool(t *testing.T, prefix string) {
	const callers, enough = 4, 20
	r := request{Pool: []string{prefix + "/x", prefix + "/y", prefix + "/z"}}
	var served [2]atomic.Int64
	var all sync.WaitGroup
	for side, process := range []*process{p.a, p.b} {
		for range callers {
			all.Go(func() {
				for min(served[0].Load(), served[1].Load()) < enough && !t.Failed() {
					h, err := process.ask(r)()
					if assert.NoError(t, err) {
						served[side].Add(1)
						time.Sleep(5 * time.Millisecond)
						assert.NoError(t, h.unlock())
					}
				}
			})
		}
	}
	all.Wait()
	t.Logf("they were served %d and %d times", served[0].Load(), served[1].Load())
}

func (p pair) parties(t *testing.T, name string) {
	h := p.a.lock(t, request{Name: name})
	p.awaitSettled(t, name)
	err := p.b.client.Call("Service.Lock", request{Name: name}, nil)
	require.ErrorContains(t, err, p.a.mark, "a refusal names the holder")
	waiter := p.b.ask(request{Name: name})
	p.awaitSleep(t, p.a, name, 1)
	for _, each := range []*process{p.a, p.b} {
		var parties []manager.Party
		require.NoError(t, each.client.Call("Service.Parties", name, &parties))
		require.Len(t, parties, 2)
		require.Contains(t, parties[0].Owner, p.a.mark)
		require.True(t, parties[0].Holds)
		require.Equal(t, p.b.mark, parties[1].Owner)
		require.WithinDuration(t, time.Now(), parties[1].Since, patience)
	}
	require.NoError(t, h.unlock())
	require.NoError(t, granted(t, waiter).unlock())
}

// The watcher never rechecks, so only Redis's tracking of the key can show it the leader.
func (p pair) watch(t *testing.T, name string) {
	const note = "10.0.0.7:8080"
	var seen manager.Status
	p.b.status(t, name) // which loads the script
	before := p.scriptsRun(t)
	watching := p.b.client.Go("Service.Watch", released.Awaited{Name: name, Note: note, Wait: patience}, &seen, nil)
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Greater(t, p.scriptsRun(t), before) }, patience, 2*time.Millisecond)
	require.NoError(t, redistest.AwaitSilence(p.servers...))

	h := p.a.lock(t, request{Name: name, Kind: kind{Note: note}})
	require.NoError(t, (<-watching.Done).Error)
	require.Contains(t, seen.Owner, p.a.mark)
	require.NoError(t, h.unlock())
}

func (s site) scriptsRun(t require.TestingT) (total int) {
	for _, server := range s.servers {
		calls, err := server.Calls("eval", "evalsha")
		require.NoError(t, err)
		total += calls
	}
	return total
}

// data has the application write into a's lock, on one server. Neither may then take the hash for a lock.
func (p pair) data(t *testing.T, name string) {
	h := p.a.lock(t, request{Name: name})
	require.NoError(t, p.servers[0].Do("HSET", p.Prefix+name, "balance", "42").Error())
	require.ErrorContains(t, h.extend(time.Minute), released.Lost)
	require.ErrorContains(t, p.b.client.Call("Service.Lock", request{Name: name}, nil), released.Invalid)
	require.ErrorContains(t, p.b.client.Call("Service.ForceUnlock", name, nil), released.Invalid)
	fields, err := p.servers[0].Do("HGETALL", p.Prefix+name).AsStrSlice()
	require.NoError(t, err)
	require.Equal(t, []string{"balance", "42"}, fields)
}

// These stories reach into the server, or stand between it and a process.
func TestEachSideReadsWhatTheOtherLeavesAfterTrouble(t *testing.T) {
	onSite(t, standalone, releases[2:], func(t *testing.T, s site, old version) {
		s.eachPair(t, old, func(t *testing.T, p pair) {
			t.Run("broken stake", func(t *testing.T) { p.brokenStake(t, t.Name()) })
			t.Run("failed resume", func(t *testing.T) { p.failedResume(t, t.Name()) })
			t.Run("dead at the turnstile", func(t *testing.T) { p.deadAtTheTurnstile(t, t.Name()) })
		})
		// Without the right to PERSIST, an expiry of 200 years stands for none.
		t.Run("data", func(t *testing.T) {
			s.restricted(t, old).eachPair(t, old, func(t *testing.T, p pair) { p.data(t, t.Name()) })
		})
	})
}

// proxied starts a process that reaches the site's one server through a proxy.
func (s site) proxied(t *testing.T, v version) (*process, *redistest.Proxy) {
	proxy := redistest.NewProxy(t, s.servers[0].Addr())
	s.URLs = []string{proxy.URL()}
	return start(t, v, s.Settings), proxy
}

func hasTerm(command []string, term string) bool {
	return slices.ContainsFunc(command, func(argument string) bool { return strings.Contains(argument, term) })
}

func awaitSprung(t *testing.T, trap *redistest.Trap) {
	t.Helper()
	select {
	case <-trap.Sprung():
	case <-time.After(patience):
		require.FailNow(t, "the command was never sent")
	}
}

// breakForGood runs the script with which v breaks a lock, and in the same transaction takes away
// the end of the grace. So there is time to read the broken stake, and only a release can clear it.
func (s site) breakForGood(t *testing.T, v version, name string) {
	operator, proxy := s.proxied(t, v)
	var script []any
	trap := proxy.Once(func(command []string) bool {
		if !hasTerm(command, `"op":"remove"`) {
			return false
		}
		for _, argument := range command {
			script = append(script, argument)
		}
		return true
	}, redistest.HoldRequest)
	operator.client.Go("Service.ForceUnlock", name, new(bool), nil)
	awaitSprung(t, trap)
	operator.Kill()

	client := redis.NewClient(&redis.Options{Addr: s.servers[0].Addr()})
	_, err := client.TxPipelined(t.Context(), func(tx redis.Pipeliner) error {
		tx.Do(t.Context(), script...)
		tx.PExpire(t.Context(), s.Prefix+name, never)
		return nil
	})
	require.NoError(t, err)
	require.NoError(t, client.Close())
}

// brokenStake has b's version break the lock of a, for which a process of a's version waits.
func (p pair) brokenStake(t *testing.T, name string) {
	next := start(t, p.a.version, p.Settings)
	broken := p.a.lock(t, request{Name: name, Fixed: never})
	waiter := next.ask(request{Name: name})
	p.awaitSleep(t, p.b, name, 1)

	p.a.Freeze()
	p.breakForGood(t, p.b.version, name)
	for _, observer := range []*process{next, p.b} {
		p.awaitSleep(t, observer, name, 1)
		require.Equal(t, p.a.mark+":0", observer.status(t, name).Owner)
	}
	p.a.Thaw()
	h := granted(t, waiter)
	require.ErrorContains(t, broken.err(), released.Lost)
	require.NoError(t, h.unlock())
}

// A ticket does not carry the note, but says that there is one. A Resume that fails must put it back.
func (p pair) failedResume(t *testing.T, name string) {
	const note = "order 42"
	ticket := p.a.lock(t, request{Name: name, Kind: kind{Note: note}}).transfer(t, never)
	resume := request{Name: name, Kind: kind{Ticket: ticket}}
	reserved := p.b.status(t, name)
	require.True(t, strings.HasSuffix(reserved.Owner, "-noted/transfer"), reserved.Owner)
	require.Equal(t, note, reserved.Note)

	worker, proxy := p.proxied(t, p.b.version)
	worker.requireTaken(t, name) // which loads the script
	trap := proxy.Once(func(command []string) bool { return hasTerm(command, `"resume"`) }, redistest.HoldReply)
	outcome := worker.ask(resume)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, p.a.status(t, name).Owner, worker.mark)
	}, patience, 2*time.Millisecond)
	closing := worker.client.Go("Service.Close", patience, nil, nil)
	_, err := outcome()
	require.Error(t, err)
	trap.Release()
	require.NoError(t, (<-closing.Done).Error)

	restored := p.a.status(t, name)
	require.Equal(t, reserved.Owner, restored.Owner)
	require.Equal(t, note, restored.Note)
	require.NoError(t, p.a.lock(t, resume).unlock())
}

// The turnstile is no lock of the application's, and its holder's death delays a pool only briefly.
func (p pair) deadAtTheTurnstile(t *testing.T, name string) {
	settings := p.Settings
	settings.Recheck = 200 * time.Millisecond
	victim, next := start(t, p.a.version, settings), start(t, p.b.version, settings)
	r := request{Pool: []string{name}}
	h := p.a.lock(t, r)
	victim.ask(r)
	p.a.awaitQueue(t, name, 1)
	waiter := next.ask(r)
	p.a.awaitQueue(t, scripts.PoolKey(r.Pool), 1)
	require.Len(t, p.b.list(t, name), 1)

	victim.Kill()
	require.NoError(t, h.unlock())
	require.NoError(t, granted(t, waiter).unlock())
}
