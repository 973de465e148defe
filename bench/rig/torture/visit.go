package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/actorlock/actorlock/manager"
)

const noHoldIsLost = "the faults of this deployment cost no holder its lock"

// A visit is a plan under way.
type visit struct {
	*client
	op   op // what all its ops have in common
	hold *manager.Hold
	lost bool
	ends instant // the latest that a fixed lease can last; 0 if it is renewed or extended
}

func (c *client) newVisit(name string, claim claim) *visit {
	return &visit{client: c, op: op{Client: c.Client, Name: name, claim: claim, Hold: fmt.Sprint(os.Getpid(), "/", c.calls.Add(1))}}
}

// visit returns the error of Lock.
func (c *client) visit(name string, p plan) error {
	if c.Defaults {
		p.lease.length = defaultLease
	}
	v := c.newVisit(name, p.claim)
	if err := v.lock(p); err != nil {
		return err
	}
	v.stay(p)
	return nil
}

// stay does the work, and ends the hold.
func (v *visit) stay(p plan) {
	if v.check() {
		v.work(p)
		v.check()
	}
	if p.transfer {
		v.transfer(p)
	} else {
		v.keep(opUnlock, v.hold.Unlock, manager.ErrUnavailable)
	}
}

// keep is do for a call that can report the loss of the hold.
func (v *visit) keep(kind opKind, call func() error, allowed ...error) bool {
	if !v.Lossless {
		allowed = append(allowed, manager.ErrLost)
	}
	return v.do(kind, call, allowed...)
}

// transfer passes the lock to a second visit, which stays as the first did.
func (v *visit) transfer(p plan) {
	var ticket string
	if !v.keep(opTransfer, func() (err error) {
		ticket, err = v.hold.Transfer(context.Background(), v.ticketLife())
		return err
	}, manager.ErrUnavailable, manager.ErrClosed) {
		v.do(opUnlock, v.hold.Unlock, manager.ErrLost, manager.ErrUnavailable, manager.ErrReleased)
		return
	}
	time.Sleep(lease / 50) // room for an intruder

	next := v.newVisit(v.op.Name, p.claim)
	o := next.begin(opResume)
	o.From = v.op.Hold
	hold, err := v.locks.Resume(context.Background(), o.Name, ticket, append(next.options(p), manager.WithWait(2*v.ticketLife()))...)
	switch {
	case err == nil:
		next.enter(&o, hold, p)
	case v.Lossless && errors.Is(err, manager.ErrLost):
		o.Broken = noHoldIsLost
	case !isAny(err, manager.ErrLost, manager.ErrUnavailable, manager.ErrClosed):
		o.Broken = "an error is of a documented kind"
	}
	next.record(o, err)
	if err == nil {
		p.transfer = false
		next.stay(p)
	}
}

func (v *visit) fenced() bool { return v.op.Name != unfenced && !v.op.shares() }

func (v *visit) options(p plan) []manager.Option {
	return append(p.claim.options(v.fenced()), p.lease.option())
}

// enter takes on the hold that o has just been granted.
func (v *visit) enter(o *op, hold *manager.Hold, p plan) {
	if o.Name == anyOfPool {
		v.op.Target, v.op.Name, o.Name = anyOfPool, hold.Name(), hold.Name()
		if !slices.Contains(pool, o.Name) {
			o.Broken = "LockAny takes one of its names"
		}
	}
	v.hold, v.op.Token, o.Token = hold, hold.Fence(), hold.Fence()
	if p.lease.fixed {
		v.ends = now().add(p.lease.length)
	}
	if (o.Token > 0) != v.fenced() {
		o.Broken = "a hold has a token if, and only if, it asked for one"
	}
}

func (v *visit) lock(p plan) error {
	o := v.begin(opLock)
	start := time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel() // which must not release the lock
	opts := v.options(p)
	if p.cancel {
		defer time.AfterFunc(p.wait, cancel).Stop()
	} else {
		opts = append(opts, manager.WithWait(p.wait))
	}

	hold, err := v.take(ctx, opts)
	switch {
	case err == nil:
		v.outages.grant(o.Name, now())
		v.enter(&o, hold, p)
	case errors.Is(err, manager.ErrClosed):
	case !isAny(err, manager.ErrNotAcquired, manager.ErrUnavailable, context.Canceled):
		o.Broken = "an error is of a documented kind"
	case errors.Is(err, manager.ErrNotAcquired) && errors.Is(err, manager.ErrUnavailable):
		o.Broken = "a lock is never both taken and unavailable"
	case mentions(err, "WRONGPASS"): // which is not worth a wait
	case mentions(err, "used up the lease") && time.Since(start) >= 2*p.lease.length: // three times over
	case errors.Is(err, manager.ErrUnavailable) && v.outages.long(o.Name, now()):
	case time.Since(start) < min(p.wait, maxOutage):
		o.Broken = "passing faults are retried until the wait ends"
	}
	v.record(o, err)
	return err
}

func (v *visit) take(ctx context.Context, opts []manager.Option) (*manager.Hold, error) {
	if v.op.Name == anyOfPool {
		return v.locks.LockAny(ctx, pool, opts...)
	}
	return v.locks.Lock(ctx, v.op.Name, opts...)
}

// work adds one to the counter. It writes even if it knows that the lock is lost: a pause can
// always come between the last check and the write, so only the fence can protect the counter.
func (v *visit) work(p plan) {
	access := Access{Client: v.Client, Name: v.op.Name, Token: v.op.Token}
	read := v.fenced() &&
		v.do(opRead, func() error { return v.counter.Call("Counter.Read", access, &access.Value) }, errStale)
	if p.extend && p.stay > 0 {
		v.ends = 0
		extend := func() error { return v.hold.Extend(context.Background(), lease/2) }
		v.keep(opExtend, extend, manager.ErrUnavailable, manager.ErrClosed)
	}
	for end := time.Now().Add(p.stay); time.Now().Before(end) && v.check(); {
		if p.resigns && v.closing.Load() {
			break
		}
		time.Sleep(min(time.Until(end), lease/20))
	}
	if read {
		access.Value++
		v.do(opWrite, func() error { return v.counter.Call("Counter.Write", access, new(int64)) }, errStale)
	}
}

// check reports whether the hold is valid. If so, it was valid from the grant until the op's Call.
func (v *visit) check() bool {
	o := v.begin(opCheck)
	err := v.hold.Err()
	switch {
	case v.Lossless && errors.Is(err, manager.ErrLost):
		o.Broken = noHoldIsLost
	case err == nil && v.lost:
		o.Broken = "a lost hold never comes back"
	case err == nil && v.ends != 0 && o.Call > v.ends:
		o.Broken = "a hold ends with its own fixed lease"
	}
	v.lost = err != nil
	v.record(o, err)
	return !v.lost
}

// do records call, and reports whether it succeeded.
func (v *visit) do(kind opKind, call func() error, allowed ...error) bool {
	o := v.begin(kind)
	err := call()
	switch {
	case err == nil || isAny(err, allowed...):
	case errors.Is(err, manager.ErrLost):
		o.Broken = noHoldIsLost
	default:
		o.Broken = "an error is of a documented kind"
	}
	v.record(o, err)
	return err == nil
}

func (v *visit) begin(kind opKind) op {
	o := v.op
	o.Kind, o.Call = kind, now()
	return o
}

func mentions(err error, word string) bool { return err != nil && strings.Contains(err.Error(), word) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
