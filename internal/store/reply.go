package store

import "time"

// An Outcome is what came of a request.
type Outcome uint8

// The outcomes. The scripts use the same numbers.
const (
	// Done means granted, renewed, fenced or released, as was asked.
	Done Outcome = iota + 1
	// Lost means that what the request relied on is gone: the stake to keep, the
	// key to release or fence, or the bar to resume.
	Lost
	// Refused means that an Acquire must wait. What it keeps is renewed.
	Refused
	// Foreign is Refused for the first in line, when Redisson has the lock, and will
	// announce its release only on its own channel.
	Foreign
	// Unannounced is Refused for the first in line, when a client such as redsync has the
	// lock, and will tell nobody of its release.
	Unannounced
	// Split is Refused by a quorum of which a minority granted, so that no message may be coming.
	Split
)

// A Holder is who had a lock when a request was refused, or one of those who shared
// it. It is zero if there was room, but the lock was reserved for an earlier waiter.
type Holder struct{ Owner, Note string }

// A Reply is the answer to a Request.
type Reply struct {
	Outcome Outcome
	// Sent is no later than the write of the request, to any server.
	Sent time.Time
	// Peer gave the reply. It is nil for a quorum's.
	Peer *Peer
	// Evictable says that the key may vanish before it expires, with no notice.
	Evictable bool

	// Of an Acquire.
	Found bool // the process had a stake when the request came, or may have had

	// Of an Acquire, or with Lost.
	Broken bool // the stake was there, but an operator had broken it, or its key had become data

	// Of a grant.
	Permits               int   // that the process now has in all
	FirstToken, LastToken int64 // the reserved tokens, both ends included

	// Of a refusal.
	Wait     time.Duration // until the holder, or the process ahead, runs out
	Position int64
	Holder   Holder

	// Of a refusal, if the request was Deaf.
	Ahead int    // processes in the queue before this one. Of a try's Split: rivals that should vote again first.
	First string // the process at its head, unless one owner has the whole lock

	// Of a Renew.
	Wanted   bool // another process waits; only with Alert
	Overlong bool // the key lasts well beyond Keep, and only a new serial can shorten it
}
