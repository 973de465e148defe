package manager

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/scripts"
)

const notUnlockedWarning = "actorlock: this hold is not unlocked, long after its context ended"

// A stuckFinder warns, once for a hold, when it has been in one of three states for
// Config.LongHold: its context has ended, a caller in this process waits for it, or it
// is detached and a caller anywhere has wanted it.
// It counts from the sweep that first saw the state, so no caller reads a clock for it.
type stuckFinder struct {
	long   time.Duration
	logger *slog.Logger
	since  map[symptom]time.Time // of those that the latest sweep saw
}

type symptom struct {
	of   *nameHold
	kind symptomKind
}

type symptomKind uint8

const (
	waits     symptomKind = iota // it is a caller that has no lock yet
	awaited                      // it is a hold of a name for which a caller waits
	forgotten                    // it is a hold whose context has ended
	detached                     // it is a hold with no context whose end could show that it is forgotten
	wanted                       // it is such a hold, and a caller in some process has waited for it
)

func (f *stuckFinder) examine(reports []claimReport, otherWaiters map[*nameHold][]string) {
	now, before := time.Now(), f.since
	f.since = map[symptom]time.Time{}
	lasts := func(h *nameHold, kind symptomKind) bool {
		since := cmp.Or(before[symptom{h, kind}], now)
		f.since[symptom{h, kind}] = since
		return now.Sub(since) >= f.long
	}

	var holds []*nameHold
	waiters := map[string]*nameHold{} // by name: one who has waited long, or nil if none has yet
	waiting := func(h *nameHold, names ...string) {
		if !lasts(h, waits) {
			h = nil
		}
		for _, name := range names {
			waiters[name] = cmp.Or(waiters[name], h)
		}
	}
	for _, p := range reports {
		switch {
		case scripts.IsPoolKey(p.name): // even its holder waits, for the names that extras has
		case !p.holds:
			waiting(p.nameHold, p.name)
		case p.claim.Err() == nil: // a hold that is lost is in nobody's way
			holds = append(holds, p.nameHold)
		}
	}
	for h, names := range otherWaiters {
		waiting(h, names...)
	}
	for _, h := range holds {
		// A hold must have been in the way all that time, or each one of a long queue would be blamed.
		if waiter, ok := waiters[h.name]; ok && lasts(h, awaited) && waiter != nil {
			f.warn(h, "actorlock: a caller in this process has waited long for this hold", waiter)
		}
		if h.contextEnded() && lasts(h, forgotten) {
			f.warn(h, notUnlockedWarning, nil)
		}
		// To hear of other processes' waiters costs a key in Redis, so only an old hold asks.
		if h.detached && lasts(h, detached) && isClosed(h.claim.Wanted()) && lasts(h, wanted) {
			f.warn(h, "actorlock: this detached hold is not unlocked, long after another caller began to wait for it", nil)
		}
	}
}

func (f *stuckFinder) warn(h *nameHold, message string, waiter *nameHold) {
	h.mu.Lock()
	warned, unlocked := &h.warned, h.ended != 0
	if h.group != nil {
		warned = &h.group.warned
	}
	h.mu.Unlock()
	if *warned {
		return
	}
	*warned = true

	var attrs []any
	if waiter != nil && waiter.claim != nil { // one that re-enters has no claim
		attrs = append(attrs, "waiter", callsite.Text(waiter.claim.Site))
	}
	if unlocked {
		attrs = append(attrs, "hint", "that caller has unlocked, but a call that re-entered its hold has not")
	}
	f.log(h, message, attrs...)
}

func (f *stuckFinder) log(h *nameHold, message string, more ...any) {
	attrs := []any{"name", h.name, "note", h.claim.Note, "caller", callsite.Text(h.claim.Site), "after", f.long}
	f.logger.Warn(message, append(attrs, more...)...)
}

// contextEnded speaks, once h is unlocked, of the calls that are still inside it.
func (h *nameHold) contextEnded() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended != 0 {
		return !h.gate.empty() && isClosed(h.gate.ended)
	}
	return isClosed(h.callerDone)
}
