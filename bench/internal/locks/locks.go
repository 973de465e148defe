// Package locks puts every library that is measured behind one interface.
package locks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/actorlock/actorlock/bench/internal/workload"
)

// A Locker is one process's client of a library.
type Locker interface {
	// Lock waits until it has the lock or ctx ends.
	Lock(ctx context.Context, name string) (Held, error)
	Close() error
}

// A ReadLocker has a read lock, and its Lock is the write lock.
type ReadLocker interface {
	RLock(ctx context.Context, name string) (Held, error)
}

// A GroupLocker can take many names in one call.
type GroupLocker interface {
	LockAll(ctx context.Context, names []string) (Held, error)
}

// A PoolLocker can take any one of some names.
type PoolLocker interface {
	LockAny(ctx context.Context, names []string) (Named, error)
	// TryLockAny does not wait.
	TryLockAny(ctx context.Context, names []string) (Named, error)
}

// Named is the Held of a PoolLocker.
type Named interface {
	Held
	Name() string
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
	On workload.Deployment
	// URLs has one for each of Redlock's servers, and otherwise one.
	URLs []string
	// Detours has the relay for each host:port of a slow Cluster, whose nodes tell clients their true addresses.
	Detours map[string]string
	// Lease replaces the library's default, if it is not 0.
	Lease time.Duration
	// Limit is how many may hold a Semaphore.
	Limit int
	// Replicas is how many must confirm a grant. Only our libraries can ask for that.
	Replicas int
	// NoLoop says that the server is new enough for rueidislock's NoLoopTracking.
	NoLoop bool
	// Pipelined has go-redis send the commands of concurrent callers together, as rueidis always does.
	Pipelined bool
	// SlowLink says that a delay is added to the network.
	SlowLink bool
	// Idle says that the client will send next to nothing, so that its buffers can be small.
	Idle bool
	// Messages, if it is not nil, counts what Redis pushes to the library.
	Messages *MessageCounter `json:"-"`
	// Calls, if it is not nil, counts what the library sends.
	Calls *CallCounter `json:"-"`
}

// A Kind says what part a library plays in a comparison.
type Kind int

const (
	Ours     Kind = iota
	Peer          // another Go library
	JavaPeer      // runs in the Java worker, so it has no Open
	Model         // a way to wait, written for the fan-out study
	Baseline      // one of ours, in a worker that was built from another commit
	Control       // excludes nobody
)

// A Mode says who may hold a library's lock together.
type Mode int

const (
	Exclusive Mode = iota
	ReadWrite      // its Locker is a ReadLocker
	Semaphore      // up to Settings.Limit
)

// A Library is a lock library with one choice of settings.
type Library struct {
	Name  string
	About string
	Kind  Kind
	Mode  Mode
	Open  func(Settings) (Locker, error)
	// Versus names another of our libraries, whose rate on the same workload this one's is compared with.
	Versus string

	Redlock    bool // it can hold a lock on a majority of servers
	ForRedlock bool // it is worth running only on Redlock
	Groups     bool // its Locker is a GroupLocker
	Renews     bool // its Held is a Renewed
	OwnKeys    bool // a lock's key is not its name, so it does not exclude another library's holders
	QuickRetry bool // it differs from another library only in how it waits
	Pipelined  bool // it differs from another library only when a process uses several names at once
	LocalMutex bool // it differs from another library only when a process's goroutines compete
}

// A Watcher follows a name for good, and sends what came of its first read.
type Watcher interface {
	Watch(name string, first chan<- error)
}

