package manager

import "container/list"

// A gate is the lock in miniature, for the calls that re-enter one hold: they
// share out what that hold has, by their own modes and in order of arrival. The
// hold's mutex guards it.
//
// The claim is released when the hold has ended and nobody is inside. A call
// that only waits does not count, so it never keeps a lock held.
type gate struct {
	whole mode // the hold's

	inside    int
	permits   int32 // of those inside
	exclusive bool  // the one inside is

	ended <-chan struct{} // of the context of the latest call that came

	waiting      list.List     // of entrant
	waiterSignal chan struct{} // what wanted last returned
}

// An entrant is a call that waits at a gate.
type entrant struct {
	mode
	admitted chan struct{}
}

// empty is true of a nil gate too.
func (g *gate) empty() bool { return g == nil || g.inside == 0 }

// passesFreely is true of a reader inside a shared hold. It can meet no writer
// there and takes no permit, so it never waits and is never waited for.
func (g *gate) passesFreely(m mode) bool { return g.whole.shared && m.reads() }

func (g *gate) fits(m mode) bool {
	switch {
	case !m.shared:
		return g.inside == 0
	case g.exclusive:
		return false
	case m.reads():
		return true
	case g.whole.shared:
		return g.permits+m.weight <= min(m.limit, g.whole.weight)
	}
	return g.permits+m.weight <= m.limit
}

func (g *gate) take(m mode) {
	g.inside++
	g.permits += m.weight
	g.exclusive = !m.shared
}

func (g *gate) leave(m mode) {
	g.inside--
	g.permits -= m.weight
	g.exclusive = false
}

func (g *gate) tryEnter(m mode) bool {
	ok := g.passesFreely(m) || (g.waiting.Len() == 0 && g.fits(m))
	if ok {
		g.take(m)
	}
	return ok
}

// join queues a call, and returns its place, whose value is an entrant.
func (g *gate) join(m mode) *list.Element {
	if g.waiterSignal != nil && !isClosed(g.waiterSignal) {
		close(g.waiterSignal)
	}
	return g.waiting.PushBack(entrant{m, make(chan struct{})})
}

// admit lets in the head of the queue for as long as it fits.
func (g *gate) admit() {
	for head := g.waiting.Front(); head != nil && g.fits(head.Value.(entrant).mode); head = g.waiting.Front() {
		e := g.waiting.Remove(head).(entrant)
		g.take(e.mode)
		close(e.admitted)
	}
}

// wanted returns a channel that is closed once a call waits, now or later.
func (g *gate) wanted() <-chan struct{} {
	if g.waiterSignal == nil || isClosed(g.waiterSignal) {
		g.waiterSignal = make(chan struct{})
		if g.waiting.Len() > 0 {
			close(g.waiterSignal)
		}
	}
	return g.waiterSignal
}
