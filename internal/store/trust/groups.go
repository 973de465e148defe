package trust

import "slices"

// Which sentinels are ours.
//
// Epochs can be compared only within one group. Most groups are called mymaster, so a
// sentinel of another answers for ours if it gets one of our addresses, and its epoch may
// well be higher. Yet those that do not list each other are not always strangers. They may
// have just started, or two may have come back from an old template, and have yet to hear
// from the third. So a group is passed over only on evidence that it is not ours.

// A group is sentinels that list each other.
type group struct {
	members []*contact
	weight  int // how many of them we have reason to take for ours
}

// groupsOf sorts the sentinels that have answered into groups.
func (s *Sentinels) groupsOf(answered []*contact) (groups []*group) {
	for _, c := range answered {
		joined := &group{members: []*contact{c}}
		groups = slices.DeleteFunc(groups, func(g *group) bool {
			linked := slices.ContainsFunc(g.members, func(member *contact) bool {
				return member.identity() == c.identity() || (member.view.lists(c) && c.view.lists(member))
			})
			if linked {
				joined.members = append(joined.members, g.members...)
			}
			return linked
		})
		groups = append(groups, joined)
	}
	for _, g := range groups {
		g.weight = count(g.members, s.seemsOurs)
	}
	return groups
}

// seemsOurs reports whether a sentinel has been ours before, or is the first that we have met
// at one of the URL's addresses.
func (s *Sentinels) seemsOurs(c *contact) bool {
	return s.members[c.identity()] || (c.given && (c.member == "" || c.member == c.identity()))
}

// outweighs reports whether there is evidence that g is ours, and that other is not.
func (g *group) outweighs(other *group) bool {
	if g.weight <= other.weight {
		return false
	}
	// One that g lists, and that does not list g, has taken the place of a member, or has been
	// given another primary to watch. One that hears peers of its own has a group elsewhere.
	return other.weight == 0 || slices.ContainsFunc(other.members, func(c *contact) bool {
		listed := slices.ContainsFunc(g.members, func(member *contact) bool { return member.view.lists(c) || member.view.listsAddress(c) })
		return listed || slices.ContainsFunc(c.view.Peers, Peer.heard)
	})
}

// voters returns the sentinels of all groups that no other outweighs.
func voters(groups []*group) (contacts []*contact) {
	for _, g := range groups {
		if !slices.ContainsFunc(groups, func(rival *group) bool { return rival.outweighs(g) }) {
			contacts = append(contacts, g.members...)
		}
	}
	return contacts
}

// count returns how many sentinels pass a test. One that answers at two addresses counts once.
func count(contacts []*contact, passes func(*contact) bool) int {
	identities := map[string]bool{}
	for _, c := range contacts {
		if passes(c) {
			identities[c.identity()] = true
		}
	}
	return len(identities)
}
