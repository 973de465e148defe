package trust

import "slices"

// This file decides which sentinels are ours. Start at [Sentinels.voters].
//
// Epochs can be compared only within one group. Most groups are called mymaster, so a
// sentinel of another group answers for ours if it gets one of our addresses, and its epoch may
// well be higher. So once there is a choice, a sentinel must share an id with those that
// have named it. That it is alone in answering is no reason to believe it:
//
//  1. A sentinel in the URL dies, and one of another group gets its address.
//  2. The other two restart, or this process is cut off from them for a few seconds.
//  3. The process follows the higher epoch, and never shares a lock with the others again.
//
// Yet those that share no id are not always strangers. Two may have come back from an old
// configuration template, with new ids, and have yet to hear from the third. Or the whole group
// has been set up anew. Most of the cases below are there to tell these from a stranger.

// A group is some endpoints, each of which has a view. Those that [groupsOf] returns are never
// empty and share no endpoint, so the first endpoint of one can stand for all of it.
type group []*endpoint

// groupsOf sorts the endpoints that have answered into groups whose lists show that they belong together.
func groupsOf(answered []*endpoint) (groups []group) {
	for _, e := range answered {
		// e may be the link between groups that were apart so far.
		joined := group{e}
		var rest []group
		for _, g := range groups {
			if slices.ContainsFunc(g, e.belongsWith) {
				joined = append(joined, g...)
			} else {
				rest = append(rest, g)
			}
		}
		rest = append(rest, joined)
		groups = rest
	}
	return groups
}

// countInURL returns how many of the URL's addresses lead to g.
func (g group) countInURL() (n int) {
	for _, e := range g {
		if e.inURL {
			n++
		}
	}
	return n
}

// size returns how many sentinels g has, and at least 1. One that answers at two addresses counts once.
func (g group) size() int {
	identities := map[string]bool{}
	for _, e := range g {
		if !e.mayBeAlias {
			identities[e.identity()] = true
		}
	}
	return max(len(identities), 1)
}

// answering reports whether any of g has answered the latest question.
func (g group) answering() bool { return slices.ContainsFunc(g, (*endpoint).answering) }

// vouches reports whether any of g vouches for the primary that it names: see [View.vouches].
func (g group) vouches() bool {
	return slices.ContainsFunc(g, func(e *endpoint) bool { return e.view.vouches() })
}

// names reports whether any of g names a server as the primary.
func (g group) names(primary *server) bool {
	return slices.ContainsFunc(g, func(e *endpoint) bool { return primary.namedIn(e.view) })
}

// listsAddress reports whether any of g knows a sentinel at e's address.
func (g group) listsAddress(e *endpoint) bool {
	return slices.ContainsFunc(g, func(member *endpoint) bool { return member.view.listsAddress(e) })
}

// voters returns the sentinels that are ours, whose answers elect the primary. introduced says
// that they are new to the process, so that their epoch cannot be compared with that of its choice.
func (s *Sentinels) voters(groups []group) (ours group, introduced bool) {
	// A process that has made no choice knows no ids.
	if s.choice.Addr == "" {
		return s.firstVoters(groups), false
	}

	// The usual case: those that share an id with the sentinels that we know are ours.
	ours, others := s.sortByID(groups)

	// Of the rest, some are ours under new ids, and some may be ours that we have yet to meet.
	knownAnswer := ours.answering()
	var unmet group
	for _, g := range others {
		switch {
		case s.isOursByPrimary(g, knownAnswer):
			ours = append(ours, g...)
		case s.mayBeUnmet(g, ours):
			unmet = append(unmet, g...)
		}
	}

	// The URL may put another group in the place of ours. That group then votes alone.
	for _, g := range others {
		if !slices.Contains(ours, g[0]) && s.urlIntroduces(g, ours) {
			return g, true
		}
	}
	return append(ours, unmet...), false
}

// firstVoters returns the sentinels of a process that has only the URL to go by. Those are all
// the groups that the URL leads to, except any that another outweighs.
//
// So of three addresses, two that lead to one group outweigh a stranger at the third. If two
// addresses lead to two groups that stand apart, each outweighs the other, and the process waits.
// If nothing shows that they stand apart, they vote together.
func (s *Sentinels) firstVoters(groups []group) (ours group) {
	for _, g := range groups {
		outweighed := slices.ContainsFunc(groups, func(rival group) bool { return s.outweighs(rival, g) })
		if g.countInURL() > 0 && !outweighed {
			ours = append(ours, g...)
		}
	}
	return ours
}

// outweighs reports whether rival keeps g out of the first choice.
func (s *Sentinels) outweighs(rival, g group) bool {
	switch {
	case rival[0] == g[0]: // they are the same group
		return false
	case rival.countInURL() < g.countInURL():
		return false
	case rival.countInURL() == g.countInURL():
		// The URL favors neither, so evidence against either keeps both out.
		return s.standsApart(g, rival) || s.standsApart(rival, g)
	default:
		return s.standsApart(g, rival)
	}
}

// sortByID sorts the groups into the sentinels that share an id with ours, and the rest.
func (s *Sentinels) sortByID(groups []group) (ours group, others []group) {
	var listing group // the groups in which some sentinel lists a member
	for _, g := range groups {
		if slices.ContainsFunc(g, s.listsMember) {
			listing = append(listing, g...)
		}
	}
	for _, g := range groups {
		switch {
		case slices.Contains(listing, g[0]):
			// It lists a member. Its own ids do not matter, and may be new since a restart.
			ours = append(ours, g...)
		case slices.ContainsFunc(g, s.isMember) && !g.hasLeft(listing):
			// It lists no member, but is one. It has been reset, or all of its peers have new ids.
			ours = append(ours, g...)
		default:
			others = append(others, g)
		}
	}
	return ours, others
}

