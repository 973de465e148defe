package manager

import (
	"cmp"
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

// lockWith must be called straight from the exported method, whose caller it records.
func (m *Manager) lockWith(ctx context.Context, name string, wait time.Duration, opts []Option) (*nameHold, error) {
	if err := cmp.Or(m.checkCall(ctx), checkName(name)); err != nil {
		return nil, failure("lock", name, err)
	}
	o, err := m.applyOptions(wait, opts)
	if err != nil {
		return nil, failure("lock", name, err)
	}
	outer := innermost(ctx)
	h, err := m.reenter(ctx, outer, name, &o)
	if h == nil && err == nil {
		o.Site = callsite.Record(2)
		h, err = m.acquire(ctx, outer, name, &o)
	}
	return h, failure("lock", name, err)
}

// acquire waits for a claim of its own.
func (m *Manager) acquire(ctx context.Context, outer carrier, name string, o *options) (*nameHold, error) {
	if err := o.checkTimes(); err != nil {
		return nil, err
	}
	wait := m.telemetry.BeginWait(ctx, name)
	a, err := m.joinQueue(ctx, outer, name, o)
	defer a.abandon()
	if err == nil {
		err = m.unlessEnded(ctx, o.explain(a.await(ctx.Done(), m.waitEnd(o))))
	}
	since := wait.End(ctx, err)
	if err != nil {
		return nil, err
	}
	a.hold.granted = since
	return a.keep(), nil
}

// explain says more of a wait that ended before Redis answered.
func (o *options) explain(err error) error {
	switch {
	case err == nil, !errors.Is(err, actors.ErrNoAnswer):
	case o.group != nil && o.group.contention.explains(time.Now()):
		return fmt.Errorf("%w: the wait was spent on %.100q", ErrNotAcquired, o.group.contention.name)
	case !o.deadline.IsZero() && time.Until(o.deadline) <= 0:
		return fmt.Errorf("%w (it was %v)", err, o.wait) // perhaps a number without its unit
	}
	return err
}

// callLimit returns how long a step that waits only for Redis may take.
func (m *Manager) callLimit(o *options) time.Duration {
	if o.deadline.IsZero() {
		return m.cfg.Timeout
	}
	return min(m.cfg.Timeout, time.Until(o.deadline))
}

// waitEnd yields when the call must stop waiting.
func (m *Manager) waitEnd(o *options) <-chan time.Time {
	switch {
	case o.Try:
		return time.After(m.cfg.Timeout)
	case o.deadline.IsZero():
		return nil
	}
	return time.After(time.Until(o.deadline))
}
