// Package witness checks, outside Redis, that no holders overlap who should not.
//
// Every process maps one file, which has a cache line for each name. Passing through a name's
// room costs two atomic additions, a load and a store, and no system call.
package witness

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// A Room is the critical section of one name. The Java worker relies on its layout.
type Room struct {
	inside atomic.Int64 // the weight of the passes of all who are in it
	left   atomic.Int64 // when the last of them left
	signer atomic.Int64 // one more than the number of the process that signed last, or 0
	_      [40]byte
}

const roomSize = int(unsafe.Sizeof(Room{}))

// A Pass says how much of a room its bearer takes up, and how much there is for all.
type Pass struct{ weight, capacity int64 }

const everyone = 1 << 32

var (
	Writer = Pass{everyone, everyone} // allows nobody else
	Reader = Pass{1, everyone}        // allows other readers
)

// Permit allows limit holders in all.
func Permit(limit int) Pass { return Pass{1, int64(limit)} }

// Enter reports whether there was room, and the time given to the last Leave, or 0.
func (r *Room) Enter(p Pass) (allowed bool, left int64) {
	return r.inside.Add(p.weight) <= p.capacity, r.left.Load()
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

// A Witness is one process's view of the file.
type Witness struct {
	Rooms  []Room
	memory mmap.MMap
}

// Create makes a file of empty rooms.
func Create(path string, rooms int) error {
	return os.WriteFile(path, make([]byte, rooms*roomSize), 0o600)
}

// Open maps a file that Create made.
func Open(path string) (*Witness, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	memory, err := mmap.Map(file, mmap.RDWR, 0)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	rooms := unsafe.Slice((*Room)(unsafe.Pointer(&memory[0])), len(memory)/roomSize)
	return &Witness{Rooms: rooms, memory: memory}, nil
}

// Close unmaps the file. Nobody may use a room afterwards.
func (w *Witness) Close() error {
	return w.memory.Unmap()
}
