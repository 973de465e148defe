package manager

import (
	"context"
	"errors"
	"time"
)

// query makes one call to the store outside any actor, and gives it Config.Timeout.
func query[T any](ctx context.Context, m *Manager, call func(context.Context) (T, error)) (T, error) {
	if err := m.checkCall(ctx); err != nil { // before m.cfg is read, since m may be nil
		var none T
		return none, err
	}
	return queryWithin(ctx, m, m.cfg.Timeout, call)
}

// queryWithin is query with the given limit in place of Config.Timeout.
func queryWithin[T any](ctx context.Context, m *Manager, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	if err := m.checkReady(ctx); err != nil {
		var none T
		return none, err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	value, err := call(limited)
	return value, m.explainQueryError(ctx, err)
}

// explainQueryError returns the error of a query as its caller is to see it. If Close or the
// caller's cancellation cut the query short, Redis is not to blame, and the store's error is dropped.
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
