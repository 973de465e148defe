package store

import "time"

// An Op is what a Request asks for. The script of each says exactly what it does.
type Op uint8

// The operations.
const (
	Acquire  Op = iota // give up all but Keep, and ask for Want or else take Place
	Renew              // make Keep last
	Release            // give up all but Keep, and leave the queue unless there is a Place
	Transfer           // Release, whose StandIn must be as safe as a grant

	// Only a quorum sends these.
	Restore // Renew that puts back what is absent, or with a StandIn, writes that on a free key
	Fence   // raise the fencing counter to Token

	// Only a store sends this, beside any other request for the key.
	Check // read whether the process has a stake that is not broken
)

func (op Op) String() string {
	return [...]string{"acquire", "renew", "release", "transfer", "restore", "fence", "check"}[op]
}

// A Request is one step in the life of a lock.
//
// It states amounts and never differences. So it may run twice, and the next
// request that is answered settles all that went unanswered before it.
type Request struct {
	Op  Op
	Key string

	// Serial orders the requests of a process. None touches what a higher serial
	// wrote. It is even, since the queue stores half of it.
	Serial int64
	// Since is the serial of the grant that Keep or StandIn comes from. What the
	// process has under a lower one is debris, and does not count as kept.
	// With Yields alone it is that of the grant which is given up.
	Since int64

	Keep    Stake
	Want    Want
	Place   Place
	StandIn StandIn

	Note      string        // goes with whatever is written under a new serial
	HeadStart time.Duration // for Redisson's waiters, if the key is freed
	// Valid is for how long, from now, a hold counts on what the request keeps or gives up. Redis is told only if it is positive.
	Valid time.Duration
	Token int64 // of a Fence
	// Yields says that an Acquire follows a hold. The first in line must hear of that even
	// if the key has expired, since a check-in may have made it expire sooner than it thinks.
	Yields bool
	Alert  bool // of a Renew: tell of a waiting process, now or by a notice
	Deaf   bool // of an Acquire: no wake will be heard, so a refusal is to say how the queue stands
}

// A Stake is what a process has of a lock. The zero Stake is nothing.
type Stake struct {
	TTL     time.Duration
	Shared  bool
	Permits int // of a share; readers need none
}

// Any reports whether the stake is more than nothing.
func (s Stake) Any() bool { return s.TTL > 0 }

// A Want is what an Acquire asks for.
type Want struct {
	Stake        // in all, with what is kept. Permits is the most that could be used.
	Least  int   // the fewest permits in all that are worth a grant
	Limit  int   // on the permits of all processes together; 0 for none
	Tokens int64 // the most fencing tokens to reserve
	// Resume asks for the key that the request's StandIn has, and for no other.
	Resume bool
}

// A Place is a process's place in a lock's queue. The zero Place is none.
type Place struct {
	Position int64         // 0 until Redis has given one
	Patience time.Duration // how long it is kept
	Heir     bool          // a release may write the key for it
}

// A StandIn is an owner that no process can renew or release by its serial. It keeps
// everyone out for a minimum hold, or for a transfer. With a TTL of 0 a Release
// takes it away again.
type StandIn struct {
	Owner string
	TTL   time.Duration
	Note  string // the request that writes the bar carries it as its own
	New   bool   // it begins here, and is not one that a Resume puts back. Redis is not told.
}

// Undo returns the request that takes back whatever the Acquire r was granted.
// It restates what is kept, so that the readers who are inside stay.
func (r *Request) Undo(place Place) *Request {
	undo := &Request{Op: Release, Key: r.Key, Serial: r.Serial, Since: r.Since, Keep: r.Keep, Note: r.Note, Place: place}
	if r.Want.Resume {
		undo.StandIn, undo.Note = r.StandIn, r.StandIn.Note
	}
	return undo
}

// Counts reports whether a holder will count on what the request wrote, so that
// Config.Replicas applies.
func (r *Request) Counts(outcome Outcome) bool {
	return outcome != Lost && (r.Keep.Any() || (outcome == Done && r.Op != Release && r.Op != Check))
}

// Vanished reports whether a reply, which came after so long, shows that a valid stake had
// gone from Redis without being broken.
func (r *Request) Vanished(reply *Reply, after time.Duration) bool {
	missing := reply.Outcome == Lost || (r.Op == Acquire && !r.Keep.Any() && !reply.Found)
	return missing && !reply.Broken && !r.Want.Resume && after < r.Valid
}
