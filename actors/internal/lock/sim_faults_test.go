package lock

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// fault decides whether something goes wrong. A rarity of n makes it n times rarer.
func (s *sim) fault(rarity float64) bool {
	if s.now >= stormEnd || s.Float64() >= s.faultRate/rarity {
		return false
	}
	s.tally["faults"]++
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

// strike is a fault of a process or of a server, or an operator's doing.
func (s *sim) strike() {
	s.tally["faults"]++
	p, server := s.anyProcess(), s.servers[s.IntN(len(s.servers))]
	switch s.IntN(14) {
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
		for _, server := range s.servers {
			s.noteRemoval(server.live())
			server.stakes = nil
		}
		s.noteThatAllIsGone()
	case 6:
		s.restart(server)
	case 7, 8:
		s.forceUnlock(p)
	case 9:
		s.foreignLock()
	case 10:
		p.cutUntil = s.now + s.upTo(time.Second)
		s.logf(p, "is cut off until %v", p.cutUntil)
	case 11:
		server.stalledUntil = s.now + s.upTo(time.Second)
		s.logf(nil, "%s stalls until %v", server.name, server.stalledUntil)
	default:
		server.lag = s.upTo(30 * time.Millisecond)
		s.after(s.upTo(time.Second), nil, func() { server.lag = 0 })
	}
}

func (server *simServer) wipe() {
	server.stakes, server.queue, server.counter, server.alertAsked = nil, nil, 0, false
}

// restart empties a server. One of Redlock's stays down until all that it had has expired.
func (s *sim) restart(server *simServer) {
	if len(s.servers) == 1 {
		s.logf(nil, "restarts empty")
		s.noteRemoval(server.live())
		server.wipe()
	} else if s.now >= server.downUntil {
		server.downUntil = s.now + server.ttl() + time.Millisecond
		s.logf(nil, "%s is down until %v", server.name, server.downUntil)
		s.after(server.downUntil-s.now, nil, server.wipe)
	}
}

// restartAtWorst has the fragile servers come straight back empty, if one of them has a
// part in a stand-in or in a lock that rests on a bare majority. A rival then asks at once.
func (s *sim) restartAtWorst() {
	taken := 0
	for _, server := range s.servers {
		if !server.free() {
			taken++
		}
	}
	bare := taken == len(s.servers)/2+1
	hasStandIn := s.now < s.keptUntil
	if s.now >= stormEnd || (!bare && !hasStandIn) {
		return
	}
	for _, i := range s.fragile {
		server := s.servers[i]
		if server.free() || s.oneIn(4) {
			continue
		}
		if bare {
			s.tally["restarts under a bare majority"]++
		}
		if hasStandIn {
			s.tally["restarts under a stand-in"]++
		}
		s.comeBackEmpty(server)
		s.nudge(1, nil, s.callRival)
	}
}

func (s *sim) comeBackEmpty(server *simServer) {
	s.logf(nil, "%s comes straight back empty", server.name)
	server.peer = &store.Peer{RunID: server.name + "@" + s.now.String(), Started: epoch.Add(s.now)}
	server.forgotten = append(server.forgotten, server.live()...)
	server.wipe()
}

// restartUnderBar empties a minority in a calm world, and hides that from the restart guard.
// So the stand-in that has just been confirmed must be on all the other servers.
func (s *sim) restartUnderBar() {
	// A server that had no room, however often it was asked, is as one that has missed a renewal.
	crowded := func(server *simServer) bool { return server.offersDeclined > 1 }
	holds := func(p *simProcess) bool { return p.lock != nil && p.lock.held() }
	if s.scripted() || slices.ContainsFunc(s.servers, crowded) || slices.ContainsFunc(s.processes, holds) {
		return
	}
	for _, i := range s.fragile {
		s.logf(nil, "%s restarts empty", s.servers[i].name)
		s.servers[i].wipe()
	}
	s.tally["restarts under a stand-in"]++
	s.placesBackAt = s.now + s.cfg.Recheck*102/100
}

// rollServer is a step of a rolling restart. A server may come straight back
// empty, if all is quiet and a renewal has put the key on every one.
func (s *sim) rollServer() {
	holder := s.servers[0].live()
	busy := func(p *simProcess) bool { // a grant may rest on a bare majority until its extra renewal
		return p.unsettled > 0 || (p.lock != nil && p.lock.tenure.extraRenewalAt != Never)
	}
	if len(holder) != 1 || holder[0].serial == 0 || slices.ContainsFunc(s.processes, busy) {
		return
	}
	for _, server := range s.servers {
		if stake := server.stakeOf(holder[0].process); stake == nil || stake.serial != holder[0].serial || len(server.stakes) > 1 {
			return
		}
	}
	server := s.servers[s.IntN(len(s.servers))]
	s.logf(nil, "%s restarts empty", server.name)
	s.tally["rolling restarts"]++
	s.placesBackAt = s.now + s.cfg.Recheck*102/100
	server.wipe()
}

// changeCallers has the waiters give up, and another come, as an inheritance is on its way.
func (p *simProcess) changeCallers() {
	s := p.sim
	for _, c := range slices.Clone(p.callers) {
		c.giveUp()
	}
	s.after(s.upTo(s.latency/4), p, func() { p.startCaller(s.randomLease(), nil) })
}

func (p *simProcess) close() {
	s := p.sim
	s.logf(p, "closes")
	p.closed = true
	p.send(Closing{})
	if s.oneIn(2) {
		s.after(s.upTo(100*time.Millisecond), p, func() {
			s.logf(p, "abandons its lock")
			p.send(Abandoned{})
		})
	}
}

// forceUnlock is ForceUnlock or Revoke: it looks, and then breaks what it saw. The holder
// is excused, since a fault of the simulation's may keep the notice from it.
func (s *sim) forceUnlock(p *simProcess) {
	all := s.oneIn(2)
	for _, server := range s.servers {
		var seen modelStake
		if !server.free() {
			seen = server.stakes[0]
		}
		s.after(s.delay(), nil, func() {
			broken := server.remove(seen, all, 500*time.Millisecond)
			s.logf(nil, "%s has %v broken by %s", server.name, broken, p.name)
			s.noteRemoval(broken)
			for _, stake := range broken {
				if stake.process == p.name {
					s.transmit(p, func() { p.send(Removed{stake.serial}) })
				}
			}
		})
	}
}

// foreignLock is a client of another kind, which does not queue, and wakes nobody by name.
func (s *sim) foreignLock() {
	stake, held := modelStake{process: s.stranger, expiry: s.now + time.Second}, s.upTo(300*time.Millisecond)
	for _, server := range s.servers {
		if !server.free() {
			continue
		}
		s.logf(nil, "%s is locked by %s", server.name, s.stranger)
		server.stakes = []modelStake{stake}
		s.after(held, nil, func() {
			if slices.Contains(server.stakes, stake) {
				server.giveUp(s.stranger, s.stranger == silentProcess)
			}
		})
	}
}
