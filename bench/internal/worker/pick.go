package worker

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/internal/rig/overlap"
)

// picker returns a function that gives one goroutine its next name.
func (c *contest) picker(goroutine int) func() (string, *overlap.Room) {
	if len(c.names) > 0 {
		next := indexes(c.job.Pick, len(c.names), goroutine)
		return func() (string, *overlap.Room) {
			i := next()
			return c.names[i], &c.rooms[i]
		}
	}
	stem, serial := fmt.Sprintf("%s%d.%d.", c.job.Prefix, c.job.Process, goroutine), 0
	room := new(overlap.Room) // nobody else has these names
	return func() (string, *overlap.Room) {
		serial++
		return stem + strconv.Itoa(serial), room
	}
}

func indexes(pick workload.Pick, names, goroutine int) (next func() int) {
	switch pick {
	case workload.Own:
		return func() int { return goroutine % names }
	case workload.Zipf:
		source := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
		zipf := rand.NewZipf(source, workload.ZipfS, workload.ZipfV, uint64(names-1))
		return func() int { return int(zipf.Uint64()) }
	default:
		return func() int { return rand.IntN(names) }
	}
}
