// Package clock tells the time that has passed, including any for which the machine
// was suspended. Redis goes on counting a lease then, but on Linux and macOS Go's
// monotonic clock stops, and its timers with it.
//
// The system has a clock that goes on, but to read it takes a system call. So a
// Clock reads Go's, and adds how far the system's had got ahead when it last compared
// the two. The wall clock decides nothing, so a step of it is never taken for a suspend.
//
// clock.go has the Clock. The uptime files read the system's clock, on each platform.
package clock

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// compareEvery is for how long, on Go's clock, one comparison stands. So a busy process
	// makes one system call for hundreds of readings. A reading misses a suspend only if
	// the machine went down and came up again in less running time than this, and
	// to stop and start its devices takes far longer.
	compareEvery = 250 * time.Microsecond

	// Nap is the longest that a Go timer may be left to run towards a time on a Clock, or
	// on Uptime. Nothing tells a process that its machine has woken, so it has to look.
	Nap = 200 * time.Millisecond

	// shortestSuspend keeps the noise of a comparison from passing for a suspend.
	// A smaller lead of the system's clock is not lost, since the next comparison finds it again.
	shortestSuspend = 100 * time.Microsecond

	// leastReading is how far the epoch is put in the past, so that even the first reading is above 0.
	leastReading = time.Microsecond
)

// Uptime reads the system's clock that goes on during a suspend, and that all processes
// share. It is nil if the system has none that we know of.
//
// It is a variable so that a test's process can replace it, before its first use.
var Uptime = systemUptime()

// A Clock counts from its epoch. It never goes back, and is safe for concurrent use.
type Clock struct {
	epoch         time.Time            // reading 0, by Go's clocks as they stood then
	uptime        func() time.Duration // nil if Go's clock is all that there is
	uptimeAtEpoch time.Duration        // the uptime at the epoch

	// These two hold a time.Duration.
	slept          atomic.Int64 // how far uptime is known to have got ahead of Go's clock. It only rises.
	nextComparison atomic.Int64 // on Go's clock, since the epoch: when to compare again

	mu     sync.Mutex                // is held while origin and slept are raised
	origin atomic.Pointer[time.Time] // reading 0, by Go's clocks as they stand since the latest suspend
}

// New returns a clock that follows Uptime. Inside a synctest bubble it follows
// the bubble's time alone, which has nothing to do with the machine's.
func New() *Clock {
	if inBubble() {
		return Following(nil)
	}
	return Following(Uptime)
}

// inBubble reports whether the goroutine is in a synctest bubble. Only there does time.Now have no
// monotonic reading for Round to strip.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the very difference
}

// Following returns a clock that keeps up with uptime, or with Go's clock alone if that is nil.
func Following(uptime func() time.Duration) *Clock {
	c := &Clock{uptime: uptime}
	if uptime != nil {
		// Uptime is read before the epoch is. A pause between the two then passes for a suspend before
		// the first reading, which is harmless. The other way round, it would hide part of a real one.
		c.uptimeAtEpoch = uptime() - leastReading
	}
	c.epoch = time.Now().Add(-leastReading)
	c.origin.Store(&c.epoch)
	return c
}

// Epoch returns when the clock read 0. With a reading added it gives the time of day, but
// not a time to compare with time.Now: use TimeOf for that.
func (c *Clock) Epoch() time.Time { return c.epoch }

// Now returns the time since the epoch, which is above 0.
func (c *Clock) Now() time.Duration {
	awake := time.Since(c.epoch)
	if int64(awake) >= c.nextComparison.Load() && c.uptime != nil {
		awake = c.compare(awake)
	}
	return awake + c.Slept()
}

// compare looks for a suspend. It takes a reading of Go's clock, and returns a later one.
func (c *Clock) compare(before time.Duration) (after time.Duration) {
	// Uptime is read first, so that a pause between the two makes the lead too small and
	// never too large. The next comparison is timed from before that pause, so after a long one the
	// next reading compares again, and mends the lead.
	passed := c.uptime() - c.uptimeAtEpoch
	after = time.Since(c.epoch)
	if lead := passed - after; lead >= c.Slept()+shortestSuspend {
		c.noteSuspend(lead)
	}
	// This comes last, or another goroutine would skip its comparison, and use a lead that is about to rise.
	c.nextComparison.Store(int64(before + compareEvery))
	return after
}

// noteSuspend records that uptime has got ahead of Go's clock by lead, in all.
func (c *Clock) noteSuspend(lead time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lead <= c.Slept() {
		return // another goroutine has seen it too
	}
	// The wall clock went on and the monotonic one did not, so no shift of the epoch suits both.
	// The origin is therefore counted back from a fresh time.Now.
	now := time.Now()
	origin := now.Add(-now.Sub(c.epoch) - lead)
	c.origin.Store(&origin)
	c.slept.Store(int64(lead))
}

// Slept returns for how long the machine has been suspended since the epoch, as far as
// the readings so far have found. It is never too much.
func (c *Clock) Slept() time.Duration { return time.Duration(c.slept.Load()) }

// TimeOf returns a reading as a time that can be shown, or compared with time.Now.
func (c *Clock) TimeOf(reading time.Duration) time.Time { return c.origin.Load().Add(reading) }

// CapWait returns how much of a wait may be left to a Go timer, before the clock is read again.
func (c *Clock) CapWait(wait time.Duration) time.Duration {
	if c.uptime == nil {
		return wait // there is no suspend to find
	}
	return min(wait, Nap)
}
