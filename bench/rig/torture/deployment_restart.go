package main

import (
	"math/rand/v2"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// In these deployments a primary restarts empty, and half of the clients are slow to reach it again.
// All reach it within the pause, and none has just started. So no overlap is excused.

// slowness is for how long after the restart the slow clients are refused.
const slowness = rivalsPause / 5

// startRestarting takes whether the clients use the default lease. That outlasts the pause, so only
// a check can tell a holder in time. The short one is as brief as a server's uptime is exact.
func startRestarting(defaults bool) (*deployment, error) {
	s, err := redistest.StartServer()
	if err != nil {
		return nil, err
	}
	set := replicaSet{func(string) (*server, error) { return s, nil }, func() error { return nil }}
	return &deployment{access: access{URLs: []string{s.URL()}, Defaults: defaults}, servers: []*server{s}, plot: restarts(set)}, nil
}

func startRestartingCluster(string) (*deployment, error) {
	c, err := redistest.StartCluster()
	if err != nil {
		return nil, err
	}
	set := replicaSet{c.Primary, c.Settle}
	return &deployment{access: access{URLs: []string{c.URL()}, Defaults: true}, servers: c.Servers, plot: restarts(set)}, nil
}

func restarts(set replicaSet) func(*trial) []fault {
	return func(t *trial) []fault {
		return []fault{{name: "primary restarted empty", inject: func(rng *rand.Rand) error {
			primary, err := set.primary(pick(rng, posts))
			if err != nil {
				return err
			}
			slow, _ := halves(rng, t.fleet)
			killed := time.Now()
			if err := restartAwayFrom(primary, slow); err != nil {
				return err
			}
			if err := t.judgePause(primary, killed); err != nil {
				return err
			}
			defer time.Sleep(2 * rivalsPause) // so that the next restart finds holders
			return set.settle()
		}}}
	}
}

func restartAwayFrom(primary *server, slow []*member) error {
	primary.Kill()
	for _, m := range slow {
		m.proxyTo(primary).Refuse()
		defer m.proxyTo(primary).Heal()
	}
	defer time.Sleep(slowness)
	return primary.Restart()
}

// judgePause requires that a restarted primary is still empty near the end of the pause. A lock that is
// taken too soon seldom overlaps another, but it leaves its fencing counter.
func (t *trial) judgePause(primary *server, killed time.Time) error {
	time.Sleep(time.Until(killed.Add(rivalsPause * 9 / 10)))
	keys, err := primary.Do("KEYS", "*").AsStrSlice()
	if since := time.Since(killed); len(keys) > 0 && since < rivalsPause {
		t.journal.violate("no pause: %v after its restart, %s has the keys %q", since.Round(time.Millisecond), primary.Addr(), keys)
	}
	return err
}
