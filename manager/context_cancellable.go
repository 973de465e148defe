package manager

import (
	"context"
	"sync"
)

// A cancellable is a context that ends with a hold, as well as with its parent.
type cancellable struct {
	context.Context
	parent safeContext
	grace  *grace // nil unless it is for Do's function

	cancel context.CancelCauseFunc // the method end, at an address that a claim can bind
	stop   context.CancelCauseFunc // ends the context, and does nothing else

	mu        sync.Mutex
	holdEnded error               // ErrLost or ErrReleased, even if the context had ended before
	followers map[*grace]struct{} // of the calls of Do inside the hold, which must hear of that
}

func newCancellable(parent context.Context) *cancellable {
	c := newBareCancellable(parent)
	c.Context, c.stop = context.WithCancelCause(&c.parent)
	return c
}

// newBareCancellable returns a cancellable that still lacks its context.
func newBareCancellable(parent context.Context) *cancellable {
	c := &cancellable{parent: safeContext{parent, parent.Done()}}
	c.cancel = c.end
	return c
}

// endsHold reports whether a context's cause is the end of a hold. An error that only wraps
// one is not: it is some other call's, as errgroup passes on.
func endsHold(cause error) bool {
	return cause == ErrLost || cause == ErrReleased //nolint:errorlint // as above
}

// end ends the context: at once, unless the cause is Close and there is a grace.
func (c *cancellable) end(cause error) {
	if c.grace != nil && !endsHold(cause) {
		c.grace.delay(func() { c.stop(cause) })
		return
	}
	c.stop(cause)
	if !endsHold(cause) {
		return
	}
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

// addFollower has g told of the end of the hold, at once if that is past.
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

// safeContext is a caller's context that cannot panic. One from a pool may, once its
// request is over. Package context calls it then on a goroutine of its own, or on
// one of ours, where a panic would end the process.
type safeContext struct {
	context.Context
	done <-chan struct{}
}

func (g *safeContext) Done() <-chan struct{} { return g.done }

func (g *safeContext) Err() (err error) {
	if !isClosed(g.done) {
		return nil
	}
	defer func() {
		if _ = recover(); err == nil { // or it already serves its next request
			err = context.Canceled
		}
	}()
	return g.Context.Err()
}

func (g *safeContext) Value(key any) any {
	defer func() { _ = recover() }()
	return g.Context.Value(key)
}
