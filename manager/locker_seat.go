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
	// name is the lock's name. It never changes.
	name string
	// callers is how many goroutines are in Lock or TryLock for the name.
	callers int

	// hold is the hold that is in the seat, or nil if the seat is empty.
	hold *nameHold
	// locked is true once the Lock that got hold can no longer fail. Only then may Unlock take
	// hold out. It is false in an empty seat.
	locked bool
	// ended is true if hold has ended, as by a loss, but the Locker's Unlock has not come yet.
	// Callers must keep out of Redis until it does. It is false in an empty seat.
	ended bool

	// changed is closed, and replaced, whenever ended changes. It is never nil.
	changed chan struct{}
	// warning logs a hold that stays ended for Config.LongHold. It is nil unless ended is true
	// and such warnings are on.
	warning *time.Timer
}

// A seatView is a seat as one caller saw it. It is read without the Locker's mutex.
type seatView struct {
	// endedHold is the seat's hold if that had ended, and otherwise nil.
	endedHold *nameHold
	// changed is closed once endedHold is out of date.
	changed <-chan struct{}
	// callers is how many callers the seat had, this one included.
	callers int
}

// join counts a caller in, and returns the seat of its name. The caller must call leave in the end.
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

// leave undoes join. unkept is a hold that the caller is about to give back, or nil. If that hold
// is in the seat, leave takes it out.
func (l *Locker) leave(s *seat, unkept *nameHold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.callers--
	// The two are also equal if both are nil. The seat is then empty already, and is forgotten
	// if this was its last caller.
	if s.hold == unkept {
		l.emptyLocked(s)
	}
}

// viewOf returns the seat as it is now.
func (l *Locker) viewOf(s *seat) seatView {
	l.mu.Lock()
	defer l.mu.Unlock()
	view := seatView{changed: s.changed, callers: s.callers}
	if s.ended {
		view.endedHold = s.hold
	}
	return view
}

// occupy puts h in the seat, and has the seat marked when h ends. It reports false if another
// hold is there, which happens like this:
//
//  1. A's hold is in the seat, and B waits in the actor's queue.
//  2. A's hold ends with no call of the Locker's Unlock, so it stays in the seat.
//  3. B is granted the lock before it has heard that A's hold has ended.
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
	// The claim calls onEnd under its own mutex, and onEnd takes l.mu. So to call any method of
	// a claim under l.mu could deadlock, and that is why Bind comes after the Unlock above.
	var onEnd context.CancelCauseFunc = func(cause error) {
		if endsHold(cause) { // The other cause is Close, after which the hold goes on.
			l.markEnded(s, h)
		}
	}
	h.claim.Bind(&onEnd)
	return true
}

// confirm records that the Lock which has occupied the seat can no longer fail.
func (l *Locker) confirm(s *seat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.locked = true
}

// markEnded records that h has ended, which makes the seat's callers give up their claims.
// It does nothing if h has already left the seat.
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

// emptyLocked empties the seat, so that the next hold can have it. If the seat has no caller,
// the Locker forgets it. l.mu must be held.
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

// setEnded changes s.ended, and wakes the callers so that they look at the seat again.
func (s *seat) setEnded(ended bool) {
	s.ended = ended
	close(s.changed)
	s.changed = make(chan struct{})
}
