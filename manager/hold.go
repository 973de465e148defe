package manager

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A Hold is one successful call to take a lock. Any goroutine may use it.
//
// A nil Hold, as a failed call returns, holds nothing: its methods return
// [ErrInvalid], and its context has ended.
type Hold struct {
	// of does the work of every method. It is nil only in a zero Hold, and never changes.
	of backing
}

// A backing is what stands behind a Hold: a nameHold for one name, a groupHold for the names of
// a LockAll, or noHold. Each method does what the Hold's method of like name promises.
type backing interface {
	lockName() string
	unlock() error
	err() error
	deadline() time.Time
	context() context.Context
	extend(ctx context.Context, d time.Duration) error
	fence() int64
	wanted() <-chan struct{}
	transfer(ctx context.Context, d time.Duration) (ticket string, err error)
}

// backing returns what stands behind h. It is never nil, even if h is.
func (h *Hold) backing() backing {
	if h == nil || h.of == nil {
		return noHold{}
	}
	return h.of
}

// Name returns the name that is held, without Config.Prefix. For a hold from
// [Manager.LockAny] it is the name that was granted, and for one from LockAll it is "".
func (h *Hold) Name() string { return h.backing().lockName() }

// Unlock ends the hold. When the last Unlock of a lock and its re-entries
// returns nil, the lock is free or has passed on. The same goes for the permits of a
// limited hold.
//
// It returns [ErrLost] if the lock was lost first, and [ErrReleased] the second
// time. If Redis is away it returns [ErrUnavailable] within Config.Timeout, and
// the release is retried in the background. It never frees a later hold.
func (h *Hold) Unlock() error { return h.backing().unlock() }

// Err returns nil while the hold is valid, and then [ErrLost] or [ErrReleased].
// It reads the clock, so it is right at once after a pause of the process.
func (h *Hold) Err() error { return h.backing().err() }

// Deadline returns the time until which the hold is valid, unless it is renewed or
// extended first. Each renewal moves it, so ask again before each step that must end
// in time. It is a little before the key expires in Redis, and a hold whose key is
// removed ends sooner. It is the zero time once the hold has ended.
//
// For a hold from LockAll it is the earliest of its names' deadlines.
func (h *Hold) Deadline() time.Time { return h.backing().deadline() }

// Context returns the context that was given to Lock, which now also ends when
// the hold does. Its [context.Cause] is then [ErrLost], [ErrReleased] or [ErrClosed].
// With [WithDetached] it ends only then. For a hold that [Manager.Do] took, it is
// the context that the function was given.
//
// It carries the hold. A call on the same manager with it, or with one derived
// from it, enters the lock again with no call to Redis, and shares its lease,
// minimum hold, note and token. Its own options for those are ignored, but
// [WithFence] inside a hold without a token is [ErrInvalid]. To nest deeper, pass
// the inner hold's context. Start work that outlives the hold from [Detach].
//
// Calls that re-enter one hold side by side share out what that hold has, in
// order of arrival, and never wait behind a caller from outside:
//
//   - Inside an exclusive hold, any call may enter. Exclusive ones enter one at a
//     time, shared ones overlap, and limited ones keep to their limit.
//   - Inside a shared or limited hold, a shared call enters at once.
//   - Inside a limited hold, limited calls overlap while their weights add up to
//     no more than its own, and otherwise wait. Nesting adds no permits.
//
// A call that asks for more than the hold that it re-enters is [ErrInvalid] at
// once: an exclusive call inside a shared or limited hold, or a greater weight.
//
// The lock stays as the outermost hold took it until the last inner hold is
// unlocked. So to go on reading after a write, with no writer in between, take a
// shared hold from [context.WithoutCancel] of this context, and unlock this hold.
func (h *Hold) Context() context.Context { return h.backing().context() }

// Extend makes a fixed lease last at least d from now. It never shortens one.
// A renewed lock, too, then outlasts an outage or a crash by that long.
//
// Faults are retried for Config.Timeout. After [ErrUnavailable] the hold is as
// valid as it was before.
func (h *Hold) Extend(ctx context.Context, d time.Duration) error { return h.backing().extend(ctx, d) }

// Fence returns the hold's fencing token, or 0 without [WithFence].
//
// A name's tokens are positive, below 2^53, and rise with every grant. Send the
// token with each read and each write, and have the store reject one below the highest
// that it has seen. If only writes carry it, a stale write can land between the next
// holder's read and write, and be lost.
//
// A hold from LockAll has no token of its own. [FromContext] gives the hold of each name.
func (h *Hold) Fence() int64 { return h.backing().fence() }

// Wanted returns a channel that is closed once another caller, in this process
// or any other, is known to wait for what the hold has. It is for a holder that
// can yield, such as a leader that steps down:
//
//	select {
//	case <-h.Wanted(): // finish early, and unlock
//	case <-h.Context().Done():
//	}
//
// It is a hint. The hold stays valid, the waiter may have given up since, and
// neither a call with a wait of 0 nor a Redisson waiter need be noticed. The end
// of the hold does not close the channel, so wait on the context too.
//
// A hold from LockAll is wanted when any of its names is. One that re-entered is
// wanted when the outer hold is, or when a sibling waits to enter.
func (h *Hold) Wanted() <-chan struct{} { return h.backing().wanted() }

// Transfer ends the hold, but keeps everyone out for d, so that whoever is given
// the ticket can take the lock over with [Manager.Resume]:
//
//	ticket, err := h.Transfer(ctx, time.Minute)
//	...
//	queue.Send(Job{Order: 42, Ticket: ticket}) // a worker resumes, and unlocks
//
// The lock keeps its note meanwhile. Nothing renews it, and after d it is free. d
// is from 10 ms to a year. The ticket is text that is safe in a URL or in JSON. It
// shows this process's host name, and is no secret from those who can read Redis.
//
// The hold ends as released: its context ends, and a deferred Unlock does no harm
// and returns [ErrReleased]. ctx may be the hold's own context, as inside
// [Manager.Do], where [FromContext] gives the hold.
//
// A shared or limited hold, one with [WithMinHold], one from LockAll, and one that
// re-entered or has a re-entry inside are [ErrInvalid]. The hold then stands, as it
// does if ctx had already ended. After any other error it has ended, and the lock
// is released, or else lapses after d.
func (h *Hold) Transfer(ctx context.Context, d time.Duration) (ticket string, err error) {
	return h.backing().transfer(ctx, d)
}

var errNoHold = errs.Invalidf("the Hold is nil, or did not come from a Manager")

// noHold stands behind a nil or zero Hold.
type noHold struct{}

func (noHold) lockName() string                            { return "" }
func (noHold) unlock() error                               { return failure("unlock", "", errNoHold) }
func (noHold) err() error                                  { return failure("hold", "", errNoHold) }
func (noHold) extend(context.Context, time.Duration) error { return failure("extend", "", errNoHold) }
func (noHold) deadline() time.Time                         { return time.Time{} }
func (noHold) fence() int64                                { return 0 }
func (noHold) wanted() <-chan struct{}                     { return nil }

func (noHold) transfer(context.Context, time.Duration) (string, error) {
	return "", failure("transfer", "", errNoHold)
}

func (noHold) context() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(errNoHold)
	return ctx
}
