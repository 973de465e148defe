package manager

import (
	"log/slog"
	"time"

	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/scripts"
)

// These are the warnings, one for each way in which a hold can seem stuck.
const (
	awaitedWarning     = "actorlock: a caller in this process has waited long for this hold"
	notUnlockedWarning = "actorlock: this hold is not unlocked, long after its context ended"
	detachedWarning    = "actorlock: this detached hold is not unlocked, long after another caller began to wait for it"
)

// A stuckFinder warns of a hold, once, when one of these has been true for Config.LongHold:
//
//   - A caller in this process waits for it.
//   - Its context has ended.
//   - It is detached, and a caller in any process has wanted it.
//
// It counts from the first inspection that saw the symptom, so no caller has to read a clock for it.
type stuckFinder struct {
	// long is Config.LongHold. It never changes.
	long time.Duration
	// logger gets the warnings. It never changes.
	logger *slog.Logger

	// now is when the latest inspection began to examine its reports.
	now time.Time
	// since has each symptom that the latest inspection saw, and when it was first seen. A symptom
	// that one inspection does not see is forgotten, and starts afresh if it comes back.
	since map[symptom]time.Time
	// previous is what since was after the inspection before. It is nil except during examine.
	previous map[symptom]time.Time
}

// A symptom is something that is true of a waiter or a hold, and is suspect if it lasts.
type symptom struct {
	of   *nameHold
	kind symptomKind
}

// A symptomKind says what is true of the waiter or the hold.
type symptomKind uint8

const (
	waits     symptomKind = iota // it is a caller that has no lock yet
	awaited                      // it is a hold of a name for which a caller waits
	forgotten                    // it is a hold whose context has ended
	detached                     // it is a hold with no context whose end could show that it is forgotten
	wanted                       // it is such a hold, and a caller in some process has waited for it
)

// examine takes what one inspection has found, and warns of the holds that seem stuck.
func (f *stuckFinder) examine(reports []claimReport, otherWaiters map[*nameHold][]string) {
	f.now = time.Now()
	f.previous = f.since
	f.since = map[symptom]time.Time{}

	var holds []*nameHold
	waiters := longWaiters{}
	for _, report := range reports {
		switch {
		case scripts.IsPoolKey(report.name):
			// Whoever claims a pool's turnstile waits for the pool's names, even if it holds the
			// turnstile. otherWaiters has it, with those names.
		case !report.holds:
			f.addWaiter(waiters, report.nameHold, report.name)
		case report.claim.Err() == nil: // a hold that is lost is in nobody's way
			holds = append(holds, report.nameHold)
		}
	}
	for h, names := range otherWaiters {
		f.addWaiter(waiters, h, names...)
	}
	for _, h := range holds {
		f.checkAwaited(h, waiters)
		f.checkForgotten(h)
		f.checkDetached(h)
	}
	f.previous = nil
}

// observe records that h has a symptom now, and reports whether it has had it for Config.LongHold.
func (f *stuckFinder) observe(h *nameHold, kind symptomKind) (lasted bool) {
	s := symptom{of: h, kind: kind}
	since, seenBefore := f.previous[s]
	if !seenBefore {
		since = f.now
	}
	f.since[s] = since
	return f.now.Sub(since) >= f.long
}

// longWaiters has an entry for each name that a caller in this process waits for. The entry is one
// caller that has waited for Config.LongHold, or nil if none has yet.
type longWaiters map[string]*nameHold

// addWaiter records that h waits for each of names.
func (f *stuckFinder) addWaiter(waiters longWaiters, h *nameHold, names ...string) {
	var longWaiter *nameHold
	waitedLong := f.observe(h, waits)
	if waitedLong {
		longWaiter = h
	}
	for _, name := range names {
		if waiters[name] == nil {
			waiters[name] = longWaiter
		}
	}
}

// checkAwaited warns if a caller in this process has waited long for h's name, and h has been in
// the way for as long. Without the second condition, each brief hold in a long queue would be blamed.
func (f *stuckFinder) checkAwaited(h *nameHold, waiters longWaiters) {
	longWaiter, anyWaiter := waiters[h.name]
	if !anyWaiter {
		return
	}
	longInTheWay := f.observe(h, awaited)
	if longInTheWay && longWaiter != nil {
		f.warn(h, awaitedWarning, longWaiter)
	}
}

// checkForgotten warns if h's context ended long ago.
func (f *stuckFinder) checkForgotten(h *nameHold) {
	if !h.contextEnded() {
		return
	}
	endedLongAgo := f.observe(h, forgotten)
	if endedLongAgo {
		f.warn(h, notUnlockedWarning, nil)
	}
}

// checkDetached warns if h is detached, and a caller in any process has long wanted it.
func (f *stuckFinder) checkDetached(h *nameHold) {
	if !h.detached {
		return
	}
	// Wanted sets an alert, so that the hold hears of other processes' waiters. That costs a key
	// in Redis, so it is done only for an old hold.
	isOld := f.observe(h, detached)
	if !isOld {
		return
	}
	someoneWaits := h.claim.Wanted()
	if !isClosed(someoneWaits) {
		return
	}
	longWanted := f.observe(h, wanted)
	if longWanted {
		f.warn(h, detachedWarning, nil)
	}
}

// warn logs message about h, unless there has been a warning of h before. The holds of one LockAll
// get one warning together. waiter is a caller that waits for h, or nil.
func (f *stuckFinder) warn(h *nameHold, message string, waiter *nameHold) {
	h.mu.Lock()
	unlocked := h.ended != 0
	warned := &h.warned
	if h.group != nil {
		warned = &h.group.warned
	}
	h.mu.Unlock()

	// Only inspections use this flag, and they run one at a time.
	if *warned {
		return
	}
	*warned = true

	var attrs []any
	if waiter != nil && waiter.claim != nil { // a call that waits to re-enter has no claim
		attrs = append(attrs, "waiter", callsite.Text(waiter.claim.Site))
	}
	if unlocked {
		attrs = append(attrs, "hint", "that caller has unlocked, but a call that re-entered its hold has not")
	}
	f.log(h, message, attrs...)
}

// log writes a warning that says which hold it is about. It is safe to call outside an inspection.
func (f *stuckFinder) log(h *nameHold, message string, more ...any) {
	attrs := []any{"name", h.name, "note", h.claim.Note, "caller", callsite.Text(h.claim.Site), "after", f.long}
	f.logger.Warn(message, append(attrs, more...)...)
}

// contextEnded reports whether the context of the call that keeps h's lock held has ended.
//
// Until h is unlocked, that is h's own caller. After that, only calls that re-entered h can keep
// the lock held, and the context of the latest of them stands for all.
func (h *nameHold) contextEnded() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended != 0 {
		return !h.gate.empty() && isClosed(h.gate.ended)
	}
	return isClosed(h.callerDone)
}
