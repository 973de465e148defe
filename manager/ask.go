package manager

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/actors"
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

	// rueidis ignores the context while it waits for another caller's dial.
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	go func() {
		// The store gives up a little sooner, since it knows which server did not answer.
		sooner, cancel := context.WithTimeout(limited, limit-limit/20)
		defer cancel()
		value, err := call(sooner)
		answers <- answer{value, err}
	}()
	select {
	case a := <-answers:
		return a.value, m.blame(ctx, a.err)
	case <-limited.Done():
		return none, m.blame(ctx, actors.ErrNoAnswer)
	}
}

// ready returns why a call to the store is not worth making.
func (m *Manager) ready(ctx context.Context) error {
	switch err := m.check(ctx); {
	case err != nil:
		return err
	case m.actors.Closed():
		return ErrClosed
	case ctx.Err() != nil:
		return m.contextError(ctx)
	}
	return nil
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
