package trust_test

import "time"

// A fault is something that goes wrong, or that an operator does.
type fault struct {
	name string
	// gentle says that it must cost no hold, if it comes alone. In a gentle world it keeps
	// within the bounds of that promise.
	gentle bool
	// strike returns how long it lasts, or notNow.
	strike func() time.Duration
}

// notNow is what a fault returns if the world is in no state for it.
const notNow time.Duration = -1

// recovery is the time that a gentle world has between one fault and the next.
const recovery = 6 * time.Second

func (s *sim) planFaults() {
	s.after(stormEnd, s.calm)
	faults := s.deployment.faults()
	for _, f := range faults {
		s.total.expect("fault: " + f.name)
	}
	if s.gentle {
		s.after(recovery, func() { s.strikeInTurn(those(faults, func(f fault) bool { return f.gentle })) })
		return
	}
	// Faults come in bursts, since most harm takes two that meet.
	for range 1 + s.IntN(3) {
		burst := s.upTo(stormEnd - 10*time.Second)
		for range 1 + s.IntN(4) {
			s.after(burst+s.upTo(pick(s, time.Second, 8*time.Second)), func() { s.strike(pick(s, faults...)) })
		}
	}
}

func (s *sim) strike(f fault) time.Duration {
	s.logf("fault", "%s?", f.name)
	lasts := f.strike()
	if lasts != notNow {
		s.note("fault: " + f.name)
	}
	return lasts
}

func (s *sim) strikeInTurn(faults []fault) {
	if s.now >= stormEnd-recovery {
		return
	}
	next := tick
	if lasts := s.strike(pick(s, faults...)); lasts != notNow {
		next = lasts + recovery
	}
	s.after(next, func() { s.strikeInTurn(faults) })
}

// calm ends the faults. Strangers keep the addresses that they have taken.
func (s *sim) calm() {
	s.logf("world", "the faults stop")
	s.inForce = 0
	for _, r := range s.servers {
		s.restart(r, true)
	}
	s.deployment.repair()
}

// anyLength returns a time from a moment to most of the storm, and often one near a failover's.
func (s *sim) anyLength() time.Duration {
	return s.upTo(pick(s, time.Second, s.downAfter+3*time.Second, 2*s.downAfter, stormEnd))
}

// sparesLease is the longest silence that a hold is sure to outlast. It may begin when
// a renewal is due, and end just after a dial has been lost.
func (s *sim) sparesLease() time.Duration { return 2*s.lease/3 - timeout - time.Second }

// ourMachines returns those of the deployment and of its processes.
func (s *sim) ourMachines() []*host {
	return those(s.machines, func(h *host) bool { return !h.stranger && !h.gone })
}

// split parts our machines in two.
func (s *sim) split(lasts time.Duration, onLeft func(*host) bool) time.Duration {
	var left, right []*host
	for _, h := range s.ourMachines() {
		if onLeft(h) {
			left = append(left, h)
		} else {
			right = append(right, h)
		}
	}
	s.partition(left, right, lasts)
	return lasts
}

// isolate cuts a primary off, with some processes and perhaps a few other machines.
func (s *sim) isolate(primary *server, lasts time.Duration) time.Duration {
	others := pick(s, 4, 1000)
	return s.split(lasts, func(h *host) bool {
		if h.server == nil && h.sentinel == nil {
			return s.oneIn(2)
		}
		return h == primary.host || s.oneIn(others)
	})
}

// blind cuts one process off from most of our machines, which still reach each other.
func (s *sim) blind() time.Duration {
	if len(s.processes) == 0 {
		return notNow
	}
	p := pick(s, s.processes...)
	lasts := s.anyLength()
	s.partition([]*host{p.host}, those(s.ourMachines(), func(h *host) bool { return h != p.host && !s.oneIn(4) }), lasts)
	return lasts
}

// bounce stops a server, and starts it again after a time.
func (s *sim) bounce(r *server, lasts time.Duration, withData bool) time.Duration {
	if !r.up {
		return notNow
	}
	s.stop(r.host, !s.gentle && s.oneIn(3))
	s.after(lasts, func() { s.restart(r, withData) })
	return lasts
}

// retire stops a machine for good.
func (s *sim) retire(h *host) {
	s.stop(h, !s.gentle && s.oneIn(3))
	h.gone = true
}

// urlShare returns how many of the URL's addresses lead to machines that pass a test.
func (s *sim) urlShare(passes func(*host) bool) int {
	return len(those(s.url, func(addr string) bool { return passes(s.resolve(addr)) }))
}

// canSpare reports whether the URL would still lead to one of ours without h.
func (s *sim) canSpare(h *host) bool {
	left := s.urlShare(func(other *host) bool { return other != h && !other.gone && !other.stranger })
	if s.gentle { // most of the URL can introduce another deployment
		return 2*left >= len(s.url)
	}
	return left > 0
}

// writeURL gives the processes some of the machines' addresses, or their names.
func (s *sim) writeURL(machines []*host) {
	suffix := pick(s, "", "", byName)
	for _, h := range machines[:pick(s, 1, 2, 3, 3, 3)] {
		s.url = append(s.url, h.addr+suffix)
	}
}
