package sender

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// An entry is a submitted request.
type entry struct {
	req       *store.Request
	to        store.Receiver
	route     *route
	submitted time.Duration // since the sender's epoch

	prev, next *entry // nil unless it is queued
	class      store.Class
}

// A queue has the unsent entries of each class, in order of arrival. They are linked
// in a ring, so that a recall needs no search and a push no allocation.
type queue struct {
	rings [store.Classes]entry // each stands before its first entry, and after its last
	lens  [store.Classes]int
	len   int
}

func (q *queue) push(e *entry) {
	ring := &q.rings[e.class]
	e.prev, e.next = cmp.Or(ring.prev, ring), ring
	e.prev.next, ring.prev = e, e
	q.lens[e.class]++
	q.len++
}

func (q *queue) remove(e *entry) {
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = nil, nil
	q.lens[e.class]--
	q.len--
}

// take moves up to room entries to the end of taken, most urgent first and down to
// the class lowest. Each lower class keeps its share, so that none starves.
func (q *queue) take(taken []*entry, room int, lowest store.Class) []*entry {
	for class := range lowest + 1 {
		reserved := 0
		for _, lower := range q.lens[class+1 : lowest+1] {
			reserved += min(lower, classShare)
		}
		for ring := &q.rings[class]; q.lens[class] > 0 && room > reserved; room-- {
			taken = append(taken, ring.next)
			q.remove(ring.next)
		}
	}
	return taken
}
