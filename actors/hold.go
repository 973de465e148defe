package actors

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
)

// A hold is the caller's copy of the deadline that the lock has worked out. It is the
// one piece of state that the actor shares with callers: whether a hold still stands
// must not wait for a mailbox.
//
// Once anyone has seen it end, it stays ended.
type hold struct {
	mu        sync.Mutex
	deadline  lock.Instant
	ended     errs.Ending
	closed    bool        // the manager was, before the hold ended
	releasing atomic.Bool // whoever clears it first, Release or the actor, says who waits for whom
	signals   *signals
}

// listeners are whoever wants to hear of a hold. Most holds have none.
type signals struct {
	first  *context.CancelCauseFunc
	others map[*context.CancelCauseFunc]struct{}
	timer  *time.Timer // tells them at the deadline, whatever the actor is doing
	wanted chan struct{}
}

// left returns for how long the hold is valid, or else why it is not.
func (h *hold) left(now lock.Instant) (time.Duration, errs.Ending) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.checkLocked(now) != 0 {
		return 0, h.ended
	}
	return time.Duration(h.deadline - now), 0
}

func (h *hold) checkLocked(now lock.Instant) errs.Ending {
	if now >= h.deadline {
		h.endLocked(errs.Lost)
	}
	return h.ended
}

// prolong moves the deadline out, and reports false if it comes too late for that:
//  1. The actor reads the clock just before the deadline, and renews the hold.
//  2. The caller reads it just after, and is told that the lock is lost.
//  3. The actor gets here. The hold must not come back.
func (h *hold) prolong(now, deadline lock.Instant) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	lost := h.checkLocked(now) == errs.Lost
	h.deadline = deadline
	return !lost
}

// end reports whether the hold is lost.
func (h *hold) end(why errs.Ending) (lost bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endLocked(why)
	return h.ended == errs.Lost
}

func (h *hold) endLocked(why errs.Ending) {
	if h.ended == 0 {
		h.ended = why
		h.tellLocked(why.Err())
		if l := h.signals; l != nil && l.timer != nil {
			l.timer.Stop()
			l.first, l.others = nil, nil
		}
	}
}

// close tells the listeners of Close. The hold goes on, and they will hear of its end too.
func (h *hold) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = h.closed || h.ended == 0
	h.tellLocked(errs.ErrClosed)
}

// tellLocked tells the listeners under the mutex, so that whoever finds the hold ended
// finds its contexts ended too.
func (h *hold) tellLocked(why error) {
	if l := h.signals; l != nil {
		cancelSafely(l.first, why)
		for cancel := range l.others {
			cancelSafely(cancel, why)
		}
	}
}

// cancelSafely ends a context whose parent may panic, as a pooled one does once its
// request is over. Package context calls the parent last, so the child has ended by then.
func cancelSafely(cancel *context.CancelCauseFunc, why error) {
	defer func() { _ = recover() }()
	if cancel != nil {
		(*cancel)(why)
	}
}

func (h *hold) signalsLocked() *signals {
	if h.signals == nil {
		h.signals = new(signals)
	}
	return h.signals
}

func (h *hold) bind(r *Registry, cancel *context.CancelCauseFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := r.now() // under the mutex: see setTimerAgain
	l := h.signalsLocked()
	if h.closed {
		cancelSafely(cancel, errs.ErrClosed)
	}
	switch {
	case h.checkLocked(now) != 0:
		cancelSafely(cancel, h.ended.Err())
	case l.timer == nil:
		l.first, l.timer = cancel, time.AfterFunc(time.Duration(h.deadline-now), func() { h.setTimerAgain(r) })
	case l.others == nil:
		l.others = map[*context.CancelCauseFunc]struct{}{cancel: {}}
	default:
		l.others[cancel] = struct{}{}
	}
}

// Unbind undoes Bind.
func (h *hold) Unbind(cancel *context.CancelCauseFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.signals; l != nil && l.first == cancel {
		l.first = nil
	} else if l != nil {
		delete(l.others, cancel)
	}
}

// setTimerAgain ends the hold if its deadline has passed, and otherwise sets its timer for
// that. The timer is early if the hold was prolonged, and late if the machine was suspended.
//
// Whoever sets the timer reads the clock under the mutex. Otherwise:
//  1. A caller reads the clock, and the machine is suspended.
//  2. It wakes, and the actor sets the timer right.
//  3. The caller sets it by the old reading, too late by the length of the suspend.
func (h *hold) setTimerAgain(r *Registry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.signals == nil || h.signals.timer == nil {
		return // nobody waits to be told
	}
	if now := r.now(); h.checkLocked(now) == 0 {
		h.signals.timer.Reset(time.Duration(h.deadline - now))
	}
}

func (h *hold) wantedChannel() (wanted chan struct{}, first bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.signalsLocked()
	if first = l.wanted == nil; first {
		l.wanted = make(chan struct{})
	}
	return l.wanted, first
}
