package manager

import (
	"context"
	"math"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
)

// forever is a wait that only the context ends.
const forever = time.Duration(math.MaxInt64)

const (
	maxNoteLength = 256
	maxPermits    = 1_000_000_000 // so that the sum of two fits an int32
)

// An Option adjusts one call to take a lock.
type Option func(options) options

// options are the settings of one call to take a lock. An Option takes and returns them by value,
// so that they need no allocation.
type options struct {
	// Request is the part that the name's actor gets.
	actors.Request

	// wait is how long the call may take. It is 0 for a try, and forever if only the context ends it.
	wait time.Duration
	// deadline is when wait runs out. It is zero if wait is 0 or forever, except that LockAny
	// gives a try Config.Timeout for all its steps together.
	deadline time.Time

	// limited says that WithLimit was given. Limit cannot say so, since a limit of 0 must be an error.
	limited bool
	// weighted says the same of WithWeight.
	weighted bool

	// detached says that WithDetached was given.
	detached bool

	// group is the hold that a LockAll is gathering its names into. It is nil in any other call.
	group *groupHold
}

// WithWait limits how long the call may take, Redis's part included: Redisson's
// waitTime. With a d of 0 or less it passes no waiter and makes one attempt,
// which may take Config.Timeout.
func WithWait(d time.Duration) Option {
	return func(o options) options {
		o.wait = max(d, 0)
		return o
	}
}

// WithFixedLease makes the lock expire after d, and never renews it: Redisson's
// leaseTime. The hold ends 1% and 2 ms sooner, so that the holder is told first.
// d is from 10 ms to a year.
func WithFixedLease(d time.Duration) Option {
	return func(o options) options {
		o.Lease = d
		o.Fixed = true
		return o
	}
}

// WithRenewedLease uses d in place of Config.Lease. Of this and
// [WithFixedLease], the last given stands.
func WithRenewedLease(d time.Duration) Option {
	return func(o options) options {
		o.Lease = d
		o.Fixed = false
		return o
	}
}

// WithMinHold keeps everyone out until d after the grant, even if Unlock comes
// sooner; Unlock does not wait for that. With a wait of 0, it makes a job that
// many processes start at about the same time run once.
//
// It stands if the job fails, if the process crashes, and past the end of a
// shorter lease. d is from 1 ms to a year; 0 is none.
func WithMinHold(d time.Duration) Option {
	return func(o options) options {
		o.MinHold = d
		return o
	}
}

// WithFence gives the hold a fencing token: see [Hold.Fence]. The name then
// keeps a counter in Redis: for good, unless Config.FenceExpiry is set.
func WithFence() Option {
	return func(o options) options {
		o.Fenced = true
		return o
	}
}

// WithShared takes the read lock of a read-write lock. Shared holds overlap each
// other, in any number of processes, and never an exclusive hold, which is the
// write lock:
//
//	m.Do(ctx, "config", read, manager.WithShared())
//	m.Do(ctx, "config", write)
//
// Readers and writers share one queue: see [Manager.Lock]. So a waiting writer holds
// back later readers, and readers that waited side by side enter together. Each hold has
// its own lease, context and Unlock. A read lock cannot be upgraded: see [Hold.Context].
//
// Together with [WithFence] or [WithMinHold] it is [ErrInvalid].
func WithShared() Option {
	return func(o options) options {
		o.Shared = true
		return o
	}
}

// WithLimit makes the lock a semaphore. The hold is shared, and takes one permit:
//
//	m.Do(ctx, "vendor", call, manager.WithLimit(10)) // ten at a time, in all processes
//
// A caller is admitted when the permits in use, with its own, fit the limit that
// it gave. So there is nothing to set up, an idle name remembers no limit, and
// changing it evicts nobody. Readers take no permits, and an exclusive hold keeps
// everyone out. A dead process's permits come back when its leases end.
//
// limit is from 1 to 10^9. Together with [WithFence] or [WithMinHold] it is
// [ErrInvalid], and so it is on Redlock, where majorities cannot bound a count.
func WithLimit(limit int) Option {
	return func(o options) options {
		o.Shared = true
		o.Limit = limit
		o.limited = true
		return o
	}
}

