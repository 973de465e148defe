//go:build released

package released_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The lock passes from each version to each version.
func TestOneQueueServesBothInOrder(t *testing.T) {
	eachSite(t, releases, func(t *testing.T, s site, old version) {
		name := t.Name()
		observers := []*process{start(t, old, s.Settings), start(t, current, s.Settings)}
		h := observers[1].lock(t, request{Name: name})

		var line []func() (hold, error)
		for _, v := range []version{current, old, old, current, current} {
			line = append(line, start(t, v, s.Settings).ask(request{Name: name}))
			s.awaitSleep(t, observers[0], name, len(line))
		}
		for i, waiter := range line {
			require.NoError(t, h.unlock())
			h = granted(t, waiter) // times out if another has passed it
			for _, observer := range observers {
				s.awaitSleep(t, observer, name, len(line)-1-i)
				require.Contains(t, observer.status(t, name).Owner, h.holder.mark)
				observer.requireTaken(t, name)
			}
		}
		require.NoError(t, h.unlock())
		for _, observer := range observers {
			observer.awaitIdle(t, name)
		}
	})
}

// The first release takes a message for a wake-up and nothing more, so no key may be written for
// it. It is frozen here so that it cannot take the lock by itself.
func TestTheKeyIsNotHandedToTheFirstRelease(t *testing.T) {
	t.Parallel()
	s, name := standalone(t), t.Name()
	holder, sleeper := start(t, current, s.Settings), start(t, format1, s.Settings)
	h := holder.lock(t, request{Name: name})
	waiter := sleeper.ask(request{Name: name})
	s.awaitSleep(t, holder, name, 1)

	sleeper.Freeze()
	require.NoError(t, h.unlock())
	require.False(t, holder.status(t, name).Locked)
	holder.requireTaken(t, name) // the place is kept
	sleeper.Thaw()
	require.NoError(t, granted(t, waiter).unlock())
}

// Later releases hand the key to each other. The heir is frozen so that it cannot take the lock by itself.
func TestTheKeyIsHandedFromVersionToVersion(t *testing.T) {
	onSite(t, standalone, releases[1:], func(t *testing.T, s site, old version) {
		s.Recheck = patience // which bounds how long a key that is handed over lasts
		s.eachPair(t, old, func(t *testing.T, p pair) {
			name := t.Name()
			h := p.a.lock(t, request{Name: name})
			waiter := p.b.ask(request{Name: name})
			s.awaitSleep(t, p.a, name, 1)

			p.b.Freeze()
			require.NoError(t, h.unlock())
			require.Contains(t, p.a.status(t, name).Owner, p.b.mark)
			p.b.Thaw()
			h = granted(t, waiter)
			p.a.requireTaken(t, name)
			require.NoError(t, h.unlock())
		})
	})
}

// Each version sweeps up the other's dead waiters, whatever those have stored.
func TestADeadWaiterHoldsNobodyUp(t *testing.T) { onSite(t, standalone, releases, sweepTheDead) }

func sweepTheDead(t *testing.T, s site, old version) {
	s.Recheck = 200 * time.Millisecond
	for dead, live := range map[version]version{old: current, current: old} {
		t.Run(string(dead), func(t *testing.T) {
			name := t.Name()
			holder, victim, next := start(t, live, s.Settings), start(t, dead, s.Settings), start(t, live, s.Settings)
			h := holder.lock(t, request{Name: name})
			victim.ask(request{Name: name, Renewed: never})
			holder.awaitQueue(t, name, 1)
			waiter := next.ask(request{Name: name})
			holder.awaitQueue(t, name, 2)

			victim.Kill()
			require.NoError(t, h.unlock())
			require.NoError(t, granted(t, waiter).unlock())
			holder.awaitIdle(t, name)
		})
	}
}
