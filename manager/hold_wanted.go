package manager

import (
	"context"
	"sync"
)

// A vigil is what a hold needs when something waits on its behalf: a call at its
// gate, or the goroutine behind Wanted.
type vigil struct {
	end    *cancellable // ends with the hold, and not with the hold's caller
	wanted func() <-chan struct{}
}

func (h *single) keepVigil() *vigil {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.vigil == nil {
		end := newCancellable(context.Background())
		h.bindLocked(end)
		h.vigil = &vigil{end, sync.OnceValue(func() <-chan struct{} { return anyOf(h.signals(nil), end.Done()) })}
	}
	return h.vigil
}

func (h *single) wanted() <-chan struct{} {
	if h.parent == nil {
		return h.claim.Wanted()
	}
	return h.keepVigil().wanted()
}

func (g *group) wanted() <-chan struct{} {
	g.wantedOnce.Do(func() {
		var signals []<-chan struct{}
		for _, member := range g.members {
			signals = member.signals(signals)
		}
		g.anyWaiter = anyOf(signals, g.members[0].keepVigil().end.Done())
	})
	return g.anyWaiter
}

// signals appends a channel for each place where a caller could wait for h: the
// gates that h has passed, and the lock itself.
func (h *single) signals(to []<-chan struct{}) []<-chan struct{} {
	for ; h.parent != nil; h = h.parent {
		h.parent.mu.Lock()
		if g := h.parent.gate; !g.passesFreely(h.mode) {
			to = append(to, g.wanted())
		}
		h.parent.mu.Unlock()
	}
	return append(to, h.claim.Wanted())
}
