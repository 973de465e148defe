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

// A groupHold is a hold from LockAll. It is made of one nameHold for each name, its members.
// Each member that made a claim has the group's context as its parent.
type groupHold struct {
	// public is what the caller gets. It points back at this groupHold.
	public Hold
	// manager is the one whose LockAll made the group.
	manager *Manager
	// members are the holds of the names, sorted by name. LockAll appends to them as it takes
	// the names. Once it has succeeded there is at least one, and they never change.
	members []*nameHold
	// outer is the innermost hold that the parent of ctx carries. It is nil if there is none,
	// as for a detached group.
	outer carrier
	// ctx is the group's context. It ends as soon as any member does. It is never nil.
	ctx *cancellable
	// unlocked is set by the first Unlock, so that a second one releases nothing.
	unlocked atomic.Bool

	// contention is what LockAll has found taken. Only that call uses it.
	contention contention
	// warned is true once the group has been logged as stuck, so that its members share one
	// warning. Only the stuckMonitor uses it.
	warned bool

	// wantedOnce sets anyWaiter, at the first call of Wanted.
	wantedOnce sync.Once
	// anyWaiter is the channel that Wanted returns. It is nil until then.
	anyWaiter <-chan struct{}
}

func newGroupHold(caller context.Context, m *Manager) *groupHold {
	g := &groupHold{manager: m, outer: innermost(caller)}
	g.public.of = g
	g.ctx = newCancellable(context.WithValue(caller, holdKey{}, g))
	return g
}

// add makes a hold the group's last member, and has the group's context end when its claim does.
func (g *groupHold) add(member *nameHold) {
	member.mu.Lock() // The stuckMonitor may be reading the field.
	member.group = g
	member.mu.Unlock()
	g.members = append(g.members, member)
	member.claim.Bind(&g.ctx.cancel)
}

func (g *groupHold) lookUp(name string) (*nameHold, carrier) {
	byName := func(h *nameHold, name string) int { return strings.Compare(h.name, name) }
	i, found := slices.BinarySearchFunc(g.members, name, byName)
	if !found {
		return nil, g.outer
	}
	return g.members[i], g.outer
}

func (g *groupHold) outward() carrier { return g.outer }

func (g *groupHold) cancellable() *cancellable { return g.ctx }

func (g *groupHold) context() context.Context { return g.ctx.Context }

func (g *groupHold) lockName() string { return "" }

func (g *groupHold) fence() int64 { return 0 }

// err returns the error of the first member that is lost, or else of the first that has ended.
func (g *groupHold) err() (err error) {
	for _, member := range g.members {
		err = worse(err, member.err())
	}
	return err
}

// deadline returns the earliest of the members' deadlines. A member that has ended has the zero
// time, which is before any other, so the group then has the zero time too.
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
	alreadyUnlocked := g.unlocked.Swap(true)
	if alreadyUnlocked {
		return failure("unlock", g.members[0].name, ErrReleased)
	}
	return g.end((*actors.Claim).Release, nil)
}

// undo gives back the members of a LockAll that failed. It waits only a moment for Redis.
func (g *groupHold) undo() {
	limit, cancel := context.WithTimeout(context.Background(), overrun)
	defer cancel()
	_ = g.end((*actors.Claim).Undo, limit.Done())
}

// end ends the group's context, and then unlocks the members as unlockMembers does.
func (g *groupHold) end(release func(*actors.Claim) <-chan error, limit <-chan struct{}) (err error) {
	// This is deferred because ending a context calls methods of its parent, which may panic.
	defer func() { err = g.unlockMembers(release, limit) }()

	// A member's lease may have run out before any timer has noticed. Asking for the error
	// notices it, so that the context's cause is that loss and not this Unlock.
	_ = g.err()
	g.ctx.cancel(ErrReleased)
	return nil
}

// unlockMembers gives up each member's claim with release. It waits for the answers until limit
// is closed, or for all of them if limit is nil.
//
// It starts every release before it waits for any. So an outage costs one timeout in all, and
// if the user's meter panics during a wait, no member is left locked.
func (g *groupHold) unlockMembers(release func(*actors.Claim) <-chan error, limit <-chan struct{}) (err error) {
	unlocks := make([]pendingUnlock, len(g.members))
	for i, member := range g.members {
		unlocks[i] = member.beginUnlock(release)
	}
	for _, unlock := range unlocks {
		err = worse(err, unlock.wait(limit))
	}
	return err
}
