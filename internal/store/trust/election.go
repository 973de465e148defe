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

// A server is the names by which sentinels know one Redis server. Some announce its host name, and
// some its IP address. No view names the zero server.
type server struct {
	// runID is the latest run id that a sentinel has given for it, or "" if none has. See [View.RunID].
	runID string
	// addrs are the addresses by which it has been named, each once. None is dropped: after a
	// restart each sentinel learns the new run id in its own time, and by that alone they would
	// seem to name different servers.
	addrs []string
}

// namedIn reports whether v names this server as the primary.
func (sv *server) namedIn(v *View) bool {
	sameRunID := sv.runID != "" && v.RunID == sv.runID
	return sameRunID || slices.Contains(sv.addrs, v.Primary)
}

// learn adds the names that a ballot's sentinels have for the server.
func (sv *server) learn(ballot group) {
	for _, e := range ballot {
		if !slices.Contains(sv.addrs, e.view.Primary) {
			sv.addrs = append(sv.addrs, e.view.Primary)
		}
		if e.view.RunID != "" {
			sv.runID = e.view.RunID
		}
	}
}

// elect changes the choice, if the voters' answers call for that. Only those at the highest epoch
// count. voters must not be empty, and introduced is as [Sentinels.voters] returned it.
func (s *Sentinels) elect(now time.Time, voters group, introduced bool) {
	var epoch int64
	for _, e := range voters {
		epoch = max(epoch, e.view.Epoch)
	}
	ballots := s.tally(voters, epoch)
	best := ballots[0]

	// The chosen primary stays if no other server has more votes.
	for _, ballot := range ballots {
		if ballot.names(&s.chosen) && ballot.size() == best.size() {
			s.stay(now, ballot, epoch)
			return
		}
	}

	lead := best.size()
	if len(ballots) > 1 {
		lead -= ballots[1].size()
	}
	isFirstChoice := s.choice.Addr == ""
	failedOver := !isFirstChoice && epoch > s.choice.Epoch

	// A tie decides nothing, except after a failover. A failover has one leader, so a tie after one
	// is two names for a server whose run id is not yet known. To stay would be to go on with a
	// primary that has been replaced.
	if lead == 0 && !failedOver {
		return
	}

	switch {
	case isFirstChoice:
		if s.heardEnough(now, voters, lead) {
			s.move(best, epoch)
		}
	case introduced:
		s.forgetMembers()
		s.move(best, epoch)
	case failedOver:
		s.move(best, epoch)
		// The sentinel that promoted the new primary hears it, but says so only once the failover
		// is quite over. Until then, the promotion is the proof.
		s.proof.provedAt = now
	case s.mayTakeOver(best):
		s.move(best, epoch)
	}
}

// tally returns the ballots at an epoch, the largest first. A ballot is the sentinels that name
// one server, under any of its names.
func (s *Sentinels) tally(voters group, epoch int64) (ballots []group) {
	for _, e := range voters {
		if e.view.Epoch != epoch {
			continue
		}
		agrees := func(other *endpoint) bool {
			bothNameChosen := s.chosen.namedIn(other.view) && s.chosen.namedIn(e.view)
			return bothNameChosen || other.view.agreesWith(e.view)
		}
		// e may show that ballots which were apart so far name the same server.
		joined := group{e}
		var rest []group
		for _, ballot := range ballots {
			if slices.ContainsFunc(ballot, agrees) {
				joined = append(ballot, joined...)
			} else {
				rest = append(rest, ballot)
			}
		}
		rest = append(rest, joined)
		ballots = rest
	}
	slices.SortStableFunc(ballots, func(a, b group) int { return b.size() - a.size() })
	return ballots
}

// heardEnough reports whether a first choice, with a lead of so many votes, need wait no longer
// for the sentinels that have yet to answer.
func (s *Sentinels) heardEnough(now time.Time, voters group, lead int) bool {
	awaited := 0  // the endpoints that may still vote against the choice
	unlisted := 0 // of those, the URL's addresses that may lead to another group
	for _, e := range s.endpoints {
		waited := now.Sub(e.addedAt)
		if !e.awaited() || waited >= waitForVote {
			continue
		}
		if waited < waitForEpoch {
			return false
		}
		awaited++
		if e.inURL && !voters.listsAddress(e) {
			unlisted++
		}
	}
	return lead > awaited && voters.countInURL() > unlisted
}

// mayTakeOver reports whether to follow sentinels of ours that name another primary, with no
// failover to show for it.
//
// They do that when an operator has told them to monitor another server. But a lone dissenter, or
// one that has missed a failover, looks the same while the rest cannot be reached. So it takes most
// of the group. Where the sentinels list nobody, only the URL says how many there are.
func (s *Sentinels) mayTakeOver(ballot group) bool {
	mostOfGroup := 2*ballot.size() > s.groupSize
	halfOfURL := 2*ballot.size() >= s.urlSize
	return ballot.vouches() && mostOfGroup && halfOfURL
}

// move chooses the server that ballot names, in a new term.
func (s *Sentinels) move(ballot group, epoch int64) {
	first := ballot[0]
	s.choice = Choice{Addr: first.view.Primary, NamedBy: first.addr, Epoch: epoch, Term: s.choice.Term + 1}
	s.beginTerm(ballot)
	for _, e := range ballot {
		s.proof.hearSupporter(e.heardAt, e.heardAt, e.view)
	}
}

// beginTerm drops all that was known of the primary before. ballot names the new one.
func (s *Sentinels) beginTerm(ballot group) {
	s.chosen = server{}
	s.chosen.learn(ballot)
	s.proof = proof{}
	s.groupSize = 0
	// A failover by one of the ballot still counts, since it would replace the new primary.
	for _, e := range s.endpoints {
		if !slices.Contains(ballot, e) {
			e.failoverAt = time.Time{}
		}
	}
}

// stay keeps the chosen primary, which ballot names. It also keeps the address by which that is
// known, if any of the ballot still gives that address.
func (s *Sentinels) stay(now time.Time, ballot group, epoch int64) {
	backer := ballot[0]
	for _, e := range ballot {
		if e.view.Primary == s.choice.Addr {
			backer = e
			break
		}
	}
	s.choice.Addr = backer.view.Primary
	s.choice.NamedBy = backer.addr
	s.chosen.learn(ballot)

	switch {
	case epoch > s.choice.Epoch:
		// The primary has been replaced, and has been promoted again since.
		s.choice.Epoch = epoch
		s.choice.Term++
		s.beginTerm(ballot)
		s.proof.provedAt = now
	case ballot.vouches():
		// A sentinel that vouches has missed no failover. So if its epoch is lower than ours, the
		// group has been set up anew, and counts from there.
		s.choice.Epoch = epoch
	}
}
