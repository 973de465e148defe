package manager

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// longestTurn is the most that Config.Turn comes to by default.
const longestTurn = 50 * time.Millisecond

// A noteDelay keeps a new holder from a lock's watchers for a moment, if its note may be on its way.
//
// Followers find their leader's address in its note, so Watch promises not to show a leader without
// it. But Redis's queue has no notes, so a key that is inherited starts with none:
//
//  1. The leader unlocks. Its release writes the key for the first process in line, the heir.
//  2. A watcher reads the key, which has the heir as its owner, and no note.
//  3. A turn later the heir renews the key, and writes its note.
//
// At step 2 the key looks like that of a new holder who will never have a note. So both are kept
// back, until a note is read or the time for step 3 has passed.
//
// It would be simpler if a waiter with a note never inherited, but were woken to ask. Where every
// caller has a note, that would do, at the price of a round trip each time the lock changes
// processes. It would not do in general:
//
//   - A place is marked as an heir's for the caller that is first in its process at the time. If
//     that one has no note and gives up, the key may still be written, and a caller with a note is
//     next. The key has no note until that caller's request has taken it over.
//   - A handoff inside a process makes no call. If a holder with no note hands off to a caller that
//     has one, the key lacks that note for up to a turn.
//
// The zero noteDelay is ready for use. Only its statusReader's goroutine uses it.
type noteDelay struct {
	// following says that the previous read had an answer. Any owner but that read's is then new.
	following bool
	// owner is the owner at the previous read. It is "" if the lock was free, or following is false.
	owner string
	// until is when the latest new owner has had its time to write a note. It is zero unless a status
	// is being kept back.
	until time.Time
	// began is when the first of the statuses that are being kept back was read. It is zero unless
	// a status is being kept back.
	began time.Time
	// roundTrip is the least time that a read has taken since the last error, or 0 before the first.
	// It is the least, since a read may also have waited behind others.
	roundTrip time.Duration
}

// remaining must be told of every read of the lock, and how long that took. It returns for how much
// longer the status must be kept from the watchers, or 0 if it is to be shown now.
func (d *noteDelay) remaining(cfg Config, status store.Status, took time.Duration) time.Duration {
	if status.Err != nil {
		*d = noteDelay{}
		return 0
	}
	now := time.Now()
	if d.roundTrip == 0 || took < d.roundTrip {
		d.roundTrip = took
	}
	grace := d.grace(cfg)
	granted := store.Granted(status.Owner) // zero unless one of our processes holds the lock

	if status.Owner != d.owner {
		isNew := d.following || mayBeNew(now.Sub(granted), status.TTL, cfg.Lease, grace)
		if isNew {
			d.until = now.Add(grace)
		}
	}
	d.following = true
	d.owner = status.Owner
	if d.began.IsZero() {
		d.began = now
	}

	// Each new owner moves until. Without a limit, a lock that keeps changing hands would never be shown.
	limit := d.began.Add(4 * grace)
	left := min(d.until.Sub(now), limit.Sub(now))

	// Only an exclusive lock of one of our processes can have been inherited.
	noteMayCome := status.Note == "" && status.Sharers == 0 && !granted.IsZero()
	if noteMayCome && left > 0 {
		return left
	}
	d.began = time.Time{}
	d.until = time.Time{}
	return 0
}

// grace returns how long a new holder has to write its note: a turn and four round trips.
//
// The holder's own turn is not known here. So it is taken to be this manager's, up to Recheck, but
// no shorter than the longest default.
func (d *noteDelay) grace(cfg Config) time.Duration {
	turn := min(cfg.Turn, cfg.Recheck)
	turn = max(turn, longestTurn)
	return turn + 4*d.roundTrip
}

// mayBeNew judges a holder that the first read finds, or the first after an error. There is no
// earlier owner to compare it with, so it goes by the age of the owner's serial and the key's TTL.
//
// Age alone will not do. An inherited key has the serial with which the heir last renewed its place
// in the queue, and that may be a whole Recheck old. But the key also has the expiry of that
// place, and so can be told from an ordinary one.
func mayBeNew(age, ttl, lease, grace time.Duration) bool {
	if age < grace {
		return true
	}
	// From its serial to its expiry, a place lasts less than a lease.
	shortAsAPlace := age+ttl < lease-grace
	// A place is renewed while a third of it is left, so its age is at most twice what is left. In
	// the time of one grace, the age grows by that much, and twice the TTL falls by twice as much.
	freshAsAPlace := age < 2*ttl+3*grace
	return shortAsAPlace && freshAsAPlace
}