// Lacks says why the library cannot run a workload, in words that follow "it". It is empty if it can.
func (l Library) Lacks(w workload.Spec) string {
	switch {
	case w.On == workload.Redlock && !l.Redlock:
		return "does not run on Redlock here"
	case w.On == workload.Cluster && w.Group > 0 && l.Kind != Ours:
		return "cannot take names of several slots in one call"
	case l.Kind == JavaPeer && (w.On != workload.Standalone || w.Timed()):
		return "runs only flat out, on one server"
	case w.Neighbours() > 0 && l.OwnKeys:
		return "does not share its keys with redsync"
	case w.Sharers+w.Holders > 0 && l.Name != Shared:
		return "is not " + Shared
	case w.Watched > 0 && l.Name != Actorlock:
		return "is not " + Actorlock
	case w.Keep+w.Standing > 0 && !l.Renews:
		return "is not a Go library that renews its locks"
	case w.Group > 0 && !l.Groups:
		return "is not a Go library that takes many names in one call"
	case w.Pool && (l.Kind != Ours || !l.Groups):
		return "does not take one of a pool"
	case w.Replicas > 0 && l.Kind != Ours:
		return "is not a Go library that waits for replicas"
	case w.Limit == 0 && l.Mode == Semaphore:
		return "is a semaphore, and the workload has no limit"
	}
	return ""
}

// The names that other packages refer to.
const (
	Actorlock    = "actorlock"
	Fixed        = "actorlock-fixed"
	Mixed        = "actorlock-mixed"
	Fenced       = "actorlock-fenced"
	Shared       = "actorlock-shared"
	Limited      = "actorlock-limit"
	NoTurn       = "actorlock-noturn"
	Neighbour    = "redsync-1ms" // see [workload.Spec.Neighbours]
	PerGoroutine = "sub-per-goroutine"
	PerProcess   = "sub-per-process"
	Rueidislock  = "rueidislock"
	Redisson     = "redisson"
	NoLock       = "no-lock"
)

// All returns every library.
func All() []Library {
	peers := []Library{
		{Name: "redsync", About: "its defaults: a retry every 50 to 250 ms", Open: openRedsync(), Redlock: true},
		{Name: "redsync-1ms", About: "a retry every 1 ms", Open: openRedsync(everyMillisecond), Redlock: true, QuickRetry: true},
		{Name: "redsync-failfast", About: "a retry every 1 ms, and no wait for servers beyond a majority", Open: openRedsync(everyMillisecond, failFast), Redlock: true, ForRedlock: true},
		{Name: "redislock", About: "bsm/redislock, with the 100 ms retry of its example", Open: openRedislock(100 * time.Millisecond), Groups: true},
		{Name: "redislock-1ms", About: "a retry every 1 ms", Open: openRedislock(time.Millisecond), Groups: true, QuickRetry: true},
		{Name: Rueidislock, About: "one key and NOLOOP tracking, as its README advises", Open: openRueidislock, Renews: true, OwnKeys: true},
	}
	peers = append(peers,
		pipelined("redislock", openRedislock(100*time.Millisecond), Library{}),
		pipelined("redislock-1ms", openRedislock(time.Millisecond), Library{QuickRetry: true}),
		pipelined("redsync-1ms", openRedsync(everyMillisecond), Library{Redlock: true, ForRedlock: true}))
	all := ourLibraries() // whose Kind is the zero one
	for i := range all {
		all[i].Redlock = all[i].Mode != Semaphore
	}
	for _, peer := range peers {
		peer.Kind = Peer
		all = append(all, peer, behindMutex(peer))
	}
	return append(all,
		Library{Name: Redisson, About: "Redisson's RLock; needs a JDK and Maven", Kind: JavaPeer},
		Library{Name: "redisson-fair", About: "Redisson's RFairLock; needs a JDK and Maven", Kind: JavaPeer},
		Library{Name: "redisson-rw", About: "Redisson's RReadWriteLock; needs a JDK and Maven", Kind: JavaPeer, Mode: ReadWrite},
		Library{Name: "redisson-permits", About: "Redisson's RPermitExpirableSemaphore; needs a JDK and Maven", Kind: JavaPeer, Mode: Semaphore},
		Library{Name: PerGoroutine, About: "each waiter subscribes, and a release wakes them all", Kind: Model, Open: openPerGoroutine},
		Library{Name: PerProcess, About: "each process subscribes, and a release wakes one waiter in each", Kind: Model, Open: openPerProcess},
		Library{Name: NoLock, About: "no lock: shows the harness's own cost, and that overlaps are caught", Kind: Control, Redlock: true, Open: openNoLock},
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
