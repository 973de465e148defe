package trust

import (
	"slices"
	"time"
)

// How often a sentinel is asked.
const (
	askUsually    = 2 * time.Second
	askInDoubt    = 500 * time.Millisecond // while no sentinel vouches for the primary
	askInFailover = 100 * time.Millisecond // while that sentinel is trying a failover
)

// A Choice is the server that the sentinels name as the primary.
type Choice struct {
	// Addr is the primary's address. It is "" until there is a choice, and never again after that.
	Addr string
	// NamedBy is the address of a sentinel that has named Addr. It is "" while Addr is.
	NamedBy string
	// Epoch is the epoch at which the sentinels name it. It can fall, if their group is set up anew.
	Epoch int64
	// Term is 0 until there is a choice. It rises with every change of primary, and with every
	// failover that is seen, even one that ends at the same address. It never falls.
	Term int
}

// Sentinels is what a process believes of the Sentinel group that it was given.
//
// Among its sentinels the highest epoch wins, and the majority decides within one epoch.
// On an even split there, the choice stays as it is, and a process that has none waits.
type Sentinels struct {
	// endpoints are the addresses to ask: all of the URL's, and then those that our sentinels list.
	endpoints []*endpoint
	// urlSize is how many different addresses the URL has. It never changes.
	urlSize int

	// members has the identities of our sentinels that have named the chosen primary or one before it,
	// and the ids that they listed. A dead sentinel's id stays, since no other group will ever have it.
	// The set is emptied only when the URL introduces another group.
	members map[string]bool
	// formerMembers is how many members there were in the groups that the URL has replaced. It never falls.
	formerMembers int
	// groupSize is how many sentinels the group has, by the longest list among the primary's latest
	// supporters. It is 0 until the primary of this term has had a supporter.
	groupSize int

	// choice is the primary to use. It is zero until the first is chosen.
	choice Choice
	// chosen has all the names of that primary, choice.Addr among them. It begins anew with each term.
	chosen server
	// proof is the evidence that it still is the primary. It too begins anew with each term.
	proof proof
}

// NewSentinels takes the addresses in the URL.
func NewSentinels(now time.Time, urlAddrs []string) *Sentinels {
	s := &Sentinels{members: map[string]bool{}}
	for _, addr := range urlAddrs {
		if s.endpoint(addr) == nil {
			s.endpoints = append(s.endpoints, &endpoint{addr: addr, inURL: true, addedAt: now})
		}
	}
	s.urlSize = len(s.endpoints)
	return s
}

// endpoint returns the endpoint at addr, or nil if that address is unknown or has been forgotten.
func (s *Sentinels) endpoint(addr string) *endpoint {
	for _, e := range s.endpoints {
		if e.addr == addr {
			return e
		}
	}
	return nil
}

// Addrs returns the sentinels to ask. No other address may be dialed.
func (s *Sentinels) Addrs() (addrs []string) {
	for _, e := range s.endpoints {
		addrs = append(addrs, e.addr)
	}
	return addrs
}

// Interval returns how long after its latest answer, or failure, to ask a sentinel again.
func (s *Sentinels) Interval(now time.Time, addr string) time.Duration {
	e := s.endpoint(addr)
	switch {
	case e != nil && e.failingOver(now):
		return askInFailover
	case s.vouched(now) && s.proof.restartedAt.IsZero():
		return askUsually
	}
	return askInDoubt
}

// Hear takes the answer of the sentinel at addr. asked is when the question was put.
func (s *Sentinels) Hear(now, asked time.Time, addr string, view View) {
	e := s.endpoint(addr)
	if e == nil {
		return
	}
	e.view = &view
	e.heardAt = now
	e.missingSince = time.Time{}
	e.connRefused = false
	switch {
	case view.FailingOver && e.failoverAt.IsZero():
		// Its announcement was not heard.
		e.failoverAt = now
	case !view.FailingOver && !asked.Before(e.failoverAt):
		// The attempt is over. The answer to a question from before it began would not show that.
		e.failoverAt = time.Time{}
	}

	// Choose works out e.supports anew, unless it forgets e. A stranger that has just answered here
	// would then pass for the supporter that answered before it.
	e.supports = false
	s.Choose(now)
	if e.supports {
		s.proof.hearSupporter(now, asked, &view)
	}
}

