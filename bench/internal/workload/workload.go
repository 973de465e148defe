// Package workload describes what the processes of a trial do.
package workload

import "time"

// A Spec is one workload. Every library is given the same one.
type Spec struct {
	On         Deployment
	Processes  int
	Goroutines int // in each process
	Names      int // 0 means a new name each time
	Pick       Pick
	Hold       time.Duration
	Asleep     bool          // the hold is spent asleep, not spinning
	Delay      time.Duration // added to the network in each direction
	Lease      time.Duration // 0 leaves each library its default

	// Without either of these, a goroutine asks again as soon as it has released.
	Pause    time.Duration // after each release
	Arrivals int           // calls that fall due each second in all the processes, evenly spaced, whatever became of the earlier ones

	// ByRate says that libraries are still compared by their rate, since the Pause is too short to set the pace.
	ByRate bool

	// Deadline is how long after it fell due a call fails. A workload that has one measures a service's
	// requests: Arrivals are scattered, and it runs even on a proxy, which gives no figures of its own.
	Deadline time.Duration
	Silence  Silence

	ReadPercent int // of the calls, which may share a name with each other
	Limit       int // how many may hold a name at once, as in a semaphore
	Group       int // how many new names each call takes together
	Replicas    int // how many must confirm each grant

	// Pool has each call take any one of the Names.
	Pool bool
	// Stall is how late the Arrivals begin, so that they find the pool full. The window opens Recovery after that.
	Stall time.Duration
	// Crowd is how many callers ask at once for a pool that stays full, while Keep's locks are kept. Half will not wait.
	Crowd int

	// These hold the first name's read lock throughout.
	Sharers int // other managers, each of which is a process to Redis
	Holders int // other callers of the measured manager

	Standing int  // other locks that each process holds and renews throughout
	Watched  int  // free names that each process watches throughout
	Evicting bool // the server's policy is volatile-lru, and it has room to spare

	// MinWindow is the shortest window that sees each caller served many times.
	MinWindow time.Duration

	// FanOut has every goroutine waiting, and counted, before the first release.
	FanOut bool
	// Parked is how many more names are waited for, each by one goroutine, and never released.
	Parked int

	// Keep is how many locks one process keeps for longer than their lease, in place of contending.
	Keep int
	// Burst is how many more names are asked for, all at once, while those are kept.
	Burst int
}

// Recovery is how long a library gets to clear the backlog of a Stall.
const Recovery = 2 * time.Second

// Idle reports whether nobody locks, so that the workload measures what it costs to stand by.
func (w Spec) Idle() bool { return w.Goroutines == 0 && w.Keep == 0 }

// Timed reports whether the workload sets the pace, so that libraries differ in time and not in rate.
func (w Spec) Timed() bool { return w.Arrivals > 0 || w.Pause > 0 && !w.ByRate }

// Waiters returns how many callers want a lock at once, in all the processes.
func (w Spec) Waiters() int { return w.Processes*w.Goroutines + w.Parked }

// HandsOver reports whether a lock can pass from the one process that holds it to another.
func (w Spec) HandsOver() bool {
	return w.Processes > 1 && w.Names > 0 && w.ReadPercent == 0 && w.Limit == 0
}

// A Silence is why a waiter hears no message when the lock is released.
type Silence string

const (
	BesideRedsync Silence = "beside redsync" // some of the processes are neighbours, which publish nothing
	NoChannels    Silence = "no channels"    // Redis's user may neither publish nor subscribe
)

// Neighbours returns how many of the processes use redsync, whichever library is measured. They are the last ones.
func (w Spec) Neighbours() int {
	if w.Silence != BesideRedsync {
		return 0
	}
	return (w.Processes + 1) / 3
}

// Measured returns how many of the processes use the library that is measured.
func (w Spec) Measured() int { return w.Processes - w.Neighbours() }

// A Deployment is the servers that a workload runs on.
type Deployment string

const (
	Standalone Deployment = ""
	Cluster    Deployment = "cluster" // primaries, with no replicas
	Redlock    Deployment = "redlock" // independent servers
)

// Servers is how many a Cluster or Redlock has.
const Servers = 3

// A Pick is how a goroutine chooses its next name.
type Pick string

const (
	Uniform Pick = ""     // at random
	Zipf    Pick = "zipf" // name k with a chance that is proportional to (ZipfV + k) ** -ZipfS
	Own     Pick = "own"  // goroutine k of every process always takes name k
)

// The shape of Zipf. The Java worker has the same.
const (
	ZipfS = 1.01
	ZipfV = 10
)
