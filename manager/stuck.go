package manager

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// A roster has one timer that looks over a manager's waiters and holds for a stuck
// lock. It asks the actors for them, so a call that is never stuck pays nothing.
// A nil roster does nothing.
type stuckMonitor struct {
	manager *Manager
	armed   atomic.Bool

	inspecting sync.Mutex // guards these two
	reports    []claimReport
	finder     stuckFinder

	mu           sync.Mutex
	otherWaiters map[*nameHold][]string // waiters that stand for other names than their claim's, or have no claim
	timer        *time.Timer
	closed       bool
}

// A claimReport is a waiter or a hold that a sweep has found.
type claimReport struct {
	*nameHold
	holds bool
}

func newStuckMonitor(m *Manager) *stuckMonitor {
	if m.cfg.LongHold < 0 {
		return nil
	}
	return &stuckMonitor{manager: m, finder: stuckFinder{long: m.cfg.LongHold, logger: m.cfg.Logger}, otherWaiters: map[*nameHold][]string{}}
}

// Report implements actors.Reporter.
func (h *nameHold) Report(holds bool) {
	s := h.manager.stuck
	s.reports = append(s.reports, claimReport{h, holds})
}

// waitsFor says that h waits for any of names, as a call at a turnstile or at a gate does.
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

// warnLater warns of a Locker's hold that has ended, unless the timer is stopped within
// Config.LongHold. No sweep would find that hold, since its actor has let it go.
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

// arm has a sweep follow. Two periods are the most by which a warning is late.
func (s *stuckMonitor) arm() {
	if s == nil || s.armed.Load() || s.armed.Swap(true) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.timer = time.AfterFunc(min(s.finder.long/20, 5*time.Second), s.inspect)
	}
}

func (s *stuckMonitor) inspect() {
	s.inspecting.Lock()
	defer s.inspecting.Unlock()
	s.armed.Store(false) // first, so that whatever comes too late for this sweep has the next
	s.manager.actors.CollectReports()
	s.mu.Lock()
	otherWaiters := maps.Clone(s.otherWaiters)
	s.mu.Unlock()
	if s.finder.examine(s.reports, otherWaiters); len(s.reports) > 0 {
		s.arm()
	}
	s.reports = nil
}

func (s *stuckMonitor) close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.timer != nil {
		s.timer.Stop()
	}
}
