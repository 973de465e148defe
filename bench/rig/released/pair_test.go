//go:build released

package released_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/released"
)

// A pair is two processes, of which a takes the lock first.
type pair struct {
	site
	a, b *process
}

func TestEachSideReadsTheOther(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		o, c := start(t, old, s.Settings), start(t, current, s.Settings)
		for title, p := range map[string]pair{"released first": {s, o, c}, "current first": {s, c, o}} {
			for story, test := range map[string]func(*testing.T, string){
				"status":       p.status,
				"wake-up":      p.wakeUp,
				"odd names":    p.oddNames,
				"minimum hold": p.minimumHold,
				"force":        p.force,
			} {
				t.Run(title+"/"+story, func(t *testing.T) { test(t, t.Name()) })
			}
		}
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
