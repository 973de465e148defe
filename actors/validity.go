package actors

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A validity says whether a hold still stands. It is the one piece of state
// that the actor shares with callers: the answer must not wait for a mailbox.
//
// Once anyone has seen it end, it stays ended.
type validity struct {
	mu          sync.Mutex
	deadline    time.Time
	ended       error // ErrLost or ErrReleased
	interrupted error // the first reason that the contexts were given
	contexts    []*context.CancelCauseFunc
	timer       *time.Timer // runs only once there is a context to end
}

func (v *validity) begin(deadline time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.deadline = deadline
}

// check returns nil while the hold is valid, and afterwards why it is not.
func (v *validity) check(now time.Time) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.checkLocked(now)
}

func (v *validity) checkLocked(now time.Time) error {
	if v.ended == nil && !now.Before(v.deadline) {
		v.endLocked(errs.ErrLost)
	}
	return v.ended
}

// prolong moves the deadline out, and reports whether the hold is valid.
func (v *validity) prolong(now, deadline time.Time) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checkLocked(now) != nil {
		return false
	}
	v.deadline = later(v.deadline, deadline)
	return true
}

func (v *validity) end(why error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.endLocked(why)
}

// surrender ends the hold as released, unless it was lost first.
func (v *validity) surrender(now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checkLocked(now) == nil {
		v.endLocked(errs.ErrReleased)
	}
}

func (v *validity) endLocked(why error) {
	if v.ended == nil {
		v.ended = why
		v.interruptLocked(why)
	}
}

// interrupt ends the hold's contexts, and leaves the hold valid.
func (v *validity) interrupt(why error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.interruptLocked(why)
}

// interruptLocked cancels under the mutex, so that whoever finds the hold ended
// finds its contexts ended too.
func (v *validity) interruptLocked(why error) {
	if v.interrupted == nil {
		v.interrupted = why
	}
	for _, cancel := range v.contexts {
		(*cancel)(why)
	}
	v.contexts = nil
	if v.timer != nil {
		v.timer.Stop()
	}
}

// Bind has *cancel called, with the cause, when the hold ends or the manager closes.
func (v *validity) Bind(cancel *context.CancelCauseFunc) {
	now := time.Now()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checkLocked(now) != nil || v.interrupted != nil {
		(*cancel)(v.interrupted)
		return
	}
	v.contexts = append(v.contexts, cancel)
	if v.timer == nil {
		v.timer = time.AfterFunc(v.deadline.Sub(now), v.onTimer)
	}
}

// Unbind undoes Bind.
func (v *validity) Unbind(cancel *context.CancelCauseFunc) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.contexts = slices.DeleteFunc(v.contexts, func(c *context.CancelCauseFunc) bool { return c == cancel })
}

func (v *validity) onTimer() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now := time.Now(); v.checkLocked(now) == nil && v.interrupted == nil {
		v.timer.Reset(v.deadline.Sub(now)) // it was prolonged
	}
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
