package store

import (
	"cmp"
	"time"
)

// A Peer is what is known of whatever is at the other end of a connection. The
// zero Peer has told nothing, and calls for the most care.
type Peer struct {
	Kind    Kind
	RunID   string    // changes when the server restarts; "" if it will not say
	Started time.Time // when that run began, on this process's clock; zero if it will not say
	Keeps   bool      // it has said that it evicts no keys

	// EvictsLocksFirst says that its policy is volatile-ttl. Locks expire sooner than most of a cache.
	EvictsLocksFirst bool

	// Front stands in for RunID where the id may outlast a restart, as that of a proxy
	// does. It tells only whether two addresses lead to the same place.
	Front string
}

// ID is the same for two connections that lead to one server. It is "" if the peer will not say.
func (p *Peer) ID() string { return cmp.Or(p.RunID, p.Front) }

// A Kind says how a peer places keys, and so which may share a script call.
type Kind uint8

const (
	// Unknown may be a proxy that sends a script to the shard of its first key. The
	// other locks of that call would be written where nobody else looks for them.
	Unknown Kind = iota
	// OneServer has all keys.
	OneServer
	// ClusterNode takes the keys of one slot in a call.
	ClusterNode
)
