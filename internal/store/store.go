// Package store says what the locks need of Redis: one small interface, and the
// requests and replies that pass through it.
//
// Start with Store, in store.go. For stake, serial, stand-in and the like, see Words in
// docs/how-it-works.md. The other files are:
//
//	request.go  what a lock can ask
//	reply.go    what it is told
//	owner.go    how a process is named in a lock's hash
//	party.go    a holder or a waiter, as an operator sees it
//	peer.go     what is known of the server that gave a reply
//
// The packages below it do the work, one job each:
//
//	deployment  a Store on one server, Sentinel group or Cluster
//	quorum      a Store on a majority of independent servers: Redlock
//	sender      what goes on the wire next, and how much is in flight
//	wire        requests and replies as the scripts know them
//	feed        subscriptions, and hints that a key has changed
//	link        connections
//	trust       which servers to believe, and when to hold calls back
//	address     URLs
//
// A store tries each request once. Retrying is the caller's business.
package store

import (
	"context"
	"iter"
	"time"
)

// A Store keeps locks for one process. Its errors match errs.ErrInvalid or are
// an *errs.Fault.
//
// Whatever it asks of Redis for a caller waits in one queue with the locks' own requests. A method
// that takes a context returns as soon as that ends, and drops what it has not sent.
type Store interface {
	Sender

	// Subscribe tells waiter of a lock's releases, as heard on one channel, until stop is called.
	// Neither Subscribe nor stop waits.
	Subscribe(key string, channel Channel, waiter Waiter) (stop func())

	// Serve tells the store how to reach the process's holders. It then gives them a notice for
	// each key that a server may have forgotten, as after a restart, a failover or a flush.
	// Call it once, before any other method.
	Serve(holders Holders)

	// SubscribeToNotices has the store also give the holders the notices that scripts send, until
	// Close. While it cannot hear any, it reads their keys instead. Call it once. It does not wait.
	SubscribeToNotices()

	// Guard tells the store of a held key whose server may evict it. For as long as the process
	// holds the key, the store keeps it from looking idle, and gives a notice within half of
	// Recheck if it has gone. Guard does not wait.
	Guard(key string)

	// Vanished tells the store of a key that was gone though its hold was valid. If the key was
	// evicted, and so would the next be, the store rejects new locks for a while. Vanished does not wait.
	Vanished(key string)

	// Statuses returns the status of each of keys, even if some or all could not be read.
	// Its error is then that of the first such key. class says how urgent the reads are.
	Statuses(ctx context.Context, keys []string, class Class) ([]Status, error)

	// Parties returns a lock's holders, oldest first, and then its waiters in order.
	Parties(ctx context.Context, key string) ([]Party, error)

	// Track calls hint when the lock may have changed, if the server will tell of that, until stop
	// is called. tracked says whether each later write to the key will bring a hint. If that stops
	// being so, hint is called with false. Neither Track nor stop waits, and hint must not.
	Track(key string, hint func(tracked bool)) (stop func())

	// Route names the primary that was last known to serve key. Keys that have the same route are
	// either all reachable or all unreachable. It never waits.
	Route(key string) string

	// List yields, once each, our locks whose keys start with prefix. It sets its own time limit on
	// each of its calls to Redis, and stops after an error.
	List(ctx context.Context, prefix string) iter.Seq2[Status, error]

	// Remove breaks owner's lock, and if all is set, the shares of the other holders too. It sends
	// their processes a notice. It does nothing unless owner still has the lock, so it is safe to
	// repeat: do so for as long as the removal is Unfinished.
	Remove(ctx context.Context, key, owner string, all bool) (Removal, error)

	// Ping returns an error if no lock could work. It may use key in its call, and leaves
	// nothing in Redis.
	Ping(ctx context.Context, key string) error

	// Backlog says how far the requests are ahead of the link.
	Backlog() Backlog

	// Close returns when the store's goroutines have ended. A request that is
	// still pending may never be answered.
	Close()
}

