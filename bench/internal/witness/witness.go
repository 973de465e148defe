// Package witness checks, outside Redis, that the holders of a lock never overlap.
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
	inside atomic.Int64
	left   atomic.Int64
	_      [48]byte
}

const roomSize = int(unsafe.Sizeof(Room{}))

// Enter reports whether the room was empty, and the time given to the last Leave, or 0.
func (r *Room) Enter() (alone bool, left int64) {
	return r.inside.Add(1) == 1, r.left.Load()
}

// Leave ends what Enter began, at now.
func (r *Room) Leave(now int64) {
	r.left.Store(now)
	r.inside.Add(-1)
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
