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
		var last *watchedStatus
		for {
			select {
			case seen := <-w:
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
}

// A watchedStatus is what one look at a lock found.
type watchedStatus struct {
	Status
	err error
}

func (s watchedStatus) same(other watchedStatus) bool {
	if s.err != nil || other.err != nil {
		return s.err != nil && other.err != nil && telemetry.OutcomeOf(s.err) == telemetry.OutcomeOf(other.err)
	}
	return s.Owner == other.Owner && s.Note == other.Note && s.Sharers == other.Sharers && s.Permits == other.Permits
}

// A watcher has room for the latest sighting that its loop has not had.
type watcher chan watchedStatus

// show never waits, since all who send hold the mutex of lookouts.
func (w watcher) show(seen watchedStatus) {
	select {
	case <-w:
	default:
	}
	w <- seen
}
