package manager

import (
	"context"
	"time"
)

// A seat is where a Locker keeps the one hold of a name, from Lock to Unlock. The
// Locker's mutex guards it. It exists only while it has a hold or a caller.
//
// The lock alone would not keep a second hold out:
//
//  1. A locks, and loses its hold.
//  2. B locks through the same Locker, since the name is free.
//  3. A unlocks the name, and so frees B's hold while B works.
type seat struct {
	name    string
	callers int // how many are in Lock or TryLock for the name

	hold   *nameHold // nil if the seat is empty
	locked bool      // the hold's Lock has succeeded, so Unlock may take it
	ended  bool      // the hold has ended, so callers must keep out of Redis until it is unlocked

	changed chan struct{} // closed, and replaced, whenever ended changes
	warning *time.Timer   // of a hold that stays ended for Config.LongHold; nil if there is none
}

// A seatView is a seat as one caller saw it.
type seatView struct {
	endedHold *nameHold       // the hold, if it has ended
	changed   <-chan struct{} // closed once that is out of date
	callers   int             // as in the seat
}

// join returns the seat of a name, for a caller who must leave it in the end.
func (l *Locker) join(name string) *seat {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.seats[name]
	if s == nil {
		s = &seat{name: name, changed: make(chan struct{})}
		l.seats[name] = s
	}
	s.callers++
	return s
}

// leave undoes join. unkept is a hold that the caller is about to give back, or nil.
func (l *Locker) leave(s *seat, unkept *nameHold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.callers--
	if s.hold == unkept { // so too if the seat is empty, and may now be forgotten
		l.emptyLocked(s)
	}
}

func (l *Locker) viewOf(s *seat) seatView {
	l.mu.Lock()
	defer l.mu.Unlock()
	view := seatView{changed: s.changed, callers: s.callers}
	if s.ended {
		view.endedHold = s.hold
	}
	return view
}

// occupy puts h in the seat, and reports false if another hold is there. That
// happens when a grant comes sooner than the news that the other has ended.
func (l *Locker) occupy(s *seat, h *nameHold) bool {
	l.mu.Lock()
	empty := s.hold == nil
	if empty {
		s.hold = h
	}
	l.mu.Unlock()
	if !empty {
		return false
	}
	// The claim calls this under its own mutex, so no method of a claim is called under l.mu.
	var onEnd context.CancelCauseFunc = func(cause error) {
		if endsHold(cause) { // after Close the hold goes on
			l.markEnded(s, h)
		}
	}
	h.claim.Bind(&onEnd)
	return true
}

// confirm says that the Lock which has occupied the seat can no longer fail.
func (l *Locker) confirm(s *seat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.locked = true
}

// markEnded calls the seat's waiters out of Redis, unless h has been unlocked.
func (l *Locker) markEnded(s *seat, h *nameHold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.hold != h || s.ended {
		return
	}
	s.setEnded(true)
	s.warning = l.manager.stuck.warnLater(h)
}

// vacate takes the hold of a name out of its seat. It returns nil if the name is not locked.
func (l *Locker) vacate(name string) *nameHold {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.seats[name]
	if s == nil || !s.locked {
		return nil
	}
	h := s.hold
	l.emptyLocked(s)
	return h
}

// emptyLocked lets the next hold in, and forgets a seat that nobody waits for.
func (l *Locker) emptyLocked(s *seat) {
	s.hold = nil
	s.locked = false
	if s.ended {
		s.setEnded(false)
	}
	if s.warning != nil {
		s.warning.Stop()
		s.warning = nil
	}
	if s.callers == 0 {
		delete(l.seats, s.name)
	}
}

func (s *seat) setEnded(ended bool) {
	s.ended = ended
	close(s.changed)
	s.changed = make(chan struct{})
}
