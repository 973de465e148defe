package store

import "time"

// An Op is what a Request asks for. The script of each says exactly what it does.
type Op uint8

// The operations. The first four come from a lock.
const (
	// Acquire gives up all that the process has but Keep, and asks for Want. If that is
	// refused, it takes Place in the queue.
	Acquire Op = iota
	// Renew makes Keep last for its TTL.
	Renew
	// Release gives up all that the process has but Keep. It also leaves the queue, unless the
	// request has a Place.
	Release
	// Transfer is a Release whose StandIn must be as safe as a grant, since someone will count on it.
	Transfer

	// Restore is a Renew that puts the stake back if it is absent. With a StandIn, it writes that
	// on a free key instead. Only a quorum sends it.
	Restore
	// Fence raises the fencing counter to Token. Only a quorum sends it.
	Fence

	// Check reads whether the process has a stake that is not broken. Only a store sends it,
	// and may do so while the key has another request in flight.
	Check
)

// String returns the name by which the scripts know the operation.
func (op Op) String() string {
	return [...]string{"acquire", "renew", "release", "transfer", "restore", "fence", "check"}[op]
}

// A Request is one step in the life of a lock.
//
// It states amounts and never differences. So it may run twice, and the next
// request that is answered settles all that went unanswered before it.
type Request struct {
	// Op says what is asked, and so which of the other fields count.
	Op Op
	// Key is the lock's key in Redis, with its prefix.
	Key string

	// Serial orders the requests of a process for this key. No request touches what a higher serial
	// wrote, so a late one does no harm. It is even, since the queue stores half of it.
	Serial int64
	// Since is the serial of the grant that Keep or StandIn comes from. What the process has
	// under a lower serial is left over from earlier, and does not count as kept. If the request
	// has neither, but Yields, it is the serial of the grant that is given up.
	Since int64

	// Keep is what the process has already, and goes on holding. It is zero if that is nothing.
	Keep Stake
	// Want is what an Acquire asks for.
	Want Want
	// Place is the place in the queue that the process takes or keeps. It is zero if it will not wait.
	Place Place
	// StandIn is the stand-in to write or take away, or with Want.Resume, the one whose key to
	// take. Its Owner is "" if there is none.
	StandIn StandIn

	// Note is the text that is stored with whatever is written under a new serial.
	Note string
	// HeadStart is how long Go processes leave the key to Redisson's waiters, if this request frees it.
	HeadStart time.Duration
	// Valid is for how long, from Submit, a hold counts on what the request keeps or gives up. It is
	// 0 if none does. Redis learns only whether it is positive.
	Valid time.Duration
	// Token is the value to which a Fence raises the counter.
	Token int64
	// Yields says that an Acquire follows a hold. The first in the queue must hear of that even
	// if the key has expired, since a check-in may have made it expire sooner than it thinks.
	Yields bool
	// Alert has a Renew ask whether another process waits. If one does, the reply says Wanted.
	// Otherwise the next to join the queue sends the holder a notice.
	Alert bool
	// Deaf says that the sender of an Acquire will hear no wake. A refusal then tells it how the
	// queue stands, in Ahead and First.
	Deaf bool
}

// Undo returns the request that takes back whatever the Acquire r was granted, and leaves the
// process with place. It restates what is kept, so that the readers who are inside stay. If r
// resumed a transfer, it puts the stand-in back.
func (r *Request) Undo(place Place) *Request {
	undo := &Request{
		Op:     Release,
		Key:    r.Key,
		Serial: r.Serial,
		Since:  r.Since,
		Keep:   r.Keep,
		Note:   r.Note,
		Place:  place,
	}
	if r.Want.Resume {
		undo.StandIn = r.StandIn
		undo.Note = r.StandIn.Note
	}
	return undo
}

// Counts reports whether, given that outcome, a holder will count on what the request wrote.
// Config.Replicas must then confirm the write.
func (r *Request) Counts(outcome Outcome) bool {
	switch {
	case outcome == Lost:
		return false
	case r.Keep.Any():
		return true // even a refusal renews what is kept
	}
	return outcome == Done && r.Op != Release && r.Op != Check
}

// Vanished reports whether a reply shows that a stake had gone from Redis while it was still
// valid, and without being broken. after is how long the reply took.
func (r *Request) Vanished(reply *Reply, after time.Duration) bool {
	foundNothingToGiveUp := r.Op == Acquire && !r.Keep.Any() && !reply.Found
	missing := reply.Outcome == Lost || foundNothingToGiveUp
	return missing && !reply.Broken && !r.Want.Resume && after < r.Valid
}

// A Stake is what a process has of a lock: all of it, or a share. The zero Stake is nothing.
type Stake struct {
	// TTL is how long the stake is to last, from when Redis runs the request.
	TTL time.Duration
	// Shared says that it is a share, beside which other processes may have theirs.
	Shared bool
	// Permits is how many of a semaphore's permits the share has. Readers need none.
	Permits int
}

// Any reports whether the stake is more than nothing.
func (s Stake) Any() bool { return s.TTL > 0 }

// A Want is what an Acquire asks for.
type Want struct {
	// Stake is all that the process would then have, including what it keeps. Its Permits is
	// the most that the process could use.
	Stake
	// Least is the fewest permits, including those kept, that are worth a grant.
	Least int
	// Limit is the most permits that all processes together may have. It is 0 for no limit.
	Limit int
	// Tokens is the most fencing tokens to reserve. It is 0 for none.
	Tokens int64
	// Resume asks for the key only if the request's StandIn has it.
	Resume bool
}

// A Place is a process's place in a lock's queue. The zero Place is none.
type Place struct {
	// Position orders the places, lowest first. It is 0 until a refusal has given one.
	Position int64
	// Patience is how long Redis keeps the place, if the process does not ask again.
	Patience time.Duration
	// Heir says that a release may write the key for this process, which so inherits the lock.
	Heir bool
}

// A StandIn is an owner that no process can renew or release by its serial. It keeps
// everyone out for a minimum hold, or for a transfer.
type StandIn struct {
	// Owner is its field in the lock's hash.
	Owner string
	// TTL is how long it lasts. With a TTL of 0, a Release takes it away again.
	TTL time.Duration
	// Note is stored with it. The request that writes the stand-in must have this as its own Note too.
	Note string
	// New says that the stand-in begins with this request, and is not one that is put back after
	// a Resume. Only a quorum uses this: Redis is not told.
	New bool
}
