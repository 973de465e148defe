package trust

import (
	"cmp"
	"slices"
	"time"
)

// How often a sentinel is asked.
const (
	askUsually    = 2 * time.Second
	askInDoubt    = 500 * time.Millisecond // while none vouches for the primary
	askInFailover = 100 * time.Millisecond // while it is trying one
)

// A Choice is the server that the sentinels name.
type Choice struct {
	Addr    string // "" if there is none yet
	NamedBy string // the address of a sentinel that named it
	Epoch   int64
	// Term rises with every failover that is seen, even one that ends at the same address.
	Term int
}

// Sentinels is what a process believes of the Sentinel group that it was given.
//
// Among its sentinels the highest epoch wins, and the majority decides within one epoch.
// On an even split there, the choice stays as it is, and a process that has none waits.
type Sentinels struct {
	endpoints []*endpoint
	urlSize   int // how many addresses the URL has

	// members has the ids of all that have named the chosen primary or one before it, and of
	// those that they listed. None is dropped, since no other group will ever have it.
	members       map[string]bool
	formerMembers int // how many there were in the groups that the URL has replaced
	groupSize     int // how many sentinels there are, by the longest list of those that last named it

	choice Choice
	chosen server // the names of that choice
	proof  proof  // that it is still the primary
}

// NewSentinels takes the addresses in the URL.
func NewSentinels(now time.Time, given []string) *Sentinels {
	s := &Sentinels{members: map[string]bool{}}
	for _, addr := range given {
		if s.endpoint(addr) == nil {
			s.endpoints = append(s.endpoints, &endpoint{addr: addr, inURL: true, addedAt: now})
		}
	}
	s.urlSize = len(s.endpoints)
	return s
}

func (s *Sentinels) endpoint(addr string) *endpoint {
	for _, c := range s.endpoints {
		if c.addr == addr {
			return c
		}
	}
	return nil
}

// Addrs returns the sentinels to ask. No other address may be dialled.
func (s *Sentinels) Addrs() (addrs []string) {
	for _, c := range s.endpoints {
		addrs = append(addrs, c.addr)
	}
	return addrs
}

// Interval returns how long after its latest answer, or failure, to ask a sentinel again.
func (s *Sentinels) Interval(now time.Time, addr string) time.Duration {
	c := s.endpoint(addr)
	switch {
	case c != nil && c.failingOver(now):
		return askInFailover
	case s.vouched(now) && s.proof.restartedAt.IsZero():
		return askUsually
	}
	return askInDoubt
}

// Hear takes a sentinel's answer to a question that was asked at some time.
func (s *Sentinels) Hear(now, asked time.Time, addr string, view View) {
	c := s.endpoint(addr)
	if c == nil {
		return
	}
	c.view = &view
	c.heardAt = now
	c.supports = false // Choose may forget c, and would then leave this as the last answer had it
	c.missedAt = time.Time{}
	c.connRefused = false
	switch {
	case view.FailingOver && c.failoverAt.IsZero(): // its announcement was not heard
		c.failoverAt = now
	case !view.FailingOver && !asked.Before(c.failoverAt):
		c.failoverAt = time.Time{}
	}
	s.Choose(now)
	if c.supports {
		s.proof.named(now, asked, &view)
	}
}

// Miss notes that a sentinel gave no view. refused says that nothing listens at its address.
func (s *Sentinels) Miss(now time.Time, addr string, connRefused bool) {
	if c := s.endpoint(addr); c != nil {
		c.missedAt = cmp.Or(c.missedAt, now)
		c.connRefused = connRefused
		s.Choose(now)
	}
}

// Announce notes a sentinel's +try-failover. It comes a moment before a replica is promoted,
// and a second or two before anyone is told which. What the old primary accepts in between is thrown away.
func (s *Sentinels) Announce(now time.Time, addr string) {
	if c := s.endpoint(addr); c != nil {
		c.failoverAt = now
	}
}

// Choose returns the primary, by the answers so far. Until there is one, call it again
// every few milliseconds, since it stops waiting for silent sentinels.
func (s *Sentinels) Choose(now time.Time) Choice {
	var answered group
	for _, c := range s.endpoints {
		if !c.missedAt.IsZero() && now.Sub(c.missedAt) >= absence {
			c.view = nil
		}
		if c.view != nil {
			answered = append(answered, c)
		}
	}
	for _, c := range answered {
		c.mayBeAlias = !c.hasIdentity() && !answered.listsAddress(c)
	}
	ours, introduced := s.voters(groupsOf(answered))
	if len(ours) > 0 {
		s.learnAddresses(now, ours)
		s.elect(now, ours, introduced)
	}
	s.noteSupport(ours)
	return s.choice
}

// noteSupport notes who names the chosen primary. Those are members, and so are all that they list.
func (s *Sentinels) noteSupport(voters group) {
	var supporters group
	size := 0
	for _, c := range s.endpoints {
		namesChosen := c.view != nil && s.chosen.namedIn(c.view)
		c.ours = slices.Contains(voters, c)
		c.supports = c.ours && namesChosen
		// One that has just restarted or switched knows no run, and may have another name for our primary.
		c.mayReplace = namesChosen || (c.ours && c.view.Epoch >= s.choice.Epoch)
		if c.supports {
			s.addMembers(c)
			supporters = append(supporters, c)
			size = max(size, 1+len(c.view.Peers))
		}
	}
	// One that lists nobody may just have been reset, and does not make the group smaller.
	if size > 1 || s.groupSize == 0 {
		s.groupSize = size
	}
	for _, c := range s.endpoints {
		if c.supports || supporters.listsAddress(c) {
			c.wasOurs = true
		}
	}
}

// forgetMembers is for when the URL has introduced another group.
func (s *Sentinels) forgetMembers() {
	s.formerMembers += len(s.members)
	clear(s.members)
	for _, c := range s.endpoints {
		c.wasOurs = false
	}
}

func (s *Sentinels) addMembers(c *endpoint) {
	if c.hasIdentity() {
		s.members[c.identity()] = true
	}
	for _, peer := range c.view.Peers {
		s.members[peer.ID] = true
	}
}

// learnAddresses adds the sentinels that ours list, and forgets those that nobody does, which
// so get no password. While none of ours answers, the last list is all that there is to go by.
func (s *Sentinels) learnAddresses(now time.Time, voters group) {
	if !slices.ContainsFunc(voters, (*endpoint).answering) {
		return
	}
	s.endpoints = slices.DeleteFunc(s.endpoints, func(c *endpoint) bool {
		return !c.inURL && !voters.listsAddress(c) && !slices.Contains(voters, c)
	})
	for _, voter := range voters {
		for _, peer := range voter.view.Peers {
			if s.endpoint(peer.Addr) == nil {
				s.endpoints = append(s.endpoints, &endpoint{addr: peer.Addr, addedAt: now})
			}
		}
	}
}
