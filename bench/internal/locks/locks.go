// Package locks puts every library that is measured behind one interface.
package locks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Locker is one process's client of a library.
type Locker interface {
	// Lock waits until it has the lock or ctx ends.
	Lock(ctx context.Context, name string) (Held, error)
	Close() error
}

// Held is a lock that has been taken.
type Held interface {
	Unlock() error
}

// Renewed is the Held of a library that renews its locks.
type Renewed interface {
	Held
	// Err is nil unless the library knows that the lock is lost.
	Err() error
}

// Settings are what a library needs to connect.
type Settings struct {
	URL string
	// Lease replaces the library's default, if it is not 0.
	Lease time.Duration
	// NoLoop says that the server is new enough for rueidislock's NoLoopTracking.
	NoLoop bool
	// Messages, if it is not nil, counts what the fan-out study's libraries receive.
	Messages *MessageCounter `json:"-"`
}

// A Kind says what part a library plays in a comparison.
type Kind int

const (
	Ours     Kind = iota
	Peer          // another Go library
	JavaPeer      // runs in the Java worker, so it has no Open
	Model         // a way to wait, written for the fan-out study
	Control       // excludes nobody
)

// A Library is a lock library with one choice of settings.
type Library struct {
	Name  string
	About string
	Kind  Kind
	Open  func(Settings) (Locker, error)

	Renews     bool // its Held is a Renewed
	QuickRetry bool // it differs from another library only in how it waits
	LocalMutex bool // it differs from another library only when a process's goroutines compete
}

// The names that other packages refer to.
const (
	Actorlock    = "actorlock"
	Fixed        = "actorlock-fixed"
	Fenced       = "actorlock-fenced"
	NoTurn       = "actorlock-noturn"
	PerGoroutine = "sub-per-goroutine"
	PerProcess   = "sub-per-process"
	NoLock       = "no-lock"
)

// All returns every library.
func All() []Library {
	peers := []Library{
		{Name: "redsync", About: "its defaults: a retry every 50 to 250 ms", Open: openRedsync(0)},
		{Name: "redsync-1ms", About: "a retry every 1 ms", Open: openRedsync(time.Millisecond), QuickRetry: true},
		{Name: "redislock", About: "bsm/redislock, with the 100 ms retry of its example", Open: openRedislock(100 * time.Millisecond)},
		{Name: "redislock-1ms", About: "a retry every 1 ms", Open: openRedislock(time.Millisecond), QuickRetry: true},
		{Name: "rueidislock", About: "one key and NOLOOP tracking, as its README advises", Open: openRueidislock, Renews: true},
	}
	all := ourLibraries()
	for _, peer := range peers {
		peer.Kind = Peer
		all = append(all, peer, behindMutex(peer))
	}
	return append(all,
		Library{Name: "redisson", About: "Redisson's RLock; needs a JDK and Maven", Kind: JavaPeer},
		Library{Name: "redisson-fair", About: "Redisson's RFairLock; needs a JDK and Maven", Kind: JavaPeer},
		Library{Name: PerGoroutine, About: "each waiter subscribes, and a release wakes them all", Kind: Model, Open: openPerGoroutine},
		Library{Name: PerProcess, About: "each process subscribes, and a release wakes one waiter in each", Kind: Model, Open: openPerProcess},
		Library{Name: NoLock, About: "no lock: shows the harness's own cost, and that overlaps are caught", Kind: Control, Open: openNoLock},
	)
}

// Find returns the library of that name.
func Find(name string) (Library, error) {
	all := All()
	if i := slices.IndexFunc(all, func(l Library) bool { return l.Name == name }); i >= 0 {
		return all[i], nil
	}
	names := make([]string, len(all))
	for i, l := range all {
		names[i] = l.Name
	}
	return Library{}, fmt.Errorf("no library is called %q; there are %s", name, strings.Join(names, ", "))
}
