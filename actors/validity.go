package actors

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A validity says whether a hold still stands. It is the one piece of state
// that the actor shares with callers: the answer must not wait for a mailbox.
//
// Once anyone has seen it end, it stays ended.
type validity struct {
	mu        sync.Mutex
	deadline  instant
	ended     error // ErrLost or ErrReleased
	closed    bool  // the manager was, before the hold ended
	listeners *listeners
}

// listeners are whoever wants to hear of a hold. Most holds have none.
type listeners struct {
	first  *context.CancelCauseFunc
	others map[*context.CancelCauseFunc]struct{}
	timer  *time.Timer // tells them at the deadline, whatever the actor is doing
	wanted chan struct{}
}

type clock interface{ now() instant }

// begin needs no mutex: the caller looks only after it has been answered.
func (v *validity) begin(deadline instant) { v.deadline = deadline }

// check returns nil while the hold is valid, and afterwards why it is not.
func (v *validity) check(now instant) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.checkLocked(now)
}

func (v *validity) checkLocked(now instant) error {
	if now >= v.deadline {
		v.endLocked(errs.ErrLost)
	}
	return v.ended
}

func (v *validity) left(now instant) time.Duration {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checkLocked(now) != nil {
		return 0
	}
	return v.deadline.sub(now)
}

// prolong moves the deadline out, and reports whether the hold is valid.
func (v *validity) prolong(now, deadline instant) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checkLocked(now) != nil {
		return false
	}
	v.deadline = max(v.deadline, deadline)
	return true
}

func (v *validity) end(why error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.endLocked(why)
}

func (v *validity) endLocked(why error) {
	if v.ended == nil {
		v.ended = why
		v.listeners.tell(why)
	}
}

// close ends the hold's contexts, and leaves the hold valid.
func (v *validity) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = v.closed || v.ended == nil
	v.listeners.tell(errs.ErrClosed)
}

// tell runs under the mutex, so that whoever finds the hold ended finds its contexts ended too.
func (l *listeners) tell(why error) {
	if l == nil || l.timer == nil {
		return
	}
	l.timer.Stop()
	if l.first != nil {
		cancelSafely(l.first, why)
	}
	for cancel := range l.others {
		cancelSafely(cancel, why)
	}
	l.first, l.others = nil, nil
}

// cancelSafely ends a context whose parent may panic, as a pooled one does once its
// request is over. Package context calls the parent last, so the child has ended by then.
func cancelSafely(cancel *context.CancelCauseFunc, why error) {
	defer func() { _ = recover() }()
	(*cancel)(why)
}

func (v *validity) listenersLocked() *listeners {
	if v.listeners == nil {
		v.listeners = new(listeners)
	}
	return v.listeners
}

func (v *validity) bind(clock clock, cancel *context.CancelCauseFunc) {
	now := clock.now()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		cancelSafely(cancel, errs.ErrClosed)
		return
	}
	if err := v.checkLocked(now); err != nil {
		cancelSafely(cancel, err)
		return
	}
	l := v.listenersLocked()
	switch {
	case l.first == nil:
		l.first = cancel
	case l.others == nil:
		l.others = map[*context.CancelCauseFunc]struct{}{cancel: {}}
	default:
		l.others[cancel] = struct{}{}
	}
	if l.timer == nil {
		l.timer = time.AfterFunc(v.deadline.sub(now), func() { v.onTimer(clock.now()) })
	}
}

// Unbind undoes Bind.
func (v *validity) Unbind(cancel *context.CancelCauseFunc) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if l := v.listeners; l != nil && l.first == cancel {
		l.first = nil
	} else if l != nil {
		delete(l.others, cancel)
	}
}

func (v *validity) onTimer(now instant) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checkLocked(now) == nil && !v.closed {
		v.listeners.timer.Reset(v.deadline.sub(now)) // it was prolonged
	}
}

func (v *validity) wantedChannel() (wanted chan struct{}, first bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	l := v.listenersLocked()
	if first = l.wanted == nil; first {
		l.wanted = make(chan struct{})
	}
	return l.wanted, first
}

// fate returns what to tell the caller of a hold that the actor has forgotten.
func (v *validity) fate(closed bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if closed && !errors.Is(v.ended, errs.ErrLost) {
		return errs.ErrClosed
	}
	return errs.ErrLost
}
