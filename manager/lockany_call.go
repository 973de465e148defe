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

// A poolCall is one call of LockAny. Its pool tells it what to do, and it makes the
// claims, since those take the caller's options and run the caller's code.
type poolCall struct {
	*Manager
	ctx   context.Context
	outer carrier // the innermost hold that ctx carries
	o     options

	pool   *pool
	seeker *seeker // that stands for the call in the pool's line

	turnstile     attempt             // at the turnstile, once the call must wait
	stopReporting func()              // takes turn off the roster; nil if it is not on it
	claims        map[string]*attempt // by name, once the call is first in line
	givenUp       map[string]bool     // the names whose claims have outlasted an outage in vain
	won           attempt             // the latest try, or the claim that was granted
}

var errPoolTaken = fmt.Errorf("%w: each name of the pool is held, or reserved for an earlier waiter", ErrNotAcquired)

// take returns nil once c.won has one of the names.
func (c *poolCall) take(all *poolNames) error {
	names := all.without(func(name string) bool { return find(c.outer, c.Manager, name).stillHeld() })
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
		if done, err := c.step(timeUp); done {
			return err
		}
	}
}

// step waits for one thing to happen, and deals with it.
func (c *poolCall) step(timeUp <-chan time.Time) (done bool, err error) {
	const (
		cancelled = iota
		late
		closed
		ordered
		admitted
		firstClaim
	)
	cases := []reflect.SelectCase{
		cancelled: receiveFrom(c.ctx.Done()),
		late:      receiveFrom(timeUp),
		closed:    receiveFrom(c.pool.ctx.Done()),
		ordered:   receiveFrom[order](c.seeker.orders),
		admitted:  receiveFrom(answerTo(&c.turnstile)),
	}
	var claimed []string
	for name, claim := range c.claims {
		claimed = append(claimed, name)
		cases = append(cases, receiveFrom(answerTo(claim)))
	}

	chosen, received, _ := reflect.Select(cases)
	switch chosen {
	case cancelled, late:
		return true, c.explain()
	case closed:
		return true, ErrClosed
	case ordered:
		order, _ := reflect.TypeAssert[order](received)
		return c.obey(order)
	}
	answer, _ := received.Interface().(error)
	if chosen == admitted {
		err := c.turnstileAnswered(answer)
		return err != nil, err
	}
	return c.claimAnswered(claimed[chosen-firstClaim], answer)
}

func (c *poolCall) obey(order order) (done bool, err error) {
	switch {
	case order.err != nil:
		return true, order.err
	case order.try != "":
		return c.try(order.try)
	case c.o.Try:
		return true, c.explain()
	}
	err = c.queueAtTurnstile()
	if err == nil {
		err = c.queueFor(order.queueFor)
	}
	return err != nil, err
}

// try makes one attempt at a name. The call keeps its place at the turnstile meanwhile.
func (c *poolCall) try(name string) (done bool, err error) {
	o := c.o
	o.Try = true
	c.won, err = c.joinQueue(c.ctx, c.outer, name, &o)
	if err != nil {
		return true, err
	}
	began := time.Now()
	err = c.won.await(c.ctx.Done(), time.After(c.callLimit(&o)))
	if err != nil && !errors.Is(err, ErrNotAcquired) && errs.Lasting(err) {
		return true, err
	}
	c.pool.tryEnded(c.seeker, err, time.Since(began))
	if err == nil {
		return true, nil
	}
	if c.ctx.Err() != nil || c.callLimit(&o) <= 0 {
		return true, c.explain()
	}
	return false, nil
}

// queueAtTurnstile does nothing if the call is there already.
func (c *poolCall) queueAtTurnstile() (err error) {
	if c.turnstile.hold != nil {
		return nil
	}
	var o options
	o.Site = c.o.Site
	// A caller that dies at the turnstile holds up the rest for about as long as a
	// dead waiter's place would. Unstarted has this lease renewed, and its end is no news.
	o.Lease = min(c.cfg.Lease, max(3*c.cfg.Recheck, time.Second))
	o.Fixed = true
	o.Unstarted = true
	c.turnstile, err = c.joinQueue(c.ctx, c.outer, c.pool.turnstile, &o)
	if err == nil {
		c.stopReporting = c.stuck.waitsFor(c.turnstile.hold, c.pool.names...)
	}
	return err
}

// turnstileAnswered returns nil unless the call is over. Whether an outage ends it is for the pool to say.
func (c *poolCall) turnstileAnswered(answer error) error {
	err := c.turnstile.answered(answer)
	switch {
	case err == nil:
		c.pool.turnstileGranted(c.seeker)
		return nil
	case errs.Lasting(err):
		return err
	}
	c.stopReporting()
	c.pool.lookAgain()
	return c.queueAtTurnstile()
}

// queueFor makes the claims that the call lacks.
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

// claimAnswered drops a claim that an outage has ended. It is made again when a look
// reaches the name. A Redis that is read and will not lock ends the call in the end too.
func (c *poolCall) claimAnswered(name string, answer error) (done bool, err error) {
	c.won = *c.claims[name]
	delete(c.claims, name)
	err = c.won.answered(answer)
	if err == nil || errs.Lasting(err) {
		return true, err
	}
	c.givenUp[name] = true
	c.pool.claimDropped(c.seeker, name)
	return len(c.givenUp) == len(c.pool.names), err
}

// explain says why the call ends with no name.
func (c *poolCall) explain() error {
	holder, err := c.pool.explain(c.seeker)
	switch {
	case err != nil:
		return err
	case holder.Owner == "":
		return errPoolTaken
	}
	refusal := c.describeRefusal(holder.name, &actors.Taken{Owner: holder.Owner, Note: holder.Note})
	return fmt.Errorf("no name of the pool is free: %.100q: %w", holder.name, refusal)
}

// leave gives back all but c.won, and gives the releases a moment to finish. The names
// go first, so that the look that follows finds them free.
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

	moment := overrun
	if c.o.Fixed {
		moment = min(moment, c.o.Lease/100) // the winner's lease is running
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

// answerTo returns nil, which never yields, unless a is still to be answered.
func answerTo(a *attempt) <-chan error {
	if !a.queued {
		return nil
	}
	return a.hold.claim.Answer()
}
