//go:build released

package released_test

import (
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/released"
	"github.com/actorlock/actorlock/scripts"
)

// A pair is two processes, of which a takes the lock first.
type pair struct {
	site
	a, b *process
}

// eachPair runs test with the released process first, and with the current one first.
func (s site) eachPair(t *testing.T, old version, test func(*testing.T, pair)) {
	o, c := start(t, old, s.Settings), start(t, current, s.Settings)
	t.Run("released first", func(t *testing.T) { test(t, pair{s, o, c}) })
	t.Run("current first", func(t *testing.T) { test(t, pair{s, c, o}) })
}

func TestEachSideReadsTheOther(t *testing.T) {
	eachSite(t, releases, func(t *testing.T, s site, old version) {
		s.eachPair(t, old, func(t *testing.T, p pair) {
			stories := map[string]func(*testing.T, string){
				"status":       p.status,
				"wake-up":      p.wakeUp,
				"tokens":       p.tokens,
				"odd names":    p.oddNames,
				"minimum hold": p.minimumHold,
				"force":        p.force,
			}
			if old != format1 {
				maps.Copy(stories, p.format2Stories())
			}
			if old.hasFormat3() {
				maps.Copy(stories, p.format3Stories())
			}
			for title, story := range stories {
				t.Run(title, func(t *testing.T) { story(t, t.Name()) })
			}
		})
	})
}

func (p pair) status(t *testing.T, name string) {
	h := p.a.lock(t, request{Name: name, Fixed: never})
	p.b.requireTaken(t, name)
	status := p.b.status(t, name)
	require.True(t, status.Locked)
	require.True(t, strings.HasPrefix(status.Owner, p.a.mark), "%s does not belong to %s", status.Owner, p.a.mark)
	require.WithinDuration(t, time.Now(), status.Since, patience)
	require.InEpsilon(t, never, status.TTL, 0.05)
	require.NoError(t, h.unlock())
	require.Zero(t, p.b.status(t, name))
}

func (p pair) wakeUp(t *testing.T, name string) {
	first := p.a.lock(t, request{Name: name, Fence: true})
	waiter := p.b.ask(request{Name: name, Fence: true})
	p.awaitSleep(t, p.a, name, 1)
	require.NoError(t, first.unlock())
	second := granted(t, waiter)
	require.Greater(t, second.Token, first.Token)
	require.NoError(t, second.unlock())
}

// A counter that is far ahead of the clock shows that each goes on from what the other stored.
func (p pair) tokens(t *testing.T, name string) {
	last := int64(1) << 52
	stored := 0
	for _, server := range p.servers {
		// On a Cluster, all nodes but one refuse.
		if server.Do("SET", scripts.CounterKey(p.Prefix+name), strconv.FormatInt(last, 10)).Error() == nil {
			stored++
		}
	}
	require.Equal(t, len(p.URLs), stored)
	for _, each := range []*process{p.a, p.b, p.a, p.b} {
		h := each.lock(t, request{Name: name, Fence: true})
		require.Greater(t, h.Token, last)
		last = h.Token
		require.NoError(t, h.unlock())
	}
}

// Braces decide what a name's queue and channels are called.
func (p pair) oddNames(t *testing.T, prefix string) {
	for _, suffix := range []string{"{tag}", "}stray{%", " 库存\n"} {
		name := prefix + suffix
		h := p.a.lock(t, request{Name: name})
		waiter := p.b.ask(request{Name: name})
		p.awaitSleep(t, p.a, name, 1)
		require.NoError(t, h.unlock())
		require.NoError(t, granted(t, waiter).unlock())
	}
}

func (p pair) minimumHold(t *testing.T, name string) {
	require.NoError(t, p.a.lock(t, request{Name: name, MinHold: never}).unlock())
	p.b.requireTaken(t, name)
	status := p.b.status(t, name)
	require.InEpsilon(t, never, status.TTL, 0.05)
	require.Zero(t, status.Since, "only the minimum hold is left")
	p.b.forceUnlock(t, name)

	const minimum = 300 * time.Millisecond
	asked := time.Now()
	require.NoError(t, p.a.lock(t, request{Name: name, MinHold: minimum}).unlock())
	require.NoError(t, p.b.lock(t, request{Name: name}).unlock())
	require.GreaterOrEqual(t, time.Since(asked), minimum)
}

func (p pair) force(t *testing.T, name string) {
	broken := p.a.lock(t, request{Name: name, Fixed: never})
	p.b.forceUnlock(t, name)
	next := p.b.lock(t, request{Name: name})
	require.ErrorContains(t, broken.unlock(), released.Lost)
	p.a.requireTaken(t, name)
	require.NoError(t, next.unlock())
}
