package manager

import (
	"cmp"
	"context"
	"iter"

	"github.com/actorlock/actorlock/internal/telemetry"
)

// Watch yields the status of a lock now, and again whenever Locked, Owner, Note,
// Sharers or Permits has changed. Followers find their leader with it:
//
//	for s, err := range m.Watch(ctx, "leader") {
//		if err == nil && s.Locked {
//			follow(s.Note) // the leader's address, from WithNote
//		}
//	}
//
// A change shows within a few round trips and a turn where Redis will track the
// key, which takes RESP3 and the right to CLIENT TRACKING. A name that does not
// change is then read only every 30 s. Otherwise each name is polled, and a change
// shows within Config.Recheck. Watch may skip a state that is over by then, or while
// the loop's body runs, but never the latest. A new holder with no note is given
// a turn (50 ms by default) to write one, so that a leader is not seen without it.
//
// An outage is yielded as an error, once, and then the status again when Redis is
// back. The loop ends, with no error, when ctx does or at [Manager.Close]. If it
// cannot begin, it yields why and ends.
//
// A watcher takes no place in the queue, and no holder can tell that it is there.
// Those of one name in one manager share their calls to Redis, which give way to
// all others. A manager watches up to 125,000 names at once. A Watch of one more
// cannot begin, and yields [ErrQueueFull].
func (m *Manager) Watch(ctx context.Context, name string) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		if err := cmp.Or(checkName(name), m.checkReady(ctx)); err != nil {
			yield(Status{}, failure("watch", name, err))
			return
		}
		w := make(watcher, 1)
		leave, err := m.readers.join(name, w)
		if err != nil {
			yield(Status{}, failure("watch", name, err))
			return
		}
		defer leave()
		m.yieldChanges(ctx, name, w, yield)
	}
}

// yieldChanges yields each status that w is shown, unless it is the same as the one before. It
// returns when ctx ends, the manager closes, or the caller leaves its loop.
func (m *Manager) yieldChanges(ctx context.Context, name string, w watcher, yield func(Status, error) bool) {
	var last *watchedStatus // nil until the first yield
	for {
		select {
		case seen := <-w:
			// select may pick this case even though the Watch has ended.
			if m.checkReady(ctx) != nil {
				return
			}
			if last != nil && seen.same(*last) {
				continue
			}
			last = &seen
			if !yield(seen.Status, failure("watch", name, seen.err)) {
				return
			}
		case <-m.readers.ctx.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// A watchedStatus is what one read of a watched lock has found.
type watchedStatus struct {
	Status       // zero if the read failed
	err    error // why it failed, or nil
}

// same reports whether a Watch that has yielded one of the two should skip the other. Two errors
// are the same if they are of one kind, so that an outage is yielded once, however its errors read.
func (s watchedStatus) same(other watchedStatus) bool {
	switch {
	case s.err != nil && other.err != nil:
		return telemetry.OutcomeOf(s.err) == telemetry.OutcomeOf(other.err)
	case s.err != nil || other.err != nil:
		return false
	}
	return s.Owner == other.Owner && s.Note == other.Note && s.Sharers == other.Sharers && s.Permits == other.Permits
}

// A watcher carries statuses from a statusReader to one Watch. It has room for one: the latest that
// the Watch has not yet taken.
type watcher chan watchedStatus

// show puts seen in the place of any status that has not been taken. The caller holds
// statusReaders.mu. So nobody else can fill the channel once it is emptied, and show never waits.
func (w watcher) show(seen watchedStatus) {
	select {
	case <-w:
	default:
	}
	w <- seen
}
