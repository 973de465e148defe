package manager

import (
	"context"
	"errors"
	"time"
)

// ask makes one call to the store outside any actor.
func query[T any](ctx context.Context, m *Manager, call func(context.Context) (T, error)) (T, error) {
	if err := m.checkCall(ctx); err != nil {
		return *new(T), err
	}
	return queryWithin(ctx, m, m.cfg.Timeout, call)
}

func queryWithin[T any](ctx context.Context, m *Manager, limit time.Duration, call func(context.Context) (T, error)) (none T, _ error) {
	if err := m.checkReady(ctx); err != nil {
		return none, err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	value, err := call(limited)
	return value, m.explainQueryError(ctx, err)
}

// explainQueryError replaces a store's error where Close or the caller brought it about.
func (m *Manager) explainQueryError(ctx context.Context, err error) error {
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
