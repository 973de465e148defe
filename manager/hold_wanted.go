package manager

import (
	"context"
	"sync"
)

// holdSignals are the channels that a hold needs only when something waits on its behalf: a call
// at its gate, or the goroutine behind Wanted. Neither field changes once it is set.
type holdSignals struct {
	// end ends when the hold does, or the manager closes. Unlike the hold's context, it does not
	// end with the caller's.
	end *cancellable
	// wanted returns the channel of Hold.Wanted, for a hold that re-entered. The first call makes it.
	wanted func() <-chan struct{}
}

// ensureSignals returns h's signals, and makes them if this is their first use.
func (h *nameHold) ensureSignals() *holdSignals {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.signals != nil {
		return h.signals
	}
	end := newCancellable(context.Background())
	h.bindLocked(end)
	wanted := sync.OnceValue(func() <-chan struct{} {
		return anyOf(h.appendWanted(nil), end.Done())
	})
	h.signals = &holdSignals{end: end, wanted: wanted}
	return h.signals
}

func (h *nameHold) wanted() <-chan struct{} {
	if h.parent == nil {
		return h.claim.Wanted() // it has passed no gate, so there are no channels to merge
	}
	return h.ensureSignals().wanted()
}

func (g *groupHold) wanted() <-chan struct{} {
	g.wantedOnce.Do(func() {
		var signals []<-chan struct{}
		for _, member := range g.members {
			signals = member.appendWanted(signals)
		}
		// Any member would do here, since the group's Unlock ends them all.
		end := g.members[0].ensureSignals().end
		g.anyWaiter = anyOf(signals, end.Done())
	})
	return g.anyWaiter
}

// appendWanted appends a channel for each queue in which another caller could wait for h: those
// of the gates that h has passed, and the lock's own. Each is closed once a caller waits there.
func (h *nameHold) appendWanted(signals []<-chan struct{}) []<-chan struct{} {
	for ; h.parent != nil; h = h.parent {
		h.parent.mu.Lock()
		passed := h.parent.gate
		if !passed.passesFreely(h.mode) {
			signals = append(signals, passed.wanted())
		}
		h.parent.mu.Unlock()
	}
	return append(signals, h.claim.Wanted())
}
