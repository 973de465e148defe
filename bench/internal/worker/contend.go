package worker

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/bench/internal/alarm"
	"github.com/actorlock/actorlock/bench/internal/histogram"
	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/witness"
	"github.com/actorlock/actorlock/internal/rig/overlap"
)

var epoch = time.Now()

// now is Unix time in nanoseconds, at the cost of one reading of the monotonic clock.
func now() int64 {
	return epoch.UnixNano() + int64(time.Since(epoch))
}

// A contest is one process's goroutines taking locks. The loop is the same for every library.
type contest struct {
	job      Job
	calls    calls
	names    []string
	rooms    []overlap.Room
	arrivals arrivals

	start, end atomic.Int64 // of the window; far off until the driver has sent it

	times, lateness                        histogram.Recorder
	waits, writerWaits, handovers          histogram.Recorder
	acquisitions, inside, overlaps, errors atomic.Int64
	missed, stayed                         atomic.Int64
	firstError                             string
}

func contend(driver Conn, job Job, locker locks.Locker, counted traffic) (Result, error) {
	w, err := witness.Open(job.Witness)
	if err != nil {
		return Result{}, err
	}
	c := &contest{job: job, calls: newCalls(job, locker), names: Names(job.Prefix, job.Names), rooms: w.Rooms}
	if c.arrivals.alarm, err = alarm.New(); err != nil {
		return Result{}, errors.Join(err, w.Close())
	}
	defer func() { _ = c.arrivals.alarm.Close() }()
	c.start.Store(math.MaxInt64)
	c.end.Store(math.MaxInt64)
	if err := errors.Join(driver.Encode(Signal{}), driver.Decode(&Signal{})); err != nil {
		return Result{}, errors.Join(err, w.Close())
	}

	stop := c.begin()
	result, err := c.observe(driver, counted)
	stop()
	if err := errors.Join(err, w.Close()); err != nil {
		return Result{}, err
	}
	result.Acquisitions, result.Overlaps = c.acquisitions.Load(), c.overlaps.Load()
	result.Missed = c.missed.Load()
	result.Stayed = c.stayed.Load()
	result.Errors, result.FirstError = c.errors.Load(), c.firstError
	result.Waits, result.Handovers = c.waits.Counts(), c.handovers.Counts()
	result.WriterWaits, result.Inside = c.writerWaits.Counts(), time.Duration(c.inside.Load())
	result.Times, result.Lateness = c.times.Counts(), c.lateness.Counts()
	return result, nil
}

// begin starts the goroutines, and returns a function that ends them.
func (c *contest) begin() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	if c.job.Arrivals > 0 {
		c.arrivals.startAt(now()-int64(c.job.Stall), c.job)
	}
	var running sync.WaitGroup
	for i := range c.job.Goroutines {
		running.Go(func() { c.loop(ctx, i) })
	}
	for _, name := range c.job.Awaited {
		running.Go(func() { c.park(ctx, name) })
	}
	return func() {
		cancel()
		running.Wait()
		c.recordBacklog()
	}
}

// observe takes the process's own measures over the window, and returns when the driver says stop.
func (c *contest) observe(driver Conn, counted traffic) (Result, error) {
	var window Window
	if err := driver.Decode(&window); err != nil {
		return Result{}, err
	}
	c.end.Store(window.End)
	c.start.Store(window.Start)

	time.Sleep(time.Duration(window.Start - now()))
	stopProfile, err := startProfile(c.job.Profile)
	if err != nil {
		return Result{}, err
	}
	began, heard, called := now(), counted.messages.Load(), counted.calls.Load()
	before, errBefore := cpuTime()
	time.Sleep(time.Duration(window.End - now()))
	after, errAfter := cpuTime()

	// A busy process wakes late, so the readings are not exactly a window apart.
	scale := float64(window.End-window.Start) / float64(now()-began)
	result := Result{
		CPU:      time.Duration(scale * float64(after-before)),
		Messages: int64(math.Round(scale * float64(counted.messages.Load()-heard))),
		Calls:    int64(math.Round(scale * float64(counted.calls.Load()-called))),
	}
	return result, errors.Join(errBefore, errAfter, stopProfile(), driver.Decode(&Signal{}))
}

