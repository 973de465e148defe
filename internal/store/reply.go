package store

import "time"

// An Outcome is what came of a request.
type Outcome uint8

// The outcomes. The scripts use the same numbers. The last four are all refusals.
const (
	// Done means granted, renewed, fenced or released, as was asked.
	Done Outcome = iota + 1
	// Lost means that what the request relied on is gone: the stake to keep, the
	// key to release or fence, or the stand-in to resume.
	Lost
	// Refused means that an Acquire must wait. What it keeps is renewed.
	Refused
	// Foreign is Refused for the first in the queue, when Redisson has the lock, and will
	// announce its release only on its own channel.
	Foreign
	// Unannounced is Refused for the first in the queue, when a client such as redsync has the
	// lock, and will tell nobody of its release.
	Unannounced
	// Split is Refused by a quorum of which a minority granted, so that no message may be coming.
	Split
)

// A Holder is who had a lock when a request was refused, or one of those who shared
// it. It is zero if there was room, but the lock was reserved for an earlier waiter.
type Holder struct {
	// Owner is the holder's field in the lock's hash, as OwnerIn returns it.
	Owner string
	// Note is the text that the holder stored, or "".
	Note string
}

// A Reply is the answer to a Request. A field that does not apply to the request or its outcome is zero.
type Reply struct {
	// Outcome is what came of the request.
	Outcome Outcome
	// Sent is no later than the first write of the request, to any server, however often it was
	// sent again. A lease counts from it.
	Sent time.Time
	// Peer is the server that gave the reply. It is nil for the reply of a quorum.
	Peer *Peer
	// Evictable says that the key may vanish before it expires, with no notice.
	Evictable bool

	// Found says that the process had a stake when an Acquire came, or may have had.
	Found bool
	// Broken says that the stake was there, but an operator had broken it, or its key had become
	// data. It comes with the reply to an Acquire, or with Lost.
	Broken bool

	// Permits is how many the process has in all, after a grant.
	Permits int
	// FirstToken and LastToken are the fencing tokens that a grant has reserved, both ends included.
	FirstToken, LastToken int64

	// Wait is how long after a refusal the holder, or the process ahead, runs out.
	Wait time.Duration
	// Position is that of the refused process's place. Its next request states it again.
	Position int64
	// Holder is who was in the way of a refused request.
	Holder Holder

	// Ahead is how many processes are before this one in the queue, if a Deaf request was refused.
	// After a try's Split, it is how many rivals should vote again first.
	Ahead int
	// First is the process at the head of the queue, if a Deaf request was refused. It is ""
	// if one owner has the whole lock.
	First string

	// Wanted tells a Renew with Alert that another process waits.
	Wanted bool
	// Overlong tells a Renew that the key lasts well beyond Keep. Only a new serial can shorten it.
	Overlong bool
}
