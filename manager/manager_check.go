package manager

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// opened reports whether m came from Open, OpenRedlock or New. It is false for a nil or zero Manager.
func (m *Manager) opened() bool { return m != nil && m.actors != nil }

// checkCall rejects what no call can work with: a manager that was never opened, or a nil context.
func (m *Manager) checkCall(ctx context.Context) error {
	if !m.opened() {
		return errs.Invalidf("the Manager is nil, or did not come from Open, OpenRedlock or New")
	}
	return checkContext(ctx)
}

// checkCallAndName is checkCall for a call about one lock, whose name it checks too.
func (m *Manager) checkCallAndName(ctx context.Context, name string) error {
	return cmp.Or(m.checkCall(ctx), checkName(name))
}

// checkReady returns why a call to the store is not worth making, or nil if it is.
func (m *Manager) checkReady(ctx context.Context) error {
	if err := m.checkCall(ctx); err != nil {
		return err
	}
	if m.actors.Closed() {
		return ErrClosed
	}
	if ctx.Err() != nil {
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

// within returns an ErrInvalid unless value is from least to most. what names the value in the message.
func within[T int | time.Duration](what string, value, least, most T) error {
	switch {
	case value < least:
		return errs.Invalidf("%s is %v; the minimum is %v", what, value, least)
	case value > most:
		return errs.Invalidf("%s is %v; the maximum is %v", what, value, most)
	}
	return nil
}

// checkNames is checkCallAndName for a call that takes up to most names. It returns a sorted copy of
// the names, with each only once. Unlike the other checks, it returns an error that is already an *Error.
func (m *Manager) checkNames(ctx context.Context, names []string, most int) ([]string, error) {
	sorted := slices.Sorted(slices.Values(names))
	names = slices.Compact(sorted)
	err := cmp.Or(m.checkCall(ctx), within("the number of names", len(names), 1, most))
	if err != nil {
		return nil, failure("lock", "", err)
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return nil, failure("lock", name, err)
		}
	}
	return names, nil
}
