package main

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// A plan is one goroutine's visit to a lock.
type plan struct {
	claim    claim
	lease    terms
	wait     time.Duration
	cancel   bool // the wait ends by its context, and not by WithWait
	stay     time.Duration
	resigns  bool // the stay ends when the client is told to close
	extend   bool
	transfer bool // an exclusive hold ends with Transfer, and another begins with Resume
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)))
}

// terms are the lease that a caller asks for.
type terms struct {
	length time.Duration
	fixed  bool
}

func drawTerms(rng *rand.Rand) terms {
	return pick(rng, []terms{
		{lease, false}, {lease / 3, false},
		{lease, true}, {lease / 4, true}, {lease / 10, true},
		{between(rng, lease*9/10, lease), true}, // near the others, as the time left to a deadline is
	})
}

func (t terms) option() manager.Option {
	if t.fixed {
		return manager.WithFixedLease(t.length)
	}
	return manager.WithRenewedLease(t.length)
}

// drawPlan keeps to the usual lease half of the time. It mostly leaves at once, as a local handoff
// needs. The longer stays keep the lock taken, so that faults find a holder, and they pace the run.
func drawPlan(rng *rand.Rand, m mode, usual terms) plan {
	p := plan{
		claim: drawClaim(rng, m), lease: usual, wait: time.Minute,
		cancel: rng.IntN(2) == 0, extend: rng.IntN(4) == 0, transfer: m == exclusive && rng.IntN(10) == 0,
	}
	if rng.IntN(2) == 0 {
		p.lease = drawTerms(rng)
	}
	switch rng.IntN(8) {
	case 0:
		p.wait = 0
	case 1:
		p.wait = between(rng, 0, 2*time.Millisecond) // crosses the grant, if the lock is free
	case 2:
		p.wait = between(rng, 0, lease/2)
	}
	switch n := rng.IntN(100); {
	case n < 6:
		p.stay = between(rng, lease/3, lease*3/2)
	case n < 35:
		p.stay = between(rng, 0, lease/5)
	}
	return p
}

// contend sends goroutines at name in bursts, until the manager closes.
func (c *client) contend(name string, rng *rand.Rand) {
	most := 5
	if name == anyOfPool {
		most = 2 // all of a pool's callers wait in one line, which gets the turns of one process
	}
	for closed := new(atomic.Bool); !closed.Load(); time.Sleep(between(rng, 0, lease)) {
		var burst sync.WaitGroup
		usual := drawTerms(rng)
		for range 1 + rng.IntN(most) {
			p := drawPlan(rng, pick(rng, c.modes(name)), usual)
			burst.Go(func() {
				if errors.Is(c.visit(name, p), manager.ErrClosed) {
					closed.Store(true)
				}
			})
		}
		burst.Wait()
	}
}

// attend keeps one patient caller coming back to a shared name, until the manager closes.
func (c *client) attend(name string, m mode, pause time.Duration, rng *rand.Rand) {
	for {
		p := plan{claim: drawClaim(rng, m), lease: drawTerms(rng), wait: time.Minute, stay: between(rng, lease/40, lease/10)}
		switch err := c.visit(name, p); {
		case errors.Is(err, manager.ErrClosed):
			return
		case err != nil:
			time.Sleep(lease / 10)
		default:
			time.Sleep(pause)
		}
	}
}

// campaign takes a post again and again, until the manager closes.
func (c *client) campaign(post string, rng *rand.Rand) {
	for {
		p := plan{claim: claim{Mode: exclusive}, wait: time.Minute, stay: between(rng, 3*rivalsPause, 9*rivalsPause), resigns: true}
		p.lease.fixed = rng.IntN(2) == 0
		switch err := c.visit(post, p); {
		case errors.Is(err, manager.ErrClosed):
			return
		case err != nil:
			time.Sleep(lease / 10)
		}
	}
}

// startCallers starts all of a client's callers.
func (c *client) startCallers(callers *sync.WaitGroup) {
	seeds := rand.New(rand.NewPCG(c.Seed, 0))
	if c.Lossless {
		rng := fork(seeds)
		callers.Go(func() { c.runErrands(rng) })
	}
	if c.Defaults {
		for _, post := range posts {
			rng := fork(seeds)
			callers.Go(func() { c.campaign(post, rng) })
		}
	}
	for _, name := range targets {
		rng := fork(seeds)
		callers.Go(func() { c.contend(name, rng) })

		modes := c.modes(name)
		if len(modes) == 1 {
			continue
		}
		attend := func(m mode, pause time.Duration) {
			rng := fork(seeds)
			callers.Go(func() { c.attend(name, m, pause, rng) })
		}
		attend(modes[0], 0)
		attend(modes[0], 0)
		for _, m := range modes[1:] {
			attend(m, 2*lease)
		}
	}
}