// listsMember reports whether the sentinel at e lists one that is in s.members.
func (s *Sentinels) listsMember(e *endpoint) bool {
	return slices.ContainsFunc(e.view.Peers, func(p Peer) bool { return s.members[p.ID] })
}

// isMember reports whether the sentinel at e is itself in s.members.
//
// An address counts only if no id is to be had, not even from a list, which is so for a group of
// one. Once ours list each other, a sentinel that shows no id may be a stranger at a member's address.
func (s *Sentinels) isMember(e *endpoint) bool {
	hasID := e.view.ID != ""
	alone := len(e.view.Peers) == 0 && s.groupSize <= 1
	return (hasID || alone) && s.members[e.identity()]
}

// hasLeft reports whether g, which has a member's id, has been told to monitor another group's
// primary. To go by its id would be to follow that group's epoch.
//
// A sentinel that has left keeps its id, and its old peers go on listing it. But it lists other
// sentinels, and none at the addresses of those old peers. One that lists nobody may just have been
// reset. One that lists new ids at the old addresses is still ours, and its peers have restarted.
func (g group) hasLeft(oldPeers group) bool {
	stillListed := slices.ContainsFunc(g, func(e *endpoint) bool {
		listsIt := func(peer *endpoint) bool { return peer.answering() && peer.view.lists(e.view.ID) }
		return len(e.view.Peers) > 0 && slices.ContainsFunc(oldPeers, listsIt)
	})
	listsOldPeer := slices.ContainsFunc(oldPeers, g.listsAddress)
	return stillListed && !listsOldPeer
}

// isOursByPrimary reports whether g, which shares no id with ours, is ours because it names our
// primary. knownAnswer says whether any sentinel that does share an id is answering.
//
// The primary's name is the only evidence that is left in two cases, and it counts only in those.
// One is a sentinel that has just started, and has met no peer yet. The other is a group that has
// restarted as a whole with new ids, so that none of the ids that we know answers.
func (s *Sentinels) isOursByPrimary(g group, knownAnswer bool) bool {
	justStarted := len(g[0].view.Peers) == 0 && g[0].view.Epoch == 0
	return g.names(&s.chosen) && (justStarted || !knownAnswer)
}

// mayBeUnmet reports whether g, which shares no id with ours, may be a part of our group that this
// process has yet to meet. There is such a part while the URL has more addresses than we have ever
// known sentinels. If it had no vote:
//
//  1. After a failover, A and B come back from an old template. They list only each other, and
//     name the old primary.
//  2. A new process, whose URL has A, B and C, hears A and B first, and follows them.
//  3. C answers late, with the newer epoch. It is taken for a stranger, and the process goes on
//     locking on the old primary.
func (s *Sentinels) mayBeUnmet(g, ours group) bool {
	everKnown := s.formerMembers + len(s.members)
	return everKnown < s.urlSize && g.countInURL() > 0 && !s.standsApart(g, ours)
}

// urlIntroduces reports whether g, which shares no id with ours, is to take their place. For that,
// most of the URL must lead to g, g must vouch for its primary, and ours must give way.
func (s *Sentinels) urlIntroduces(g, ours group) bool {
	if !speaksForURL(g.countInURL(), s.urlSize) || !g.vouches() {
		return false
	}

	// Ours have been silent for so long that their views were dropped. The group has been set up anew.
	if len(ours) == 0 {
		return true
	}

	// Ours are still there. They give way only if it was a mistake to take them for ours:
	//
	//  1. A process starts while only a stranger answers, at one of the URL's three addresses.
	//  2. It has nothing else to go by, and takes the stranger's group for its own.
	//  3. The real group answers at the other two addresses.
	//
	// Strangers that have been given two of our addresses look much the same, and must not displace
	// the sentinel that we have left. The difference is that ours once had or listed those addresses.
	atOurAddress := slices.ContainsFunc(g, func(e *endpoint) bool { return e.wasOurs })
	return g.countInURL() > 1 && s.standsApart(ours, g) && !atOurAddress
}

// standsApart reports whether there is evidence that g is no part of other. That the two share no
// id is not enough, since they may be parts of one group that have yet to hear from each other.
func (s *Sentinels) standsApart(g, other group) bool {
	// g has live peers of its own, at addresses that the user did not give.
	if s.reachesBeyondURL(g) {
		return true
	}

	// g answers at an address where other knows a different sentinel, so the address has been reused.
	if slices.ContainsFunc(g, other.listsAddress) {
		return true
	}

	// other is complete without g: it knows as many sentinels as the URL has addresses.
	return slices.ContainsFunc(other, func(e *endpoint) bool { return e.view.groupSize() >= s.urlSize })
}

// reachesBeyondURL reports whether g hears a sentinel at an address that the URL does not have.
func (s *Sentinels) reachesBeyondURL(g group) bool {
	for _, e := range g {
		for _, peer := range e.view.Peers {
			at := s.endpoint(peer.Addr)
			inURL := at != nil && at.inURL
			if peer.heard() && !inURL {
				return true
			}
		}
	}
	return false
}
