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
	present    []claimReport
	stuck      stuckFinder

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
	return &stuckMonitor{manager: m, stuck: stuckFinder{long: m.cfg.LongHold, logger: m.cfg.Logger}, otherWaiters: map[*nameHold][]string{}}
}

// Report implements actors.Reporter.
func (h *nameHold) Report(holds bool) {
	r := h.manager.stuck
	r.present = append(r.present, claimReport{h, holds})
}

// waitsFor says that h waits for any of names, as a call at a turnstile or at a gate does.
func (r *stuckMonitor) waitsFor(h *nameHold, names ...string) (done func()) {
	if r == nil {
		return func() {}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.otherWaiters[h] = names
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.otherWaiters, h)
	}
}

// warnLater warns of a Locker's hold that has ended, unless the timer is stopped within
// Config.LongHold. No sweep would find that hold, since its actor has let it go.
func (r *stuckMonitor) warnLater(h *nameHold) *time.Timer {
	if r == nil {
		return nil
	}
	return time.AfterFunc(r.stuck.long, func() {
		if !r.manager.actors.Closed() {
			r.stuck.log(h, notUnlockedWarning, "hint", "its Locker admits nobody to the name until it is unlocked")
		}
	})
}

// arm has a sweep follow. Two periods are the most by which a warning is late.
func (r *stuckMonitor) arm() {
	if r == nil || r.armed.Load() || r.armed.Swap(true) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.timer = time.AfterFunc(min(r.stuck.long/20, 5*time.Second), r.inspect)
	}
}

func (r *stuckMonitor) inspect() {
	r.inspecting.Lock()
	defer r.inspecting.Unlock()
	r.armed.Store(false) // first, so that whatever comes too late for this sweep has the next
	r.manager.actors.CollectReports()
	r.mu.Lock()
	otherWaiters := maps.Clone(r.otherWaiters)
	r.mu.Unlock()
	if r.stuck.look(r.present, otherWaiters); len(r.present) > 0 {
		r.arm()
	}
	r.present = nil
}

func (r *stuckMonitor) close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.timer != nil {
		r.timer.Stop()
	}
}
