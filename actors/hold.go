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
	// mu guards every field that is not atomic, and all that is in signals.
	mu sync.Mutex
	// deadline is the first lock.Instant at which the hold is not valid. It is 0 before the grant,
	// and once the hold has ended. After the grant it changes only under mu.
	deadline atomic.Int64
	// ended is why the hold has ended. It is 0 until someone finds that it has, and then never changes.
	ended errs.Ending
	// closed says that the manager was closed while the hold had not ended. It is set under mu.
	closed atomic.Bool
	// releasing is set while the caller is in Claim.Release, and saves a quick release its answer.
	// If the actor clears it first, the release has succeeded, and Release returns no channel.
	// If Release clears it first, the actor answers on the channel.
	releasing atomic.Bool
	// signals is nil until somebody wants to hear of the hold, as for most holds nobody does.
	signals *signals
}

// signals are the ways in which a hold tells its caller that something has happened.
type signals struct {
	// first cancels the first context that was bound, which so needs no map. It is nil once
	// that has been unbound, or the hold has ended.
	first *context.CancelCauseFunc
	// others cancel the contexts that were bound later. It is nil until there is one.
	others map[*context.CancelCauseFunc]struct{}
	// timer ends the hold at its deadline, whatever the actor is doing. It is nil until a
	// context is bound to the valid hold.
	timer *time.Timer
	// wanted is closed by the actor once another caller waits. It is nil until it is asked for.
	wanted chan struct{}
}

// begin gives the hold its first deadline. It needs no mutex, since the caller has yet to be answered.
func (h *hold) begin(deadline lock.Instant) { h.deadline.Store(int64(deadline)) }

// untilDeadline returns the time from now to the deadline. It is positive only while the hold is valid.
func (h *hold) untilDeadline(now lock.Instant) time.Duration {
	return time.Duration(h.deadline.Load() - int64(now))
}

// left returns for how long the hold is valid, or else why it is not.
//
// For a valid hold it takes no mutex. If it did:
//  1. A holder that computes asks again and again, and Go preempts it while it has the mutex.
//  2. In a busy process it waits seconds to run again.
//  3. Its renewal's reply waits for the mutex, and the replies to all other locks wait behind that.
func (h *hold) left(now lock.Instant) (time.Duration, errs.Ending) {
	// Close ends the hold's contexts one by one, under the mutex. Whoever has seen one of them
	// end must find the others ended too, and so must wait for that.
	left := h.untilDeadline(now)
	if left > 0 && !h.closed.Load() {
		return left, 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endIfDueLocked(now)
	if h.ended != 0 {
		return 0, h.ended
	}
	return h.untilDeadline(now), 0
}

// endIfDueLocked ends the hold as lost if its deadline has come.
func (h *hold) endIfDueLocked(now lock.Instant) {
	if h.untilDeadline(now) <= 0 {
		h.endLocked(errs.Lost)
	}
}

// prolong moves the deadline out, and reports false if it comes too late for that:
//  1. The core, at an instant just before the deadline, renews the hold.
//  2. The caller reads the clock just after, and is told that the lock is lost.
//  3. The actor gets here. The hold must not come back.
func (h *hold) prolong(r *Registry, deadline lock.Instant) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := r.now()
	h.endIfDueLocked(now)
	if h.ended != 0 {
		return h.ended != errs.Lost
	}
	h.deadline.Store(int64(deadline))
	// A timer that fired early would start a goroutine. Hundreds at once push the goroutines that
	// renew to the back of Go's run queue.
	h.setTimerLocked(now)
	return true
}

// end ends the hold, unless it has ended already, and reports whether it has ended as lost.
func (h *hold) end(why errs.Ending) (lost bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endLocked(why)
	return h.ended == errs.Lost
}

func (h *hold) endLocked(why errs.Ending) {
	if h.ended != 0 {
		return
	}
	h.ended = why
	h.deadline.Store(0) // first, so that whoever finds a context ended finds the hold ended too
	h.cancelContextsLocked(why.Err())
	if s := h.signals; s != nil && s.timer != nil {
		s.timer.Stop()
		s.first = nil
		s.others = nil
	}
}

// announceClose cancels the bound contexts, since the manager is closing. The hold goes on, and
// they stay bound, so their cancel functions are called again when it ends.
func (h *hold) announceClose() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == 0 {
		h.closed.Store(true)
	}
	h.cancelContextsLocked(errs.ErrClosed)
}

// cancelContextsLocked cancels the bound contexts. It does so under the mutex, so that whoever
// finds the hold ended finds its contexts ended too.
func (h *hold) cancelContextsLocked(why error) {
	if s := h.signals; s != nil {
		cancelSafely(s.first, why)
		for cancel := range s.others {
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

// signalsLocked returns the hold's signals, which it makes if there are none.
func (h *hold) signalsLocked() *signals {
	if h.signals == nil {
		h.signals = new(signals)
	}
	return h.signals
}

// bind does the work of Claim.Bind. If the manager has closed or the hold has ended, it calls
// *cancel at once.
func (h *hold) bind(r *Registry, cancel *context.CancelCauseFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := r.now() // under the mutex: see setTimerAgain
	s := h.signalsLocked()
	if h.closed.Load() {
		cancelSafely(cancel, errs.ErrClosed)
	}
	h.endIfDueLocked(now)
	switch {
	case h.ended != 0:
		cancelSafely(cancel, h.ended.Err())
	case s.timer == nil:
		s.first = cancel
		s.timer = time.AfterFunc(h.untilDeadline(now), func() { h.setTimerAgain(r) })
	case s.others == nil:
		s.others = map[*context.CancelCauseFunc]struct{}{cancel: {}}
	default:
		s.others[cancel] = struct{}{}
	}
}

// Unbind undoes Bind.
func (h *hold) Unbind(cancel *context.CancelCauseFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.signals
	if s == nil {
		return
	}
	if s.first == cancel {
		s.first = nil
	} else {
		delete(s.others, cancel)
	}
}

// setTimerAgain ends the hold if its deadline has passed, and otherwise sets its timer for
// that. The timer is late if the machine was suspended.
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
	now := r.now()
	h.endIfDueLocked(now)
	h.setTimerLocked(now)
}

// setTimerLocked sets the timer for the deadline, if the hold is valid and has a timer.
func (h *hold) setTimerLocked(now lock.Instant) {
	if s := h.signals; h.ended == 0 && s != nil && s.timer != nil {
		s.timer.Reset(h.untilDeadline(now))
	}
}

// wantedChannel returns the channel of Claim.Wanted, and whether this call was the first, and made it.
func (h *hold) wantedChannel() (wanted chan struct{}, first bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.signalsLocked()
	first = s.wanted == nil
	if first {
		s.wanted = make(chan struct{})
	}
	return s.wanted, first
}
