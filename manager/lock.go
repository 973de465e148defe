package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/callsite"
)

// Lock waits for the lock until ctx ends, [WithWait] runs out, or Redis has been
// away for 30 s. After an error nothing is held. After a success only
// [Hold.Unlock] releases; ctx never does.
//
// The lock is exclusive, unless [WithShared] or [WithLimit] is given. One manager's
// callers, of every kind, are served in order of arrival. Processes take turns: during
// its [Config.Turn] a process passes the lock among its own callers, who may so go
// before one that has waited longer in another process.
//
// The hold's context is derived from ctx. To limit the wait and not the work,
// use WithWait, or give [WithDetached].
//
// If ctx comes from a hold of the same name and manager, Lock enters that lock
// again with no call to Redis: see [Hold.Context].
func (m *Manager) Lock(ctx context.Context, name string, opts ...Option) (*Hold, error) {
	h, err := m.lockWith(ctx, name, forever, opts)
	return h.hold(), err
}

// TryLock is [Manager.Lock] with a default wait of 0.
func (m *Manager) TryLock(ctx context.Context, name string, opts ...Option) (*Hold, error) {
	h, err := m.lockWith(ctx, name, 0, opts)
	return h.hold(), err
}

// lockWith is the common body of Lock, TryLock and Do. It re-enters the lock if ctx carries a
// hold of it, and otherwise queues for it. defaultWait applies unless WithWait is given.
//
// It must be called straight from the exported method, since it records that method's caller by
// counting stack frames.
func (m *Manager) lockWith(ctx context.Context, name string, defaultWait time.Duration, opts []Option) (*nameHold, error) {
	if err := m.checkCallAndName(ctx, name); err != nil {
		return nil, failure("lock", name, err)
	}
	o, err := m.applyOptions(defaultWait, opts)
	if err != nil {
		return nil, failure("lock", name, err)
	}
	outer := innermost(ctx)
	h, err := m.reenter(ctx, outer, name, &o)
	mustQueue := h == nil && err == nil
	if mustQueue {
		o.Site = callsite.Record(2)
		h, err = m.acquire(ctx, outer, name, &o)
	}
	return h, failure("lock", name, err)
}

// acquire makes a new claim on name, and waits until that is granted or the wait ends.
// outer is the innermost hold that ctx carries, or nil. After an error nothing is held.
func (m *Manager) acquire(ctx context.Context, outer carrier, name string, o *options) (*nameHold, error) {
	if err := o.checkTimes(); err != nil {
		return nil, err
	}
	wait := m.telemetry.BeginWait(ctx, name)
	a, err := m.joinQueue(ctx, outer, name, o)
	defer a.abandon() // does nothing after keep
	if err == nil {
		answer := a.await(ctx.Done(), m.waitEnd(o))
		answer = o.explain(answer)
		err = m.unlessEnded(ctx, answer)
	}
	granted := wait.End(ctx, err)
	if err != nil {
		return nil, err
	}
	a.hold.granted = granted
	return a.keep(), nil
}

// explain improves the error of a wait that ended before Redis answered. It returns any other
// error, and nil, as it is.
func (o *options) explain(err error) error {
	if err == nil || !errors.Is(err, actors.ErrNoAnswer) {
		return err
	}
	// Redis is not to blame if a LockAll spent most of its wait on an earlier name that was taken.
	if o.group != nil && o.group.contention.explains(time.Now()) {
		return fmt.Errorf("%w: the wait was spent on %.100q", ErrNotAcquired, o.group.contention.name)
	}
	// Show how long the wait was, in case it was a number without its unit, and so nanoseconds.
	waitRanOut := !o.deadline.IsZero() && time.Until(o.deadline) <= 0
	if waitRanOut {
		return fmt.Errorf("%w (it was %v)", err, o.wait)
	}
	return err
}

// callLimit returns how long a step may take that waits only for Redis, and for no holder.
// That is Config.Timeout, or what is left of the call's wait if that is less.
func (m *Manager) callLimit(o *options) time.Duration {
	if o.deadline.IsZero() {
		return m.cfg.Timeout
	}
	return min(m.cfg.Timeout, time.Until(o.deadline))
}

// waitEnd returns a channel that yields when the call must stop waiting. It is nil, and so
// never yields, if only the context ends the wait.
func (m *Manager) waitEnd(o *options) <-chan time.Time {
	switch {
	case o.Try: // it waits for no holder, but Redis needs time to answer
		return time.After(m.cfg.Timeout)
	case o.deadline.IsZero():
		return nil
	}
	return time.After(time.Until(o.deadline))
}
