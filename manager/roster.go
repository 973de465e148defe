package manager

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A roster lists a manager's waiters and holds, so that one timer can look over
// them all for a stuck lock. A nil roster lists nothing.
type roster struct {
	pages [16]page // so that callers seldom meet at a mutex
	armed atomic.Bool
	stuck stuckFinder

	mu     sync.Mutex
	timer  *time.Timer
	closed bool
}

type page struct {
	sync.Mutex
	slots []*single
	free  []int32 // those that are nil
	_     [8]byte // fills a cache line
}

// A listing is a single's entry in the roster.
type listing struct {
	ended  <-chan struct{} // of the caller's context, so that a sweep runs none of the user's code
	holds  atomic.Bool     // or else it waits
	slot   int32
	page   uint8
	warned bool // only a sweep uses it
}

func newRoster(cfg Config) *roster {
	if cfg.LongHold < 0 {
		return nil
	}
	return &roster{stuck: stuckFinder{long: cfg.LongHold, logger: cfg.Logger, pools: map[*single][]string{}}}
}

func (r *roster) add(h *single) {
	if r == nil {
		return
	}
	h.listing.page = uint8(rand.Uint32() % uint32(len(r.pages)))
	p := &r.pages[h.listing.page]
	p.Lock()
	slot := int32(len(p.slots))
	if n := len(p.free); n > 0 {
		slot, p.free = p.free[n-1], p.free[:n-1]
	} else {
		p.slots = append(p.slots, nil)
	}
	p.slots[slot], h.listing.slot = h, slot
	p.Unlock()
	if !r.armed.Load() {
		r.arm()
	}
}

// remove may be called twice.
func (r *roster) remove(h *single) {
	if r == nil {
		return
	}
	p := &r.pages[h.listing.page]
	p.Lock()
	defer p.Unlock()
	if slot := h.listing.slot; int(slot) < len(p.slots) && p.slots[slot] == h {
		p.slots[slot], p.free = nil, append(p.free, slot)
	}
}

// addPool says that a claim on a turnstile stands for a wait for any of names.
func (r *roster) addPool(turn *single, names []string) (remove func()) {
	if r == nil {
		return func() {}
	}
	return r.stuck.addPool(turn, names)
}

// arm has a sweep follow. Two periods are the most by which a warning is late.
func (r *roster) arm() {
	if r.armed.Swap(true) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.timer = time.AfterFunc(min(r.stuck.long/20, 5*time.Second), r.sweep)
	}
}

func (r *roster) sweep() {
	r.armed.Store(false) // first, so that whatever is added too late for this sweep has the next
	var listed []*single
	for i := range r.pages {
		p := &r.pages[i]
		p.Lock()
		if len(p.free) == len(p.slots) {
			p.slots, p.free = nil, nil // gives back the memory of a burst
		}
		listed = append(listed, p.slots...)
		p.Unlock()
	}
	// A hold that is lost is in nobody's way, and need never be unlocked.
	listed = slices.DeleteFunc(listed, func(h *single) bool {
		lost := h != nil && h.listing.holds.Load() && h.claim.Err() != nil
		if lost {
			r.remove(h)
		}
		return h == nil || lost
	})
	r.stuck.look(listed)
	if len(listed) > 0 {
		r.arm()
	}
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
