// Package overlap notices holders that overlap when they should not. It owes nothing to Redis or
// to clocks.
//
// A [Room] counts who is inside, in memory. It is cheap, and knows of readers and permits. A [Log]
// is a file that any process can write to, and also keeps the order of the holders and their tokens.
package overlap

import "sync/atomic"

// A Room is the critical section of one name. The zero value is empty. Passing through costs two
// atomic additions, a load and a store, and no system call.
//
// A Room fills a cache line and holds no pointer, so processes can share it in a mapped file. The
// benchmark's Java worker relies on its layout.
type Room struct {
	inside atomic.Int64 // the weight of the passes of all who are in it
	left   atomic.Int64 // when the last of them left
	signer atomic.Int64 // one more than the number of the process that signed last, or 0
	_      [40]byte
}

// A Pass says how much of a room its bearer takes up, and how much there is for all.
type Pass struct{ weight, capacity int64 }

const everyone = 1 << 32

// The passes of a read-write lock.
var (
	Writer = Share(everyone, everyone) // allows nobody else
	Reader = Share(1, everyone)        // allows other readers
)

// Permit allows limit holders in all.
func Permit(limit int) Pass { return Share(1, int64(limit)) }

// Share takes up weight, and allows holders whose weights add up to capacity.
func Share(weight, capacity int64) Pass { return Pass{weight: weight, capacity: capacity} }

// Enter reports whether there was room, and the time given to the last Leave, or 0. The bearer is
// inside either way, and must Leave.
func (r *Room) Enter(p Pass) (allowed bool, left int64) {
	allowed = r.inside.Add(p.weight) <= p.capacity
	return allowed, r.left.Load()
}

// Sign notes which process is inside, and reports whether the last to sign was the same one.
func (r *Room) Sign(process int) (same bool) {
	return r.signer.Swap(int64(process)+1) == int64(process)+1
}

// Leave ends what Enter began, at now.
func (r *Room) Leave(p Pass, now int64) {
	r.left.Store(now)
	r.inside.Add(-p.weight)
}
