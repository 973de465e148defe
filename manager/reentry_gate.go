package manager

import "container/list"

// A gate is a small lock in memory, for the calls that re-enter one hold. They share out what that
// hold has, by their own modes and in order of arrival. The hold's mutex guards all of the gate.
//
// The claim is released when the hold has ended and nobody is inside. A call that only waits does
// not count as inside, so it never keeps a lock held.
type gate struct {
	// whole is the mode of the hold, and so all that there is to share out. It never changes.
	whole mode

	// inside is how many calls have been let in, and have not left.
	inside int
	// permits is the sum of their weights.
	permits int32
	// exclusive says that the call inside is exclusive. While it is set, inside is 1.
	exclusive bool

	// ended is the Done channel of the context of the latest call that came, or nil if that call
	// was detached. The stuckMonitor takes it for a sign that the calls inside should have unlocked.
	ended <-chan struct{}

	// waiting has an entrant for each call that waits, oldest first.
	waiting list.List
	// waiterSignal is what wanted last returned, or nil. It is open only while no call waits.
	waiterSignal chan struct{}
}

// An entrant is a call that waits at a gate.
type entrant struct {
	mode
	// admitted is closed when the call is let in. It has then been taken out of the queue.
	admitted chan struct{}
}

// empty reports whether nobody is inside. It is true of a nil gate too.
func (g *gate) empty() bool { return g == nil || g.inside == 0 }

// passesFreely is true of a reader inside a shared hold. It can meet no writer
// there and takes no permit, so it never waits and is never waited for.
func (g *gate) passesFreely(m mode) bool { return g.whole.shared && m.reads() }

// fits reports whether a call with mode m may overlap those that are inside now.
func (g *gate) fits(m mode) bool {
	switch {
	case !m.shared:
		return g.inside == 0
	case g.exclusive:
		return false
	case m.reads():
		return true
	}
	limit := m.limit
	if g.whole.shared {
		// The calls inside a limited hold share that hold's permits, and get no others.
		limit = min(limit, g.whole.weight)
	}
	return g.permits+m.weight <= limit
}

// take counts a call as inside.
func (g *gate) take(m mode) {
	g.inside++
	g.permits += m.weight
	g.exclusive = !m.shared
}

// leave undoes take. It admits nobody: see nameHold.leave.
func (g *gate) leave(m mode) {
	g.inside--
	g.permits -= m.weight
	g.exclusive = false // if it was set, this was the only call inside
}

// tryEnter lets a call in if it need not wait, and reports whether it did. A call that fits must
// still wait if others came before it, or a stream of light calls would starve a heavy one.
func (g *gate) tryEnter(m mode) bool {
	isFirstAndFits := g.waiting.Len() == 0 && g.fits(m)
	if !isFirstAndFits && !g.passesFreely(m) {
		return false
	}
	g.take(m)
	return true
}

// join queues a call, and returns its element of the queue, whose value is an entrant.
func (g *gate) join(m mode) *list.Element {
	if g.waiterSignal != nil && !isClosed(g.waiterSignal) {
		close(g.waiterSignal)
	}
	return g.waiting.PushBack(entrant{mode: m, admitted: make(chan struct{})})
}

// admit lets in the calls at the head of the queue, up to the first that does not fit.
func (g *gate) admit() {
	for g.waiting.Len() > 0 {
		head := g.waiting.Front()
		next := head.Value.(entrant)
		if !g.fits(next.mode) {
			return
		}
		g.waiting.Remove(head)
		g.take(next.mode)
		close(next.admitted)
	}
}

// wanted returns a channel that is closed once a call waits, now or later.
func (g *gate) wanted() <-chan struct{} {
	// A closed channel is not used again, since the call that closed it may have stopped waiting.
	if g.waiterSignal == nil || isClosed(g.waiterSignal) {
		g.waiterSignal = make(chan struct{})
		if g.waiting.Len() > 0 {
			close(g.waiterSignal)
		}
	}
	return g.waiterSignal
}
