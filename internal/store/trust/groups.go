package trust

import "slices"

// Which sentinels are ours.
//
// Epochs can be compared only within one group. Most groups are called mymaster, so a
// sentinel of another answers for ours if it gets one of our addresses, and its epoch may
// well be higher. So once there is a choice, a sentinel must share an id with those that
// have named it. That it is alone in answering is no reason to believe it:
//
//  1. A sentinel in the URL dies, and one of another group gets its address.
//  2. The other two restart, or this process is cut off from them for a few seconds.
//  3. The process follows the higher epoch, and never shares a lock with the others again.
//
// Yet those that share no id are not always strangers. Two may have come back from an old
// template, and have yet to hear from the third. Or the group has been set up anew.

// A group is sentinels whose lists show that they belong together.
type group []*endpoint

// groupsOf sorts the sentinels that have answered into groups.
func groupsOf(answered []*endpoint) (groups []group) {
	for _, c := range answered {
		joined := group{c}
		groups = slices.DeleteFunc(groups, func(g group) bool {
			linked := slices.ContainsFunc(g, c.belongsWith)
			if linked {
				joined = append(joined, g...)
			}
			return linked
		})
		groups = append(groups, joined)
	}
	return groups
}

// given returns how many of the URL's addresses lead to g.
func (g group) countInURL() (n int) {
	for _, c := range g {
		if c.inURL {
			n++
		}
	}
	return n
}

// size returns how many sentinels g has. One that answers at two addresses counts once.
func (g group) size() int {
	identities := map[string]bool{}
	for _, c := range g {
		if !c.mayBeAlias {
			identities[c.identity()] = true
		}
	}
	return max(len(identities), 1)
}

func (g group) vouches() bool {
	return slices.ContainsFunc(g, func(c *endpoint) bool { return c.view.vouches() })
}

// listsAddress reports whether any of g knows a sentinel at c's address.
func (g group) listsAddress(c *endpoint) bool {
	return slices.ContainsFunc(g, func(member *endpoint) bool { return member.view.listsAddress(c) })
}

// hasLeft reports whether g has been given another group's primary to watch. It keeps its ids
// then, and its old fellows go on listing it. But it lists others, and none at their addresses.
func (g group) hasLeft(fellows group) bool {
	missed := slices.ContainsFunc(g, func(c *endpoint) bool {
		stillLists := func(fellow *endpoint) bool { return fellow.answering() && fellow.view.lists(c.view.ID) }
		return len(c.view.Peers) > 0 && slices.ContainsFunc(fellows, stillLists)
	})
	return missed && !slices.ContainsFunc(fellows, g.listsAddress)
}

// voters returns the sentinels that are ours. introduced says that they are new to the
// process, so that their epoch cannot be compared with that of its choice.
func (s *Sentinels) voters(groups []group) (ours group, introduced bool) {
	if s.choice.Addr == "" {
		return s.firstVoters(groups), false
	}
	ours, others := s.known(groups)
	heard := slices.ContainsFunc(ours, (*endpoint).answering)
	// While the URL has more addresses than we have known sentinels, one of ours has yet to be met.
	anyUnmet := s.formerMembers+len(s.members) < s.urlSize

	var unmet group
	for _, g := range others {
		namesChosen := slices.ContainsFunc(g, func(c *endpoint) bool { return s.chosen.namedIn(c.view) })
		fresh := len(g[0].view.Peers) == 0 && g[0].view.Epoch == 0
		switch {
		// To name our primary is the proof that is left, for one that has just started, or if all have new ids.
		case namesChosen && (fresh || !heard):
			ours = append(ours, g...)
		case anyUnmet && g.countInURL() > 0 && !s.standsApart(g, ours):
			unmet = append(unmet, g...)
		}
	}
	for _, g := range others {
		if !slices.Contains(ours, g[0]) && speaksForURL(g.countInURL(), s.urlSize) && g.vouches() && s.unopposed(g, ours) {
			return g, true
		}
	}
	return append(ours, unmet...), false
}

// unopposed reports whether the URL may introduce g. It may if none of ours answers. But a
// process that started while only a stranger answered has taken that for ours. So they also
// give way to a group apart from them, at addresses that they have never had or listed.
func (s *Sentinels) unopposed(g, ours group) bool {
	if len(ours) == 0 {
		return true
	}
	return g.countInURL() > 1 && s.standsApart(ours, g) && !slices.ContainsFunc(g, func(c *endpoint) bool { return c.wasOurs })
}

// known sorts the groups into the sentinels that share an id with ours, and the rest.
func (s *Sentinels) known(groups []group) (ours group, others []group) {
	var listing group // those that list one of ours
	for _, g := range groups {
		if slices.ContainsFunc(g, s.listsMember) {
			listing = append(listing, g...)
		}
	}
	for _, g := range groups {
		if slices.Contains(listing, g[0]) || (slices.ContainsFunc(g, s.isMember) && !g.hasLeft(listing)) {
			ours = append(ours, g...)
		} else {
			others = append(others, g)
		}
	}
	return ours, others
}

// isMember goes by an address only if no id is to be had, not even from a list. Once ours
// list each other, one that shows none may be a stranger at the address of a member.
func (s *Sentinels) isMember(c *endpoint) bool {
	provable := c.view.ID != "" || (len(c.view.Peers) == 0 && s.groupSize <= 1)
	return provable && s.members[c.identity()]
}

func (s *Sentinels) listsMember(c *endpoint) bool {
	return slices.ContainsFunc(c.view.Peers, func(p Peer) bool { return s.members[p.ID] })
}

// firstVoters has only the URL to go by. It passes over a group that stands apart from one
// with as many of its addresses, or more. So if two have as many, the process waits.
func (s *Sentinels) firstVoters(groups []group) (ours group) {
	for _, g := range groups {
		outweighed := slices.ContainsFunc(groups, func(rival group) bool {
			if rival[0] == g[0] || rival.countInURL() < g.countInURL() {
				return false
			}
			return s.standsApart(g, rival) || (rival.countInURL() == g.countInURL() && s.standsApart(rival, g))
		})
		if g.countInURL() > 0 && !outweighed {
			ours = append(ours, g...)
		}
	}
	return ours
}

// standsApart reports whether there is evidence that g is no part of other: it has fellows
// elsewhere, or it has taken the address of one of other's, or other is complete without it.
func (s *Sentinels) standsApart(g, other group) bool {
	complete := slices.ContainsFunc(other, func(c *endpoint) bool { return 1+len(c.view.Peers) >= s.urlSize })
	return s.reachesBeyondURL(g) || slices.ContainsFunc(g, other.listsAddress) || complete
}

// reachesBeyondURL reports whether g hears a sentinel at an address that the URL does not have.
func (s *Sentinels) reachesBeyondURL(g group) bool {
	return slices.ContainsFunc(g, func(c *endpoint) bool {
		return slices.ContainsFunc(c.view.Peers, func(p Peer) bool {
			at := s.endpoint(p.Addr)
			return p.heard() && (at == nil || !at.inURL)
		})
	})
}
