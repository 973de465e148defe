package actors

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// fault decides whether something goes wrong. A rarity of n makes it n times rarer.
func (s *sim) fault(rarity float64) bool {
	if s.now >= stormEnd || s.Float64() >= s.faultRate/rarity {
		return false
	}
	s.faults++
	return true
}

// delay is the time of one trip. Since it varies, things overtake each other.
func (s *sim) delay() time.Duration {
	if s.fault(1) {
		return s.upTo(pick(s, 30*time.Millisecond, 2*time.Second))
	}
	return s.upTo(s.latency)
}

// transmit brings a reply or a message to p: once, twice or never.
func (s *sim) transmit(p *simProcess, receive func()) {
	if s.fault(2) {
		return
	}
	s.after(s.delay(), p, receive)
	if s.fault(2) {
		s.after(s.delay()+s.upTo(50*s.latency), p, receive)
	}
}

func (s *sim) deliverMessage(to string) {
	for _, p := range s.processes {
		if (to == p.name && p.subscribed[store.Own]) || (to == "" && p.subscribed[store.Redisson]) {
			s.transmit(p, p.wake)
		}
	}
}

// strike is a fault of a process or of the server, or an operator's doing.
func (s *sim) strike() {
	s.faults++
	p := s.processes[s.IntN(len(s.processes))]
	switch s.IntN(10) {
	case 0, 1, 2:
		p.pausedUntil = max(p.pausedUntil, s.now+s.upTo(pick(s, 100*time.Millisecond, 4*time.Second)))
		s.logf(p, "is paused until %v", p.pausedUntil)
	case 3:
		s.logf(p, "is killed")
		p.dead = true
	case 4:
		s.after(0, p, p.close)
	case 5:
		s.logf(nil, "loses the key")
		s.noteRemoval(s.holder())
		s.key = modelKey{}
	case 6:
		s.logf(nil, "restarts empty")
		s.noteRemoval(s.holder())
		s.key, s.queue, s.counter = modelKey{}, nil, 0
	case 7, 8:
		s.forceUnlock(p)
	case 9:
		s.foreignLock()
	}
}

func (p *simProcess) close() {
	s := p.sim
	s.logf(p, "closes")
	p.closed = true
	p.send(closing{})
	if s.oneIn(2) {
		s.after(s.upTo(100*time.Millisecond), p, func() {
			s.logf(p, "abandons its lock")
			p.send(abandoned{})
		})
	}
}

func (s *sim) forceUnlock(p *simProcess) {
	seen := s.holder()
	s.after(s.delay(), nil, func() {
		if !s.force(seen) {
			return
		}
		s.logf(nil, "is forced by %s", p.name)
		s.noteRemoval(seen)
		if seen.process == p.name {
			s.transmit(p, func() { p.send(removed{seen.serial, make(chan struct{}, 1)}) })
		}
	})
}

// foreignLock is a Redisson client, which does not queue, and wakes nobody by name.
func (s *sim) foreignLock() {
	if s.holder().process != "" {
		return
	}
	s.logf(nil, "is locked by Redisson")
	key := modelKey{process: foreignProcess, expiry: s.now + time.Second}
	s.key = key
	s.after(s.upTo(300*time.Millisecond), nil, func() {
		if s.key == key {
			s.free()
		}
	})
}
