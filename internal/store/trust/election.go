package trust

import (
	"slices"
	"time"
)

// How long a first choice waits for a sentinel that has yet to answer.
const (
	waitForEpoch = 100 * time.Millisecond // if it could only know of a newer epoch
	waitForVote  = time.Second            // if its vote could decide
)

// A server is the names by which sentinels know one. Some announce a host name, and some an IP address.
type server struct {
	runID string // as View.RunID
	// addrs have been named with one run. They are kept, because after a restart each
	// sentinel learns the new run in its own time, and would seem to name another server.
	addrs []string
}

func (r *server) namedIn(v *View) bool {
	return slices.Contains(r.addrs, v.Primary) || (r.runID != "" && v.RunID == r.runID)
}

// learn takes the names that a ballot's sentinels have for it.
func (r *server) learn(ballot group) {
	for _, c := range ballot {
		if !slices.Contains(r.addrs, c.view.Primary) {
			r.addrs = append(r.addrs, c.view.Primary)
		}
		if c.view.RunID != "" {
			r.runID = c.view.RunID
		}
	}
}

// elect changes the choice, if the sentinels' answers call for that.
func (s *Sentinels) elect(now time.Time, voters group, introduced bool) {
	var epoch int64
	for _, c := range voters {
		epoch = max(epoch, c.view.Epoch)
	}
	ballots := s.tally(voters, epoch)
	best := ballots[0]
	for _, ballot := range ballots {
		namesChosen := slices.ContainsFunc(ballot, func(c *endpoint) bool { return s.chosen.namedIn(c.view) })
		if namesChosen && ballot.size() == best.size() {
			s.stay(now, ballot, epoch)
			return
		}
	}
	lead := best.size()
	if len(ballots) > 1 {
		lead -= ballots[1].size()
	}
	replaced := s.choice.Addr != "" && epoch > s.choice.Epoch
	switch {
	// A failover has one leader, so a split after one is two names for a server whose run is
	// not yet known. To stay would be to go on with a primary that has been replaced.
	case lead == 0 && !replaced:
	case s.choice.Addr == "":
		if s.heardEnough(now, voters, lead) {
			s.move(best, epoch)
		}
	case introduced:
		s.forgetMembers()
		s.move(best, epoch)
	case replaced:
		s.move(best, epoch)
		s.proof.provedAt = now // its promoter hears it, but says so only once the failover is quite over
	case s.mayTakeOver(best):
		s.move(best, epoch)
	}
}

// tally returns the ballots at an epoch, the largest first. A ballot is the sentinels that name one server.
func (s *Sentinels) tally(voters group, epoch int64) (ballots []group) {
	for _, c := range voters {
		if c.view.Epoch != epoch {
			continue
		}
		agrees := func(other *endpoint) bool {
			return other.view.agreesWith(c.view) || (s.chosen.namedIn(other.view) && s.chosen.namedIn(c.view))
		}
		joined := group{c}
		ballots = slices.DeleteFunc(ballots, func(ballot group) bool {
			same := slices.ContainsFunc(ballot, agrees)
			if same {
				joined = append(ballot, joined...)
			}
			return same
		})
		ballots = append(ballots, joined)
	}
	slices.SortStableFunc(ballots, func(a, b group) int { return b.size() - a.size() })
	return ballots
}

// heardEnough reports whether a first choice, with a lead of so many votes, need wait no longer.
func (s *Sentinels) heardEnough(now time.Time, voters group, lead int) bool {
	awaited := 0
	unlisted := 0 // of those, the URL's addresses that may lead to another group
	for _, c := range s.endpoints {
		waited := now.Sub(c.addedAt)
		switch {
		case !c.awaited() || waited >= waitForVote:
			continue
		case waited < waitForEpoch:
			return false
		case c.inURL && !voters.listsAddress(c):
			unlisted++
		}
		awaited++
	}
	return lead > awaited && voters.countInURL() > unlisted
}

// mayTakeOver reports whether to follow sentinels of ours that name another primary, with no
// failover to show for it. They do when they have been told to watch another. But so does a
// dissenter, or one that missed a failover, while the rest cannot be reached. So it takes most
// of the group. Where they list nobody, the URL is all that says how many there are.
func (s *Sentinels) mayTakeOver(ballot group) bool {
	return ballot.vouches() && 2*ballot.size() > s.groupSize && 2*ballot.size() >= s.urlSize
}

func (s *Sentinels) move(ballot group, epoch int64) {
	first := ballot[0]
	s.choice = Choice{Addr: first.view.Primary, NamedBy: first.addr, Epoch: epoch, Term: s.choice.Term + 1}
	s.beginTerm(ballot)
	for _, c := range ballot {
		s.proof.named(c.heardAt, c.heardAt, c.view)
	}
}

// beginTerm drops all that was known of the primary before.
func (s *Sentinels) beginTerm(ballot group) {
	s.chosen = server{}
	s.chosen.learn(ballot)
	s.proof = proof{}
	s.groupSize = 0
	for _, c := range s.endpoints {
		if !slices.Contains(ballot, c) { // or else it is this primary that it is trying to replace
			c.failoverAt = time.Time{}
		}
	}
}

// stay keeps the primary, and the address by which it is known if anyone still names that.
func (s *Sentinels) stay(now time.Time, ballot group, epoch int64) {
	backer := ballot[0]
	if i := slices.IndexFunc(ballot, func(c *endpoint) bool { return c.view.Primary == s.choice.Addr }); i >= 0 {
		backer = ballot[i]
	}
	s.choice.Addr = backer.view.Primary
	s.choice.NamedBy = backer.addr
	s.chosen.learn(ballot)
	switch {
	case epoch > s.choice.Epoch: // it has been replaced, and has come back
		s.choice.Epoch = epoch
		s.choice.Term++
		s.beginTerm(ballot)
		s.proof.provedAt = now
	case ballot.vouches(): // a lower epoch is then that of a group which has been set up anew
		s.choice.Epoch = epoch
	}
}
