package manager

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/actorlock/actorlock/internal/store"
)

// maxFaults is how many of a caller's tries may get no answer. One may meet a shard that
// has just died. After more, Redis is being read and will not lock, whatever the name.
const maxFaults = 2

// deal gives the names that l found free to the callers, in order of arrival, and
// reports whether that leaves nobody in need of another look.
//
// Free names are split evenly among the processes that want them. With 9 free and two
// other processes at the turnstile, this one deals 3, and looks again if it needs more.
// With 2 free it deals none, since the others came first. Only the first in line may
// take a name that others need. So while names are scarce the turnstile decides, and
// when there are enough for all it holds nobody up.
func (p *pool) deal(l *poolLook) (settled bool) {
	first := p.firstWaiter()
	pastTurnstile := p.turnstileHolder != nil || l.turnstile.Err != nil
	rivals := p.rivals(l.turnstile)
	complete := p.isComplete(l, first)
	open := l.openNames()

	dealt := 0
	behind := false // a waiter that has no name, and that nobody may pass
	for _, s := range p.line {
		if !s.needsLook() {
			continue
		}
		var fits []*nameStatus
		places := 0
		if !behind && s.phase != seekerClaims {
			fits, places = s.roomIn(open)
		}
		leads := s == first && pastTurnstile
		switch {
		case places > rivals*(dealt+1), places > 0 && leads:
			s.offerOne(fits)
			dealt++
			continue
		case places > rivals, !complete:
			return false
		}
		s.crowdedOut = true
		s.holder = nameStatus{}
		if s.try || leads {
			s.holder = l.someHolder()
		}
		s.tellNoName(l, leads)
		behind = behind || !s.try
	}
	return true
}

// refuse tells s that l found no name for it, if that is news and l is recent enough.
func (s *seeker) tellNoName(l *poolLook, leads bool) {
	switch {
	case s.askedAfter >= l.number:
	case s.try:
		s.tell(seekerIsDone, order{})
	case leads:
		before := len(s.claimed)
		for _, n := range l.names {
			s.claimed[n.name] = true
		}
		if len(s.claimed) > before {
			s.tell(seekerClaims, order{queueFor: slices.Collect(maps.Keys(s.claimed))})
		}
	case s.phase == seekerAsks:
		s.tell(seekerWaits, order{})
	}
}

// rivals returns how many other processes are at the turnstile. It may count this one's
// own place too, since there is no telling whether Redis has that yet.
func (p *pool) rivals(turnstile store.Status) int {
	if turnstile.Owner != "" && processOf(turnstile) != p.manager.process {
		return turnstile.Waiting + 1
	}
	return turnstile.Waiting
}

// isComplete reports whether a caller that gets nothing of l would get nothing of a thorough look.
func (p *pool) isComplete(l *poolLook, first *seeker) bool {
	if l.thorough || (l.asked == len(p.names) && !l.missedSome()) {
		return true
	}
	// The first in line waits for every name, so any that comes free is spoken for. A sample
	// shows that as well as the whole pool would. It has no place in Redis for a name that its
	// own process holds.
	var unclaimed func(nameStatus) bool
	switch leader := processOf(l.turnstile); {
	case first != nil && first.phase == seekerClaims:
		unclaimed = func(n nameStatus) bool { return !first.claimed[n.name] }
	case p.turnstileHolder == nil && leader != "":
		unclaimed = func(n nameStatus) bool { return n.Waiting == 0 && processOf(n.Status) != leader }
	default:
		return false
	}
	return !slices.ContainsFunc(l.names, unclaimed)
}

// processOf returns the process that holds a lock, or "" if none of ours does.
func processOf(lock store.Status) string {
	process, _, _ := store.ParseOwner(lock.Owner)
	return process
}

// open returns the names that may have room for someone.
func (l *poolLook) openNames() (names []*nameStatus) {
	for _, n := range l.names {
		if mode, offered := l.offers[n.name]; offered && n.Owner == "" {
			n.occupy(mode)
		}
		if n.Owner == "" || n.Sharers > 0 {
			names = append(names, &n)
		}
	}
	return names
}

func (l *poolLook) someHolder() nameStatus {
	for _, n := range l.names {
		if n.Owner != "" {
			return n
		}
	}
	return nameStatus{}
}

// roomIn returns the names that s may be dealt, and how many callers like it they have room for.
func (s *seeker) roomIn(open []*nameStatus) (fits []*nameStatus, places int) {
	if s.faults >= maxFaults {
		return nil, 0
	}
	for _, n := range open {
		if room := n.room(s.mode); room > 0 && !s.tried[n.name] {
			fits = append(fits, n)
			places = min(places+room, maxPermits)
		}
	}
	return fits, places
}

// offerOne picks at random, so that racing processes spread out.
func (s *seeker) offerOne(fits []*nameStatus) {
	n := fits[rand.IntN(len(fits))]
	n.occupy(s.mode)
	s.offer = n.name
	s.tell(seekerTries, order{try: n.name})
}

// room returns how many more holds of a mode the name could have.
func (n *nameStatus) room(m mode) int {
	joinable := m.shared && n.Sharers > 0 && n.Waiting == 0
	switch {
	case n.Owner != "" && !joinable:
		return 0
	case !m.shared:
		return 1
	case m.reads():
		return maxPermits
	}
	return max(int(m.limit)-n.Permits, 0) / int(m.weight)
}

// occupy counts a hold that is being tried for.
func (n *nameStatus) occupy(m mode) {
	n.Owner = "a caller that was dealt it"
	if m.shared {
		n.Sharers++
		n.Permits += int(m.weight)
	}
}
