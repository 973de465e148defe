package actors

import (
	"container/heap"
	"sync"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// An alarmClock rings the alarms of all a registry's actors, one after another. To ring an
// alarm is to send its actor a Ticked.
//
// A Go timer for each would start a goroutine for each. In a busy process those
// pile up by the hundred thousand, and keep the replies from being read.
//
// Go's timers stop while the machine is suspended. So as long as any alarm is set, as
// one is for every hold, the timer fires at least once a clock.Nap to look at the time.
type alarmClock struct {
	registry *Registry

	mu      sync.Mutex    // guards the rest, and each actor's alarmIndex
	alarms  alarmHeap     // at most one for each actor, with the earliest first
	timer   *time.Timer   // calls ring. It is nil until the first alarm is set.
	ringsAt lock.Instant  // when the timer fires, or Never if it is not set
	ringing bool          // a goroutine is in ring, and will set the timer as it leaves
	slept   time.Duration // the clock's Slept when the actors were last told of a suspend
}

// An alarm is an actor's entry in the alarmClock.
type alarm struct {
	at    lock.Instant
	actor *lockActor
}

// unset is the index of an actor that has no entry.
const unset = -1

// set gives an actor an alarm, in place of any that it has.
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

// clear removes an actor's alarm, if it has one. It leaves the timer set for the next actor,
// since to set a timer wakes a thread.
func (c *alarmClock) clear(a *lockActor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.alarmIndex != unset {
		heap.Remove(&c.alarms, a.alarmIndex)
	}
}

// setTimer sees to it that ring runs no later than at. The caller holds mu.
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

// ring rings every alarm that is due, and sets the timer for the next.
func (c *alarmClock) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ringing {
		return // the timer was set again as it fired, and so fired twice
	}
	c.ringing = true
	c.ringsAt = lock.Never
	for len(c.alarms) > 0 {
		now := c.registry.now() // first, since it is a reading that finds a suspend
		if slept := c.registry.clock.Slept(); slept != c.slept {
			c.announceSuspend(slept)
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
	c.ringing = false
	if len(c.alarms) > 0 {
		c.setTimer(c.alarms[0].at)
	}
}

// announceSuspend has the actors set their holds' timers again, after a suspend. The caller
// holds mu, which is unlocked meanwhile.
func (c *alarmClock) announceSuspend(slept time.Duration) {
	c.slept = slept
	c.mu.Unlock() // the actors run on this goroutine
	c.registry.broadcast(suspendEnded{})
	c.mu.Lock()
}

// stop stops the timer. No actor may be left.
func (c *alarmClock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
}

// An alarmHeap implements heap.Interface, and keeps each actor's alarmIndex up to date.
type alarmHeap []alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].at < h[j].at }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].actor.alarmIndex = i
	h[j].actor.alarmIndex = j
}

// Push takes an actor, since to pass an alarm as any would allocate.
func (h *alarmHeap) Push(x any) {
	a := x.(*lockActor)
	a.alarmIndex = len(*h)
	*h = append(*h, alarm{actor: a})
}

// Pop returns nil, which saves an allocation that no caller needs.
func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last].actor.alarmIndex = unset
	(*h)[last] = alarm{}
	*h = (*h)[:last]
	return nil
}
