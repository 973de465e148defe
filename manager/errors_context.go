package manager

import (
	"context"
	"errors"
	"fmt"
)

// contextError is ctx.Err, with the cause in words if that is the end of a hold.
// It does not match that cause, which would then pass for news of this call's own
// lock: Resume's caller would drop a good ticket because some other lock was lost.
func (m *Manager) contextError(ctx context.Context) error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, ErrClosed) && m.actors.Closed():
		return fmt.Errorf("%w: %w", ctx.Err(), ErrClosed)
	case errors.Is(cause, ErrClosed), errors.Is(cause, ErrLost), errors.Is(cause, ErrReleased):
		return fmt.Errorf("%w (it came from a hold: %s)", ctx.Err(), cause.Error())
	}
	return ctx.Err()
}

// withContextError makes err match ctx's error too, if ctx has ended.
func (m *Manager) withContextError(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	switch ended := m.contextError(ctx); {
	case errors.Is(ended, err):
		return ended
	case errors.Is(err, ctx.Err()):
		return err
	case errors.Is(context.Cause(ctx), err): // it is the hold that the call was about
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	default:
		return fmt.Errorf("%w: %w", err, ended)
	}
}
