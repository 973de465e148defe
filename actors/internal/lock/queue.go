package lock

import (
	"cmp"
	"slices"
)

// A list is linked through its claims, so that one can leave from the middle of
// 100,000 in constant time. The head's prev is the last; the last has no next.
type list struct {
	head *Claim
	len  int
}

func (l *list) push(c *Claim, front bool) {
	switch l.len++; {
	case l.head == nil:
		l.head, c.prev = c, c
	case front:
		c.prev, c.next = l.head.prev, l.head
		l.head.prev, l.head = c, c
	default:
		c.prev = l.head.prev
		c.prev.next, l.head.prev = c, c
	}
}

func (l *list) remove(c *Claim) {
	if cmp.Or(c.next, l.head).prev = c.prev; c == l.head {
		l.head = c.next
	} else {
		c.prev.next = c.next
	}
	c.prev, c.next = nil, nil
	l.len--
}

// all yields the claims in order. The one just yielded may be removed.
func (l *list) all(yield func(*Claim) bool) {
	for c := l.head; c != nil; {
		next := c.next
		if !yield(c) {
			return
		}
		c = next
	}
}

// A queue is the claims that wait, first come, first served.
type queue struct {
	list
	tries []*Claim // so that they can be found with no walk. Some may have left.
}

// join puts c at the back, but one that resumes a transfer at the front.
func (q *queue) join(c *Claim) {
	if q.push(c, c.Resumes != nil); c.Try {
		q.tries = append(q.tries, c)
	}
}

// waitingTries forgets the tries that have left, and returns the rest.
func (q *queue) waitingTries() []*Claim {
	if q.tries = slices.DeleteFunc(q.tries, func(c *Claim) bool { return c.phase != queued }); len(q.tries) == 0 {
		q.tries = nil
	}
	return q.tries
}
