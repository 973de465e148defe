package manager

import (
	"context"
	"errors"
	"time"
)

// ask makes one call to the store outside any actor.
func ask[T any](ctx context.Context, m *Manager, call func(context.Context) (T, error)) (T, error) {
	if err := m.check(ctx); err != nil {
		return *new(T), err
	}
	return askWithin(ctx, m, m.cfg.Timeout, call)
}

func askWithin[T any](ctx context.Context, m *Manager, limit time.Duration, call func(context.Context) (T, error)) (none T, _ error) {
	if err := m.ready(ctx); err != nil {
		return none, err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	value, err := call(limited)
	return value, m.blame(ctx, err)
}

// blame replaces a store's error where Close or the caller brought it about.
func (m *Manager) blame(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case m.actors.Closed():
		return ErrClosed
	case errors.Is(ctx.Err(), context.Canceled):
		return m.contextError(ctx)
	}
	return m.withContextError(ctx, err)
}
