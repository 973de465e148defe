package manager

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/actorlock/actorlock/actors"
)

const (
	maxNames = 1000

	// overrun is how far past its wait LockAll may go to finish: to start the
	// leases, or to see its locks released. A slower release goes on without it.
	overrun = 50 * time.Millisecond
)

// LockAll takes all of the names or none, within one wait. Duplicates count once,
// and there may be up to 1,000.
//
// It takes them in sorted order, so calls with overlapping names never deadlock.
// That does not cover locks that the caller already holds. A fixed lease and a
// minimum hold run from when the last name is taken. A wait of 0 makes one
// attempt at each name.
//
// The hold ends when any name is lost. Its context re-enters each name, and
// [FromContext] gives the hold, and so the token, of each.
func (m *Manager) LockAll(ctx context.Context, names []string, opts ...Option) (*Hold, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if err := within("the number of names", len(names), 1, maxNames); err != nil {
		return nil, &Error{Op: "lock", Err: err}
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return nil, &Error{Op: "lock", Name: name, Err: err}
		}
	}

	o := m.options(forever, opts)
	o.Propped = o.Fixed // or the first lease could run out during the wait for the last
	began := time.Now()

	h := &Hold{members: make([]*Hold, 0, len(names))}
	err := h.gather(ctx, m, names, o)
	if err == nil && (o.Fixed || o.MinHold > 0) {
		err = h.startLeases(ctx, o, began)
	}
	if err == nil {
		err = h.Err()
	}
	if err != nil {
		h.undoMembers()
		return nil, err
	}
	return h, nil
}

// gather locks each name with the context of the one before. So the loss of any
// ends the wait for the rest, and the last context speaks for all.
func (h *Hold) gather(ctx context.Context, m *Manager, names []string, o options) error {
	chain := ctx
	for _, name := range names {
		if len(h.members) > 0 && !o.deadline.IsZero() && time.Until(o.deadline) <= 0 {
			return &Error{Op: "lock", Name: name, Err: ErrNotAcquired} // the others took all the time
		}
		member, err := m.lock(chain, name, o)
		if err != nil {
			if chain.Err() != nil && ctx.Err() == nil { // not the caller's doing
				return cmp.Or(h.Err(), error(&Error{Op: "lock", Name: name, Err: context.Cause(chain)}))
			}
			return err
		}
		h.members = append(h.members, member)
		chain = member.Context()
	}
	return nil
}

// startLeases starts all minimum holds, and gives the fixed leases of the
// earlier names back the time that the later ones took, unless that is within
// the drift margin.
func (h *Hold) startLeases(ctx context.Context, o options, began time.Time) error {
	took, limited := time.Since(began), ctx
	if !o.deadline.IsZero() {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, max(time.Until(o.deadline), overrun))
		defer cancel()
	}
	last := h.members[len(h.members)-1]
	return each(h.members, func(member *Hold) error {
		if member.parent != nil {
			return nil // re-entered: its lease is the outer hold's
		}
		member.claim.Start()
		if !o.Fixed || member == last || took <= o.Lease/100 {
			return nil
		}
		err := member.Extend(limited, o.Lease)
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return &Error{Op: "lock", Name: member.name, Err: actors.ErrNoAnswer}
		}
		return err
	})
}

func (h *Hold) undoMembers() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = each(h.members, func(member *Hold) error { return member.unlock((*actors.Claim).Undo) })
	}()
	select {
	case <-done:
	case <-time.After(overrun):
	}
}

func (h *Hold) unlockMembers() error {
	h.mu.Lock()
	again := h.ended != nil
	h.ended = ErrReleased
	h.mu.Unlock()
	if again {
		return &Error{Op: "unlock", Name: h.members[0].name, Err: ErrReleased}
	}
	_ = h.Err() // a loss that no timer has noticed yet is the truer cause for the context
	return each(h.members, (*Hold).Unlock)
}

func (h *Hold) membersErr() error { return worst(h.members, (*Hold).Err) }

// each calls f on all holds at once, so that an outage costs one timeout.
func each(holds []*Hold, f func(*Hold) error) error {
	results := make([]error, len(holds))
	var calls sync.WaitGroup
	for i, h := range holds {
		calls.Go(func() { results[i] = f(h) })
	}
	calls.Wait()
	return worst(results, func(err error) error { return err })
}

// worst returns the first loss among the errors of items, or else the first error.
func worst[T any](items []T, errOf func(T) error) (first error) {
	for _, item := range items {
		err := errOf(item)
		if errors.Is(err, ErrLost) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}
