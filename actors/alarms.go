package actors

import (
	"container/heap"
	"sync"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// An alarmClock rings the alarms of all a registry's actors, one after another.
//
// A Go timer for each would start a goroutine for each. In a busy process those
// pile up by the hundred thousand, and keep the replies from being read.
//
// Go's timers stop while the machine is suspended. So as long as any alarm is set, as
// one is for every hold, the timer fires at least once a clock.Nap to look at the time.
type alarmClock struct {
	registry *Registry

	mu      sync.Mutex
	alarms  alarmHeap
	timer   *time.Timer
	ringsAt lock.Instant
	ringing bool
	slept   time.Duration // the clock's Slept when the actors were last told of a suspend
}

// An alarm is an actor's entry in the alarmClock.
type alarm struct {
	at    lock.Instant
	actor *lockActor
}

// unset is the index of an actor that has no entry.
const unset = -1

func (c *alarmClock) set(a *lockActor, at lock.Instant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.alarmIndex == unset {
		c.alarms.Push(a)
	}
	c.alarms[a.alarmIndex].at = at
	heap.Fix(&c.alarms, a.alarmIndex)
	c.setTimer(at)
}

// clear leaves the timer set for the next actor, since to set one wakes a thread.
func (c *alarmClock) clear(a *lockActor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.alarmIndex != unset {
		heap.Remove(&c.alarms, a.alarmIndex)
	}
}

func (c *alarmClock) setTimer(at lock.Instant) {
	if c.ringing || at >= c.ringsAt {
		return
	}
	now := c.registry.now()
	wait := c.registry.clock.CapWait(time.Duration(at - now))
	c.ringsAt = now + lock.Instant(wait)
	if c.timer == nil {
		c.timer = time.AfterFunc(wait, c.ring)
	} else {
		c.timer.Reset(wait)
	}
}

func (c *alarmClock) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ringing {
		return // the timer was wound as it fired, and so fired twice
	}
	c.ringing, c.ringsAt = true, lock.Never
	for len(c.alarms) > 0 {
		now := c.registry.now() // first, since it is a reading that finds a suspend
		if c.announceSuspend() {
			continue // the alarms may have changed meanwhile
		}
		if c.alarms[0].at > now {
			break
		}
		due := c.alarms[0].actor
		heap.Remove(&c.alarms, 0)
		c.mu.Unlock() // the actor runs on this goroutine, and sets its next alarm
		due.send(lock.Ticked{})
		c.mu.Lock()
	}
	if c.ringing = false; len(c.alarms) > 0 {
		c.setTimer(c.alarms[0].at)
	}
}

// announceSuspend has the actors set their holds' timers again, if the machine has been
// suspended since they last did. It reports whether it has, for which it let go of mu.
func (c *alarmClock) announceSuspend() bool {
	slept := c.registry.clock.Slept()
	if slept == c.slept {
		return false
	}
	c.slept = slept
	c.mu.Unlock() // the actors run on this goroutine
	c.registry.broadcast(suspendEnded{})
	c.mu.Lock()
	return true
}

// stop is for when no actor is left.
func (c *alarmClock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
}

// alarmHeap implements heap.Interface, hence any.
type alarmHeap []alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].at < h[j].at }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].actor.alarmIndex, h[j].actor.alarmIndex = i, j
}

// Push takes an actor, since to pass an alarm as any would allocate.
func (h *alarmHeap) Push(x any) {
	a := x.(*lockActor)
	a.alarmIndex, *h = len(*h), append(*h, alarm{actor: a})
}

// Pop returns nil, which saves an allocation that no caller needs.
func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last].actor.alarmIndex = unset
	(*h)[last] = alarm{}
	*h = (*h)[:last]
	return nil
}
