package actors

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A Claim is one caller's interest in a lock: first a wait in its queue, then a hold. It gets
// exactly one answer to its arrival, and one to its release. The package comment shows how
// it relates to the other objects that stand for the caller.
type Claim struct {
	// Claim is the core's record. The caller fills in its Request, and from Registry.Claim on
	// only the actor writes to it.
	lock.Claim
	// hold is shared by the caller and the actor. It means nothing before the grant.
	hold
	// Reporter is called by CollectReports. If that is used, set it before Registry.Claim.
	Reporter Reporter

	// actor is the one that Registry.Claim sent the claim to. It may have retired since.
	actor *lockActor
	// answers has room for one answer, so that the actor never waits. It is nil after Finish.
	answers chan error
}

// A Reporter is told by CollectReports that its claim is still there.
type Reporter interface {
	// Report says whether the claim holds the lock, or else waits. It runs in the actor, and must not wait.
	Report(holds bool)
}

// callerOf returns the Claim in which the core's c is embedded.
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

// Ending returns why the hold has ended, or 0 while it is valid.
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

// Left returns how much of its lease the hold can count on. For a lease that is renewed,
// that is all of it.
func (c *Claim) Left() time.Duration {
	if c.Fixed {
		return min(c.Lease, c.ValidFor())
	}
	return c.Lease
}

// Bind has *cancel called, with the cause, when the manager closes, and when the hold ends.
// It takes a pointer so that Unbind can find the function again.
func (c *Claim) Bind(cancel *context.CancelCauseFunc) { c.bind(c.actor.registry, cancel) }

// Start says that the use of an Unstarted hold begins. From then on a fixed lease is left to
// run out, and the minimum hold counts.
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
	x := lock.NewExtension(&c.Claim, c.actor.registry.now(), d)
	result := make(chan error, 1)
	x.Shell = result
	return c.ask(lock.Extended{Extension: x}, result)
}

// Release ends the hold. Call only one of Release, Undo and Transfer, and only once. Call Err
// just before, so that a lease that is over counts as lost.
//
// The channel yields the outcome within Config.Timeout. It is nil if the release has succeeded
// already, as a handoff usually has.
func (c *Claim) Release() <-chan error {
	c.releasing.Store(true)
	answer := c.leave(lock.Unlocked{Claim: &c.Claim})
	succeeded := !c.releasing.Swap(false) // the actor has cleared it, and sends no answer
	if succeeded {
		return nil
	}
	return answer
}

// Undo is Release for a hold that its caller never got to use. No minimum hold
// follows, and a transfer that it resumed stands again. The channel is never nil.
func (c *Claim) Undo() <-chan error { return c.leave(lock.Undone{Claim: &c.Claim}) }

// Transfer is a Release that leaves standIn in the hold's place. After an error the stand-in is
// taken back. The channel is never nil.
func (c *Claim) Transfer(standIn store.StandIn) <-chan error {
	return c.leave(lock.Transferred{Claim: &c.Claim, StandIn: &standIn})
}

// Finish gives the claim's channel to a later claim, which then allocates none. It is optional,
// and may be called only once the answer to a release has been read.
func (c *Claim) Finish() {
	c.actor.registry.spareAnswers.Put(c.answers)
	c.answers = nil
}

// leave ends the hold on the caller's side, and then sends e, which ends it on the actor's. If the
// caller has seen the hold lost, the actor hears that first, since it may not know.
func (c *Claim) leave(e lock.Event) <-chan error {
	lost := c.end(errs.Released)
	if lost {
		c.actor.send(lock.Lapsed{Claim: &c.Claim})
	}
	return c.ask(e, c.answers)
}

// ask sends an event that the actor will answer on the given channel, and returns that channel.
//
// If the actor has retired, then the hold was lost, or Close gave up on it. ask then gives
// the answer itself.
func (c *Claim) ask(e lock.Event, answer chan error) <-chan error {
	sent := c.actor.send(e)
	if sent {
		return answer
	}
	if c.actor.registry.Closed() && c.Ending() != errs.Lost {
		answer <- errs.ErrClosed
	} else {
		answer <- errs.ErrLost
	}
	return answer
}
