package sender

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// An entry is a lock's request, or else a query, that has been submitted.
type entry struct {
	req   *store.Request // nil for a query
	to    store.Receiver // is told what came of req
	query *query         // nil for a request

	route     *route
	submitted time.Duration // since the sender's epoch

	prev, next *entry // nil unless it is queued
	class      store.Class

	unwanted bool        // it was recalled too late
	giveUp   *time.Timer // ends the wait of a renewal that has outlasted Timeout; else nil
}

func (e *entry) key() string {
	if e.query != nil {
		return e.query.Key
	}
	return e.req.Key
}

func (e *entry) form() wire.Form {
	if e.query != nil {
		return e.query.Form
	}
	return wire.NoQuery
}

func (e *entry) weight() int {
	if e.query != nil {
		return e.query.Weight()
	}
	return 1
}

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
