package manager

import (
	"context"
	"sync"
)

// A vigil is what a hold needs when something waits on its behalf: a call at its
// gate, or the goroutine behind Wanted.
type holdSignals struct {
	end    *cancellable // ends with the hold, and not with the hold's caller
	wanted func() <-chan struct{}
}

func (h *nameHold) ensureSignals() *holdSignals {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.signals == nil {
		end := newCancellable(context.Background())
		h.bindLocked(end)
		h.signals = &holdSignals{end, sync.OnceValue(func() <-chan struct{} { return anyOf(h.appendWanted(nil), end.Done()) })}
	}
	return h.signals
}

func (h *nameHold) wanted() <-chan struct{} {
	if h.parent == nil {
		return h.claim.Wanted()
	}
	return h.ensureSignals().wanted()
}

func (g *groupHold) wanted() <-chan struct{} {
	g.wantedOnce.Do(func() {
		var signals []<-chan struct{}
		for _, member := range g.members {
			signals = member.appendWanted(signals)
		}
		g.anyWaiter = anyOf(signals, g.members[0].ensureSignals().end.Done())
	})
	return g.anyWaiter
}

// signals appends a channel for each place where a caller could wait for h: the
// gates that h has passed, and the lock itself.
func (h *nameHold) appendWanted(to []<-chan struct{}) []<-chan struct{} {
	for ; h.parent != nil; h = h.parent {
		h.parent.mu.Lock()
		if g := h.parent.gate; !g.passesFreely(h.mode) {
			to = append(to, g.wanted())
		}
		h.parent.mu.Unlock()
	}
	return append(to, h.claim.Wanted())
}
