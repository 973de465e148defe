package sender

import (
	"cmp"

	"github.com/actorlock/actorlock/internal/store"
)

// A queue has the unsent entries of each class, in order of arrival. They are linked
// in a ring, so that a recall needs no search and a push no allocation.
type queue struct {
	rings   [store.Classes]entry // each stands before its first entry, and after its last
	waiting load                 // the weights of the entries
	len     int                  // how many entries there are
}

func (q *queue) push(e *entry) {
	ring := &q.rings[e.class]
	last := cmp.Or(ring.prev, ring)
	e.prev, e.next = last, ring
	last.next, ring.prev = e, e
	q.waiting[e.class] += e.weight()
	q.len++
}

func (q *queue) remove(e *entry) {
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = nil, nil
	q.waiting[e.class] -= e.weight()
	q.len--
}

// all yields each entry, which may be removed meanwhile.
func (q *queue) all(yield func(*entry) bool) {
	for class := range store.Classes {
		ring := &q.rings[class]
		for e := cmp.Or(ring.next, ring); e != ring; {
			next := e.next
			if !yield(e) {
				return
			}
			e = next
		}
	}
}

// take moves the oldest entries of each class to the end of taken, until they weigh what
// is wanted. The last of a class may go beyond that, so it returns what they do weigh.
func (q *queue) take(taken []*entry, wanted load) ([]*entry, load) {
	var got load
	for class := range store.Classes {
		for got[class] < wanted[class] {
			e := q.rings[class].next
			q.remove(e)
			taken = append(taken, e)
			got[class] += e.weight()
		}
	}
	return taken, got
}
