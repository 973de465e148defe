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
type roster struct {
	manager *Manager
	armed   atomic.Bool

	sweeping sync.Mutex // guards these two
	present  []presence
	stuck    stuckFinder

	mu     sync.Mutex
	extras map[*single][]string // waiters that stand for other names than their claim's, or have no claim
	timer  *time.Timer
	closed bool
}

// A presence is a waiter or a hold that a sweep has found.
type presence struct {
	*single
	holds bool
}

func newRoster(m *Manager) *roster {
	if m.cfg.LongHold < 0 {
		return nil
	}
	return &roster{manager: m, stuck: stuckFinder{long: m.cfg.LongHold, logger: m.cfg.Logger}, extras: map[*single][]string{}}
}

// Report implements actors.Reporter.
func (h *single) Report(holds bool) {
	r := h.manager.roster
	r.present = append(r.present, presence{h, holds})
}

// waitsFor says that h waits for any of names, as a call at a turnstile or at a gate does.
func (r *roster) waitsFor(h *single, names ...string) (done func()) {
	if r == nil {
		return func() {}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.extras[h] = names
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.extras, h)
	}
}

// warnLater warns of a Locker's hold that has ended, unless the timer is stopped within
// Config.LongHold. No sweep would find that hold, since its actor has let it go.
func (r *roster) warnLater(h *single) *time.Timer {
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
func (r *roster) arm() {
	if r == nil || r.armed.Load() || r.armed.Swap(true) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.timer = time.AfterFunc(min(r.stuck.long/20, 5*time.Second), r.sweep)
	}
}

func (r *roster) sweep() {
	r.sweeping.Lock()
	defer r.sweeping.Unlock()
	r.armed.Store(false) // first, so that whatever comes too late for this sweep has the next
	r.manager.actors.CollectReports()
	r.mu.Lock()
	extras := maps.Clone(r.extras)
	r.mu.Unlock()
	if r.stuck.look(r.present, extras); len(r.present) > 0 {
		r.arm()
	}
	r.present = nil
}

func (r *roster) close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.timer != nil {
		r.timer.Stop()
	}
}
