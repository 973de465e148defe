package trust

import (
	"math"
	"slices"
	"time"
)

// lately is how old a reply may be for a sentinel to count as hearing its sender. It pings once a second.
const lately = 1500 * time.Millisecond

// Unheard is the silence of a server to which a sentinel has no connection.
const Unheard = time.Duration(math.MaxInt64)

// A View is what one sentinel says of a group.
type View struct {
	ID      string // the sentinel's; "" if it will not say
	Primary string // the address that it names
	Epoch   int64  // rises with every failover, and is 0 in a new group

	// RunID is the primary's run id, or "". It may be out of date, so a difference proves
	// nothing. But two addresses with the same run are one server.
	RunID string

	Silence     time.Duration // since it last heard from Primary
	FailingOver bool          // it is trying to replace Primary; false once Primary is the server that it has promoted
	DownAfter   time.Duration // the silence after which it would; 0 if it will not say
	Replicas    int           // how many it lists, dead ones included
	Peers       []Peer
}

// A Peer is another sentinel in a sentinel's list.
type Peer struct {
	ID, Addr string
	Silence  time.Duration // since the one that lists it last heard from it
}

func (p Peer) heard() bool { return p.Silence <= lately }

// vouches reports whether the sentinel hears its primary and a majority of its own list. No
// failover can then have happened without its knowledge, since that takes a majority too.
func (v *View) vouches() bool {
	heard := 1 // itself
	for _, peer := range v.Peers {
		if peer.heard() {
			heard++
		}
	}
	return v.Silence <= lately && 2*heard > len(v.Peers)+1
}

// agreesWith reports whether two sentinels name one server, under any of its addresses.
func (v *View) agreesWith(other *View) bool {
	return v.Primary == other.Primary || (v.RunID != "" && v.RunID == other.RunID)
}

// sharesAPeerWith reports whether two sentinels list the same third one.
func (v *View) sharesAPeerWith(other *View) bool {
	return slices.ContainsFunc(v.Peers, func(p Peer) bool { return other.lists(p.ID) })
}

// lists reports whether the sentinel knows the one with an id.
func (v *View) lists(id string) bool {
	return slices.ContainsFunc(v.Peers, func(p Peer) bool { return p.ID == id })
}

// listsAddress reports whether it knows any sentinel at c's address.
func (v *View) listsAddress(c *endpoint) bool {
	return slices.ContainsFunc(v.Peers, func(p Peer) bool { return p.Addr == c.addr })
}
