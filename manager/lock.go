package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
)

// Do takes the lock as [Manager.Lock] does, calls fn with the hold's context,
// and unlocks when fn returns or panics.
//
// It returns fn's error, joined with [ErrLost] if the lock was lost meanwhile.
// A release that is still being retried is no error of Do's. If fn takes locks
// of its own, [Error.Name] tells their errors from this one's.
func (m *Manager) Do(ctx context.Context, name string, fn func(context.Context) error, opts ...Option) (err error) {
	if fn == nil {
		return &Error{Op: "lock", Name: name, Err: errs.Invalidf("fn is nil")}
	}
	h, err := m.Lock(ctx, name, opts...)
	if err != nil {
		return err
	}
	defer func() {
		if unlockErr := h.Unlock(); errors.Is(unlockErr, ErrLost) {
			err = errors.Join(err, unlockErr)
		}
	}()
	return fn(h.Context())
}

// Lock waits for the lock until ctx ends, [WithWait] runs out, or Redis has been
// away for 30 s. After an error nothing is held. After a success only
// [Hold.Unlock] releases; ctx never does.
//
// The hold's context is derived from ctx. To limit the wait and not the work,
// use WithWait and not a deadline.
//
// If ctx comes from a hold of the same name and manager, Lock enters that lock
// again with no call to Redis: see [Hold.Context].
func (m *Manager) Lock(ctx context.Context, name string, opts ...Option) (*Hold, error) {
	return m.lock(ctx, name, m.options(forever, opts))
}

// TryLock is [Manager.Lock] with a default wait of 0.
func (m *Manager) TryLock(ctx context.Context, name string, opts ...Option) (*Hold, error) {
	return m.lock(ctx, name, m.options(0, opts))
}

func (m *Manager) lock(ctx context.Context, name string, o options) (h *Hold, err error) {
	defer wrap(&err, "lock", name)
	if err := checkName(name); err != nil {
		return nil, err
	}
	carried := innermost(ctx)
	if parent := carried.find(m, name); parent != nil {
		if h, err := parent.reenter(ctx, o); h != nil || err != nil {
			return h, err
		}
	}
	if err := o.check(); err != nil {
		return nil, err
	}

	wait := m.telemetry.beginWait(ctx, name)
	claim, err := m.claim(ctx, name, o)
	since := wait.end(ctx, err)
	if err != nil {
		return nil, err
	}
	return &Hold{manager: m, name: name, claim: claim, caller: ctx, outer: carried, since: since}, nil
}

// claim queues for the lock, and returns a claim that holds it.
func (m *Manager) claim(ctx context.Context, name string, o options) (*actors.Claim, error) {
	if ctx.Err() != nil {
		return nil, contextError(ctx)
	}
	claim, err := m.actors.Claim(m.cfg.Prefix+name, o.Request)
	if err != nil {
		return nil, err
	}
	select {
	case err = <-claim.Answer():
	case <-m.waitEnd(o):
		// A grant that just made it is kept.
		if err = claim.Withdraw(); errors.Is(err, actors.ErrNoAnswer) && !o.Try {
			err = fmt.Errorf("%w (it was %v)", err, o.wait) // perhaps a number without its unit
		}
	case <-ctx.Done():
		err = claim.Withdraw()
	}

	// The one place where a grant meets a cancellation.
	switch {
	case ctx.Err() == nil:
		return claim, err
	case err == nil:
		claim.Undo()
		return nil, contextError(ctx)
	case errors.Is(err, actors.ErrNoAnswer) && errors.Is(ctx.Err(), context.Canceled):
		return nil, contextError(ctx) // Redis was given no deadline to miss
	}
	return nil, withContextError(ctx, err)
}

// waitEnd yields when the call must stop waiting.
func (m *Manager) waitEnd(o options) <-chan time.Time {
	switch {
	case o.Try:
		return time.After(m.cfg.Timeout)
	case o.deadline.IsZero():
		return nil
	}
	return time.After(time.Until(o.deadline))
}
