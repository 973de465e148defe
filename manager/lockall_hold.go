package manager

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors"
)

// A group is a hold from LockAll. Its context is the caller of every member.
type groupHold struct {
	public   Hold
	manager  *Manager
	members  []*nameHold  // sorted by name
	outer    carrier      // the innermost hold that LockAll's context carries
	ctx      *cancellable // ends with any member
	unlocked atomic.Bool

	contention contention // that LockAll met
	warned     bool       // that it is stuck; only a sweep uses it

	wantedOnce sync.Once
	anyWaiter  <-chan struct{} // what Wanted returns
}

func newGroupHold(caller context.Context, m *Manager) *groupHold {
	g := &groupHold{manager: m, outer: innermost(caller)}
	g.public.of = g
	g.ctx = newCancellable(context.WithValue(caller, holdKey{}, g))
	return g
}

func (g *groupHold) add(member *nameHold) {
	member.mu.Lock() // a sweep may be looking
	member.group = g
	member.mu.Unlock()
	g.members = append(g.members, member)
	member.claim.Bind(&g.ctx.cancel)
}

func (g *groupHold) lookUp(name string) (*nameHold, carrier) {
	i, ok := slices.BinarySearchFunc(g.members, name, func(h *nameHold, name string) int { return strings.Compare(h.name, name) })
	if !ok {
		return nil, g.outer
	}
	return g.members[i], g.outer
}

func (g *groupHold) outward() carrier { return g.outer }

func (g *groupHold) cancellable() *cancellable { return g.ctx }

func (g *groupHold) context() context.Context { return g.ctx.Context }

func (g *groupHold) lockName() string { return "" }

func (g *groupHold) fence() int64 { return 0 }

func (g *groupHold) err() (err error) {
	for _, member := range g.members {
		err = worse(err, member.err())
	}
	return err
}

// deadline is the zero time if any member has ended, since that is before all others.
func (g *groupHold) deadline() time.Time {
	earliest := g.members[0].deadline()
	for _, member := range g.members[1:] {
		if deadline := member.deadline(); deadline.Before(earliest) {
			earliest = deadline
		}
	}
	return earliest
}

func (g *groupHold) extend(ctx context.Context, d time.Duration) error {
	return extendAll(ctx, d, g.members...)
}

func (g *groupHold) unlock() error {
	if g.unlocked.Swap(true) {
		return failure("unlock", g.members[0].name, ErrReleased)
	}
	return g.beginUnlock((*actors.Claim).Release, nil)
}

// undo gives back the members of a LockAll that failed.
func (g *groupHold) undo() {
	limit, cancel := context.WithTimeout(context.Background(), overrun)
	defer cancel()
	_ = g.beginUnlock((*actors.Claim).Undo, limit.Done())
}

// beginUnlock starts every release before it waits for any. So an outage costs one
// timeout, and a meter that panics strands no member.
func (g *groupHold) beginUnlock(release func(*actors.Claim) <-chan error, limit <-chan struct{}) (err error) {
	// Deferred, because ending a context calls methods of its parent, which may panic.
	defer func() {
		unlocks := make([]pendingUnlock, len(g.members))
		for i, member := range g.members {
			unlocks[i] = member.beginUnlock(release)
		}
		for _, d := range unlocks {
			err = worse(err, d.wait(limit))
		}
	}()
	_ = g.err() // a loss that no timer has noticed yet is the truer cause for the context
	g.ctx.cancel(ErrReleased)
	return nil
}
