package manager

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/actorlock/actorlock/actors"
)

// A Hold is one successful call to take a lock. Any goroutine may use it.
type Hold struct {
	manager *Manager
	name    string
	claim   *actors.Claim   // shared with the holds that re-enter this one
	caller  context.Context // as given to Lock
	outer   *Hold           // the innermost hold that caller carries, of any name
	parent  *Hold           // the hold that this one re-entered
	members []*Hold         // of a hold from LockAll, which has none of the above
	since   time.Time       // if the time held is recorded

	makeGate sync.Once
	gate     chan struct{} // full while a re-entering hold is inside

	mu     sync.Mutex
	ended  error // set by Unlock: ErrReleased, or ErrLost if that came first
	inner  int   // re-entering holds that have yet to finish
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// Unlock ends the hold. When the last Unlock of a lock and its re-entries
// returns nil, the lock is free or has passed on.
//
// It returns [ErrLost] if the lock was lost first, and [ErrReleased] the second
// time. If Redis is away it returns [ErrUnavailable] within Config.Timeout, and
// the release is retried in the background. It never frees a later hold.
func (h *Hold) Unlock() error {
	if h.members != nil {
		return h.unlockMembers()
	}
	return h.unlock((*actors.Claim).Release)
}

func (h *Hold) unlock(release func(*actors.Claim) <-chan error) (err error) {
	defer wrap(&err, "unlock", h.name)
	h.mu.Lock()
	if h.ended != nil {
		h.mu.Unlock()
		return ErrReleased
	}
	h.ended = cmp.Or(h.claim.Err(), ErrReleased)
	finished, cancel := h.inner == 0, h.cancel
	h.mu.Unlock()

	if cancel != nil {
		cancel(ErrReleased)
		h.claim.Unbind(&h.cancel)
	}
	if !finished {
		return h.lost()
	}
	return h.finish(release)
}

// finish follows when h and all that re-entered it are unlocked.
func (h *Hold) finish(release func(*actors.Claim) <-chan error) error {
	if h.parent == nil {
		h.manager.telemetry.held(h.caller, h.since)
		return <-release(h.claim)
	}
	err := h.lost() // before a sibling can go on to release the claim
	<-h.parent.gate
	if h.parent.leave() {
		return h.parent.finish(release)
	}
	return err
}

// lost returns ErrLost or nil.
func (h *Hold) lost() error {
	if err := h.claim.Err(); errors.Is(err, ErrLost) {
		return err
	}
	return nil
}

// Err returns nil while the hold is valid, and then [ErrLost] or [ErrReleased].
// It reads the clock, so it is right at once after a pause of the process.
func (h *Hold) Err() (err error) {
	if h.members != nil {
		return h.membersErr()
	}
	defer wrap(&err, "hold", h.name)
	return h.state()
}

func (h *Hold) state() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.ended, h.claim.Err())
}

// Context returns the context that was given to Lock, which now also ends when
// the hold does. Its [context.Cause] is then [ErrLost], [ErrReleased] or [ErrClosed].
//
// It carries the hold. A call on the same manager with it, or with one derived
// from it, enters the lock again and shares its lease, minimum hold and token.
// Its own options for those are ignored, but [WithFence] inside a hold without a
// token is [ErrInvalid]. Calls that re-enter one hold side by side take turns;
// to nest deeper, pass the inner hold's context. Start work that outlives the
// hold from [Detach].
func (h *Hold) Context() context.Context {
	if h.members != nil {
		return h.members[len(h.members)-1].Context() // derived from all the others
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// Made on demand: with its timer, it costs as much as the rest of a handoff.
	if h.ctx == nil {
		var ctx context.Context
		ctx, h.cancel = context.WithCancelCause(h.caller)
		h.ctx = context.WithValue(ctx, holdKey{}, h)
		if h.ended != nil {
			h.cancel(h.ended)
		} else {
			h.claim.Bind(&h.cancel)
		}
	}
	return h.ctx
}

// Extend makes a fixed lease last at least d from now. It never shortens one.
// A renewed lock, too, then outlasts an outage or a crash by that long.
//
// Faults are retried for Config.Timeout. After [ErrUnavailable] the hold is as
// valid as it was before.
func (h *Hold) Extend(ctx context.Context, d time.Duration) (err error) {
	if h.members != nil {
		return each(h.members, func(member *Hold) error { return member.Extend(ctx, d) })
	}
	defer wrap(&err, "extend", h.name)
	if err := within("the lease", d, minTime, maxLease); err != nil {
		return err
	}
	if err := h.state(); err != nil {
		return err
	}
	if ctx.Err() == nil {
		err = h.claim.Extend(ctx, d)
		if err == nil {
			return nil
		}
	}
	return withContextError(ctx, cmp.Or(h.state(), err, ctx.Err()))
}

// Fence returns the hold's fencing token, or 0 without [WithFence].
//
// A name's tokens are positive, below 2^53, and rise with every grant. Send the
// token with each write, and have the store refuse one below the highest that it
// has seen. A hold from LockAll has none of its own: use [FromContext].
func (h *Hold) Fence() int64 {
	if h.members != nil {
		return 0
	}
	return h.claim.Token()
}