// A Waiter is told what happens on a channel. Its functions must not wait.
type Waiter struct {
	// Wake is called when a message comes, and whenever the subscription has been made or
	// remade, since a message may have been missed before. inherited is the serial under which a
	// release wrote the key for this process, or else 0.
	Wake func(inherited int64)
	// Deaf is called with true when the subscription has been denied or has broken, and
	// with false when it works again.
	Deaf func(deaf bool)
}

// Holders are a process's holds, as a store sees them. Their functions must not wait.
type Holders struct {
	// Held returns the keys that the process holds now, oldest first. Redis has made them in about
	// that order, so a pass over them in that order misses its processor's cache far less often.
	Held func() []string
	// InUse returns those keys, and also the ones that the process is asking for.
	InUse func() []string
	// Notice is called with each key that its holder should ask Redis about. The key ""
	// stands for all: it comes whenever the subscription has been made or remade.
	Notice func(key string)
}

// A Sender carries requests to Redis.
type Sender interface {
	// Submit queues a request, and never waits. Unless the request is recalled, the Receiver is told
	// the outcome exactly once, and not from inside Submit. Until then the key may have no other
	// request, and req must not change.
	Submit(req *Request, class Class, to Receiver) Pending
}

// A Receiver is told what came of a request.
type Receiver interface {
	// Receive gets the reply, or else why there is none. It must not wait, but may submit.
	Receive(Reply, error)
}

// A Pending is a request that has been submitted.
type Pending interface {
	// Recall drops the request if none of it has been sent, and reports whether it did. If a renewal
	// has been sent, the store then waits for its reply only until Timeout, and not until its hold ends.
	Recall() bool
	// Holdup returns why the request is still in this process, as an unsent
	// *errs.Fault, or nil once it has been sent.
	Holdup() error
}

// A Class decides which request is sent first when not all can be.
type Class uint8

// The classes, most urgent first.
const (
	// Holding is for any call of a process that holds the name, other than a check.
	Holding Class = iota
	// Passing is for a release, the end of a turn, or an acquire that was woken.
	Passing
	// Arriving is for a first acquire, or a look for a free name in a pool.
	Arriving
	// Checking is for an acquire that only keeps a place, or a call that only checks on a hold.
	Checking
	// Operating is for a call that looks at locks, or breaks one.
	Operating
	// Pinging is for a health check, which no number of other calls may hold up.
	Pinging
	// Watching is for a read of a name that a user watches.
	Watching
	// Classes is how many classes there are.
	Classes
)

// A Removal is what came of one Remove.
type Removal struct {
	// Found says that the owner had the lock, or may have had.
	Found bool
	// Fields are those of the lock's hash that this call broke.
	Fields []string
	// Unfinished says that a broken holder has yet to let go.
	Unfinished bool
}

// A Backlog says how far the requests are ahead of the link.
type Backlog struct {
	// Unsent is how many requests and queries wait now.
	Unsent int
	// Waited is the sum, over all requests so far, of the time from Submit to the write.
	Waited time.Duration
	// Queries is how many have been sent so far. The locks' own requests are not among them.
	Queries int64
}

// A Channel is one of the two on which a release can be heard.
type Channel uint8

const (
	// Own is this process's channel for the lock. It carries a message when the process is first in
	// the queue, and should ask or has inherited the key.
	Own Channel = iota
	// Redisson is the channel that Redisson uses. It carries a message at every release.
	Redisson
)

// Status is what Redis knows of a lock.
type Status struct {
	// Key is the lock's key in Redis, with its prefix.
	Key string
	// Err is why the key could not be read, or nil. After an error, the fields below are zero.
	Err error
	// Owner has the lock, and is "" if it is free. Of a shared lock, it is the one that came first.
	Owner string
	// Note is the text that Owner stored, or "".
	Note string
	// TTL is how long the lock lasts if nobody renews it.
	TTL time.Duration
	// Waiting is how many processes are in the queue.
	Waiting int
	// Sharers is how many processes have a share. It is 0 for an exclusive lock.
	Sharers int
	// Permits is how many those shares have together.
	Permits int

	// Stable is for how long the status holds unless the key is written: until the lock
	// expires, or the first of its shares does. It is 0 for a lock that is free.
	Stable time.Duration
	// Partial says that some of a quorum's servers had no say in the status.
	Partial bool
}