// Miss notes that a sentinel gave no view. connRefused says that nothing listens at its address.
func (s *Sentinels) Miss(now time.Time, addr string, connRefused bool) {
	e := s.endpoint(addr)
	if e == nil {
		return
	}
	if e.missingSince.IsZero() {
		e.missingSince = now
	}
	e.connRefused = connRefused
	s.Choose(now)
}

// Announce notes a sentinel's +try-failover message. That comes a moment before a replica is promoted,
// and a second or two before anyone is told which. What the old primary accepts in between is thrown
// away, so [Sentinels.Admit] holds calls back.
func (s *Sentinels) Announce(now time.Time, addr string) {
	if e := s.endpoint(addr); e != nil {
		e.failoverAt = now
	}
}

// Choose returns the primary, by the answers so far. Until there is one, call it again every few
// milliseconds: it stops waiting for silent sentinels as time passes.
func (s *Sentinels) Choose(now time.Time) Choice {
	answered := s.currentAnswers(now)
	ours, introduced := s.voters(groupsOf(answered))
	if len(ours) > 0 {
		s.learnAddresses(now, ours)
		s.elect(now, ours, introduced)
	}
	s.noteSupport(ours)
	return s.choice
}

// currentAnswers drops the views of the endpoints that have been silent for too long. It returns
// the endpoints that still have one, and notes which of those may be aliases.
func (s *Sentinels) currentAnswers(now time.Time) (answered group) {
	for _, e := range s.endpoints {
		if !e.missingSince.IsZero() && now.Sub(e.missingSince) >= absence {
			e.view = nil
		}
		if e.view != nil {
			answered = append(answered, e)
		}
	}
	for _, e := range answered {
		e.mayBeAlias = !e.hasIdentity() && !answered.listsAddress(e)
	}
	return answered
}

// noteSupport notes which voters name the chosen primary. Those are its supporters. They become
// members, and so do all the sentinels that they list.
func (s *Sentinels) noteSupport(voters group) {
	var supporters group
	size := 0
	for _, e := range s.endpoints {
		namesChosen := e.view != nil && s.chosen.namedIn(e.view)
		e.ours = slices.Contains(voters, e)
		e.supports = e.ours && namesChosen
		// A sentinel that has just restarted or switched knows no run id, and may have a name for
		// our primary that we do not know. So any of ours counts, unless its epoch is behind.
		upToDate := e.ours && e.view.Epoch >= s.choice.Epoch
		e.mayReplace = namesChosen || upToDate
		if e.supports {
			s.addMembers(e)
			supporters = append(supporters, e)
			size = max(size, e.view.groupSize())
		}
	}
	// A sentinel that lists nobody may just have been reset, and does not make the group smaller.
	if size > 1 || s.groupSize == 0 {
		s.groupSize = size
	}
	for _, e := range s.endpoints {
		if e.supports || supporters.listsAddress(e) {
			e.wasOurs = true
		}
	}
}

// addMembers makes members of the sentinel at e, and of all that it lists.
func (s *Sentinels) addMembers(e *endpoint) {
	if e.hasIdentity() {
		s.members[e.identity()] = true
	}
	for _, peer := range e.view.Peers {
		s.members[peer.ID] = true
	}
}

// forgetMembers drops what marks sentinels as ours, when the URL has introduced another group.
func (s *Sentinels) forgetMembers() {
	s.formerMembers += len(s.members)
	clear(s.members)
	for _, e := range s.endpoints {
		e.wasOurs = false
	}
}

// learnAddresses adds the addresses that the voters list. It forgets those that nothing leads to
// any more, so that whoever gets such an address next is not sent the password.
func (s *Sentinels) learnAddresses(now time.Time, voters group) {
	// While none of ours answers, the last list is all that there is to go by.
	if !voters.answering() {
		return
	}
	s.endpoints = slices.DeleteFunc(s.endpoints, func(e *endpoint) bool {
		keep := e.inURL || voters.listsAddress(e) || slices.Contains(voters, e)
		return !keep
	})
	for _, voter := range voters {
		for _, peer := range voter.view.Peers {
			if s.endpoint(peer.Addr) == nil {
				s.endpoints = append(s.endpoints, &endpoint{addr: peer.Addr, addedAt: now})
			}
		}
	}
}
