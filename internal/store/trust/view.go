package trust

import (
	"math"
	"slices"
	"time"
)

// lately is the longest silence of a server that a sentinel still counts as hearing. A sentinel
// pings once a second.
const lately = 1500 * time.Millisecond

// Unheard is the silence of a server to which a sentinel has no connection.
const Unheard = time.Duration(math.MaxInt64)

// A View is what one sentinel says of a group.
type View struct {
	// ID is the sentinel's own id. It is "" if the sentinel will not say.
	ID string
	// Primary is the address that the sentinel names as the primary's. It is never "".
	Primary string
	// Epoch rises with every failover, and is 0 in a new group. It means nothing in another group.
	Epoch int64
	// RunID is the primary's run id, or "" if the sentinel gives none. It may be out of date, so a
	// difference proves nothing. But two addresses with the same run id are one server.
	RunID string
	// Silence is the time since the sentinel last heard from Primary, or [Unheard].
	Silence time.Duration
	// FailingOver says that the sentinel is trying to replace Primary. It is false once Primary is
	// the server that the sentinel has promoted.
	FailingOver bool
	// DownAfter is the silence after which the sentinel would try that. It is 0 if it will not say.
	DownAfter time.Duration
	// Replicas is how many replicas the sentinel lists, dead ones included. It is 0 just after a reset.
	Replicas int
	// Peers are the other sentinels that it lists, dead ones included. There are none just after a
	// reset, or in a group of one.
	Peers []Peer
}

// A Peer is another sentinel in a sentinel's list.
type Peer struct {
	// ID is the peer's id. A list has it even for a user who may not ask a sentinel for its own.
	ID string
	// Addr is where the peer was last known to be. Another sentinel may answer there by now.
	Addr string
	// Silence is the time since the sentinel that lists the peer last heard from it, or [Unheard].
	Silence time.Duration
}

// heard reports whether the sentinel that lists p has lately heard from it.
func (p Peer) heard() bool { return p.Silence <= lately }

// groupSize returns how many sentinels this one knows of, itself included.
func (v *View) groupSize() int { return 1 + len(v.Peers) }

// vouches reports whether the sentinel hears its primary and a majority of its group. No
// failover can then have happened without its knowledge, since that takes a majority too.
func (v *View) vouches() bool {
	heard := 1 // itself
	for _, peer := range v.Peers {
		if peer.heard() {
			heard++
		}
	}
	hearsPrimary := v.Silence <= lately
	return hearsPrimary && 2*heard > v.groupSize()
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

// listsAddress reports whether it knows any sentinel at e's address.
func (v *View) listsAddress(e *endpoint) bool {
	return slices.ContainsFunc(v.Peers, func(p Peer) bool { return p.Addr == e.addr })
}
