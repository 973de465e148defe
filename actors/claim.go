package actors

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Terms are what a caller wants of its hold.
type Terms struct {
	Lease   time.Duration
	MinHold time.Duration
	Fixed   bool // the lease is not renewed
	Fenced  bool
}

// A Request is what a caller asks of a lock.
type Request struct {
	Terms
	Note    string
	Site    uintptr    // where the caller called from, which only package manager can read
	Resumes *store.Bar // the transfer whose key it takes, past all waiters

	Weight, Limit int // of a hold on a semaphore, which is Shared too
	Shared        bool

	Try     bool // make one attempt, and do not wait
	Propped bool // until Start, even a fixed lease is renewed, and no minimum hold is owed
}

// A mode is the part of a request that decides whether there is room for it.
type mode struct {
	shared        bool
	weight, limit int
}

func (r *Request) mode() mode { return mode{r.Shared, r.Weight, r.Limit} }

// A Claim is one caller's interest in a lock: first a place in its queue, then
// a hold. It gets exactly one answer to its arrival, and one to its release.
type Claim struct {
	Request
	validity
	actor   *lockActor
	answers chan error // with room for one, so that the actor never waits

	// Only the actor writes these.
	prev, next *Claim // in the list of its phase
	phase      phase
	misses     uint8         // grants that came too late to be of use
	wasted     time.Duration // on those grants
	lastCall   int64         // the number of the latest call that was made before it arrived, or left
	leftAt     instant
	holder
}

type phase uint8

const (
	fresh phase = iota
	queued
	holding
	lost
	leaving
	done
)

func (c *Claim) settle(next phase, answer error) {
	c.phase = next
	c.actor.publish()
	c.answers <- answer
}

func (c *Claim) now() instant { return c.actor.registry.now() }

// Answer yields nil once the claim holds the lock, or else why it never will.
func (c *Claim) Answer() <-chan error { return c.answers }

// Withdraw ends the wait for the lock, or for a Transfer, and returns the answer.
// That is nil if success came first: the claim then holds the lock, or has transferred it.
func (c *Claim) Withdraw() error {
	c.actor.send(withdrawn{c}) // if the actor has retired, it answered before
	return <-c.answers
}

// Token returns the fencing token of a hold, or 0.
func (c *Claim) Token() int64 { return c.token }

// Err returns nil while the hold is valid, and then ErrLost or ErrReleased.
func (c *Claim) Err() error { return c.check(c.now()) }

// ValidFor returns how long the hold stays valid if it is never renewed again, or 0 once it has ended.
func (c *Claim) ValidFor() time.Duration { return c.left(c.now()) }

// Bind has *cancel called, with the cause, when the hold ends or the manager closes.
func (c *Claim) Bind(cancel *context.CancelCauseFunc) { c.bind(c.actor.registry, cancel) }

// Start ends Propped. From now a fixed lease is left to run out, and the minimum hold counts.
func (c *Claim) Start() { c.actor.send(started{c}) }

// Wanted returns a channel that is closed once another caller is known to wait
// for what the hold has.
func (c *Claim) Wanted() <-chan struct{} {
	wanted, first := c.wantedChannel()
	if first {
		c.actor.send(watched{c, wanted})
	}
	return wanted
}

// Extend makes the hold valid for at least d from now. The channel yields the outcome.
func (c *Claim) Extend(d time.Duration) <-chan error {
	x := newExtension(c, c.now(), d)
	if !c.actor.send(extended{x}) {
		x.answer(c.fate(c.actor.registry.Closed()))
	}
	return x.result
}

// Release ends the hold. Call it, Undo or Transfer, once, and Err just before, so
// that a lease that is over counts as lost. The channel yields the outcome within
// Config.Timeout.
func (c *Claim) Release() <-chan error { return c.leave(unlocked{c}) }

// Undo is Release for a hold that its caller never got to use. No minimum hold
// follows, and a transfer that it resumed stands again.
func (c *Claim) Undo() <-chan error { return c.leave(undone{c}) }

// Transfer is Release that leaves bar in the hold's place. After an error the bar is taken back.
func (c *Claim) Transfer(bar store.Bar) <-chan error { return c.leave(transferred{c, bar}) }

// Finish may follow once the answer to a release has been read. The next claim
// then gets this one's channel, and allocates none.
func (c *Claim) Finish() {
	c.actor.registry.channels.Put(c.answers)
	c.answers = nil
}

func (c *Claim) leave(e event) <-chan error {
	c.end(errs.ErrReleased)
	if !c.actor.send(e) {
		c.answers <- c.fate(c.actor.registry.Closed())
	}
	return c.answers
}
