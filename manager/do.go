package manager

import (
	"context"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
)

// Do takes the lock as [Manager.Lock] does, calls fn with the hold's context,
// and unlocks when fn returns or panics.
//
// Do lets short work finish, since a write that is abandoned on its way could land
// on top of the next holder's. For the first [Config.Grace] of an exclusive hold,
// neither the end of ctx nor Close ends fn's context, and its deadline is no
// earlier. It then ends with ctx's own error and cause. The loss of this lock ends
// it at once, and so does the end of a hold that ctx comes from.
//
// It returns fn's error, joined with [ErrLost] if the lock was lost meanwhile.
// A release that is still being retried is no error of Do's. If fn takes locks
// of its own, [Error.Name] tells their errors from this one's.
func (m *Manager) Do(ctx context.Context, name string, fn func(context.Context) error, opts ...Option) (err error) {
	if fn == nil {
		return failure("lock", name, errs.Invalidf("fn is nil"))
	}
	h, err := m.lockWith(ctx, name, forever, opts)
	if err != nil {
		return err
	}
	defer func() {
		unlockErr := h.unlock()
		if errors.Is(unlockErr, ErrLost) {
			err = errors.Join(err, unlockErr)
		}
	}()
	// This runs just before the unlock. It is deferred apart from that, since it calls the
	// user's context, and a panic there must not skip the unlock.
	defer h.preserveCause()
	h.beginGrace()
	return fn((*holdContext)(h))
}
