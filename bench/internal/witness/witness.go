// Package witness lets processes share an [overlap.Room] for each name, by mapping one file. So the
// benchmark checks, outside Redis and with no system call, that no holders overlap who should not.
package witness

import (
	"errors"
	"os"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"github.com/actorlock/actorlock/internal/rig/overlap"
)

const roomSize = int(unsafe.Sizeof(overlap.Room{}))

// A Witness is one process's view of the file.
type Witness struct {
	Rooms  []overlap.Room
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
	rooms := unsafe.Slice((*overlap.Room)(unsafe.Pointer(&memory[0])), len(memory)/roomSize)
	return &Witness{Rooms: rooms, memory: memory}, nil
}

// Close unmaps the file. Nobody may use a room afterwards.
func (w *Witness) Close() error {
	return w.memory.Unmap()
}
