package manager

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// A stuckMonitor logs a warning for a hold that seems to be stuck. Its stuckFinder says what that means.
//
// While the manager has waiters or holds, one timer starts an inspection of them now and then. The
// inspection asks the actors who they are, so a call that is never stuck pays nothing to be listed.
//
// The monitor is nil if Config.LongHold is negative. A nil monitor does nothing.
type stuckMonitor struct {
	// manager is the one whose waiters and holds are inspected. It never changes.
	manager *Manager
	// armed says that an inspection is yet to begin. After close, none does. It is atomic,
	// since every Lock reads it.
	armed atomic.Bool

	// inspecting is held for a whole inspection. It guards reports, and what finder remembers.
	inspecting sync.Mutex
	// reports has the waiters and holds that the actors have reported. It is nil between inspections.
	reports []claimReport
	// finder judges the reports, and remembers what earlier inspections saw.
	finder stuckFinder

	// mu guards the fields below.
	mu sync.Mutex
	// otherWaiters has the waiters that the actors' reports would miss, each with the names that it
	// waits for. See waitsFor.
	otherWaiters map[*nameHold][]string
	// timer starts the next inspection, or has started the latest. It is nil until the first arm.
	timer *time.Timer
	// closed says that the manager has closed, so no timer may be started.
	closed bool
}

// A claimReport is a waiter or a hold that an actor has reported to an inspection.
type claimReport struct {
	*nameHold
	holds bool // false for a waiter
}

// newStuckMonitor returns nil if m's settings turn the warnings off.
func newStuckMonitor(m *Manager) *stuckMonitor {
	if m.cfg.LongHold < 0 {
		return nil
	}
	return &stuckMonitor{
		manager:      m,
		finder:       stuckFinder{long: m.cfg.LongHold, logger: m.cfg.Logger},
		otherWaiters: map[*nameHold][]string{},
	}
}

// Report implements actors.Reporter. It takes no lock: the actors call it one at a time, while
// inspect holds inspecting and waits for them.
func (h *nameHold) Report(holds bool) {
	s := h.manager.stuck
	s.reports = append(s.reports, claimReport{nameHold: h, holds: holds})
}

// waitsFor lists h as a waiter for each of names, until done is called.
//
// It is for the waiters that no actor can report properly. A LockAny claims its pool's turnstile,
// but what it waits for is any name of the pool. A call that waits to re-enter a hold has no claim.
func (s *stuckMonitor) waitsFor(h *nameHold, names ...string) (done func()) {
	if s == nil {
		return func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.otherWaiters[h] = names
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.otherWaiters, h)
	}
}

// warnLater is for a Locker's hold that has ended, but is not unlocked. No inspection would find
// that hold, since its actor has let it go. So warnLater returns a timer that warns of it after
// Config.LongHold, unless it is stopped. A nil monitor returns nil.
func (s *stuckMonitor) warnLater(h *nameHold) *time.Timer {
	if s == nil {
		return nil
	}
	return time.AfterFunc(s.finder.long, func() {
		if !s.manager.actors.Closed() {
			s.finder.log(h, notUnlockedWarning, "hint", "its Locker admits nobody to the name until it is unlocked")
		}
	})
}

// arm makes sure that an inspection will begin within one period.
//
// A warning is thus late by two periods at most: one until an inspection first sees a symptom, and
// one until another sees that it has lasted for Config.LongHold.
func (s *stuckMonitor) arm() {
	if s == nil || s.armed.Load() { // the usual case, which writes no shared memory
		return
	}
	wasArmed := s.armed.Swap(true)
	if wasArmed {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		period := min(s.finder.long/20, 5*time.Second)
		s.timer = time.AfterFunc(period, s.inspect)
	}
}

// inspect has the finder examine all waiters and holds. If the actors had any, another inspection follows.
func (s *stuckMonitor) inspect() {
	s.inspecting.Lock()
	defer s.inspecting.Unlock()

	// This comes first. A claim that is made too late to be reported then arms the next inspection.
	s.armed.Store(false)

	s.manager.actors.CollectReports()
	s.mu.Lock()
	otherWaiters := maps.Clone(s.otherWaiters)
	s.mu.Unlock()

	s.finder.examine(s.reports, otherWaiters)
	if len(s.reports) > 0 {
		s.arm()
	}
	s.reports = nil
}

// close stops the inspections. It does not wait for one that has begun.
func (s *stuckMonitor) close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
}
