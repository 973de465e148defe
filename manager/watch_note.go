package manager

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// longestTurn is the most that Config.Turn comes to by default.
const longestTurn = 50 * time.Millisecond

// A noteDelay holds back the sighting of a holder whose note may be on its way:
//
//  1. The leader unlocks, and its release writes the key for the first in line.
//  2. The watcher reads the key, which has the new leader's name and no note.
//  3. A turn later the new leader checks in, and writes its note.
//
// At step 2 the key looks like that of a new holder who has no note, so those wait too.
type noteDelay struct {
	following bool          // the last read had an answer, so any other owner than its is new
	owner     string        // at that read
	until     time.Time     // when that owner's grace ends; zero if it has none
	began     time.Time     // since when sightings have been held back without a break
	roundTrip time.Duration // the least that a read has taken, since some wait behind others
}

// remaining returns how much longer status must be held back, which took so long to read.
func (d *noteDelay) remaining(cfg Config, status store.Status, took time.Duration) time.Duration {
	if status.Err != nil {
		*d = noteDelay{}
		return 0
	}
	now := time.Now()
	d.roundTrip = min(cmp.Or(d.roundTrip, took), took)
	grace := max(min(cfg.Turn, cfg.Recheck), longestTurn) + 4*d.roundTrip
	granted := store.Granted(status.Owner)

	if status.Owner != d.owner && (d.following || mayBeNew(now.Sub(granted), status.TTL, cfg.Lease, grace)) {
		d.until = now.Add(grace)
	}
	d.following = true
	d.owner = status.Owner
	if d.began.IsZero() {
		d.began = now
	}

	// The second bound is for a lock that keeps changing hands.
	left := min(d.until.Sub(now), d.began.Add(4*grace).Sub(now))
	suspect := status.Note == "" && status.Sharers == 0 && !granted.IsZero()
	if !suspect || left <= 0 {
		d.began = time.Time{}
		d.until = time.Time{}
		return 0
	}
	return left
}

// mayBeNew judges a holder that is found in place, by the age of its serial and its key's TTL.
//
// Age alone will not do. A key that is handed over has the serial with which the heir last renewed
// its place in the queue, which may be a whole Recheck old. But it also has that place's expiry: a
// place lasts less than a lease, and is renewed while a third of it is left.
func mayBeNew(age, ttl, lease, grace time.Duration) bool {
	if age < grace {
		return true
	}
	return age+ttl < lease-grace && age < 2*ttl+3*grace
}
