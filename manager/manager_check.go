package manager

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// opened is false for a nil or zero Manager.
func (m *Manager) opened() bool { return m != nil && m.actors != nil }

// check refuses the receiver and the context that no call can work with.
func (m *Manager) checkCall(ctx context.Context) error {
	if !m.opened() {
		return errs.Invalidf("the Manager is nil, or did not come from Open, OpenRedlock or New")
	}
	return checkContext(ctx)
}

// checkReady returns why a call to the store is not worth making.
func (m *Manager) checkReady(ctx context.Context) error {
	switch err := m.checkCall(ctx); {
	case err != nil:
		return err
	case m.actors.Closed():
		return ErrClosed
	case ctx.Err() != nil:
		return m.contextError(ctx)
	}
	return nil
}

func checkContext(ctx context.Context) error {
	if ctx == nil {
		return errs.Invalidf("the context is nil")
	}
	return nil
}

func checkName(name string) error {
	if name == "" {
		return errs.Invalidf("the name is empty")
	}
	return within("the length of the name", len(name), 1, maxNameLength)
}

func within[T int | time.Duration](what string, value, least, most T) error {
	switch {
	case value < least:
		return errs.Invalidf("%s is %v; the minimum is %v", what, value, least)
	case value > most:
		return errs.Invalidf("%s is %v; the maximum is %v", what, value, most)
	}
	return nil
}

// checkNames returns the names of a call in order, each once, or the call's error.
func (m *Manager) checkNames(ctx context.Context, names []string, most int) ([]string, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if err := cmp.Or(m.checkCall(ctx), within("the number of names", len(names), 1, most)); err != nil {
		return nil, failure("lock", "", err)
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return nil, failure("lock", name, err)
		}
	}
	return names, nil
}
