package manager

import (
	"context"
	"errors"
	"fmt"
)

// contextError returns the error of a call whose context has ended. It always matches ctx.Err.
//
// If the context came from a hold that has ended, the message gives that cause, but the error does
// not match it. It would pass for news of this call's own lock:
//
//  1. Resume is called with the context of a hold of some other lock.
//  2. That other lock is lost, which ends Resume's wait.
//  3. The caller sees ErrLost, takes its ticket for used, and drops a good one.
//
// For the same reason the error matches ErrClosed only if this very manager is closed.
func (m *Manager) contextError(ctx context.Context) error {
	cause := context.Cause(ctx)
	endedByClose := errors.Is(cause, ErrClosed)
	if endedByClose && m.actors.Closed() {
		return fmt.Errorf("%w: %w", ctx.Err(), ErrClosed)
	}
	cameFromHold := endedByClose || errors.Is(cause, ErrLost) || errors.Is(cause, ErrReleased)
	if cameFromHold {
		return fmt.Errorf("%w (it came from a hold: %s)", ctx.Err(), cause.Error())
	}
	return ctx.Err()
}

// withContextError returns an error that matches err, and also ctx's error if ctx has ended.
// Its message says neither of them twice.
func (m *Manager) withContextError(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	ended := m.contextError(ctx)
	switch {
	case errors.Is(ended, err): // ended says it all
		return ended
	case errors.Is(err, ctx.Err()): // err says it all
		return err
	case errors.Is(context.Cause(ctx), err):
		// The context came from the very hold that the call was about, so err is its cause.
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	default:
		return fmt.Errorf("%w: %w", err, ended)
	}
}
