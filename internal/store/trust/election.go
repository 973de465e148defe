package trust

import (
	"cmp"
	"slices"
	"time"
)

// How long a first choice waits for a sentinel that has yet to answer.
const (
	waitForEpoch = 100 * time.Millisecond // if it could only know of a newer epoch
	waitForVote  = time.Second            // if its vote could decide
)

// A ballot is the sentinels that name one server, at the highest epoch.
type ballot struct {
	backers []*contact
	votes   int
}

// elect changes the choice, if the sentinels' answers call for that.
func (s *Sentinels) elect(now time.Time, voters []*contact) {
	epoch := slices.MaxFunc(voters, func(a, b *contact) int { return cmp.Compare(a.view.Epoch, b.view.Epoch) }).view.Epoch
	ballots := tally(voters, epoch)
	best, lead := ballots[0], ballots[0].votes
	if len(ballots) > 1 {
		lead -= ballots[1].votes
	}
	chosen := s.choice
	for _, b := range ballots {
		if b.votes == best.votes && slices.ContainsFunc(b.backers, func(c *contact) bool { return c.view.names(chosen.Addr, chosen.run) }) {
			s.stay(now, b, epoch)
			return
		}
	}
	switch {
	case lead == 0:
	case chosen.Addr == "":
		if s.heardEnough(now, lead) {
			s.move(best, epoch)
		}
	case epoch > chosen.Epoch && slices.ContainsFunc(voters, s.seemsOurs):
		s.move(best, epoch)
		s.proof.provedAt = now // its promoter hears it, but says so only once the failover is quite over
	case s.mayTakeOver(best):
		s.move(best, epoch)
	}
}

// tally returns the ballots at an epoch, the largest first.
func tally(voters []*contact, epoch int64) (ballots []ballot) {
	for _, c := range voters {
		if c.view.Epoch != epoch {
			continue
		}
		joined := ballot{backers: []*contact{c}}
		ballots = slices.DeleteFunc(ballots, func(b ballot) bool {
			same := slices.ContainsFunc(b.backers, func(backer *contact) bool { return backer.view.names(c.view.Primary, c.view.Run) })
			if same {
				joined.backers = append(b.backers, joined.backers...)
			}
			return same
		})
		joined.votes = count(joined.backers, func(*contact) bool { return true })
		ballots = append(ballots, joined)
	}
	slices.SortStableFunc(ballots, func(a, b ballot) int { return b.votes - a.votes })
	return ballots
}

// heardEnough reports whether a first choice, with a lead of so many votes, need wait no longer.
func (s *Sentinels) heardEnough(now time.Time, lead int) bool {
	awaited, least := 0, waitForVote
	for _, c := range s.contacts {
		if waited := now.Sub(c.addedAt); c.awaited() && waited < waitForVote {
			awaited++
			least = min(least, waited)
		}
	}
	return lead > awaited && least >= waitForEpoch
}

// mayTakeOver reports whether to follow sentinels that name another primary, with no
// failover to show for it. They do when the group has been set up anew. But so does one that
// missed a failover, a dissenter or a stranger, while the rest cannot be reached.
func (s *Sentinels) mayTakeOver(b ballot) bool {
	given := 0
	for _, c := range b.backers {
		if c.given {
			given++
		}
	}
	members := count(b.backers, func(c *contact) bool { return s.members[c.identity()] })
	return b.vouches() && (speaksForURL(given, s.given) || 2*members > len(s.members))
}

func (b ballot) vouches() bool {
	return slices.ContainsFunc(b.backers, func(c *contact) bool { return c.view.vouches() })
}

func (s *Sentinels) move(b ballot, epoch int64) {
	first := b.backers[0]
	s.choice = Choice{Addr: first.view.Primary, NamedBy: first.addr, Epoch: epoch, Term: s.choice.Term + 1, run: first.view.Run}
	s.proof = proof{}
	for _, c := range s.contacts {
		c.failoverAt = time.Time{}
	}
	for _, c := range b.backers {
		s.proof.named(c.heardAt, c.heardAt, c.view)
	}
}

// stay keeps the primary, and the address by which it is known if anyone still names that.
func (s *Sentinels) stay(now time.Time, b ballot, epoch int64) {
	chosen := &s.choice
	backer := b.backers[max(slices.IndexFunc(b.backers, func(c *contact) bool { return c.view.Primary == chosen.Addr }), 0)]
	chosen.Addr, chosen.NamedBy, chosen.run = backer.view.Primary, backer.addr, backer.view.Run
	switch {
	case epoch > chosen.Epoch: // it has been replaced, and has come back
		chosen.Epoch = epoch
		chosen.Term++
		s.proof = proof{provedAt: now}
	case b.vouches(): // a lower epoch is then that of a group which has been set up anew
		chosen.Epoch = epoch
	}
}
