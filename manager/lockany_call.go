package manager

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
)

// A poolCall is one call of LockAny. Its pool tells it what to do. The call makes the claims
// itself, because they take the caller's options and run the caller's code, such as the methods
// of its context. Only the caller's goroutine uses a poolCall.
type poolCall struct {
	*Manager
	// ctx is the caller's context.
	ctx context.Context
	// outer is the innermost hold that ctx carries, or nil.
	outer carrier
	// o has the caller's options.
	o options

	// pool is the one in whose line the call stands. It is nil until take has joined it.
	pool *pool
	// seeker is the call's entry in that line.
	seeker *seeker

	// turnstile is the call's claim on the turnstile, whether queued or granted. It is zero
	// until the call must wait.
	turnstile attempt
	// stopReporting ends the stuckMonitor's record that the call waits for the pool's names.
	// It is nil until the call has queued at the turnstile.
	stopReporting func()
	// claims has the call's unanswered claims, by name. It is empty until the call is first in
	// line and has been told to queue for the names.
	claims map[string]*attempt
	// givenUp has the names for which a claim has failed because an outage lasted too long.
	givenUp map[string]bool
	// won is the latest try, or the latest of claims to be answered. It has the lock once take
	// has returned nil.
	won attempt
}

var errPoolTaken = fmt.Errorf("%w: each name of the pool is held, or reserved for an earlier waiter", ErrNotAcquired)

// take joins the pool's line, and stays until the call is over. It returns nil if c.won has
// one of the names.
func (c *poolCall) take(all *poolNames) error {
	heldByCaller := func(name string) bool { return find(c.outer, c.Manager, name).stillHeld() }
	names := all.without(heldByCaller)
	if names == nil {
		return fmt.Errorf("%w: the context holds each name of the pool", ErrNotAcquired)
	}
	if err := c.checkReady(c.ctx); err != nil {
		return err
	}
	c.seeker = newSeeker(&c.o)
	c.pool = c.pools.join(c.Manager, names, c.seeker)
	defer c.leave()

	timeUp := c.waitEnd(&c.o)
	for {
		done, err := c.step(timeUp)
		if done {
			return err
		}
	}
}

// step waits for one thing to happen, and acts on it. It reports whether the call is over, and
// if so with what error. The methods below that return done and err mean the same by them.
//
// It selects by reflection, because the call may have a claim on each of the pool's names.
func (c *poolCall) step(timeUp <-chan time.Time) (done bool, err error) {
	// These are the indexes of the cases. The claims' cases begin at firstClaim.
	const (
		cancelled = iota
		timedOut
		closed
		ordered
		turnstileAnswer
		firstClaim
	)
	cases := []reflect.SelectCase{
		cancelled:       receiveFrom(c.ctx.Done()),
		timedOut:        receiveFrom(timeUp),
		closed:          receiveFrom(c.pool.ctx.Done()),
		ordered:         receiveFrom[order](c.seeker.orders),
		turnstileAnswer: receiveFrom(answerTo(&c.turnstile)),
	}
	var claimed []string // the claims' names, in the order of their cases
	for name, claim := range c.claims {
		claimed = append(claimed, name)
		cases = append(cases, receiveFrom(answerTo(claim)))
	}

	chosen, received, _ := reflect.Select(cases)
	switch chosen {
	case cancelled, timedOut:
		return true, c.explain()
	case closed:
		return true, ErrClosed
	case ordered:
		order, _ := reflect.TypeAssert[order](received)
		return c.obey(order)
	}
	answer, _ := received.Interface().(error) // A grant is a nil error.
	if chosen == turnstileAnswer {
		err := c.turnstileAnswered(answer)
		return err != nil, err
	}
	return c.claimAnswered(claimed[chosen-firstClaim], answer)
}

// obey carries out an order from the pool.
func (c *poolCall) obey(order order) (done bool, err error) {
	if order.err != nil {
		return true, order.err
	}
	if order.try != "" {
		return c.try(order.try)
	}

	// There is no name for the call.
	if c.o.Try {
		return true, c.explain()
	}
	err = c.queueAtTurnstile()
	if err != nil {
		return true, err
	}
	err = c.queueFor(order.queueFor)
	return err != nil, err
}

// try makes one attempt at a name that the call was dealt, and tells the pool how it went.
// If the call has a claim on the turnstile, it keeps that meanwhile.
func (c *poolCall) try(name string) (done bool, err error) {
	o := c.o
	o.Try = true
	c.won, err = c.joinQueue(c.ctx, c.outer, name, &o)
	if err != nil {
		return true, err
	}
	began := time.Now()
	err = c.won.await(c.ctx.Done(), time.After(c.callLimit(&o)))
	faulted := err != nil && !errors.Is(err, ErrNotAcquired)
	if faulted && errs.Lasting(err) {
		return true, err
	}
	c.pool.tryEnded(c.seeker, err, time.Since(began))
	if err == nil {
		return true, nil
	}
	outOfTime := c.ctx.Err() != nil || c.callLimit(&o) <= 0
	if outOfTime {
		return true, c.explain()
	}
	return false, nil
}

