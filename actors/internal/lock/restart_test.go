package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func TestOnlyAnOperatorEndsAMinimumHoldWithItsKey(t *testing.T) {
	for broken, hasStandIn := range map[bool]bool{false: true, true: false} {
		s := newStory(t)
		s.hold(minHold)
		s.send(Noticed{})
		s.reply(store.Renew, store.Reply{Outcome: store.Lost, Broken: broken})
		require.Equal(t, hasStandIn, s.expect(store.Release).StandIn.TTL > 0)
	}
}

// A job holds a lock on servers 0 and 1, and server 0 comes back empty. So all hangs on
// server 1. The simulation's checks see that nobody enters during the minimum hold.
func TestAMinimumHoldOutlastsARestartUnderABareMajority(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		work      time.Duration
		cutAt     time.Duration // from when server 1 cannot be reached for a while; 0 for never
		handedOff bool          // the job follows another caller
		rivals    []int         // the processes that then have a waiter. The job's is 0.
	}{
		"the release misses the last server, and a rival waits":   {work: 20 * ms, cutAt: 15 * ms, rivals: []int{1, 0}},
		"the release misses it, and only its own process waits":   {work: 20 * ms, cutAt: 15 * ms, rivals: []int{0}},
		"the release misses it, after a handoff":                  {work: 20 * ms, cutAt: 35 * ms, rivals: []int{0}, handedOff: true},
		"the first renewal finds the key gone while the job runs": {work: 150 * ms, rivals: []int{1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(0, 3, nil, tally{})
			s.cfg = Config{Turn: 50 * ms, Recheck: time.Second, Timeout: time.Second, MaxWaiters: 4, Lease: 3 * time.Second, Redlock: true}
			s.latency = 100 * time.Microsecond
			s.work = c.work
			holder := s.startProcess()
			s.startProcess()

			s.servers[2].stakes = []modelStake{{process: "what is left of an earlier lock", expiry: 5 * ms}}
			if c.handedOff {
				holder.startCaller(leased(3*time.Second), nil)
			}
			holder.startCaller(Request{Lease: 3 * time.Second, MinHold: time.Second}, nil)
			s.after(10*ms, nil, func() {
				s.comeBackEmpty(s.servers[0])
				for _, i := range c.rivals {
					s.processes[i].startCaller(leased(3*time.Second), nil)
				}
			})
			if c.cutAt > 0 {
				s.after(c.cutAt, nil, func() { holder.links[1].cutUntil = s.now + 50*ms })
			}
			s.run()
			require.Empty(t, s.failure)
			require.Equal(t, s.arrivals, s.holds)
		})
	}
}
