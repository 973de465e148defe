package manager

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/internal/callsite"
)

// This file is the entry to LockAny. The comment at the top of lockany_pool.go says how it works.

const maxPoolNames = 4096

// LockAny takes exactly one of the names, and [Hold.Name] says which: a worker id,
// a partition or a device from a pool. Duplicates count once, and there may be up to 4,096.
//
//	h, err := m.LockAny(ctx, []string{"gpu:0", "gpu:1", "gpu:2"})
//
// It picks at random among the free ones, so that racing processes spread out. That
// takes three round trips at most, unless it loses a race, or another caller's look
// at the pool has to end first. If none is free it waits as [Manager.Lock] does, for
// whichever comes first. While names are scarce, a process serves its callers with
// the same names in order of arrival, and processes take turns. The first in line
// counts as a waiter for each name. It leaves no key, place or minimum hold on the
// names that it does not take, but with [WithFence] one that it was granted and gave
// back keeps its counter.
//
// A name that cannot be reached, as on a dead shard, counts as taken. If none can
// be, the error is [ErrUnavailable].
//
// It takes Lock's options. With [WithShared] or [WithLimit], a name is free if it
// has room. It never re-enters: a name that ctx holds counts as taken.
func (m *Manager) LockAny(ctx context.Context, names []string, opts ...Option) (_ *Hold, err error) {
	all, err := m.poolNamesOf(ctx, names)
	if err != nil {
		return nil, err
	}
	defer wrap(&err, "lock", "")
	o, err := m.applyOptions(forever, opts)
	if err != nil {
		return nil, err
	}
	if err := o.checkTimes(); err != nil {
		return nil, err
	}
	o.Site = callsite.Record(1)
	if o.Try {
		// A call that will not wait may still need several looks and tries. They share one Timeout.
		o.deadline = time.Now().Add(m.cfg.Timeout)
	}

	wait := m.telemetry.BeginWait(ctx, all.names[0])
	c := &poolCall{
		Manager: m,
		ctx:     ctx,
		outer:   innermost(ctx),
		o:       o,
		claims:  map[string]*attempt{},
		givenUp: map[string]bool{},
	}
	defer c.won.abandon() // This does nothing once the hold is kept.
	err = m.unlessEnded(ctx, c.take(all))
	granted := wait.End(ctx, err)
	if err != nil {
		return nil, err
	}
	c.won.hold.granted = granted
	return c.won.keep().hold(), nil
}
