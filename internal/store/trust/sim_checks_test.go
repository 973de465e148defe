package trust_test

import "time"

// The checks know what really happened, and what each process was told. They have their
// own figures, which are those of the promises, so that a change to a rule cannot move them.
const (
	promisedPause = time.Second
	// promisedAbsence is how long a process waits for those that it knows, before it goes by others.
	promisedAbsence = 4 * time.Second
	// noticingAReplica is how long the link takes to find that a server has been demoted under it.
	noticingAReplica = 50 * time.Millisecond
	// slack covers a tick and a few round trips.
	slack = 400 * time.Millisecond
)

// An excuse is a window that the promises leave open. Each use is tallied.
type excuse string

// The excuses for two holders.
const (
	rivalAstray   excuse = "two holders: one was granted by a server that the checks on sending have excused"
	holderAstray  excuse = "two holders: the first still reaches only the replaced primary"
	holderLate    excuse = "two holders: the first has not reached the new primary within the pause"
	importerMoved excuse = "two holders: a node that imports the slot has restarted at an address that is in no layout"
	rivalIsNew    excuse = "two holders: the second never knew the earlier primary"
	checkLost     excuse = "two holders: the first's check is refused, or waits behind a call that was lost"
)

// The excuses for a process that does not agree with the others in the end.
const (
	staysWithStranger excuse = "no agreement: a process stays with a stranger that the URL has introduced"
	lostTrack         excuse = "no agreement: every sentinel that the process knew is gone, and no more than half the URL is ours"
	urlIsSplit        excuse = "no agreement: a new process waits, since as much of the URL leads to a stranger"
)

// An overlap is two holders of one name.
type overlap struct {
	first, second *hold
	excuse        excuse
}

// checkHolders runs after every step.
func (s *sim) checkHolders() {
	for name := range names {
		var first *hold
		for _, p := range s.processes {
			h := p.holds[name]
			switch {
			case h == nil || !h.working(s.now):
			case first == nil:
				first = h
			case first.grantedAt < h.grantedAt:
				s.checkOverlap(first, h)
			default:
				s.checkOverlap(h, first)
			}
		}
	}
}

func (s *sim) checkOverlap(first, second *hold) {
	o := &s.overlaps[first.name]
	if o.first != first || o.second != second {
		*o = overlap{first, second, s.excuseOverlap(first, second)}
	}
	// Once a holder has reached the primary, its check must tell it.
	told := first.facing == second.era && s.now-first.facingAt > slack && o.excuse != rivalAstray
	checking := first.busy() || s.now-first.landedAt <= tick
	strayed := first.confirmedBy.stranger || second.grantedBy.stranger
	switch {
	case o.excuse == "" || (s.gentle && !strayed) || (told && !checking):
		s.failf("%s and %s both hold %d", first.process.host.name, second.process.host.name, first.name)
	case told:
		s.noteLasting(string(checkLost), s.now-second.grantedAt)
	default:
		s.noteLasting(string(o.excuse), s.now-second.grantedAt)
	}
}

func (s *sim) excuseOverlap(first, second *hold) excuse {
	granted := second.grantedIn
	switch {
	case second.grantedBy != s.deployment.primary(second.name) || first.confirmedBy.stranger:
		return rivalAstray
	case first.era == granted:
		return ""
	case second.imported && second.grantedBy.arrivedAt > first.era.began:
		return importerMoved
	case second.grantedAt-granted.began < promisedPause && second.knewBefore:
		return ""
	case second.grantedAt-granted.began < promisedPause:
		return rivalIsNew
	case first.confirmedBy != second.grantedBy && first.confirmedBy.follows == nil && s.talk(first.process.host, first.confirmedBy.host):
		return holderAstray
	}
	return holderLate
}

// checkServer runs when a server is about to run a script.
func (p *process) checkServer(c *call, at *server) {
	if at.follows == nil {
		return
	}
	// The first script since the demotion is what makes the link ask.
	if c.conn.replicaUsedAt == 0 {
		c.conn.replicaUsedAt = p.now
	}
	if c.conn.madeAt > at.demotedAt || p.now-c.conn.replicaUsedAt > noticingAReplica+slack {
		p.failf("%s uses the replica %s", p.host.name, at.name)
	}
	p.note("a replica is used: it was demoted under an open connection")
}

func (p *process) checkLoss(h *hold, why string) {
	p.note("a hold is lost: " + why)
	if p.gentle && !h.grantedBy.stranger {
		p.failf("%s has lost %d to a fault that it should survive: %s", p.host.name, h.name, why)
	}
}

// checkAgreement runs at the end. Each process must lately have been served every name by its rightful primary.
func (s *sim) checkAgreement() {
	for _, p := range s.processes {
		if why := p.stranded(); why != "" {
			s.note(string(why))
			continue
		}
		for name := range names {
			r := p.routeOf(name)
			rightful := s.deployment.primary(name)
			switch {
			case r == nil || s.resolve(r.addr) != rightful.host:
				s.failf("%s does not take %s for the primary of %d", p.host.name, rightful.name, name)
			case p.servedAt[name] < stormEnd:
				s.failf("%s cannot lock %d", p.host.name, name)
			}
		}
	}
}
