package main

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

type server = redistest.Server

// A harm is done to one server, and mended.
type harm func(*rand.Rand, *server) error

func flushScripts(_ *rand.Rand, s *server) error { return s.Do("SCRIPT", "FLUSH").Error() }

func restartEmpty(_ *rand.Rand, s *server) error { return s.Restart() }

func pauseUpTo(most time.Duration) harm {
	return func(rng *rand.Rand, s *server) error {
		s.Freeze()
		defer s.Thaw()
		time.Sleep(between(rng, most/10, most))
		return nil
	}
}

// killFor leaves a server down for d, and then starts it empty.
func killFor(d time.Duration) harm {
	return func(_ *rand.Rand, s *server) error {
		s.Kill()
		time.Sleep(d)
		return s.Restart()
	}
}

// onSome does h to at least one of the servers and at most limit, at the same time.
func onSome(servers []*server, limit int, h harm) func(*rand.Rand) error {
	return func(rng *rand.Rand) (err error) {
		victims := rng.Perm(len(servers))[:1+rng.IntN(limit)]
		results := make(chan error)
		for _, i := range victims {
			own := fork(rng)
			go func() { results <- h(own, servers[i]) }()
		}
		for range victims {
			err = errors.Join(err, <-results)
		}
		return err
	}
}

// fork returns a generator for another goroutine.
func fork(rng *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), rng.Uint64())) }

// A replicaSet is a deployment that fails over by itself.
type replicaSet struct {
	primary func(name string) (*server, error)
	settle  func() error
}

// onPrimary does h to the primary of one of the locks.
func (r replicaSet) onPrimary(h harm) func(*rand.Rand) error {
	return r.onName(func(rng *rand.Rand, name string) error {
		primary, err := r.primary(name)
		if err != nil {
			return err
		}
		return h(rng, primary)
	})
}

func (r replicaSet) onName(inject func(rng *rand.Rand, name string) error) func(*rand.Rand) error {
	return func(rng *rand.Rand) error {
		if err := inject(rng, pick(rng, names)); err != nil {
			return err
		}
		return r.settle()
	}
}

// brief is too short for a failover, unless a busy machine stretches it.
const brief = lease / 3

// briefly does h to the primary of one of the locks, and sees whether that caused a failover.
func (r replicaSet) briefly(confirmed bool, h harm) func(*rand.Rand) error {
	return func(rng *rand.Rand) error {
		name := pick(rng, names)
		before, err := r.primary(name)
		if err != nil {
			return err
		}
		if err := errors.Join(h(rng, before), r.settle()); err != nil {
			return err
		}
		after, err := r.primary(name)
		if err == nil && after != before && !confirmed {
			return errLossy
		}
		return err
	}
}

// faults returns those that Sentinel and Cluster share. confirmed says that every replica has every
// grant, so that a failover loses none. rejoin is called once a former primary is back.
func (r replicaSet) faults(confirmed bool, rejoin func(*server) error) []fault {
	failover := func(stop func(*server), resume func(*server) error) func(*rand.Rand) error {
		return r.onPrimary(func(_ *rand.Rand, s *server) error {
			stop(s)
			if err := errors.Join(r.settle(), resume(s)); err != nil {
				return err
			}
			return rejoin(s)
		})
	}
	thaw := func(s *server) error { s.Thaw(); return nil }
	briefly := func(h harm) func(*rand.Rand) error { return r.briefly(confirmed, h) }
	return append(refusals(brief, briefly), []fault{
		{name: "SCRIPT FLUSH", inject: r.onPrimary(flushScripts)},
		{name: "primary paused", inject: briefly(pauseUpTo(brief))},
		{name: "primary restarted empty", inject: r.onPrimary(restartEmpty), lossy: true},
		{name: "primary killed until failover", inject: failover((*server).Kill, (*server).Restart), lossy: !confirmed},
		{name: "primary paused until failover", inject: failover((*server).Freeze, thaw), lossy: !confirmed},
	}...)
}
