//go:build released

package released_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/released"
)

// grace is how long a lock that is broken in format 3 keeps the next holder out, unless its holder
// lets go sooner.
const grace = 500 * time.Millisecond

// A trio is a holder, a process that waits for it, and an operator who breaks the lock.
type trio struct {
	site
	holder, waiter, operator *process
}

func TestABreakByEitherIsSafeForTheOther(t *testing.T) {
	eachSite(t, releases, func(t *testing.T, s site, old version) {
		for _, v := range [][3]version{
			{old, old, current}, {old, current, current}, {current, old, current},
			{current, current, old}, {current, old, old}, {old, current, old},
		} {
			t.Run(fmt.Sprintf("%s holds, %s waits, %s breaks", v[0], v[1], v[2]), func(t *testing.T) {
				c := trio{s, start(t, v[0], s.Settings), start(t, v[1], s.Settings), start(t, v[2], s.Settings)}
				c.slowHolder(t, request{Name: t.Name() + "/exclusive", Fixed: never})
				if c.holder.version != format1 {
					c.slowHolder(t, request{Name: t.Name() + "/shared", Fixed: never, Kind: kind{Shared: true}})
				}
				c.deadHolder(t, t.Name()+"/dead")
			})
		}
	})
}

// slowHolder freezes the holder for the first part of the grace. A waiter that does not wait for it
// then shows, however fast the notice is.
func (c trio) slowHolder(t *testing.T, r request) {
	broken := c.holder.lock(t, r)
	c.awaitSettled(t, r.Name)
	waiter := c.waiter.ask(request{Name: r.Name, Fixed: never})
	c.awaitSleep(t, c.operator, r.Name, 1)

	c.holder.Freeze()
	began := time.Now()
	var removed bool
	call := c.operator.client.Go("Service.ForceUnlock", r.Name, &removed, nil)
	time.Sleep(grace / 5)
	c.holder.Thaw()
	require.NoError(t, (<-call.Done).Error)
	require.True(t, removed)

	next := granted(t, waiter)
	if c.operator.version.hasFormat3() {
		require.GreaterOrEqual(t, next.At.Sub(began), grace/5, "the waiter did not wait for the holder")
	}
	switch {
	case c.holder.version == format1 || c.operator.version == format1: // no notice is heard, or none sent
	case c.operator.version.hasFormat3() && next.At.Sub(began) < grace:
		require.ErrorContains(t, broken.err(), released.Lost, "the grace ended before the holder knew")
	default:
		broken.awaitLost(t)
	}
	require.ErrorContains(t, broken.unlock(), released.Lost)
	c.holder.requireTaken(t, r.Name)
	require.NoError(t, next.unlock())
	c.operator.awaitIdle(t, r.Name)
}

// The waiter never rechecks and last saw an hour's lease, so the break itself must wake it.
func (c trio) deadHolder(t *testing.T, name string) {
	c.holder.lock(t, request{Name: name, Fixed: never})
	c.awaitSettled(t, name)
	waiter := c.waiter.ask(request{Name: name})
	c.awaitSleep(t, c.operator, name, 1)
	c.holder.Kill()
	c.operator.forceUnlock(t, name)
	require.NoError(t, granted(t, waiter).unlock())
}
