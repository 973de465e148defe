package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/bench/internal/histogram"
	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/witness"
)

// pause keeps a goroutine of the fan-out study from taking back the lock that it has just
// released, so that the next grant goes to one that had to be woken.
const pause = 2 * time.Millisecond

var epoch = time.Now()

// now is Unix time in nanoseconds, at the cost of one reading of the monotonic clock.
func now() int64 {
	return epoch.UnixNano() + int64(time.Since(epoch))
}

// A contest is one process's goroutines taking locks as fast as they can. The loop is the same
// for every library.
type contest struct {
	job    Job
	locker locks.Locker
	names  []string
	rooms  []witness.Room

	start, end atomic.Int64 // of the window; far off until the driver has sent it

	waits, handovers               histogram.Recorder
	acquisitions, overlaps, errors atomic.Int64
	firstError                     string
}

func contend(driver Conn, job Job, locker locks.Locker, messages *locks.MessageCounter) (Result, error) {
	w, err := witness.Open(job.Witness)
	if err != nil {
		return Result{}, err
	}
	c := &contest{job: job, locker: locker, names: Names(job.Prefix, job.Names), rooms: w.Rooms}
	c.start.Store(math.MaxInt64)
	c.end.Store(math.MaxInt64)
	if err := errors.Join(driver.Encode(Signal{}), driver.Decode(&Signal{})); err != nil {
		return Result{}, errors.Join(err, w.Close())
	}

	stop := c.begin()
	result, err := c.observe(driver, messages)
	stop()
	if err := errors.Join(err, w.Close()); err != nil {
		return Result{}, err
	}
	result.Acquisitions, result.Overlaps = c.acquisitions.Load(), c.overlaps.Load()
	result.Errors, result.FirstError = c.errors.Load(), c.firstError
	result.Waits, result.Handovers = c.waits.Counts(), c.handovers.Counts()
	return result, nil
}

// begin starts the goroutines, and returns a function that ends them.
func (c *contest) begin() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for i := range c.job.Goroutines {
		running.Go(func() { c.loop(ctx, i) })
	}
	for _, name := range c.job.Parked {
		running.Go(func() { c.park(ctx, name) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// observe takes the process's own measures over the window, and returns when the driver says stop.
func (c *contest) observe(driver Conn, messages *locks.MessageCounter) (Result, error) {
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
	began, heard := now(), messages.Load()
	before, errBefore := cpuTime()
	time.Sleep(time.Duration(window.End - now()))
	after, errAfter := cpuTime()

	// A busy process wakes late, so the readings are not exactly a window apart.
	scale := float64(window.End-window.Start) / float64(now()-began)
	result := Result{
		CPU:      time.Duration(scale * float64(after-before)),
		Messages: int64(math.Round(scale * float64(messages.Load()-heard))),
	}
	return result, errors.Join(errBefore, errAfter, stopProfile(), driver.Decode(&Signal{}))
}

func (c *contest) loop(ctx context.Context, goroutine int) {
	// With a context each, as requests have, goroutines do not meet at the mutex of a shared one.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var acquisitions int64
	defer func() { c.acquisitions.Add(acquisitions) }()

	pick := c.picker(goroutine)
	for ctx.Err() == nil {
		name, room := pick()
		asked := now()
		held, ok := c.lock(ctx, name)
		granted := now()

		// Past the end nobody enters a room: rueidislock frees a lock when its context is cancelled.
		if end := c.end.Load(); !ok || granted >= end {
			if asked < end {
				c.waits.Record(time.Duration(end - asked))
			}
			if ok {
				_ = held.Unlock() // the trial is over, and its keys will be removed
			}
			return
		}

		alone, lastRelease := room.Enter()
		room.Leave(c.hold(granted))
		if err := held.Unlock(); err != nil && ctx.Err() == nil {
			c.fail(err)
		}

		if !alone {
			c.overlaps.Add(1)
		}
		if granted >= c.start.Load() {
			acquisitions++
			c.waits.Record(time.Duration(granted - asked))
			if lastRelease != 0 {
				c.handovers.Record(time.Duration(granted - lastRelease))
			}
		}
		if c.job.FanOut {
			time.Sleep(pause)
		}
	}
}

// picker returns a function that gives one goroutine its next name.
func (c *contest) picker(goroutine int) func() (string, *witness.Room) {
	if len(c.names) > 0 {
		return func() (string, *witness.Room) {
			i := rand.IntN(len(c.names))
			return c.names[i], &c.rooms[i]
		}
	}
	stem, serial := fmt.Sprintf("%s%d.%d.", c.job.Prefix, c.job.Process, goroutine), 0
	room := new(witness.Room) // nobody else has these names
	return func() (string, *witness.Room) {
		serial++
		return stem + strconv.Itoa(serial), room
	}
}

// lock gives up only when ctx ends.
func (c *contest) lock(ctx context.Context, name string) (locks.Held, bool) {
	for {
		held, err := c.locker.Lock(ctx, name)
		if err == nil || ctx.Err() != nil {
			return held, err == nil
		}
		c.fail(err)
	}
}

// hold does the work under the lock, and returns the time at which it ended.
func (c *contest) hold(granted int64) int64 {
	if c.job.FanOut {
		time.Sleep(c.job.Hold)
	}
	t := granted
	for t < granted+int64(c.job.Hold) {
		t = now()
	}
	return t
}

func (c *contest) park(ctx context.Context, name string) {
	if held, ok := c.lock(ctx, name); ok {
		c.overlaps.Add(1) // the driver holds it
		_ = held.Unlock()
	}
}

func (c *contest) fail(err error) {
	if c.errors.Add(1) == 1 {
		c.firstError = err.Error()
	}
}
