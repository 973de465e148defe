// Package store says what the locks need of Redis: one small interface, and the
// requests and replies that pass through it.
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
// All that it asks for a caller waits in one queue with the locks' own requests. A method
// that takes a context returns as soon as that ends, and drops what it has not sent.
type Store interface {
	Sender

	// Subscribe tells a waiter of a lock's releases. Neither Subscribe nor stop waits.
	Subscribe(key string, channel Channel, waiter Waiter) (stop func())

	// Serve gives holders a notice for each key that a server may have forgotten, as after a
	// restart, a failover or a flush. Call it once, before any other method.
	Serve(holders Holders)

	// SubscribeToNotices gives them the notices that scripts send too, until Close. While it cannot
	// hear any, it reads their keys instead. Call it once. It does not wait.
	SubscribeToNotices()

	// Guard is told of a held key whose server may evict it. For as long as the process holds
	// it, the store keeps it from looking idle, and gives a notice within half of Recheck if
	// it has gone. It does not wait.
	Guard(key string)

	// Vanished is told of a key that was gone though its hold was valid. If it was evicted,
	// and so would the next be, the store refuses new locks for a while. It does not wait.
	Vanished(key string)

	// Statuses returns the status of each of keys, even if some or all could not be read.
	// Its error is then that of the first such key.
	Statuses(ctx context.Context, keys []string, class Class) ([]Status, error)

	// Parties returns a lock's holders, oldest first, and then its waiters in order.
	Parties(ctx context.Context, key string) ([]Party, error)

	// Track calls hint when the lock may have changed, if the server will tell of
	// that. tracked says whether each later write to the key will bring a hint. If that
	// stops being so, a hint says it. Neither Track nor stop waits, and hint must not.
	Track(key string, hint func(tracked bool)) (stop func())

	// Route names the primary that was last known to serve key. Keys that have the same
	// route can be reached or not together. It never waits.
	Route(key string) string

	// List yields, once each, our locks whose keys start with prefix. It limits
	// each of its calls to Redis by itself, and stops after an error.
	List(ctx context.Context, prefix string) iter.Seq2[Status, error]

	// Remove breaks owner's lock, and with all the shares of the others too, and sends
	// their processes a notice. It does nothing unless owner still has the lock, so
	// repeat it for as long as it is unfinished.
	Remove(ctx context.Context, key, owner string, all bool) (Removal, error)

	// Ping fails if no lock could work. It may name key, and leaves nothing.
	Ping(ctx context.Context, key string) error

	Backlog() Backlog

	// Close returns when the store's goroutines have ended. A request that is
	// still pending may never be answered.
	Close()
}

// A Waiter is told what happens on a channel. Its functions must not wait.
type Waiter struct {
	// Wake is called when a message comes, and whenever the subscription has been made or
	// remade, since one may have been missed before. handed is the serial under which a
	// release wrote the key for this process, or else 0.
	Wake func(handed int64)
	// Deaf is called with true when the subscription has been refused or has broken, and
	// with false when it stands after that.
	Deaf func(deaf bool)
}

// Holders are a process's holds, as a store sees them. Their functions must not wait.
type Holders struct {
	// Held returns the keys that the process holds now. InUse has those that it is asking for too.
	Held, InUse func() []string
	// Notice is called with each key that its holder should ask Redis about. The key ""
	// stands for all: it comes whenever the subscription has been made or remade.
	Notice func(key string)
}

// A Sender carries requests to Redis.
type Sender interface {
	// Submit never waits. Unless the request is recalled, to is told the outcome
	// once, and not from inside Submit. Until then the key may have no other
	// request, and req must not change.
	Submit(req *Request, class Class, to Receiver) Pending
}

// A Receiver is told what came of a request. It must not wait, but may submit.
type Receiver interface {
	Receive(Reply, error)
}

// A Pending is a request that has been submitted.
type Pending interface {
	// Recall drops the request if none of it has been sent, and reports whether it did.
	// A renewal that has been sent is then waited for until Timeout, and not until its hold ends.
	Recall() bool
	// Holdup returns why the request is still in this process, as an unsent
	// *errs.Fault, or nil once it has been sent.
	Holdup() error
}

// A Class decides which request is sent first when not all can be.
type Class uint8

// The classes, most urgent first.
const (
	Holding   Class = iota // any call but a check of a process that holds the name
	Passing                // a release, the end of a turn, or an acquire that was woken
	Arriving               // a first acquire, or a look for a free name in a pool
	Checking               // an acquire that only keeps a place, or a call that only checks on a hold
	Operating              // a call that looks at locks, or breaks one
	Pinging                // a health check, which no number of other calls may hold up
	Watching               // a read of a watched name
	Classes                // how many there are
)

// A Removal is what came of one Remove.
type Removal struct {
	Found      bool     // the owner had the lock, or may have had
	Fields     []string // that were broken
	Unfinished bool     // a broken holder has yet to let go
}

// A Backlog says how far the requests are ahead of the link.
type Backlog struct {
	Unsent  int           // requests and queries that wait now
	Waited  time.Duration // by all requests so far, from Submit to the write
	Queries int64         // sent so far, other than the locks' own requests
}

// A Channel is one of the two on which a release can be heard.
type Channel uint8

const (
	// Own carries a message when it is this process's turn.
	Own Channel = iota
	// Redisson carries a message at every release.
	Redisson
)

// Status is what Redis knows of a lock.
type Status struct {
	Key     string
	Err     error  // why the key could not be read. The rest is then zero.
	Owner   string // "" if the lock is free. Of a shared lock, the one that came first.
	Note    string // Owner's
	TTL     time.Duration
	Waiting int // processes
	Sharers int // processes; 0 for an exclusive lock
	Permits int

	// Stable is for how long the status holds unless the key is written: until the lock
	// expires, or the first of its shares does. It is 0 for a lock that is free.
	Stable time.Duration
	// Partial says that some of a quorum's servers had no say in it.
	Partial bool
}
