package sender

import (
	"cmp"

	"github.com/actorlock/actorlock/internal/store"
)

// A queue has the unsent entries of each class, in order of arrival. They are linked
// in a ring, so that a recall needs no search and a push no allocation. Sender.mu guards it.
type queue struct {
	// rings has a dummy entry for each class, which stands before the class's first entry and after
	// its last. A dummy's links are nil until the first push.
	rings   [store.Classes]entry
	waiting load // what the entries of each class weigh
	len     int  // how many entries there are
}

func (q *queue) push(e *entry) {
	ring := &q.rings[e.class]
	last := cmp.Or(ring.prev, ring)
	e.prev = last
	e.next = ring
	last.next = e
	ring.prev = e
	q.waiting[e.class] += e.weight()
	q.len++
}

func (q *queue) remove(e *entry) {
	e.prev.next = e.next
	e.next.prev = e.prev
	e.prev = nil
	e.next = nil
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
