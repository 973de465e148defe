package actors

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A Claim is one caller's interest in a lock: first a place in its queue, then
// a hold. It gets exactly one answer to its arrival, and one to its release.
type Claim struct {
	lock.Claim // the actor's, once the Request has been set
	hold
	Reporter Reporter // for CollectReports
	actor    *lockActor
	answers  chan error // with room for one, so that the actor never waits
}

func callerOf(c *lock.Claim) *Claim { return c.Shell.(*Claim) }

// Answer yields nil once the claim holds the lock, or else why it never will.
func (c *Claim) Answer() <-chan error { return c.answers }

// Withdraw ends the wait for the lock, or for a Transfer, and returns the answer.
// That is nil if success came first: the claim then holds the lock, or has transferred it.
func (c *Claim) Withdraw() error {
	c.actor.send(lock.Withdrawn{Claim: &c.Claim}) // if the actor has retired, it answered before
	return <-c.answers
}

// Token returns the fencing token of a hold, or 0.
func (c *Claim) Token() int64 { return c.Claim.Token }

// Err returns nil while the hold is valid, and then ErrLost or ErrReleased.
func (c *Claim) Err() error { return c.Ending().Err() }

// Ending is Err as a byte.
func (c *Claim) Ending() errs.Ending {
	_, ending := c.left(c.actor.registry.now())
	return ending
}

// ValidFor returns how long the hold stays valid if it is never renewed again, or 0 once it has ended.
func (c *Claim) ValidFor() time.Duration {
	left, _ := c.left(c.actor.registry.now())
	return left
}

// ValidUntil returns when the hold ends if it is never renewed again, or the zero time once it has ended.
func (c *Claim) ValidUntil() time.Time {
	r := c.actor.registry
	now := r.now()
	left, ending := c.left(now)
	if ending != 0 {
		return time.Time{}
	}
	return r.timeOf(now).Add(left)
}

// Granted returns when the hold began.
func (c *Claim) Granted() time.Time { return c.actor.registry.timeOf(c.Since) }

// Left returns how much of its lease the hold can count on: all of one that is renewed.
func (c *Claim) Left() time.Duration {
	if c.Fixed {
		return min(c.Lease, c.ValidFor())
	}
	return c.Lease
}

// Bind has *cancel called, with the cause, when the manager closes, and when the hold ends.
func (c *Claim) Bind(cancel *context.CancelCauseFunc) { c.bind(c.actor.registry, cancel) }

// Start ends Unstarted. From now a fixed lease is left to run out, and the minimum hold counts.
func (c *Claim) Start() { c.actor.send(lock.Started{Claim: &c.Claim}) }

// Wanted returns a channel that is closed once another caller is known to wait
// for what the hold has.
func (c *Claim) Wanted() <-chan struct{} {
	wanted, first := c.wantedChannel()
	if first {
		c.actor.send(lock.AlertAsked{Claim: &c.Claim})
	}
	return wanted
}

// Extend makes the hold valid for at least d from now. The channel yields the outcome.
func (c *Claim) Extend(d time.Duration) <-chan error {
	x, result := lock.NewExtension(&c.Claim, c.actor.registry.now(), d), make(chan error, 1)
	x.Shell = result
	return c.ask(lock.Extended{Extension: x}, result)
}

// Release ends the hold. Call it, Undo or Transfer, once, and Err just before, so
// that a lease that is over counts as lost. The channel yields the outcome within
// Config.Timeout.
//
// It is nil if the release has succeeded already, as a handoff usually has.
func (c *Claim) Release() <-chan error {
	c.releasing.Store(true)
	if answer := c.leave(lock.Unlocked{Claim: &c.Claim}); c.releasing.Swap(false) {
		return answer
	}
	return nil
}

// Undo is Release for a hold that its caller never got to use. No minimum hold
// follows, and a transfer that it resumed stands again.
func (c *Claim) Undo() <-chan error { return c.leave(lock.Undone{Claim: &c.Claim}) }

// Transfer is Release that leaves bar in the hold's place. After an error the bar is taken back.
func (c *Claim) Transfer(bar store.StandIn) <-chan error {
	return c.leave(lock.Transferred{Claim: &c.Claim, StandIn: &bar})
}

// Finish may follow once the answer to a release has been read. The next claim
// then gets this one's channel, and allocates none.
func (c *Claim) Finish() {
	c.actor.registry.spareAnswers.Put(c.answers)
	c.answers = nil
}

func (c *Claim) leave(e lock.Event) <-chan error {
	if lost := c.end(errs.Released); lost {
		c.actor.send(lock.Lapsed{Claim: &c.Claim})
	}
	return c.ask(e, c.answers)
}

// ask answers in the place of an actor that has retired: the hold was lost, or Close gave up on it.
func (c *Claim) ask(e lock.Event, answer chan error) <-chan error {
	switch {
	case c.actor.send(e):
	case c.actor.registry.Closed() && c.Ending() != errs.Lost:
		answer <- errs.ErrClosed
	default:
		answer <- errs.ErrLost
	}
	return answer
}

// An Reporter answers for a claim at a roll call. It runs in the actor, and must not wait.
type Reporter interface {
	Report(holds bool)
}
