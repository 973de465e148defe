package manager

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/callsite"
)

const (
	maxLockAllNames = 1000

	// overrun is how far past its wait LockAll may go to finish: to start the
	// leases, or to see its locks released. A slower release goes on without it.
	overrun = 50 * time.Millisecond
)

// LockAll takes all of the names or none, within one wait. Duplicates count once,
// and there may be up to 1,000. The options apply to each name.
//
// Free names are taken together, in a few round trips. It waits for the others
// in sorted order, with no later name in hand, so calls with overlapping names
// never deadlock. That does not cover locks that the caller already holds. A
// fixed lease and a minimum hold run from when the last name is taken. A wait of
// 0 makes one attempt at each name, one after another.
//
// The hold ends when any name is lost. Its context re-enters each name, and
// [FromContext] gives the hold, and so the token, of each.
func (m *Manager) LockAll(ctx context.Context, names []string, opts ...Option) (*Hold, error) {
	names, err := m.checkNames(ctx, names, maxLockAllNames)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	o, err := m.applyOptions(forever, opts)
	if err != nil {
		return nil, failure("lock", "", err)
	}
	o.Unstarted = o.Fixed || o.MinHold > 0 // or their time would run during the wait for the last name
	o.Site = callsite.Record(1)

	parent, _ := o.holdParent(ctx, nil)
	g := newGroupHold(parent, m)
	g.members = make([]*nameHold, 0, len(names))
	o.group, g.contention.began = g, began
	kept := false
	defer func() {
		if !kept { // an error, or a panic in the user's code
			g.undo()
		}
	}()
	err = g.gather(ctx, names, &o)
	if err == nil && o.Fixed && time.Since(began) > o.Lease/100 { // less is within the drift margin
		err = g.refreshLeases(ctx, &o)
	}
	if err = cmp.Or(err, g.err()); err != nil {
		return nil, err
	}
	if o.Unstarted {
		for _, member := range withOwnClaims(g.members) {
			member.claim.Start()
		}
	}
	kept = true
	return &g.public, nil
}

// gather adds the names to g, in order. The loss of one ends the wait for the rest.
//
// It tries many at once, and waits for the first that it does not get. Then it
// starts again from two, and doubles. If it tried all the rest each time, n taken
// names would cost n² tries.
func (g *groupHold) gather(caller context.Context, names []string, o *options) error {
	ctx := g.context()
	if o.detached { // the wait ends with the caller too, and re-enters what that holds
		either := newCancellable(caller)
		defer either.cancel(nil)
		defer context.AfterFunc(ctx, func() { either.cancel(context.Cause(g.ctx)) })()
		ctx = either.Context
	}
	for batch := len(names); len(g.members) < len(names); batch *= 2 {
		var refusal error
		// Two callers that will not wait could each get a part of a batch, and neither win.
		if rest := names[len(g.members):]; !o.Try && len(rest) > 1 {
			if refusal = g.tryBatch(ctx, rest[:min(batch, len(rest))], *o); refusal == nil {
				continue
			}
		}
		name := names[len(g.members)]
		g.contention.note(name, refusal)
		member, err := g.manager.reenterOrAcquire(ctx, name, o)
		if err != nil {
			if g.ctx.Err() != nil && caller.Err() == nil { // not the caller's doing
				return cmp.Or(g.err(), failure("lock", name, context.Cause(g.ctx)))
			}
			return failure("lock", name, err)
		}
		g.add(member)
		g.contention.note(name, refusal)
		batch = 1
	}
	return nil
}

// lock re-enters a name, or else waits for it.
func (m *Manager) reenterOrAcquire(ctx context.Context, name string, o *options) (*nameHold, error) {
	outer := innermost(ctx)
	if h, err := m.reenter(ctx, outer, name, o); h != nil || err != nil {
		return h, err
	}
	return m.acquire(ctx, outer, name, o)
}

// try asks for all the names at once, and adds them to g up to the first that it
// does not get. It returns why it did not, and gives back any that come after.
// Tries do not wait for a holder, so having those for a moment cannot deadlock.
func (g *groupHold) tryBatch(ctx context.Context, names []string, o options) (refusal error) {
	m, began := g.manager, time.Now()
	limited, cancel := context.WithTimeout(ctx, m.callLimit(&o))
	defer cancel()
	o.Try = true

	tries := make([]attempt, len(names))
	defer func() {
		for i := range tries {
			tries[i].abandon()
		}
	}()
	for i, name := range names {
		if tries[i], refusal = m.beginTry(ctx, name, &o); refusal != nil {
			tries = tries[:i]
			break
		}
	}
	for i := range tries {
		a := &tries[i]
		if a.queued {
			if err := m.unlessEnded(ctx, a.await(limited.Done(), nil)); err != nil {
				return err
			}
			// Only a try that is kept counts as a wait.
			a.hold.granted = m.telemetry.BeginWaitAt(ctx, names[i], began).End(ctx, nil)
		}
		g.add(a.keep())
	}
	return refusal
}

// begin starts one try.
func (m *Manager) beginTry(ctx context.Context, name string, o *options) (attempt, error) {
	outer := innermost(ctx)
	if h, err := m.reenter(ctx, outer, name, o); h != nil || err != nil {
		return attempt{hold: h}, err
	}
	if err := o.checkTimes(); err != nil {
		return attempt{}, err
	}
	return m.joinQueue(ctx, outer, name, o)
}

// refreshLeases gives the fixed leases back the time that the other names took.
// Of names that were tried together, any may have been granted first.
func (g *groupHold) refreshLeases(ctx context.Context, o *options) error {
	members, limited := withOwnClaims(g.members), ctx
	if len(g.members) == 1 || len(members) == 0 {
		return nil
	}
	if !o.deadline.IsZero() {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, max(time.Until(o.deadline), overrun))
		defer cancel()
	}
	err := extendAll(limited, o.Lease, members...)
	if late, ok := errors.AsType[*Error](err); ok && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return failure("lock", late.Name, actors.ErrNoAnswer)
	}
	return err
}

// withOwnClaims leaves out the holds that re-entered, whose leases are the outer holds'.
func withOwnClaims(holds []*nameHold) []*nameHold {
	return slices.DeleteFunc(slices.Clone(holds), func(h *nameHold) bool { return h.parent != nil })
}

// A contention is the latest name that a LockAll found taken.
type contention struct {
	began time.Time // the call
	name  string
	until time.Time // it was waited for until then
}

func (c *contention) note(name string, refusal error) {
	if errors.Is(refusal, ErrNotAcquired) {
		c.name, c.until = name, time.Now()
	}
}

// explains reports whether contention took most of a wait that ends now. Redis
// then had too little time for the last request to be blamed.
func (c *contention) explains(now time.Time) bool {
	return c.name != "" && now.Sub(c.until) <= c.until.Sub(c.began)
}
