package manager

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/internal/errs"
)

// A Locker fits interfaces that unlock by name, such as certmagic's. It is safe for
// concurrent use. Its holds are detached, as by [WithDetached], and it does not
// re-enter: a second Lock of a name waits for the first one's Unlock.
//
// It admits nobody to a name until that name's last Lock has had its Unlock, even if
// the hold was lost. So a late Unlock never frees another goroutine's hold. While a
// lost hold awaits its Unlock, the name's callers wait with no key or place in Redis,
// and other processes go on.
//
// Call Unlock exactly once for each Lock that succeeded, also after a fixed lease has
// run out. As with a sync.Mutex, a second Unlock would free whoever came next.
type Locker struct {
	// manager is the one that made the Locker.
	manager *Manager
	// opts are the options of each Lock: the user's, and WithDetached. They never change.
	opts []Option
	// tryOpts are those of each TryLock: the same, and a wait of 0.
	tryOpts []Option

	// mu guards seats, and the fields of each seat.
	mu sync.Mutex
	// seats has a seat for each name that is locked or waited for. It is nil only in a Locker
	// that did not come from a Manager.
	seats map[string]*seat
}

// Locker returns a new [Locker], which takes each lock with opts. [WithShared] and
// [WithLimit] make its calls [ErrInvalid], since a name cannot say which of several
// holds to unlock.
func (m *Manager) Locker(opts ...Option) *Locker {
	return &Locker{
		manager: m,
		opts:    slices.Concat(opts, []Option{WithDetached()}),
		tryOpts: slices.Concat(opts, []Option{WithDetached(), WithWait(0)}),
		seats:   map[string]*seat{},
	}
}

var (
	errNoLocker  = errs.Invalidf("the Locker is nil, or did not come from a Manager")
	errNotLocked = errs.Invalidf("this Locker has not locked the name")

	// errInterrupted tells lockerCall.take to look at the seat again, and to go on waiting in
	// whichever way then fits. It never reaches a caller.
	errInterrupted = errors.New("the seat has changed")
)

// made reports whether l came from a Manager. It is false for a nil or zero Locker.
func (l *Locker) made() bool { return l != nil && l.seats != nil }

// Lock waits for the lock as [Manager.Lock] does. ctx limits only the wait. If the
// caller may abandon the call without ending ctx, give the Locker [WithWait], or
// the lock could be granted when nobody is left to unlock it.
func (l *Locker) Lock(ctx context.Context, name string) error {
	if !l.made() {
		return failure("lock", name, errNoLocker)
	}
	err := l.lock(ctx, name, l.opts, callsite.Record(1))
	return failure("lock", name, err)
}

// TryLock makes one attempt, even if the Locker has [WithWait]. It returns false and
// nil if the lock is taken, and false and an error if that could not be found out.
func (l *Locker) TryLock(ctx context.Context, name string) (bool, error) {
	if !l.made() {
		return false, failure("lock", name, errNoLocker)
	}
	err := l.lock(ctx, name, l.tryOpts, callsite.Record(1))
	if errors.Is(err, ErrNotAcquired) {
		return false, nil
	}
	return err == nil, failure("lock", name, err)
}

// Unlock ends the name's hold as [Hold.Unlock] does. It returns [ErrLost] if the lock
// was lost first, and [ErrInvalid] if this Locker has not locked the name. Whatever
// it returns, the name can then be locked again.
//
// It does not use its context, which has often ended by the time of a deferred
// call. It takes Config.Timeout at most.
func (l *Locker) Unlock(_ context.Context, name string) error {
	if !l.made() {
		return failure("unlock", name, errNoLocker)
	}
	// The seat is emptied before the release, which may hand the lock to the next caller at once.
	h := l.vacate(name)
	if h == nil {
		return failure("unlock", name, errNotLocked)
	}
	return h.unlock()
}

// Hold returns the hold of a name, for its context, its error or its fencing token.
// It is nil if this Locker has not locked the name. A hold that was lost, or that was
// ended through its own methods, is still returned until [Locker.Unlock].
func (l *Locker) Hold(name string) *Hold {
	if !l.made() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.seats[name]; s != nil && s.locked {
		return s.hold.hold()
	}
	return nil
}
