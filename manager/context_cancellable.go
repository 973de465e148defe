package manager

import (
	"context"
	"sync"
)

// A cancellable is a context that ends with a hold, as well as with its parent.
//
// The fields above mu are set when it is made, and never change.
type cancellable struct {
	// Context comes from context.WithCancelCause. It is a child of grace if there is one, and
	// otherwise of parent.
	context.Context
	// parent is the caller's context, wrapped so that it cannot panic.
	parent safeContext
	// grace puts off the end of parent. It is nil unless the context is for Do's function, and was
	// made before the grace was over.
	grace *grace

	// cancel is the method end. It is a field because Claim.Bind needs its address.
	cancel context.CancelCauseFunc
	// stop ends Context at once. Unlike cancel, it ignores the grace and tells no follower.
	stop context.CancelCauseFunc

	// mu guards the fields below it.
	mu sync.Mutex
	// holdEnded is nil until the hold ends, and then ErrLost or ErrReleased. It is set even if the
	// context had ended before, for another cause.
	holdEnded error
	// followers are the graces of the calls of Do inside this hold. They must hear of the hold's end,
	// which no grace may put off. It is nil once holdEnded is set.
	followers map[*grace]struct{}
}

// newCancellable returns a child of parent that has no grace.
func newCancellable(parent context.Context) *cancellable {
	c := newBareCancellable(parent)
	c.Context, c.stop = context.WithCancelCause(&c.parent)
	return c
}

// newBareCancellable returns a cancellable whose Context and stop the caller has yet to set.
func newBareCancellable(parent context.Context) *cancellable {
	c := &cancellable{parent: safeContext{Context: parent, done: parent.Done()}}
	c.cancel = c.end
	return c
}

// endsHold reports whether a context's cause is the end of a hold.
//
// It does not use errors.Is. An error that only wraps ErrLost or ErrReleased is the result of some
// other call, which errgroup, for one, makes the cause of its context.
func endsHold(cause error) bool {
	return cause == ErrLost || cause == ErrReleased //nolint:errorlint // as above
}

// end ends the context. The end of the hold does so at once. Any other cause, which is Close,
// waits until the grace is over, if there is one.
func (c *cancellable) end(cause error) {
	switch {
	case endsHold(cause):
		c.stop(cause)
		c.tellFollowers(cause)
	case c.grace != nil:
		c.grace.delay(func() { c.stop(cause) })
	default:
		c.stop(cause)
	}
}

// tellFollowers records that the hold has ended, and tells each follower once.
func (c *cancellable) tellFollowers(cause error) {
	c.mu.Lock()
	followers := c.followers
	c.followers = nil
	if c.holdEnded == nil {
		c.holdEnded = cause
	}
	c.mu.Unlock()
	for g := range followers {
		g.onOuterEnded(cause)
	}
}

// addFollower has g told when the hold ends. If it has ended already, g is told now.
func (c *cancellable) addFollower(g *grace) {
	c.mu.Lock()
	ended := c.holdEnded
	if ended == nil {
		if c.followers == nil {
			c.followers = map[*grace]struct{}{}
		}
		c.followers[g] = struct{}{}
	}
	c.mu.Unlock()
	if ended != nil {
		g.onOuterEnded(ended)
	}
}

// removeFollower undoes addFollower.
func (c *cancellable) removeFollower(g *grace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.followers, g)
}

// discard ends a context whose work is over, and frees what it uses.
func (c *cancellable) discard() {
	c.cancel(ErrReleased)
	c.grace.detach()
}

// A safeContext wraps a caller's context so that Done, Err and Value cannot panic.
//
// Some web frameworks keep their contexts in a pool, and such a context may panic once its request
// is over. Package context may still call it then, on a goroutine of its own or on one of ours,
// where a panic would end the process.
type safeContext struct {
	context.Context
	// done is what the caller's Done returned when it was wrapped. It is nil if that never ends.
	done <-chan struct{}
}

func (s *safeContext) Done() <-chan struct{} { return s.done }

// Err never returns nil once done is closed, since package context would panic at that. The caller's
// Err may panic by then, or may return nil because the context already serves its next request.
func (s *safeContext) Err() (err error) {
	if !isClosed(s.done) {
		return nil
	}
	defer func() {
		_ = recover()
		if err == nil {
			err = context.Canceled
		}
	}()
	return s.Context.Err()
}

// Value returns nil if the caller's Value panics.
func (s *safeContext) Value(key any) any {
	defer func() { _ = recover() }()
	return s.Context.Value(key)
}