// queueAtTurnstile makes the call's claim on the turnstile, unless it has one already.
func (c *poolCall) queueAtTurnstile() (err error) {
	if c.turnstile.hold != nil {
		return nil
	}
	o := c.turnstileOptions()
	c.turnstile, err = c.joinQueue(c.ctx, c.outer, c.pool.turnstile, &o)
	if err != nil {
		return err
	}
	c.stopReporting = c.stuck.waitsFor(c.turnstile.hold, c.pool.names...)
	return nil
}

// turnstileOptions returns the options of the claim on the turnstile. They are not the caller's,
// which are meant for the pool's names.
func (c *poolCall) turnstileOptions() options {
	var o options
	o.Site = c.o.Site

	// The lease is short, so that a process that dies with the turnstile holds up the others
	// for about as long as a dead waiter's place in a queue would.
	short := max(3*c.cfg.Recheck, time.Second)
	o.Lease = min(c.cfg.Lease, short)

	// A fixed lease that is never started is renewed like any other. The difference is that if
	// a turnstile's fixed lease runs out, the actors neither log nor count that as a loss.
	o.Fixed = true
	o.Unstarted = true
	return o
}

// turnstileAnswered acts on the answer to the claim on the turnstile. It returns nil unless the
// call is over.
//
// If an outage has ended the claim, the call queues again. The pool's names may still be within
// reach, so it is for the pool's looks to say whether the outage ends the call.
func (c *poolCall) turnstileAnswered(answer error) error {
	err := c.turnstile.answered(answer)
	if err == nil {
		c.pool.turnstileGranted(c.seeker)
		return nil
	}
	if errs.Lasting(err) {
		return err
	}
	c.stopReporting()
	c.pool.lookAgain()
	return c.queueAtTurnstile()
}

// queueFor makes a claim on each of the names on which the call has none.
func (c *poolCall) queueFor(names []string) error {
	for _, name := range names {
		if c.claims[name] != nil {
			continue
		}
		claim, err := c.joinQueue(c.ctx, c.outer, name, &c.o)
		if err != nil {
			return err
		}
		c.claims[name] = &claim
	}
	return nil
}

// claimAnswered acts on the answer to the claim on a name. A grant ends the call, and so does
// an error that will last.
//
// A claim that an outage has ended is only dropped, and is made again when a look reaches the
// name. But once that has happened to every name, the call ends. Otherwise it would wait for
// ever on a Redis that answers reads and cannot grant a lock.
func (c *poolCall) claimAnswered(name string, answer error) (done bool, err error) {
	c.won = *c.claims[name]
	delete(c.claims, name)
	err = c.won.answered(answer)
	if err == nil || errs.Lasting(err) {
		return true, err
	}
	c.givenUp[name] = true
	c.pool.claimDropped(c.seeker, name)
	allGivenUp := len(c.givenUp) == len(c.pool.names)
	return allGivenUp, err
}

// explain returns the error of a call that ends with no name.
func (c *poolCall) explain() error {
	holder, err := c.pool.explain(c.seeker)
	if err != nil {
		return err
	}
	if holder.Owner == "" {
		return errPoolTaken
	}
	taken := c.describeTaken(holder.name, &actors.Taken{Owner: holder.Owner, Note: holder.Note})
	return fmt.Errorf("no name of the pool is free: %.100q: %w", holder.name, taken)
}

// leave takes the call out of the line, and gives back every claim but c.won. It gives back the
// names first, so that the look that follows its leaving finds them free.
func (c *poolCall) leave() {
	var releases []<-chan error
	for _, claim := range c.claims {
		releases = append(releases, claim.abandon())
	}
	c.pool.leave(c.seeker)
	if c.stopReporting != nil {
		c.stopReporting()
	}
	releases = append(releases, c.turnstile.abandon())
	c.awaitReleases(releases)
}

// awaitReleases gives the releases a moment to finish. A nil channel stands for a claim that
// needed no release.
func (c *poolCall) awaitReleases(releases []<-chan error) {
	moment := overrun
	if c.o.Fixed {
		// The lease of the name that the call has won is already running, so use little of it.
		moment = min(moment, c.o.Lease/100)
	}
	limit := time.After(moment)
	for _, release := range releases {
		if release == nil {
			continue
		}
		select {
		case <-release: //nolint:errcheck // a release that fails is retried in the background
		case <-limit:
			return
		}
	}
}

// answerTo returns the channel on which a's claim will be answered. If no answer is to come,
// it returns nil, which a select never chooses.
func answerTo(a *attempt) <-chan error {
	if !a.queued {
		return nil
	}
	return a.hold.claim.Answer()
}
