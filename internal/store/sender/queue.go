package sender

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// An entry is a submitted request.
type entry struct {
	req       *store.Request
	to        store.Receiver
	route     *route
	submitted time.Duration // since the sender's epoch

	prev, next *entry
	class      store.Class
	queued     bool
}

// A queue has the unsent entries of each class, in order of arrival. They are
// linked to each other, so that a recall needs no search and a push no allocation.
type queue struct {
	classes [store.Classes]line
	len     int
}

type line struct {
	first, last *entry
	len         int
}

func (q *queue) push(e *entry) {
	l := &q.classes[e.class]
	if e.prev = l.last; e.prev == nil {
		l.first = e
	} else {
		e.prev.next = e
	}
	l.last, e.queued = e, true
	l.len++
	q.len++
}

func (q *queue) remove(e *entry) {
	l := &q.classes[e.class]
	if e.prev == nil {
		l.first = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		l.last = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.prev, e.next, e.queued = nil, nil, false
	l.len--
	q.len--
}

// take moves up to room entries to the end of taken, most urgent first and down to
// the class lowest. Each lower class keeps its share, so that none starves.
func (q *queue) take(taken []*entry, room int, lowest store.Class) []*entry {
	for class := range lowest + 1 {
		reserved := 0
		for _, lower := range q.classes[class+1 : lowest+1] {
			reserved += min(lower.len, classShare)
		}
		for l := &q.classes[class]; l.len > 0 && room > reserved; room-- {
			taken = append(taken, l.first)
			q.remove(l.first)
		}
	}
	return taken
}