// WithWeight takes n permits of a semaphore, all or none, in place of 1. It needs
// [WithLimit], and n is from 1 to that limit. Lighter callers that come later do
// not pass a heavy one that waits.
func WithWeight(n int) Option {
	return func(o options) options {
		o.Weight = n
		o.weighted = true
		return o
	}
}

// WithNote says why the lock is held, for whoever looks at [Status],
// [Manager.List] or [Stats]. The text may have up to 256 bytes.
//
// It costs a short hold no call to Redis. So a hold that was handed the lock by
// another shows its own note there only once it has outlasted Config.Turn.
func WithNote(text string) Option {
	return func(o options) options {
		o.Note = text
		return o
	}
}

// WithDetached makes ctx limit only the wait. The hold's context keeps ctx's values,
// but not its deadline, its cancellation or its other holds, and ends only with
// the hold. It is for a hold that outlives its request, as behind an interface
// whose callers cancel ctx as soon as Lock returns.
//
// If ctx carries a hold of the same name, the call still re-enters it. For an interface
// that unlocks by name, use a [Locker].
func WithDetached() Option {
	return func(o options) options {
		o.detached = true
		return o
	}
}

// holdParent returns the parent of a new hold's context, and the innermost hold that this parent
// carries. ctx is the context that the call waits with, and outer is the innermost hold in ctx.
func (o *options) holdParent(ctx context.Context, outer carrier) (context.Context, carrier) {
	switch {
	case o.group != nil:
		return o.group.context(), o.group
	case o.detached:
		return Detach(ctx), nil
	}
	return ctx, outer
}

// applyOptions returns the settings of a call: the defaults, with opts applied in order.
//
// It makes the checks that hold for every call, even one that re-enters. checkTimes makes the rest.
//
// All the calls that take options come here: Lock, TryLock and Do through lockWith, and also LockAll,
// LockAny, Resume and a Locker's. One that cannot serve an option rejects it just afterwards, as
// Resume and Locker do with WithShared.
func (m *Manager) applyOptions(defaultWait time.Duration, opts []Option) (options, error) {
	o := options{wait: defaultWait}
	o.Lease = m.cfg.Lease
	for _, opt := range opts {
		if opt != nil {
			o = opt(o)
		}
	}
	if o.limited && !o.weighted {
		o.Weight = 1
	}
	o.Try = o.wait == 0
	if !o.Try && o.wait != forever {
		o.deadline = time.Now().Add(o.wait)
	}
	if err := o.checkSharing(m.redlock); err != nil {
		return o, err
	}
	return o, within("the length of the note", len(o.Note), 0, maxNoteLength)
}

// mode returns how much of the lock the call asks for. checkPermits has seen to it that the
// numbers fit an int32.
func (o *options) mode() mode {
	return mode{shared: o.Shared, weight: int32(o.Weight), limit: int32(o.Limit)}
}

// checkSharing rejects a shared or limited call whose options do not go together.
func (o *options) checkSharing(redlock bool) error {
	switch {
	case o.weighted && !o.limited:
		return errs.Invalidf("WithWeight needs WithLimit")
	case o.Shared && o.Fenced:
		return errs.Invalidf("WithFence on a shared or limited hold: tokens cannot order holders that overlap")
	case o.Shared && o.MinHold != 0:
		return errs.Invalidf("WithMinHold on a shared or limited hold: only an exclusive one keeps everyone out")
	case o.limited && redlock:
		return errs.Invalidf("WithLimit on Redlock: majorities cannot bound the number of holders")
	case o.limited:
		return o.checkPermits()
	}
	return nil
}

// checkPermits checks the limit and the weight of a limited call.
func (o *options) checkPermits() error {
	if err := within("the limit", o.Limit, 1, maxPermits); err != nil {
		return err
	}
	if err := within("the weight", o.Weight, 1, maxPermits); err != nil {
		return err
	}
	if o.Weight > o.Limit {
		return errs.Invalidf("the weight is %d, which can never fit the limit of %d", o.Weight, o.Limit)
	}
	return nil
}

// checkTimes checks the lease and the minimum hold. It is only for a call that makes a claim of
// its own, since one that re-enters ignores both.
func (o *options) checkTimes() error {
	if err := within("the lease", o.Lease, minTime, maxLease); err != nil {
		return err
	}
	if o.MinHold == 0 {
		return nil
	}
	return within("the minimum hold", o.MinHold, time.Millisecond, maxLease)
}
