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

	run string // as View.Run
}

// Sentinels is what a process believes of the Sentinel group that it was given.
//
// Among its sentinels the highest epoch wins, and the majority decides within one epoch.
// On an even split there, the choice stays as it is, and a process that has none waits.
type Sentinels struct {
	contacts []*contact
	given    int             // how many addresses the URL has
	members  map[string]bool // the identities of those that last named the chosen primary, and of all that they list

	choice Choice
	proof  proof // of that choice
}

// NewSentinels takes the addresses in the URL.
func NewSentinels(now time.Time, given []string) *Sentinels {
	s := new(Sentinels)
	for _, addr := range given {
		if s.contact(addr) == nil {
			s.contacts = append(s.contacts, &contact{addr: addr, given: true, addedAt: now})
		}
	}
	s.given = len(s.contacts)
	return s
}

func (s *Sentinels) contact(addr string) *contact {
	for _, c := range s.contacts {
		if c.addr == addr {
			return c
		}
	}
	return nil
}

// Addrs returns the sentinels to ask. No other address may be dialled.
func (s *Sentinels) Addrs() (addrs []string) {
	for _, c := range s.contacts {
		addrs = append(addrs, c.addr)
	}
	return addrs
}

// NamedBy returns the sentinel from which addr was learnt, or "" if it is in the URL.
func (s *Sentinels) NamedBy(addr string) string {
	return cmp.Or(s.contact(addr), new(contact)).namedBy
}

// Interval returns how long after its latest answer, or failure, to ask a sentinel again.
func (s *Sentinels) Interval(now time.Time, addr string) time.Duration {
	c := s.contact(addr)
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
	c := s.contact(addr)
	if c == nil {
		return
	}
	c.view, c.heardAt = &view, now
	c.missedAt, c.refused = time.Time{}, false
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
func (s *Sentinels) Miss(now time.Time, addr string, refused bool) {
	if c := s.contact(addr); c != nil {
		c.missedAt = cmp.Or(c.missedAt, now)
		c.refused = refused
		s.Choose(now)
	}
}

// Announce notes a sentinel's +try-failover. It comes a moment before a replica is promoted,
// and a second or two before anyone is told which. What the old primary accepts in between is thrown away.
func (s *Sentinels) Announce(now time.Time, addr string) {
	if c := s.contact(addr); c != nil {
		c.failoverAt = now
	}
}

// Waiting reports whether a sentinel has yet to answer, or to fail, for the first time.
func (s *Sentinels) Waiting() bool { return slices.ContainsFunc(s.contacts, (*contact).awaited) }

// Choose returns the primary, by the answers so far. Until there is one, call it again
// every few milliseconds, since it stops waiting for silent sentinels.
func (s *Sentinels) Choose(now time.Time) Choice {
	var answered []*contact
	for _, c := range s.contacts {
		if !c.missedAt.IsZero() && now.Sub(c.missedAt) >= absence {
			c.view = nil
		}
		if c.view != nil {
			answered = append(answered, c)
		}
	}
	groups := s.groupsOf(answered)
	ours := voters(groups)
	s.learnAddresses(now, ours)
	if len(ours) > 0 {
		s.elect(now, ours)
	}
	s.noteSupport(ours)
	return s.choice
}

// noteSupport notes who names the chosen primary. Those are ours, and so are all that they list.
func (s *Sentinels) noteSupport(voters []*contact) {
	members := map[string]bool{}
	for _, c := range s.contacts {
		c.supports = slices.Contains(voters, c) && s.choice.Addr != "" && c.view.names(s.choice.Addr, s.choice.run)
		if c.supports {
			c.member = c.identity()
			members[c.member] = true
			for _, peer := range c.view.Peers {
				members[peer.ID] = true
			}
		}
	}
	if len(members) > 0 {
		s.members = members
	}
}

// learnAddresses adds the sentinels that ours list, and forgets those that nobody does, which
// so get no password. While none of ours answers, the last list is all that there is to go by.
func (s *Sentinels) learnAddresses(now time.Time, voters []*contact) {
	if !slices.ContainsFunc(voters, s.seemsOurs) {
		return
	}
	s.contacts = slices.DeleteFunc(s.contacts, func(c *contact) bool {
		listed := slices.ContainsFunc(voters, func(voter *contact) bool { return voter.view.listsAddress(c) })
		return !c.given && !listed && !slices.Contains(voters, c)
	})
	for _, voter := range voters {
		for _, peer := range voter.view.Peers {
			if s.contact(peer.Addr) == nil {
				s.contacts = append(s.contacts, &contact{addr: peer.Addr, namedBy: voter.addr, addedAt: now})
			}
		}
	}
}
