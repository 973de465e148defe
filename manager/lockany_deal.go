package manager

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/actorlock/actorlock/internal/store"
)

// maxFaults is how many of a caller's tries may fail through a fault of Redis's before it is
// dealt no more names. One such try may have met a shard that has just died. A second suggests
// that Redis answers reads but cannot grant a lock, whatever the name.
const maxFaults = 2

// deal gives the names that l found free to the callers, in order of arrival, and tells the
// other callers that there is none. It returns false if it needs another look to finish.
// p.mu must be held.
//
// Free names are split evenly between this process and its rivals, which are the other processes
// at the turnstile. With 9 names free and two rivals, it deals 3, and looks again if it needs
// more. With 2 free it deals none, since the rivals came first.
//
// Only a caller that leads may take a name that rivals need. A caller leads if it is the first
// in line, and its process has the turnstile or cannot reach it. So while names are scarce the
// turnstile decides who is next, and when there are enough for all it holds nobody up.
func (p *pool) deal(l *poolLook) (settled bool) {
	first := p.firstWaiter()
	pastTurnstile := p.pastTurnstile > 0 || l.turnstile.Err != nil
	rivals := p.rivals(l.turnstile)
	complete := p.isComplete(l, first)
	open := l.openNames()

	dealt := 0
	behindWaiter := false // An earlier caller that waits has got no name, and nobody may pass it.
	for _, s := range p.line {
		if !s.needsLook() {
			continue
		}
		// A caller that queues for every name is dealt none: one of its claims will be granted.
		var fits []*nameStatus
		room := 0
		if !behindWaiter && s.phase != seekerClaims {
			fits, room = s.roomIn(open)
		}

		// After this deal, each rival must be left at least as much as this process has had.
		withinFairPart := room > rivals*(dealt+1)
		leads := s == first && pastTurnstile
		if withinFairPart || (leads && room > 0) {
			s.offerOne(fits)
			dealt++
			continue
		}

		// This process has had its part of this look, but the next would give it more.
		moreNextTime := room > rivals
		if moreNextTime || !complete {
			return false
		}

		s.crowdOut(l, leads)
		s.tellNoName(l, leads)
		if !s.try {
			behindWaiter = true
		}
	}
	return true
}

// crowdOut records that l found no name for s, for the error with which its call may end.
// A waiter that does not lead blames no holder, since it is other waiters that keep it back.
func (s *seeker) crowdOut(l *poolLook, leads bool) {
	s.crowdedOut = true
	s.holder = nameStatus{}
	if s.try || leads {
		s.holder = l.someHolder()
	}
}

// tellNoName tells s what to do, now that l has found no name for it. It sends no order that
// would change nothing.
func (s *seeker) tellNoName(l *poolLook, leads bool) {
	if l.beganBefore(s) {
		return
	}
	switch {
	case s.try:
		s.tell(seekerIsDone, order{})
	case leads:
		s.tellToClaim(l.names)
	case s.phase == seekerAsks:
		s.tell(seekerWaits, order{})
	}
}

// tellToClaim has s queue for the names that a look has reached, unless it does for all already.
// The order lists the earlier names too, since it may replace an order that s has not read.
func (s *seeker) tellToClaim(reached []nameStatus) {
	before := len(s.claimed)
	for _, n := range reached {
		s.claimed[n.name] = true
	}
	if len(s.claimed) > before {
		names := slices.Collect(maps.Keys(s.claimed))
		s.tell(seekerClaims, order{queueFor: names})
	}
}

// rivals returns how many other processes hold the turnstile or queue for it. The count may
// include this process's own place in that queue, since there is no telling whether Redis has
// that place yet.
func (p *pool) rivals(turnstile store.Status) int {
	heldByRival := turnstile.Owner != "" && processOf(turnstile) != p.manager.process
	if heldByRival {
		return turnstile.Waiting + 1
	}
	return turnstile.Waiting
}

// isComplete reports whether l is enough to tell a caller that there is no name for it: whether
// a caller that gets nothing from l would get nothing from a thorough look either.
// first is the first waiter in line, or nil.
func (p *pool) isComplete(l *poolLook, first *seeker) bool {
	readEverything := l.asked == len(p.names) && !l.missedSome()
	if l.thorough || readEverything {
		return true
	}

	// l is only a sample. But if some caller queues for every name, then any name that comes
	// free is spoken for, and a sample shows that as well as the whole pool would.
	if first != nil && first.phase == seekerClaims {
		// That caller is in this process.
		unclaimed := func(n nameStatus) bool { return !first.claimed[n.name] }
		return !slices.ContainsFunc(l.names, unclaimed)
	}
	leader := processOf(l.turnstile)
	if p.pastTurnstile == 0 && leader != "" {
		// That caller would be in the process that has the turnstile. It shows as a waiter for
		// each name, except that it has no place in Redis for a name that its own process holds.
		unclaimed := func(n nameStatus) bool { return n.Waiting == 0 && processOf(n.Status) != leader }
		return !slices.ContainsFunc(l.names, unclaimed)
	}
	return false
}

// processOf returns the process that holds a lock. It returns "" if the lock is free, or if its
// owner is not an actorlock process.
func processOf(lock store.Status) string {
	process, _, _ := store.ParseOwner(lock.Owner)
	return process
}

// openNames returns the names that may have room for someone: those that are free or shared.
// They are copies, in which a deal can count what it gives out without changing l.
func (l *poolLook) openNames() (names []*nameStatus) {
	for _, n := range l.names {
		// A name may read as free only because a caller's try had not reached Redis yet.
		if mode, offered := l.offers[n.name]; offered && n.Owner == "" {
			n.occupy(mode)
		}
		if n.Owner == "" || n.Sharers > 0 {
			names = append(names, &n)
		}
	}
	return names
}

// someHolder returns one of the names that l found held, or the zero nameStatus if it found none.
func (l *poolLook) someHolder() nameStatus {
	for _, n := range l.names {
		if n.Owner != "" {
			return n
		}
	}
	return nameStatus{}
}

// roomIn returns those of the open names that s may be dealt, and for how many callers like s
// they have room in all.
func (s *seeker) roomIn(open []*nameStatus) (fits []*nameStatus, total int) {
	if s.faults >= maxFaults {
		return nil, 0
	}
	for _, n := range open {
		if room := n.room(s.mode); room > 0 && !s.tried[n.name] {
			fits = append(fits, n)
			total = min(total+room, maxPermits) // The cap keeps the sum from overflowing.
		}
	}
	return fits, total
}

// offerOne tells s to try one of the names. It picks at random, so that racing processes spread out.
func (s *seeker) offerOne(fits []*nameStatus) {
	n := fits[rand.IntN(len(fits))]
	n.occupy(s.mode)
	s.offer = n.name
	s.tell(seekerTries, order{try: n.name})
}

// room returns how many more holds of a mode the name could have.
func (n *nameStatus) room(m mode) int {
	// A shared hold may join others, but it may not pass a process that waits.
	joinable := m.shared && n.Sharers > 0 && n.Waiting == 0
	switch {
	case n.Owner != "" && !joinable:
		return 0
	case !m.shared:
		return 1
	case m.reads():
		return maxPermits // Readers have no limit.
	}
	freePermits := max(int(m.limit)-n.Permits, 0)
	return freePermits / int(m.weight)
}

// occupy counts a hold that a caller is trying for as if Redis had granted it, so that the same
// room is not dealt twice.
func (n *nameStatus) occupy(m mode) {
	n.Owner = "a caller that was dealt it" // Any text but "" would do.
	if m.shared {
		n.Sharers++
		n.Permits += int(m.weight)
	}
}
