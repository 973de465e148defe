package actors

// A queue is first in, first out. It is linked through its claims, so that one
// can leave from the middle of 100,000 in constant time.
type queue struct {
	head, tail *Claim
	len        int
}

func (q *queue) push(c *Claim) {
	c.phase, c.prev = queued, q.tail
	if q.tail == nil {
		q.head = c
	} else {
		q.tail.next = c
	}
	q.tail = c
	q.len++
}

func (q *queue) remove(c *Claim) {
	if c.prev == nil {
		q.head = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		q.tail = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.prev, c.next = nil, nil
	q.len--
}

// all yields the claims in order. The one just yielded may be removed.
func (q *queue) all(yield func(*Claim) bool) {
	for c := q.head; c != nil; {
		next := c.next
		if !yield(c) {
			return
		}
		c = next
	}
}
