package actors

import (
	"context"
	"sync/atomic"
	"time"
)

// Terms are what a caller wants of a grant. A lock is handed on locally only
// between equal terms.
type Terms struct {
	Lease   time.Duration
	MinHold time.Duration
	Fixed   bool // the lease is not renewed
	Fenced  bool
}

// A Request is what a caller asks of a lock.
type Request struct {
	Terms
	Try     bool // make one attempt, and do not wait
	Propped bool // renew even a fixed lease, until Start
}

// A Claim is one caller's interest in a lock: first a place in its queue, then
// a hold. It gets exactly one answer to its arrival, and one to its release.
type Claim struct {
	Request
	validity
	actor   *lockActor
	answers chan error // with room for one, so that the actor never waits
	propped atomic.Bool

	// The caller writes these before its release.
	undone    bool      // it was never used, so no minimum hold follows
	keepUntil time.Time // set by Start

	// Only the actor writes these.
	phase      phase
	prev, next *Claim
	token      int64
}

type phase uint8

const (
	fresh phase = iota
	queued
	holding
	leaving
	done
)

func newClaim(req Request) *Claim {
	c := &Claim{Request: req, answers: make(chan error, 1)}
	c.propped.Store(req.Propped)
	return c
}

func (c *Claim) settle(next phase, answer error) {
	c.phase = next
	c.answers <- answer
}

// Answer yields nil once the claim holds the lock, or else why it never will.
func (c *Claim) Answer() <-chan error { return c.answers }

// Withdraw ends the wait, and returns the answer in place of Answer. That is
// nil if a grant came first: the claim then holds the lock.
func (c *Claim) Withdraw() error {
	c.actor.send(withdrawn{c}) // if the actor has retired, it answered before
	return <-c.answers
}

// Token returns the fencing token of a hold, or 0.
func (c *Claim) Token() int64 { return c.token }

// Err returns nil while the hold is valid, and then ErrLost or ErrReleased.
func (c *Claim) Err() error { return c.check(time.Now()) }

// Start is for a hold whose use begins later than its grant. From now a fixed
// lease is left to run out, and the minimum hold counts.
func (c *Claim) Start() {
	c.propped.Store(false)
	c.keepUntil = time.Now().Add(c.MinHold)
}

// Release ends the hold. Call it, or Undo, once. The channel yields the outcome
// within Config.Timeout.
func (c *Claim) Release() <-chan error {
	c.surrender(time.Now())
	if !c.actor.send(unlocked{c}) {
		c.answers <- c.fate(c.actor.registry.Closed())
	}
	return c.answers
}

// Undo is Release for a hold that its caller never got to use.
func (c *Claim) Undo() <-chan error {
	c.undone = true
	return c.Release()
}

// Extend makes the hold valid for at least d from now.
func (c *Claim) Extend(ctx context.Context, d time.Duration) error {
	now := time.Now()
	x := &extension{claim: c, until: now.Add(d), askedAt: now, result: make(chan error, 1)}
	if !c.actor.send(extended{x}) {
		return c.fate(c.actor.registry.Closed())
	}
	select {
	case err := <-x.result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
