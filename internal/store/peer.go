package store

import (
	"cmp"
	"time"
)

// A Peer is what is known of whatever is at the other end of a connection. The
// zero Peer has told nothing, and calls for the most care.
type Peer struct {
	// Kind says which keys may share a script call.
	Kind Kind
	// RunID names the server's incarnation, and so changes when it restarts. It is "" if the peer will not say.
	RunID string
	// Started is when that incarnation began, on this process's clock. It is zero if the peer will not say.
	Started time.Time
	// Keeps says that the peer is known to evict no keys.
	Keeps bool

	// EvictsLocksFirst says that its policy is volatile-ttl. Locks expire sooner than most of a cache.
	EvictsLocksFirst bool

	// Front is set in place of RunID where the id may outlast a restart, as that of a proxy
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