func (c *contest) loop(ctx context.Context, goroutine int) {
	// With a context each, as requests have, goroutines do not meet at the mutex of a shared one.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var acquisitions, inside int64
	defer func() {
		c.acquisitions.Add(acquisitions)
		c.inside.Add(inside)
	}()

	pick := c.picker(goroutine)
	handsOver := c.job.HandsOver()
	for ctx.Err() == nil {
		name, room := pick()
		call, writes := c.calls.next()
		asked := c.arrive()
		if asked >= c.end.Load() {
			return
		}
		held, ok := c.lockInTime(ctx, call, name, asked)
		granted := now()
		if !ok && ctx.Err() == nil && granted < c.end.Load() {
			c.recordMiss(asked, granted, writes)
			continue
		}

		// Past the end nobody enters a room: rueidislock frees a lock when its context is cancelled.
		if end := c.end.Load(); !ok || granted >= end {
			c.recordCutOff(end-asked, writes)
			if ok {
				_ = held.Unlock() // the trial is over, and its keys will be removed
			}
			return
		}

		room = c.roomOf(held, room)
		allowed, lastRelease := room.Enter(call.pass)
		stayed := handsOver && room.Sign(c.job.Process)
		left := c.hold(granted)
		room.Leave(call.pass, left)
		if err := held.Unlock(); err != nil && ctx.Err() == nil {
			c.fail(err)
		}

		if !allowed {
			c.overlaps.Add(1)
		}
		start := c.start.Load()
		inside += max(min(left, c.end.Load())-max(granted, start), 0)
		if granted >= start {
			acquisitions++
			c.recordWait(granted-asked, writes)
			if c.job.Timed() {
				c.times.Record(time.Duration(granted - asked + now() - left))
			}
			if stayed {
				c.stayed.Add(1)
			} else if handsOver && asked < lastRelease { // or the time would include some in which nobody waited
				c.handovers.Record(time.Duration(granted - lastRelease))
			}
		}
		time.Sleep(c.job.Pause)
	}
}

// arrive returns when the next call should begin, with the time that its wait counts from.
func (c *contest) arrive() int64 {
	if c.job.Arrivals == 0 {
		return now()
	}
	due := c.arrivals.await(c.end.Load)
	if due >= c.start.Load() && due < c.end.Load() {
		c.lateness.Record(time.Duration(now() - due))
	}
	return due
}

// recordBacklog counts the calls that fell due in the window, and found no goroutine free until its end.
func (c *contest) recordBacklog() {
	end := c.end.Load()
	if c.job.Arrivals == 0 || end == math.MaxInt64 {
		return
	}
	for due := c.arrivals.due; due < end; due += c.arrivals.gap {
		c.recordCutOff(end-due, false)
	}
}

func (c *contest) recordCutOff(nanoseconds int64, writes bool) {
	c.recordWait(nanoseconds, writes)
	if c.job.Timed() {
		c.times.Record(time.Duration(nanoseconds))
	}
}

func (c *contest) recordWait(nanoseconds int64, writes bool) {
	c.waits.Record(time.Duration(nanoseconds))
	if writes && c.job.ReadPercent > 0 {
		c.writerWaits.Record(time.Duration(nanoseconds))
	}
}

// lock gives up only when ctx ends.
func (c *contest) lock(ctx context.Context, call call, name string) (locks.Held, bool) {
	for {
		held, err := call.lock(ctx, name)
		if err == nil || ctx.Err() != nil {
			return held, err == nil
		}
		c.fail(err)
	}
}

// hold does the work under the lock, and returns the time at which it ended.
func (c *contest) hold(granted int64) int64 {
	if c.job.Asleep {
		time.Sleep(c.job.Hold)
		return now()
	}
	t := granted
	for t < granted+int64(c.job.Hold) {
		t = now()
	}
	return t
}

func (c *contest) park(ctx context.Context, name string) {
	if held, ok := c.lock(ctx, c.calls.write, name); ok {
		c.overlaps.Add(1) // the driver holds it
		_ = held.Unlock()
	}
}

func (c *contest) fail(err error) {
	if c.errors.Add(1) == 1 {
		c.firstError = err.Error()
	}
}
