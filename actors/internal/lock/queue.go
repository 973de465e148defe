package lock

import "slices"

// A list is linked through its claims, so that one can leave from the middle of
// 100,000 in constant time. A claim is in one list at most.
type list struct {
	// head is the first claim, or nil. Its prev is the last claim, whose next is nil.
	head *Claim
	// len is the number of claims.
	len int
}

// last returns the last claim of a list that is not empty.
func (l *list) last() *Claim { return l.head.prev }

func (l *list) pushBack(c *Claim) {
	if l.head == nil {
		l.pushFront(c)
		return
	}
	last := l.last()
	last.next = c
	c.prev = last
	l.head.prev = c
	l.len++
}

func (l *list) pushFront(c *Claim) {
	if l.head == nil {
		c.prev = c // it is the last too
	} else {
		c.prev = l.last()
		c.next = l.head
		l.head.prev = c
	}
	l.head = c
	l.len++
}

func (l *list) remove(c *Claim) {
	// Whichever claim points back at c must point past it. For the last claim, that is the head.
	after := c.next
	if after == nil {
		after = l.head
	}
	after.prev = c.prev

	if c == l.head {
		l.head = c.next
	} else {
		c.prev.next = c.next
	}
	c.prev = nil
	c.next = nil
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
	// tries has every try that waits, so that they can be found with no walk of the list.
	// It may also have some that have left.
	tries []*Claim
	// trying is how many of the list's claims are tries.
	trying int
}

// join puts c at the back. A claim that resumes a transfer goes to the front, since the key is kept for it.
func (q *queue) join(c *Claim) {
	if c.Resumes != nil {
		q.pushFront(c)
	} else {
		q.pushBack(c)
	}
	if c.Try {
		q.tries = append(q.tries, c)
		q.trying++
	}
}

// leave takes c out of the queue.
func (q *queue) leave(c *Claim) {
	q.remove(c)
	if !c.Try {
		return
	}
	q.trying--
	if q.trying == 0 {
		q.tries = nil // so that the memory of a burst is freed
	}
}

// countedWaiters returns how many claims count towards MaxWaiters. A try stays only for a reply,
// and does not.
func (q *queue) countedWaiters() int { return q.len - q.trying }

// waitingTries forgets the tries that have left, and returns the rest.
func (q *queue) waitingTries() []*Claim {
	q.tries = slices.DeleteFunc(q.tries, func(c *Claim) bool { return c.phase != queued })
	return q.tries
}
