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

	// overrun is how long LockAll may go on after its wait has run out, to refresh its leases
	// or to see its locks released. LockAny gives its releases as long. A slower release goes
	// on in the background.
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
	// A fixed lease or a minimum hold must not be used up by the wait for the other names.
	// So such holds stay unstarted until all the names are taken.
	o.Unstarted = o.Fixed || o.MinHold > 0
	o.Site = callsite.Record(1)

	parent, _ := o.holdParent(ctx, nil)
	g := newGroupHold(parent, m)
	g.members = make([]*nameHold, 0, len(names))
	g.contention.began = began
	o.group = g
	kept := false
	defer func() {
		if !kept { // The call has failed, or the user's code has panicked.
			g.undo()
		}
	}()

	err = g.gather(ctx, names, &o)
	// A fixed hold ends 1% early, to allow for drift. A delay within that needs no refresh.
	if err == nil && o.Fixed && time.Since(began) > o.Lease/100 {
		err = g.refreshLeases(ctx, &o)
	}
	err = cmp.Or(err, g.err())
	if err != nil {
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

// gather takes the names and adds them to g, in order. If a name that it has taken is lost,
// it stops waiting for the rest.
//
// It first tries all the names in one batch, and waits for the first that it does not get.
// After each such wait the next batch has two names, and each batch that succeeds doubles the
// size. If it tried all the rest after every wait, n taken names would cost n² tries.
func (g *groupHold) gather(caller context.Context, names []string, o *options) error {
	ctx := g.context()
	if o.detached {
		// A detached group's context has neither the caller's cancellation nor its holds. The
		// wait needs both: it must end with the caller, and re-enter what the caller holds.
		// So it gets a context that derives from the caller's, and ends with the group's too.
		either := newCancellable(caller)
		defer either.cancel(nil)
		stop := context.AfterFunc(ctx, func() { either.cancel(context.Cause(g.ctx)) })
		defer stop()
		ctx = either.Context
	}

	batchSize := len(names)
	for len(g.members) < len(names) {
		rest := names[len(g.members):]
		var tryErr error
		// A call that will not wait takes its names one by one. If two such calls used batches,
		// each could get some of the names, and both would fail.
		if !o.Try && len(rest) > 1 {
			batch := rest[:min(batchSize, len(rest))]
			tryErr = g.tryBatch(ctx, batch, *o)
			if tryErr == nil {
				batchSize *= 2
				continue
			}
		}

		name := names[len(g.members)] // A batch that failed may still have added some names.
		g.contention.note(name, tryErr)
		member, err := g.manager.reenterOrAcquire(ctx, name, o)
		if err != nil {
			return g.waitError(caller, name, err)
		}
		g.add(member)
		g.contention.note(name, tryErr) // This extends the contention to the end of the wait.
		batchSize = 2
	}
	return nil
}

// waitError returns LockAll's error, given that the wait for a name has failed with err.
// If the group's context has ended and the caller's has not, then it was the loss of an
// earlier name, or Close, that ended the wait. The caller is told of that instead.
func (g *groupHold) waitError(caller context.Context, name string, err error) error {
	if g.ctx.Err() != nil && caller.Err() == nil {
		return cmp.Or(g.err(), failure("lock", name, context.Cause(g.ctx)))
	}
	return failure("lock", name, err)
}

// reenterOrAcquire re-enters a name if ctx holds it, and otherwise waits for it.
func (m *Manager) reenterOrAcquire(ctx context.Context, name string, o *options) (*nameHold, error) {
	outer := innermost(ctx)
	if h, err := m.reenter(ctx, outer, name, o); h != nil || err != nil {
		return h, err
	}
	return m.acquire(ctx, outer, name, o)
}

// tryBatch tries all the names at once, and adds them to g up to the first that it does not
// get. It returns why it did not get that one, and gives back any later names that it got.
//
// So for a moment it may have a later name without an earlier one. That cannot deadlock,
// because a try never waits for a holder.
func (g *groupHold) tryBatch(ctx context.Context, names []string, o options) error {
	m := g.manager
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, m.callLimit(&o))
	defer cancel()
	o.Try = true

	tries := make([]attempt, len(names))
	defer func() {
		for i := range tries {
			tries[i].abandon() // This does nothing to a try that was kept.
		}
	}()

	// Begin every try before waiting for any, so that they can share a round trip.
	var beginErr error
	for i, name := range names {
		tries[i], beginErr = m.beginTry(ctx, name, &o)
		if beginErr != nil {
			tries = tries[:i]
			break
		}
	}

	for i := range tries {
		try := &tries[i]
		if try.queued { // A try that re-entered has nothing to wait for.
			answer := try.await(limited.Done(), nil)
			if err := m.unlessEnded(ctx, answer); err != nil {
				return err
			}
			// Telemetry counts a try as a wait only if it is kept, so it is told after the fact.
			wait := m.telemetry.BeginWaitAt(ctx, names[i], began)
			try.hold.granted = wait.End(ctx, nil)
		}
		g.add(try.keep())
	}
	return beginErr
}

// beginTry re-enters a name if ctx holds it. Otherwise it makes a claim, and returns without
// waiting for the answer.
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

// refreshLeases gives the fixed leases back the time that it took to get the other names.
// It refreshes the last name too, since any name of a batch may have been granted first.
func (g *groupHold) refreshLeases(ctx context.Context, o *options) error {
	members := withOwnClaims(g.members)
	if len(g.members) == 1 || len(members) == 0 {
		return nil
	}
	limited := ctx
	if !o.deadline.IsZero() {
		timeLimit := max(time.Until(o.deadline), overrun)
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeLimit)
		defer cancel()
	}
	err := extendAll(limited, o.Lease, members...)

	// If our own time limit ran out, the error must not look like the end of the caller's context.
	late, named := errors.AsType[*Error](err)
	ranOut := named && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
	if ranOut {
		return failure("lock", late.Name, actors.ErrNoAnswer)
	}
	return err
}

// withOwnClaims returns those of the holds that made a claim. It leaves out the ones that
// re-entered, because their leases belong to the outer holds.
func withOwnClaims(holds []*nameHold) []*nameHold {
	reentered := func(h *nameHold) bool { return h.parent != nil }
	return slices.DeleteFunc(slices.Clone(holds), reentered)
}

// A contention records the latest name that a LockAll found taken. If the call's wait runs out
// while a request is unanswered, this decides whether the error blames a holder or Redis.
// Only the goroutine that called LockAll uses it.
type contention struct {
	// began is when LockAll was called.
	began time.Time
	// name is the latest name that a try found taken, or "" if there has been none.
	name string
	// until is when the wait for name ended. During that wait, it is when the try failed.
	until time.Time
}

// note records that name has held the call up until now, if tryErr says that it was taken.
func (c *contention) note(name string, tryErr error) {
	if errors.Is(tryErr, ErrNotAcquired) {
		c.name = name
		c.until = time.Now()
	}
}

// explains reports whether taken names used up at least half of a wait that ends now. If so,
// Redis had too little time for the last request to be blamed for not answering it.
func (c *contention) explains(now time.Time) bool {
	if c.name == "" {
		return false
	}
	spent := c.until.Sub(c.began)
	leftForRedis := now.Sub(c.until)
	return leftForRedis <= spent
}
